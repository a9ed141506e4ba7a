"""Each of Terraform's formats is read, or refused with what to give instead."""

import json
import random

import pytest

from moorage.errors import InvalidInput
from moorage.providers.ibm.terraform.importing import import_terraform
from moorage.sdk.registry import kind_named
from moorage.stacks.loader.loading import load_text
from support.samples import CLOUD_KINDS, SAMPLES, sample_of
from support.terraform_json import attributes, imported, raw, resource, shown, subnet, vpc

NETWORK = """\
stack: imported
region: eu-de
resources:
  # ibm_is_vpc.net
  net:
    kind: ibm_is_vpc
    name: net
    adopt: true
    protect: true

  # ibm_is_subnet.front
  front:
    kind: ibm_is_subnet
    vpc: ${net.id}
    name: front
    zone: eu-de-1
    ipv4_cidr_block: 10.0.0.0/24
    adopt: true
    protect: true
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", ["0.1", "0.2", "1.0", "1.2", "plan", "raw"])
def test_every_format_and_encoding_gives_the_same_stack(form, encoding):
    document = shown(vpc(), subnet(), version=form)
    if form == "plan":
        document = {"format_version": "1.2", "planned_values": document["values"]}
    elif form == "raw":
        document = raw(vpc(), subnet())

    result = import_terraform(json.dumps(document).encode(encoding))

    assert (result.text, result.notes) == (NETWORK, [])


def test_modules_count_and_for_each_give_valid_unique_names():
    inner = {"address": 'module.a["x y"].module.b', "resources": [vpc("v", id="1") | {"index": 0}]}
    result = imported(
        shown(
            vpc("v", id="2", name="two") | {"index": "a.b"},
            vpc("v", id="3", name="three") | {"index": "a\nb"},
            vpc("var"),
            vpc("both"),
            subnet("both", id="4"),
            modules=[{"address": 'module.a["x y"]', "child_modules": [inner]}],
        )
    )

    names = {"v_a_b_vpc", "v_a_b_vpc_2", "var_vpc", "both_vpc", "both_subnet", "a_x_y_b_v_0"}
    assert set(load_text(result.text).resources) == names


def test_deposed_tainted_data_and_unknown_kinds_are_each_noted():
    group = resource("ibm_resource_group.ours", id="g1") | {"mode": "data"}
    flat = vpc("old") | {"instance": {"attributes": None, "attributes_flat": {"id": "9"}}}
    result = imported(
        raw(
            vpc(id="earlier") | {"instance": {"deposed": "00ab"}},
            vpc(resource_group="g1") | {"instance": {"status": "tainted"}},
            group,
            flat,
            resource("ibm_is_instance.web", id="i"),
        )
    )

    assert list(result.document["resources"]) == ["net"]
    assert attributes(result, "net") == {"name": "net", "resource_group": "g1"}
    assert result.notes == [
        "ibm_is_vpc.net: its deposed object is left out: Terraform is to destroy it.",
        "ibm_is_vpc.net: it is tainted, so Terraform's next apply replaces it.",
        "ibm_is_vpc.old: left out: it is still in Terraform 0.11's form. "
        "Run `terraform refresh` first.",
        "ibm_is_instance.web: left out: Moorage has no such kind.",
        "Data sources are left out; their values stay: data.ibm_resource_group.ours.",
    ]


def test_what_is_in_another_region_is_left_out_with_its_children():
    prefix = resource("ibm_is_security_group.far_group", id="sg", name="g", vpc="far-id")
    state = shown(vpc(), subnet(), vpc("far", region="jp-tok"), prefix)

    here, there = imported(state), imported(state, region="jp-tok")

    assert list(here.document["resources"]) == ["net", "front"]
    assert "--region jp-tok" in here.notes[0]
    assert list(there.document["resources"]) == ["far", "far_group"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"PK\x03\x04", "saved plan"),
        (b'resource "ibm_is_vpc" "a" {}', "HCL"),
        (b'{"@level":"info"}\n{"@level":"info"}', "log of `terraform plan -json`"),
        (b'{"format_version": "1.0",', "not valid JSON at line 1"),
        (b"\xff\x00\xfe", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b'{"format_version": "1.0"}', "no state here"),
        (b'{"format_version": "2.0", "values": {}}', "Format version 2.0"),
        (b'{"version": 3, "modules": []}', "state version 3"),
        (b'{"version": 4, "resources": [{"type": []}]}', "at resources.0.type"),
        (b'{"encrypted_data": "x"}', "encrypted"),
        (b'{"products": [{"terraform_version": "1.5"}]}', "neither a state nor a plan"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_any_other_file_is_refused_by_name(content, cause):
    with pytest.raises(InvalidInput, match=cause):
        import_terraform(content)


def test_values_of_any_shape_give_a_valid_stack_and_a_note_for_each_loss():
    odd = [None, "", "${", "x", 0, -1, 1.5, True, [], {}, [None], [{}], [[1]], {"a": {"b": 1}}]
    chance = random.Random(1)
    for _ in range(25):
        resources = []
        for kind in CLOUD_KINDS:
            # Moorage fills those two in as it reads a stack, and Terraform has neither.
            fields = kind_named(kind).spec.model_fields.keys() - {"documents", "ignored_fields"}
            names = chance.sample([*sorted(fields), "id", "timeouts"], 2)
            values = SAMPLES[sample_of(kind)].attributes | {n: chance.choice(odd) for n in names}
            resources.append(resource(f"{kind}.{kind}", **values))

        result = imported(shown(*resources))

        kept = load_text(result.text).resources
        for kind in CLOUD_KINDS - kept.keys():
            assert any(note.startswith(f"{kind}.{kind}: left out") for note in result.notes)

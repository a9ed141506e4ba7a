"""From Terraform's state or the cloud to a stack that only adopts, and back to `import` blocks."""

import io
import json
import sys

import pytest

from moorage.interfaces.cli.entry import run as command
from moorage.providers.ibm.terraform import hcl
from moorage.providers.ibm.terraform.exporting import import_blocks
from moorage.providers.ibm.terraform.live import import_cluster
from moorage.sdk.registry import kind_named
from moorage.service.runs.models import OwnedResource
from moorage.simulator import Simulator
from moorage.simulator.server import Server
from moorage.simulator.tables import DURATIONS
from moorage.stacks.templates.references import resolve
from support.kube_stacks import apply_as_another, config_map
from support.samples import CLOUD_KINDS, SAMPLES, TAINTS, VLANS, stack_of
from support.terraform_json import imported, raw, resource, shown, vpc
from support.world import World

QUICK = {name: seconds / 50 for name, seconds in DURATIONS.items()}
EVERY_KIND = {address: sample.resource for address, sample in SAMPLES.items()}
# What the provider stores beyond the declared attributes and the outputs, or in place of them.
PROVIDER = {
    "classic": {"kube_version": "1.34.2", "default_pool_size": 9, "gateway_enabled": False},
    "gen2": {"flavor": "bx2.2x8", "worker_count": 9, "patch_version": "2_1540"},
    "edge": {"cluster": "made", "labels": {"ibm-cloud.kubernetes.io/worker-pool-id": "1"}},
    "extras": {"addons": [{"name": "istio", "version": "1.22", "health_state": "normal"}]},
    "front": {"total_ipv4_address_count": 256},
    "gateway": {"floating_ip": {"address": "192.0.2.1"}},
    "rule": {"tcp": [{"port_min": 443, "port_max": 443}], "type": 0, "code": 0},
    "lb": {"profile": "dynamic", "udp_supported": False, "private_ip": [{"address": "10.0.0.1"}]},
    "http": {"port_min": 80, "port_max": 80, "connection_limit": 0},
}


def state_of(world, stack):
    outputs = {each.resource: each.outputs for each in world.moorage.stacks()[0].resources}
    values, resources = {}, []
    for address, declared in world.load(stack).resources.items():
        spec = kind_named(declared.kind).spec(**resolve(declared.attributes, values.get))
        values[address] = spec.model_dump(mode="json") | outputs[address]
        stored = values[address] | PROVIDER.get(address, {})
        stored.pop("wait", None)
        resources.append(resource(f"{declared.kind}.{hcl.identifier(address)}", **stored))
    return raw(*resources)


def assert_only_adopts(world, text, count):
    writes = world.sim.count(write=True)
    plan = world.plan(text)
    assert [(op.action, op.changes) for op in plan.operations] == [("adopt", [])] * count, (
        plan.error
    )

    run = world.apply(text)
    assert run.state == "succeeded", run.error
    again = world.plan(text)
    assert (again.state, again.operations) == ("succeeded", [])
    refusal = world.destroy(text)
    assert refusal.refused
    assert "protected" in refusal.error
    assert world.sim.count(write=True) == writes


def test_an_account_with_every_kind_is_adopted_without_a_write_and_can_go_back(redis_server):
    world, stack = World(redis_server.client, durations=QUICK), stack_of("tf", EVERY_KIND, {})
    assert (run := world.apply(stack)).state == "succeeded", run.error
    state = state_of(world, stack)
    world.moorage.forget("tf")

    result = imported(state, cluster="made")

    assert {each["kind"] for each in result.document["resources"].values()} == set(CLOUD_KINDS)
    assert result.notes == []
    assert_only_adopts(world, result.text, len(state["resources"]))

    def the(kind, name=None):
        [only] = (each.id for each in world.sim.inventory(kind) if name in (None, each.name))
        return only

    ids = import_blocks(world.moorage.stacks()[0].resources).ids
    classic, lb, group = the("cluster", "made"), the("load_balancer"), the("security_group", "web")
    assert len(ids) == len(state["resources"])
    assert (
        ids.items()
        >= {
            "ibm_container_cluster.classic": classic,
            "ibm_container_worker_pool.edge": f"{classic}/{the('pool', 'edge')}",
            "ibm_container_worker_pool_zone_attachment.dal12": f"{classic}/default/dal12",
            "ibm_container_addons.extras": classic,
            "ibm_container_ingress_secret_tls.tls": f"{classic}/tls/web",
            "ibm_is_vpc_address_prefix.prefix": f"{the('vpc')}/{the('address_prefix', 'extra')}",
            "ibm_is_security_group_target.target": f"{group}/{lb}",
            "ibm_is_lb_pool_member.member": f"{lb}/{the('lb_pool')}/{the('lb_member')}",
            "ibm_is_lb_listener.http": f"{lb}/{the('lb_listener')}",
        }.items()
    )
    manifest = "apiVersion=v1,kind=ConfigMap,namespace=default,name=settings"
    assert ids["kubernetes_manifest.settings"] == manifest
    rules = {f"{group}.{each.id}" for each in world.sim.inventory("security_group_rule")}
    assert ids["ibm_is_security_group_rule.rule"] in rules


def test_live_clusters_are_imported_with_their_pools_and_zones(redis_server):
    world = World(redis_server.client, durations=QUICK)
    chosen = {
        name: EVERY_KIND[name] for name in ("classic", "dal12", "gen2", "batch", "net", "front")
    }
    chosen["classic"] = chosen["classic"] | {"tags": ["team:a"]}
    chosen["edge"] = EVERY_KIND["edge"] | {"taints": TAINTS, "labels": {"role": "edge"}}
    assert world.apply(stack_of("tf", chosen, {})).state == "succeeded"
    world.moorage.forget("tf")
    cloud = world.client.session("eu-de", world.clock())

    classic, gen2 = import_cluster(cloud, "made"), import_cluster(cloud, "made-vpc")

    resources = classic.document["resources"]
    assert classic.document["region"] == "us-south"
    assert set(resources) == {"cluster", "default_dal12", "edge", "edge_dal10"}
    assert (resources["cluster"]["tags"], resources["edge"]["taints"]) == (["team:a"], TAINTS)
    assert resources["edge_dal10"].items() >= VLANS.items()
    assert "ignore_changes" not in resources["cluster"]
    assert_only_adopts(world, classic.text, 4)
    assert_only_adopts(world, gen2.text, 2)


def test_a_live_cluster_without_its_default_pool_is_adopted_too(world):
    world.sim.seed_cluster("shop")
    world.sim.seed_pool("shop", "edge")
    default = {"cluster": "shop", "worker_pool_name": "default", "adopt": True}
    stack = stack_of("old", {"p": EVERY_KIND["edge"] | default | {"zones": []}}, {})
    assert world.apply(stack).state == world.destroy(stack).state == "succeeded"

    result = import_cluster(world.client.session("us-south", world.clock()), "shop")

    assert_only_adopts(world, result.text, 3)


def test_an_object_that_terraform_applied_is_adopted_without_a_write(world):
    world.sim.seed_cluster("shop")
    apply_as_another(world, config_map(mode="a"))
    state = shown(resource("kubernetes_manifest.app", manifest=config_map(mode="a")))
    text, writes = imported(state, cluster="shop").text, world.sim.count(write=True)

    assert [each.action for each in world.apply(text).operations] == ["adopt"]

    assert world.plan(text).operations == []
    assert world.sim.count(write=True) == writes
    assert world.apply(text.replace("mode: a", "mode: a\n        more: b")).state == "succeeded"
    assert world.sim.count(write=True) == writes + 1


def test_the_command_reads_standard_input_and_keeps_notes_off_the_stack(monkeypatch, capsys):
    state = json.dumps(shown(vpc(), resource("aws_vpc.other", id="1"))).encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(state)))

    assert command(["import", "-", "--stack", "net"]) == 0

    out, err = capsys.readouterr()
    assert World.load(out).name == "net"
    assert err == "aws_vpc.other: left out: Moorage has no such kind.\n"
    assert command(["import", "no-such-file"]) == command(["import", "-", "--stack", "a b"]) == 2


def test_the_command_reads_a_live_cluster_without_redis(monkeypatch, capsys, tmp_path):
    simulator = Simulator()
    simulator.seed_cluster("shop")
    monkeypatch.chdir(tmp_path)
    with Server(simulator) as server:
        for name, value in (server.environment() | {"MOORAGE_HOME": str(tmp_path)}).items():
            monkeypatch.setenv(name, value)

        assert command(["import", "--cluster", "shop", "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["resources"]["cluster"]["name"] == "shop"
        assert command(["import", "--cluster", "none"]) == 2

    assert list(tmp_path.iterdir()) == []


def test_the_command_prints_import_blocks(world, redis_server, monkeypatch, capsys):
    world.apply(stack_of("shop", {"net": EVERY_KIND["net"]}, {}))
    for name, value in (world.env | {"MOORAGE_REDIS_URL": redis_server.url}).items():
        monkeypatch.setenv(name, value)

    assert command(["terraform", "shop"]) == 0

    [made] = world.sim.inventory("vpc")
    assert capsys.readouterr().out == f'import {{\n  to = ibm_is_vpc.net\n  id = "{made.id}"\n}}\n'
    assert command(["terraform", "shop", "--account", "another"]) == 2


def test_import_blocks_have_valid_unique_addresses():
    def owned(address, **outputs):
        flags = {"ready": bool(outputs), "protected": False}
        return OwnedResource(resource=address, kind="ibm_is_vpc", outputs=outputs, **flags)

    resources = [owned('9["a b"]', id="1"), owned("9[a.b]", id="2"), owned("unready")]
    blocks = import_blocks(resources)

    assert blocks.text == (
        'import {\n  to = ibm_is_vpc._9_a_b\n  id = "1"\n}\n\n'
        'import {\n  to = ibm_is_vpc._9_a_b_2\n  id = "2"\n}'
    )
    assert blocks.notes[0].startswith("unready: left out")


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ('a"b\\c\n', r'"a\"b\\c\n"'),
        ("${a} %{b}", '"$${a} %%{b}"'),
        ("$${a}", r'"\u0024$${a}"'),
        ("\b\u202eé", r'"\u0008\u202eé"'),
    ],
)
def test_text_in_hcl_stays_text(text, written):
    assert hcl.literal(text) == written

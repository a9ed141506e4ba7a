"""A Secret's values go to the cluster as a Secret, and nowhere else."""

import base64
import json
import logging
import secrets
import subprocess
import sys

import pytest

from moorage.config.logs import JsonLines, Text
from moorage.errors import InvalidInput
from moorage.providers.kubernetes.manifest import Manifest
from moorage.stacks.loader.loading import load_object
from moorage.stacks.model import Stack
from moorage.stacks.templates.references import resolve
from support.kube_stacks import config_map, document, secret

VALUE = "canary-value"
SECRET = secret(k=VALUE)
LAST_APPLIED = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(SECRET)}
EXPORTED = SECRET | {"metadata": {"name": "database", "annotations": LAST_APPLIED}}


def listed(*items, kind="List"):
    return document(kind, "all", items=list(items))


def resource(manifest, **options):
    return {"kind": "kubernetes_manifest", "cluster": "shop", "manifest": manifest, **options}


def stack(outputs=None, variables=None, **resources):
    sections = {"resources": resources, "outputs": outputs or {}, "variables": variables or {}}
    return {"stack": "apps", "region": "us-south", **sections}


COPIES = [
    (SECRET, "${s.manifest}"),
    (SECRET, "${s.manifest.stringData}"),
    (SECRET, "x${s.manifest.stringData['k']}"),
    (secret(k="${secret.K}"), "${s.manifest.stringData.k}"),
    (listed(SECRET), "${s.manifest.items[0].stringData.k}"),
    (listed(SECRET), "${s.manifest.items.00.stringData.k}"),
    (listed(SECRET), "${s.manifest.items[0]}"),
    (listed(SECRET), "${s.manifest.items}"),
    (listed(SECRET), "${s.manifest}"),
    (listed(config_map(), listed(SECRET)), "${s.manifest.items[1].items[0].stringData.k}"),
    (listed(SECRET, kind="SecretList"), "${s.manifest.items[0].stringData.k}"),
    (SECRET | {"kind": "secret"}, "${s.manifest.stringData.k}"),
    (SECRET | {"apiVersion": "core/v1"}, "${s.manifest.stringData.k}"),
    (SECRET | {"kind": "${other.manifest.data.kind}"}, "${s.manifest.stringData.k}"),
    (document("Secret", "s", string_data={"k": VALUE}), "${s.manifest.string_data.k}"),
    (EXPORTED, "${s.manifest.metadata}"),
    (EXPORTED, f"${{s.manifest.metadata.annotations['{next(iter(LAST_APPLIED))}']}}"),
]


@pytest.mark.parametrize(("manifest", "reference"), COPIES)
@pytest.mark.parametrize("into", ["resource", "output", "for_each"])
def test_a_reference_to_a_secrets_values_is_refused(manifest, reference, into):
    copies = {
        "resource": {"copy": resource(config_map(k=reference))},
        "output": {"outputs": {"k": reference}},
        "for_each": {"copy": resource(config_map(k="${each.value}"), for_each={"a": reference})},
    }
    other = resource(config_map("other", kind="Secret"))
    with pytest.raises(InvalidInput, match="cannot copy a Secret's data") as refusal:
        load_object(stack(s=resource(manifest), other=other, **copies[into]))
    assert VALUE not in str(refusal.value)


@pytest.mark.parametrize(("manifest", "reference"), COPIES)
def test_a_stored_stack_cannot_copy_them_either(manifest, reference):
    with pytest.raises(InvalidInput, match="cannot copy a Secret's data"):
        resolve(reference, lambda _: {"manifest": manifest})


@pytest.mark.parametrize(
    "copy",
    [
        {"outputs": {"k": "${var.s}"}},
        {"outputs": {"data": "${var.s.stringData.k}"}},
        {"copy": resource(config_map(k="${var.s.stringData.k}"))},
        {"copy": resource(config_map(k="is ${var.s}"))},
        {"copy": resource(config_map(k="${each.value}"), for_each="${var.s.stringData}")},
        {"copy": resource(config_map(k="${each.value.stringData.k}"), for_each={"a": SECRET})},
    ],
)
def test_the_values_of_a_secret_in_a_variable_go_only_into_a_secret(copy):
    with pytest.raises(InvalidInput, match="Secret's data") as refusal:
        load_object(stack(variables={"s": SECRET}, s=resource("${var.s}"), **copy))
    assert VALUE not in str(refusal.value)


def test_what_is_not_secret_can_still_be_named(world):
    world.sim.seed_cluster("shop")
    pointer = {"kind": "Secret", "name": "database"}
    second = document("Secret", "second", stringData="${var.s.stringData}")
    run = world.apply(
        stack(
            variables={"s": SECRET},
            s=resource(listed("${var.s}", document("ConfigMap", "c", data=pointer))),
            second=resource(second),
            outputs={
                "name": "${s.manifest.items[0].metadata.name}",
                "data": "${s.manifest.items[1].data}",
            },
        )
    )
    assert run.outputs == {"name": "database", "data": pointer}, run.detail
    assert VALUE not in run.model_dump_json()


@pytest.mark.parametrize("kind", ["secret", "${other.id}", "${other.manifest.data.kind}"])
def test_a_plan_masks_what_may_be_a_secret(world, kind):
    world.sim.seed_cluster("shop")
    other = resource(config_map("other", kind="Secret"))
    run = world.plan(stack(s=resource(SECRET | {"kind": kind}), other=other))
    assert VALUE not in run.model_dump_json()
    assert ("serves no secret" if kind == "secret" else "(sensitive)") in run.model_dump_json()


def test_literal_values_in_a_list_are_warned_of():
    [warning] = load_object(stack(s=resource(listed(SECRET)))).warnings
    assert "Secret database has literal values" in warning


@pytest.mark.parametrize("method", ["read", "apply"])
def test_a_workers_traceback_has_no_literal_value(world, monkeypatch, caplog, method):
    def crash(_, job):
        raise KeyError("kept", job.spec.manifest, job.spec.objects[0].wanted(True), decoded)

    # Put in after loading, as a worker meets values that another process has read.
    text, decoded = f"hush\n'{secrets.token_hex()}", f"hush-{secrets.token_hex()}"
    encoded = base64.b64encode(decoded.encode()).decode()
    loaded = load_object(stack(s=resource(listed(secret(k="T") | {"data": {"d": "D"}}))))
    sent = loaded.model_dump_json().replace('"T"', json.dumps(text)).replace('"D"', f'"{encoded}"')
    world.sim.seed_cluster("shop")
    monkeypatch.setattr(Manifest, method, crash)
    run = world.moorage.apply(Stack.model_validate_json(sent))
    world.work_until(lambda: world.moorage.summary(run.id).stopped)

    errors = [record for record in caplog.records if record.levelno == logging.ERROR]
    log = "".join(form.format(record) for record in errors for form in (JsonLines(), Text()))
    assert "KeyError: ('kept'" in log
    assert "hush" not in log and "aHVzaA" not in log and "aHVzaC" not in log


CRASHING = """
from moorage.interfaces.cli import entry
from moorage.providers.kubernetes import manifest_files

def crash(document):
    raise KeyError("kept", document)

manifest_files.typed = crash
entry.run(["validate", "stack.json", "--var", "password=hush-given"])
"""


@pytest.mark.parametrize(
    "attributes",
    [{"manifest": listed(secret(a="hush-inline", b="${var.password}"))}, {"files": ["s.json"]}],
)
def test_a_commands_traceback_has_no_literal_value(tmp_path, attributes):
    written = stack(variables={"password": ""}, s=resource(None) | attributes)
    (tmp_path / "stack.json").write_text(json.dumps(written))
    (tmp_path / "s.json").write_text(json.dumps(secret(a="hush-in-file")))
    command = [sys.executable, "-P", "-c", CRASHING]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    assert "KeyError: ('kept'" in said and "hush" not in said

"""A plug-in's kind gets files and secrets in the same way as the built-in ones."""

import json
import sys
from types import SimpleNamespace
from typing import Any

import pytest

from moorage.errors import InvalidInput
from moorage.sdk import registry, secrets
from moorage.sdk.attributes import Change, Spec, attribute
from moorage.sdk.kind import Kind
from moorage.stacks.loader.inputs import ReadsFiles
from moorage.stacks.loader.loading import load_file, load_object
from moorage.stacks.templates.references import resolve
from moorage.stacks.templates.rendering import escaped
from moorage.workflows.model.record import Record
from moorage.workflows.model.specs import keep_ignored

LOGIN = {"login": "ada", "password": "canary-value"}
SHAPE = secrets.SecretShape(
    value_fields=lambda body: ["password"] if {"login", "password"} <= body.keys() else [],
    unquoted_fields=lambda body: (),
    is_copy=lambda key, value: False,
    keep_out_of_logs=lambda values: None,
    advice="Keep a login under `user`.",
    reference_place="a job's token",
)


class JobSpec(Spec):
    host: str = attribute("Where it runs.", Change.UPDATE, "a")
    file: str = attribute("A script.", Change.LOCAL, "")
    script: str = attribute("The file's text.", Change.UPDATE, "")
    token: str | dict[str, Any] = attribute("Signs in.", Change.UPDATE, "")
    user: dict[str, Any] = attribute("Signs in too.", Change.UPDATE, {})


class Job(Kind[JobSpec], ReadsFiles, secrets.TakesSecrets):
    name, spec, outputs = "job", JobSpec, {}
    locate = read = apply = delete = None
    loaded_attributes = {"script": "Use `file`."}
    secret_attributes = frozenset({"user"})

    def load(self, written, inputs):
        if "file" not in written:
            return {}
        line = written.lines["file"]
        return {"script": inputs.read("file", written["file"], line, text_of, "Leave it out")}

    def takes_secret(self, attributes, path):
        return path == ("token",)


def text_of(inputs, content, path, line):
    return escaped(content.decode())


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    def forget():
        vars(registry.KINDS).pop("_sources", None)
        registry.kind_named.cache_clear()
        secrets.shapes.cache_clear()

    plugin = registry.Provider("jobs", kinds={"job": "jobs:Job"}, secret_shapes={"l": "jobs:SHAPE"})
    everything = [*registry.providers(), plugin]
    monkeypatch.setitem(sys.modules, "jobs", SimpleNamespace(Job=Job, SHAPE=SHAPE))
    monkeypatch.setattr(registry, "providers", lambda: everything)
    forget()
    yield
    forget()


def stack(outputs=None, **attributes):
    return {"stack": "s", "resources": {"j": {"kind": "job", **attributes}}, "outputs": outputs}


def test_a_file_travels_with_the_stack_as_plain_text(tmp_path):
    (tmp_path / "run.sh").write_text("echo ${j.id} ${secret.K}")
    (tmp_path / "s.json").write_text(json.dumps(stack(file="run.sh")))

    loaded = load_file(tmp_path / "s.json")

    assert resolve(loaded.resources["j"].attributes, {}.get)["script"] == "echo ${j.id} ${secret.K}"
    assert not loaded.uses_secrets


@pytest.mark.parametrize(
    ("written", "refusal"),
    [
        (stack(file="run.sh"), "not a file cannot use `file`. Leave it out, or apply"),
        (stack(script="echo"), "Unknown attribute 'script'. Use `file`."),
        (stack(host="${secret.K}"), "or in a job's token"),
        (stack(token=LOGIN), "would show a Secret's data. Keep a login under `user`."),
        (stack({"o": "${j.user.password}"}, user=LOGIN), "cannot copy a Secret's data"),
        (stack(user="canary-value"), "user must be a map"),
        # A shape holds in a stack that uses none of its provider's kinds.
        ({"stack": "s", "resources": {}, "outputs": {"o": LOGIN}}, "would show a Secret's data"),
    ],
)
def test_a_misplaced_file_or_secret_is_refused_without_its_value(written, refusal):
    with pytest.raises(InvalidInput) as error:
        load_object(written)
    assert refusal in str(error.value) and "canary" not in str(error.value)


def test_a_workers_secret_is_filled_in_only_on_request(monkeypatch):
    monkeypatch.setenv("MOORAGE_SECRET_K", "canary")
    loaded = load_object(stack(token="Bearer ${secret.K}"))
    spec = JobSpec(**resolve(loaded.resources["j"].attributes, {}.get))

    assert loaded.uses_secrets and "canary" not in spec.model_dump_json()
    assert secrets.revealed(spec.token) == "Bearer canary"


@pytest.mark.parametrize("kept", [{"token": {"$secret": [{"name": "K"}]}}, {"user": LOGIN}])
def test_a_kept_secret_cannot_be_sent_elsewhere(kept):
    record = Record.model_construct(kind="job", spec={"host": "a", **kept})

    assert keep_ignored({"host": "a"}, record, list(kept)) == record.spec
    with pytest.raises(InvalidInput, match="host cannot change"):
        keep_ignored({"host": "b"}, record, list(kept))

"""Kubeconfigs, connections and manifest folders as people write them."""

import json

import pytest
import yaml

from moorage.errors import InvalidInput
from moorage.workflows.model.connections import Connections
from support.kube_stacks import config_map
from support.kubeconfigs import kubeconfig, plugin, plugin_calls, simulated, through, write
from support.vpc_stacks import succeeded
from support.world import load

V1 = "client.authentication.k8s.io/v1"


@pytest.fixture
def entries(world):
    world.sim.seed_cluster("shop")
    return simulated(world.sim)


@pytest.fixture
def apply(world, tmp_path):
    """Applies a stack through a kubeconfig with this content."""
    world.connections = Connections(embedded=True)
    world.restart()

    def apply(content=None, **fields):
        if isinstance(content, bytes):
            (tmp_path / "config").write_bytes(content)
        elif content:
            write(tmp_path / "config", content)
        declared = {"lab": {"kubeconfig": "config", **fields}}
        stack = load(write(tmp_path / "apps.yaml", through(declared=declared)))
        return world.finish(world.moorage.acting_as("ana", "cli").apply(stack))

    return apply


SAVED_AS = {
    "json with tabs": lambda config: json.dumps(config, indent="\t").encode(),
    "byte order mark": lambda config: yaml.safe_dump(config).encode("utf-8-sig"),
    "powershell": lambda config: yaml.safe_dump(config).replace("\n", "\r\n").encode("utf-16"),
    "document marks": lambda config: f"---\n{yaml.safe_dump(config)}---\n".encode(),
}


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_works_however_it_was_saved(apply, entries, saved):
    succeeded(apply(saved(kubeconfig(lab=entries))))


@pytest.mark.parametrize("name", ["007", "no", "1.10", "arn:aws:eks:eu-west-1:1:cluster/a"])
def test_a_contexts_name_is_text(apply, entries, name):
    both = kubeconfig("other", NAME=entries, other=({}, {}))

    succeeded(apply(yaml.safe_dump(both).replace("NAME", name).encode(), context=name))


def test_a_home_is_the_workers(apply, entries, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    write(tmp_path / "home/.kube/config", kubeconfig(lab=entries))

    succeeded(apply(kubeconfig="~/.kube/config"))


def test_a_plugins_credential_is_renewed_before_it_ends(world, apply, entries, tmp_path):
    user = plugin(tmp_path, expirationTimestamp="2001-01-01T00:00:00Z", **entries[1])
    succeeded(apply(kubeconfig(lab=(entries[0], user))))
    calls = len(plugin_calls(tmp_path))
    world.clock.sleep(5)

    succeeded(apply())

    assert len(plugin_calls(tmp_path)) > calls


def running(*command, **fields):
    return {"exec": {"apiVersion": V1, "command": command[0], "args": [*command[1:]], **fields}}


@pytest.mark.parametrize(
    ("user", "cause"),
    [
        ({"tokenFile": "gone"}, "tokenFile that cannot be read"),
        ({"client-certificate-data": "YQ=="}, "only one of client-certificate and client-key"),
        ({"auth-provider": {"name": "gcp"}}, "Use its `exec` plug-in"),
        (running("no-such-program", installHint="Install it."), "Install it"),
        (running("sh", "-c", "echo please log in >&2; exit 3"), "status 3: please log in"),
        (running("echo", "s3cr3t"), "printed no ExecCredential"),
        (running("true", interactiveMode="Always"), "needs a terminal"),
        ({"exec": {"command": "true"}}, "apiVersion"),
        ({"token": "s3cr3t\nand more"}, "token"),
    ],
)
def test_a_user_that_cannot_sign_in_is_explained(apply, entries, user, cause):
    error = apply(kubeconfig(lab=(entries[0], user))).error

    assert "Connection lab: the kubeconfig" in error
    assert cause in error
    assert "s3cr3t" not in error


@pytest.mark.parametrize(
    ("content", "fields", "cause"),
    [
        (None, {}, "cannot be read on this worker: No such file"),
        (None, {"kubeconfig": "."}, "Is a directory"),
        (b"", {}, "names no API server"),
        (b"users:\n- token: [s3cr3t\n", {}, "line"),
        (b"users: []\nusers: []\n", {}, "--flatten"),
        (b"- a list\n", {}, "names no API server"),
        (kubeconfig(a=({}, {}), b=({}, {})), {}, "has no current context"),
        (kubeconfig(prod=({}, {})), {"context": "prd"}, "Did you mean"),
    ],
)
def test_a_file_that_is_no_use_is_explained(apply, content, fields, cause):
    error = apply(content, **fields).error

    assert cause in error
    assert "s3cr3t" not in error


@pytest.mark.parametrize(
    ("stack", "cause"),
    [
        (through(declared={"lab": {"kubeconfg": "x"}}), "Did you mean"),
        (through(declared={"lab": "~/.kube/config"}), "must be a map"),
        (through(declared=[{"lab": {"kubeconfig": "x"}}]), "without dashes"),
        (through(declared={"lab": {"kubeconfig": "x", "contxt": "a"}}), "context"),
        (through(declared={"lab": {"url": "http://127.0.0.1:9"}}), "needs one with `kubeconfig`"),
        (through("https://127.0.0.1:9"), "takes no address"),
        (through(cluster="shop"), "either cluster or connection"),
    ],
)
def test_a_wrong_connection_is_caught_while_the_stack_is_read(tmp_path, stack, cause):
    with pytest.raises(InvalidInput, match=cause):
        load(write(tmp_path / "apps.yaml", stack))


@pytest.fixture
def names_in(tmp_path):
    for name in ("b.yaml", "a.yml", "c.JSON", "notes.md", ".hidden.yaml", "sub/d.yaml"):
        file = tmp_path / "k8s [v1]" / name
        write(file, None).write_text(json.dumps(config_map(file.stem.strip("."))))

    def names_in(*files):
        stack = load(write(tmp_path / "apps.yaml", through(files=list(files))))
        documents = stack.resources["app"].attributes["documents"]
        return "".join(each["metadata"]["name"] for each in documents)

    return names_in


@pytest.mark.parametrize(
    ("written", "names"),
    [
        ("k8s [v1]", "abc"),
        ("./k8s [v1]/", "abc"),
        ("k8s [v1]\\sub", "d"),
        ("k8s [v1]/b.yaml", "b"),
        ("k8s*/*.y*ml", "ab"),
        ("k8s*/*", "abc"),
        ("k8s*/**", "abcd"),
        ("k8s*/**/*.yaml", "bd"),
    ],
)
def test_folders_and_globs(names_in, written, names):
    assert names_in(written) == names


def test_a_glob_leaves_out_the_stack_itself(names_in, tmp_path):
    write(tmp_path / "settings.yaml", config_map())

    assert names_in("*.yaml") == names_in(".") == "settings"


def test_a_folder_or_glob_with_nothing_in_it_is_an_error(names_in, tmp_path):
    (tmp_path / "empty").mkdir()
    for written, cause in (("empty", "holds no .yaml"), ("k8s*/*.txt", "matches no file")):
        with pytest.raises(InvalidInput, match=cause):
            names_in(written)

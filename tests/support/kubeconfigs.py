"""Kubeconfigs as files, credential plug-ins for them, and stacks that go through them."""

import json
import sys

import yaml

from moorage.simulator.iks.controls import named_cluster
from support.kube_stacks import config_map


def simulated(sim, name="shop"):
    """The cluster and user entries of a simulated cluster."""
    with sim.world() as world:
        cluster = named_cluster(world, name)
        return {"server": f"{world.base_url}/kube/{cluster.id}"}, {"token": cluster.token}


def real(server):
    config = server.kubeconfig
    return config["clusters"][0]["cluster"], config["users"][0]["user"]


def kubeconfig(current=None, **contexts):
    """Each context is a cluster entry and a user entry."""
    return {
        "current-context": current,
        "clusters": [{"name": n, "cluster": cluster} for n, (cluster, _) in contexts.items()],
        "users": [{"name": n, "user": user} for n, (_, user) in contexts.items()],
        "contexts": [{"name": n, "context": {"cluster": n, "user": n}} for n in contexts],
    }


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(content))
    return path


def plugin(folder, **status):
    """A user whose plug-in prints this status, and adds its environment to `folder/calls`."""
    api_version = "client.authentication.k8s.io/v1"
    printed = {"apiVersion": api_version, "kind": "ExecCredential", "status": status}
    (folder / "credential").write_text(json.dumps(printed))
    (program := folder / "sign-in").write_text(
        f"#!{sys.executable} -S\n"
        "import json, os\n"
        f"os.chdir({str(folder)!r})\n"
        "print(json.dumps(dict(os.environ)), file=open('calls', 'a'))\n"
        "print(open('credential').read())\n"
    )
    program.chmod(0o755)
    env = [{"name": "PROFILE", "value": "lab"}]
    return {"exec": {"apiVersion": api_version, "command": "./sign-in", "env": env}}


def plugin_calls(folder):
    calls = folder / "calls"
    return [json.loads(line) for line in calls.read_text().splitlines()] if calls.exists() else []


def through(connection="lab", name="apps", declared=None, **attributes):
    """A stack with one ConfigMap, unless it is given `files` or a `manifest`."""
    content = {} if "files" in attributes else {"manifest": config_map(colour="red")}
    resource = {"kind": "kubernetes_manifest", "connection": connection, **content, **attributes}
    return {"stack": name, "connections": declared, "resources": {"app": resource}}

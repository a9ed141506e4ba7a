"""Manifests on a real API server, by `moorage apply` and by `kubectl apply --server-side`."""

import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import yaml

from support.fleet import Fleet
from support.kube_apiserver import kube_apiserver
from support.kube_stacks import config_map
from support.kubeconfigs import through, write


def beside_kubectl(count=300):
    with _rig() as (server, fleet):
        ours, run = _ours(server, fleet, count)
        theirs = _kubectl(server, fleet.folder, count)
        # By default it reads the server's schema for each object, which is most of its time.
        lean = _kubectl(server, fleet.folder, count, "--validate=false")
    return {
        "seconds": ours,
        "seconds of the run alone": run,
        "kubectl: seconds": theirs,
        "time over kubectl's": ours / theirs,
        "kubectl --validate=false: seconds": lean,
        "time over that": ours / lean,
    }


def growth(few=300, many=3000):
    with _rig() as (server, fleet):
        short, long = (_ours(server, fleet, count)[0] for count in (few, many))
    return {
        f"{few} objects: seconds": short,
        f"{many} objects: seconds": long,
        f"time for {many} over {few}": long / short,
    }


@contextmanager
def _rig():
    with (
        kube_apiserver() as server,
        tempfile.TemporaryDirectory() as folder,
        Fleet(Path(folder), time_scale=1) as fleet,
    ):
        write(fleet.folder / "config", server.kubeconfig | {"current-context": "test"})
        fleet.worker()
        _ours(server, fleet, 10)  # both warm up, and kubectl fills its cache
        _kubectl(server, fleet.folder, 10)
        yield server, fleet


def _file(folder, count):
    data = {f"key{number}": "v" * 60 for number in range(15)}
    objects = (config_map(f"map-{number}", **data) for number in range(count))
    (file := folder / "objects.yaml").write_text(yaml.safe_dump_all(objects))
    return file


def _ours(server, fleet, count):
    """The whole command, with a worker that is running; and the part from request to result."""
    namespace, lab = server.new_namespace(), {"kubeconfig": str(fleet.folder / "config")}
    files = [_file(fleet.folder, count).name]
    stack = through(name=namespace, declared={"lab": lab}, files=files, namespace=namespace)
    file = write(fleet.folder / "stack.yaml", stack)
    began = time.monotonic()
    finished = fleet.run("apply", file, "--yes")
    seconds = time.monotonic() - began
    assert finished.code == 0, finished
    _check(server, namespace, count)
    run = fleet.moorage.run(fleet.moorage.runs()[0].id)
    return seconds, (run.stopped_at - run.created_at).total_seconds()


def _kubectl(server, folder, count, *flags):
    namespace, file = server.new_namespace(), _file(folder, count)
    options = [f"--kubeconfig={folder / 'config'}", f"--cache-dir={folder / 'cache'}", *flags]
    command = ["kubectl", "apply", "--server-side", "-n", namespace, "-f", file, *options]
    began = time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    seconds = time.monotonic() - began
    _check(server, namespace, count)
    return seconds


def _check(server, namespace, count):
    assert len(server.get(f"/api/v1/namespaces/{namespace}/configmaps")["items"]) == count

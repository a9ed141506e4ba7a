"""Drains on a real API server, by Moorage and by `kubectl drain`."""

import json
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rig import cpu_seconds

from support.fleet import Fleet
from support.kube_apiserver import kube_apiserver
from support.kube_nodes import Node, owned_by
from support.running_clusters import workers


def beside_kubectl(pods=60):
    with kube_apiserver() as server:
        (ours, _), theirs = _ours(server, pods), _kubectl(server, pods)
    return {"seconds": ours, "kubectl: seconds": theirs, "time over kubectl's": ours / theirs}


def growth(few=200, many=2000):
    with kube_apiserver() as server:
        (short, little), (long, much) = _ours(server, few), _ours(server, many)
    return {
        f"{few} pods: seconds": short,
        f"{many} pods: seconds": long,
        f"time for a pod among {many}, over among {few}": long / many / (short / few),
        "the same for the worker's CPU": much / many / (little / few),
    }


def _filled(server, pods, worker=None):
    """Its pods stop at once, so that only the drain is timed."""
    node = Node(server, server.new_namespace(), worker)
    with ThreadPoolExecutor(8) as threads:
        names = [f"web-{number}" for number in range(pods)]
        list(threads.map(lambda name: node.start(name, grace=0, **owned_by("ReplicaSet")), names))
    return node


def _ours(server, pods):
    """Seconds and the worker's CPU, from the request until the run finds the node empty."""
    with tempfile.TemporaryDirectory() as folder, Fleet(Path(folder), time_scale=1) as fleet:
        fleet.sim.set_kubeconfig(fleet.sim.seed_cluster("shop", size=1), server.kubeconfig)
        node = _filled(server, pods, workers(fleet)[0])
        worker = fleet.worker()
        began, spent = time.monotonic(), cpu_seconds(worker)
        run = fleet.moorage.act("reboot-worker", {"cluster": "shop", "worker": node.id})
        while not any(each.detail.startswith("reboot worker") for each in run.operations):
            assert not run.stopped, run.error
            time.sleep(0.05)
            run = fleet.moorage.run(run.id)
        cost = time.monotonic() - began, cpu_seconds(worker) - spent
    assert node.running == []
    server.delete(node.path)
    return cost


def _kubectl(server, pods):
    node = _filled(server, pods)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "config")
        file.write_text(json.dumps(server.kubeconfig | {"current-context": "test"}))
        command = ["kubectl", "drain", node.ip, f"--kubeconfig={file}", f"--cache-dir={folder}"]
        began = time.monotonic()
        subprocess.run(command, check=True, capture_output=True)
        seconds = time.monotonic() - began
    assert node.running == []
    return seconds

"""Nodes that mirror the cluster's workers, and the pods that they carry.

Each node starts with a DaemonSet's pod and one replica of `web`. A replica that goes is made
again on another node, which is what lets a disruption budget recover.
"""

from collections import Counter

from ..iks.model import Worker
from . import catalog
from .protocol import Object
from .store import Store, Stored, condition

WEB_LABELS = {"app": "web"}
_IBM = "ibm-cloud.kubernetes.io"
_CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}


def mirror(store: Store) -> None:
    workers = {w.ip: w for w in store.cluster.workers.values() if w.is_node}
    for node in store.all("nodes"):
        if node.key[1] not in workers:
            _leave(store, node)
    for name, worker in workers.items():
        _describe(store, store.get("nodes", "", name) or _join(store, worker), worker)
    _schedule(store, workers)


def replace(store: Store, pod: Stored) -> None:
    """Make a successor for a `web` pod that is about to go, as its ReplicaSet would."""
    if pod.type == "pod" and pod.metadata.get("labels") == WEB_LABELS and not pod.terminating:
        _add_pod(store, "default", "web", "ReplicaSet", None)


def node_of(pod: Stored) -> str:
    return pod.spec.get("nodeName", "")


def _join(store: Store, worker: Worker) -> Stored:
    node = store.seed(catalog.NODE, "", worker.ip, {"spec": {}})
    node.type, node.name, node.parent = "node", worker.ip, worker.id
    _add_pod(store, "kube-system", "calico-node", "DaemonSet", worker.ip)
    _add_pod(store, "default", "web", "ReplicaSet", worker.ip)
    return node


def _leave(store: Store, node: Stored) -> None:
    store.remove(node)
    for pod in store.all("pods"):
        if node_of(pod) == node.key[1]:
            replace(store, pod)
            store.remove(pod)


def _describe(store: Store, node: Stored, worker: Worker) -> None:
    pool = worker.pool
    labels = pool.labels | {
        f"{_IBM}/worker-id": worker.id,
        f"{_IBM}/worker-pool-id": pool.id,
        f"{_IBM}/worker-pool-name": pool.name,
        f"{_IBM}/zone": worker.zone,
        "topology.kubernetes.io/zone": worker.zone,
        "kubernetes.io/hostname": worker.ip,
    }
    taints = [_taint(key, setting) for key, setting in pool.taints.items()]
    if node.spec.get("unschedulable"):
        taints.append(_CORDON)
    status = {
        "conditions": [
            condition(
                "Ready", worker.usable, "KubeletReady" if worker.usable else "KubeletNotReady"
            )
        ],
        "addresses": [{"type": "InternalIP", "address": worker.ip}],
        "nodeInfo": {
            "kubeletVersion": f"v{worker.version.partition('_')[0]}+IKS",
            "bootID": f"{worker.id}-{worker.boots}",
        },
    }
    store.amend(node, metadata={"labels": labels}, spec={"taints": taints or None}, status=status)


def _taint(key: str, setting: str) -> Object:
    value, _, effect = setting.rpartition(":")
    return {"key": key, "value": value, "effect": effect}


def _running(ready: bool) -> Object:
    return {"phase": "Running", "conditions": [condition("Ready", ready)]}


def _add_pod(store: Store, namespace: str, app: str, owner_kind: str, node: str | None) -> None:
    owner = {
        "apiVersion": "apps/v1",
        "kind": owner_kind,
        "name": app,
        "uid": app,
        "controller": True,
    }
    content = {
        "metadata": {"labels": {"app": app}, "ownerReferences": [owner]},
        "spec": {"nodeName": node, "containers": [{"name": app, "image": app}]},
        "status": _running(True) if node else {"phase": "Pending"},
    }
    store.seed(catalog.POD, namespace, f"{app}-{store.revision:x}", content).type = "pod"


def _schedule(store: Store, workers: dict[str, Worker]) -> None:
    pods = [pod for pod in store.all("pods") if pod.type == "pod"]
    load = Counter(map(node_of, pods))
    cordoned = {node.key[1] for node in store.all("nodes") if node.spec.get("unschedulable")}
    open_nodes = [name for name, w in workers.items() if w.usable and name not in cordoned]
    for pod in pods:
        if not node_of(pod) and open_nodes:
            chosen = min(open_nodes, key=load.__getitem__)
            load[chosen] += 1
            _start(store, pod, chosen)
        elif pod.document["status"]["phase"] == "Running":
            worker = workers.get(node_of(pod))
            store.amend(pod, status=_running(bool(worker and worker.usable)))


def _start(store: Store, pod: Stored, node: str) -> None:
    store.amend(pod, spec={"nodeName": node})
    store.world.after("kube.workload_ready", lambda: store.amend(pod, status=_running(True)))

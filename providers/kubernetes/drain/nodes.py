"""Finds a worker's node, and the pods that have to leave it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ....sdk.bodies import at
from ..api.server import ApiServer, condition

Nodes = Mapping[str, str]  # the private IP of each, by IBM's id

WORKER_ID_LABEL = "ibm-cloud.kubernetes.io/worker-id"
TIMING: dict[str, Any] = {"typical_seconds": 30, "timeout_seconds": 30 * 60}


class Pod(NamedTuple):
    namespace: str
    name: str
    uid: str
    body: Any
    node_ready: str | None  # the status of its node's Ready condition

    @property
    def stopping(self) -> bool:
        return bool(at(self.body, "metadata", "deletionTimestamp"))

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


def find_node(api: ApiServer, node_id: str, ip: str) -> Any | None:
    def owner(node: Any) -> str | None:
        return at(node, "metadata", "labels", WORKER_ID_LABEL)

    for node in api.items("/api/v1/nodes", labelSelector=f"{WORKER_ID_LABEL}={node_id}"):
        if owner(node) == node_id:
            return node
    # A node that is labelled with another id is a successor, which took over the address.
    named = api.items("/api/v1/nodes", fieldSelector=f"metadata.name={ip}") if ip else ()
    return next((n for n in named if not owner(n) and at(n, "metadata", "name") == ip), None)


def pods_to_move(api: ApiServer, nodes: Nodes) -> list[Pod]:
    def on(worker: tuple[str, str]) -> list[Pod]:
        if (node := find_node(api, *worker)) is None:
            return []
        name, ready = node["metadata"]["name"], condition(node, "Ready").get("status")
        listed = api.items("/api/v1/pods", fieldSelector=f"spec.nodeName={name}")
        return [
            pod_of(body, ready)
            for body in listed
            if at(body, "spec", "nodeName") == name and not stays(body)
        ]

    found = api.cloud.each(on, list(nodes.items()))
    return sorted((pod for pods in found for pod in pods), key=lambda pod: pod[:3])


def pod_of(body: Any, node_ready: str | None = None) -> Pod:
    namespace, name, uid = (body["metadata"].get(f, "") for f in ("namespace", "name", "uid"))
    return Pod(namespace, name, uid, body, node_ready)


def stays(pod: Any) -> bool:
    owners = at(pod, "metadata", "ownerReferences") or []
    return (
        any(owner.get("kind") == "DaemonSet" for owner in owners)
        or at(pod, "metadata", "annotations", "kubernetes.io/config.mirror") is not None
        or at(pod, "status", "phase") in ("Succeeded", "Failed")
    )

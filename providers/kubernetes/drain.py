"""Steps that empty IKS worker nodes: cordon, evict, and uncordon what we cordoned.

`nodes` maps IBM's id of each worker node to its private IP. `label` names those nodes for people,
and must differ between the drains of one operation.
"""

from collections.abc import Collection, Iterator, Mapping
from itertools import count
from typing import TYPE_CHECKING, Any, TypedDict

from ...sdk.bodies import at
from ...sdk.series import hook_points
from ...sdk.steps import Look, LookFunction, Readiness, Ready, Seen, Send, Sent, Step, Waiting
from ...transport.calls import Answer, Outcome, path
from .api.server import ApiServer, causes, condition, look_again_if_stale
from .budgets import obstacle

if TYPE_CHECKING:
    from ...transport.session import Cloud

Nodes = Mapping[str, str]
Pod = list[str]  # namespace, name and uid

WORKER_ID_LABEL = "ibm-cloud.kubernetes.io/worker-id"
# A pod that tolerates the cordon comes back after every eviction.
MOST_ROUNDS = 5
_TIMING: dict[str, Any] = {"typical_seconds": 30, "timeout_seconds": 30 * 60}


class Cordon(TypedDict):
    ip: str
    lifted: bool


class DrainMemo(TypedDict, total=False):
    cordoned: dict[str, Cordon]  # our own cordons, by the node's id
    evictions: dict[str, list[list[Pod]]]  # by the drain's label: the pods found in each round


def drain_steps(
    cloud: "Cloud", memo: DrainMemo, cluster_id: str, nodes: Nodes, label: str
) -> Iterator[Step]:
    yield from hook_points("before_drain", cluster_id, nodes)
    # All are cordoned first, so that no pod moves to a node that is about to be drained.
    yield from cordon_steps(cloud, memo, cluster_id, nodes, label)
    yield from evict_steps(cloud, memo, cluster_id, nodes, label)
    yield from hook_points("after_drain", cluster_id, nodes)


def cordon_steps(
    cloud: "Cloud", memo: DrainMemo, cluster_id: str, nodes: Nodes, label: str
) -> Iterator[Step]:
    api = ApiServer(cloud, cluster_id)

    def cordon(node_id: str, ip: str) -> Step:
        def look(sent: Sent | None) -> Look:
            node = _node(api, node_id, ip)
            if node is None or at(node, "spec", "unschedulable"):
                return Seen()
            # Before the call, so that a cordon whose answer is lost is still known to be ours.
            memo.setdefault("cordoned", {})[node_id] = {"ip": ip, "lifted": False}
            return _set_unschedulable(api, node, True)

        return _node_step(f"cordon {node_id}", look)

    return (cordon(node_id, ip) for node_id, ip in sorted(nodes.items()))


def uncordon_steps(
    cloud: "Cloud", memo: DrainMemo, cluster_id: str, node_ids: Collection[str] | None = None
) -> Iterator[Step]:
    """Lift our own cordons, of these nodes or of all. One that someone else set stays."""
    api = ApiServer(cloud, cluster_id)

    def uncordon(node_id: str, record: Cordon) -> Step:
        def look(sent: Sent | None) -> Look:
            node = None if record["lifted"] else _node(api, node_id, record["ip"])
            if at(node, "spec", "unschedulable"):
                return _set_unschedulable(api, node, False)
            record["lifted"] = True
            return Seen()

        return _node_step(f"uncordon {node_id}", look)

    for node_id, record in sorted(memo.get("cordoned", {}).items()):
        if node_ids is None or node_id in node_ids:
            yield uncordon(node_id, record)


def evict_steps(
    cloud: "Cloud", memo: DrainMemo, cluster_id: str, nodes: Nodes, label: str
) -> Iterator[Step]:
    """Evict in rounds, until a listing finds no pod that has to leave."""
    api = ApiServer(cloud, cluster_id)
    rounds = memo.setdefault("evictions", {}).setdefault(label, [])

    def list_pods(number: int) -> Step:
        def progress() -> Readiness:
            if len(rounds) > number:
                return Ready()
            live = list(_pods_to_move(api, nodes))
            leaving = [_identity(pod) for pod in live if at(pod, "metadata", "deletionTimestamp")]
            if leaving and number:
                return Waiting(f"{_named(sorted(leaving))} to stop")
            pods = sorted(map(_identity, live))
            if pods and number >= MOST_ROUNDS:
                return Waiting(f"{_named(pods)} to stop coming back to a cordoned node")
            rounds.append(pods)
            return Ready(f"{len(pods)} pods to evict" if pods else f"drained {label}")

        name = f"look again for pods on {label} ({number})" if number else f"list pods on {label}"
        return Step(name=name, progress=progress, **_TIMING)

    for number in count():
        yield list_pods(number)
        if len(rounds) <= number or not rounds[number]:
            return
        for namespace, name, uid in rounds[number]:
            # A StatefulSet's pod keeps its name, and may be evicted from several nodes in turn.
            step_name = f"evict pod {namespace}/{name} from {label}"
            suffix = f" ({number})" if number else ""
            yield _eviction(api, step_name + suffix, namespace, name, uid)


def _eviction(api: ApiServer, step_name: str, namespace: str, name: str, uid: str) -> Step:
    pod_path = path("/api/v1/namespaces/{}/pods/{}", namespace, name)

    def look(sent: Sent | None) -> Look:
        pod = api.find(pod_path)
        if pod is None or _identity(pod)[2] != uid or at(pod, "metadata", "deletionTimestamp"):
            return Seen()
        if why := obstacle(api, pod):
            return Waiting(f"pod {namespace}/{name} cannot be evicted: {why}")
        body = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name, "namespace": namespace},
            "deleteOptions": {"preconditions": {"uid": uid}},
        }
        return Send(api.call("POST", f"{pod_path}/eviction", body))

    def classify(answer: Answer) -> Outcome | None:
        if any(at(cause, "reason") == "NamespaceTerminating" for cause in causes(answer)):
            return Outcome.NOT_TAKEN
        return look_again_if_stale(answer)

    return Step(name=step_name, look=look, idempotent=True, classify=classify, **_TIMING)


def _node(api: ApiServer, node_id: str, ip: str) -> Any | None:
    unlabelled = None
    for node in api.items("/api/v1/nodes"):
        owner = at(node, "metadata", "labels", WORKER_ID_LABEL)
        if owner == node_id:
            return node
        # A node that is labelled with another id is a successor, which took over the address.
        if not owner and at(node, "metadata", "name") == ip:
            unlabelled = node
    return unlabelled


def _node_step(name: str, look: LookFunction) -> Step:
    return Step(name=name, look=look, idempotent=True, classify=look_again_if_stale, **_TIMING)


def _set_unschedulable(api: ApiServer, node: Any, value: bool) -> Send:
    node_path = path("/api/v1/nodes/{}", node["metadata"]["name"])
    return Send(api.merge(node_path, {"spec": {"unschedulable": value}}))


def _pods_to_move(api: ApiServer, nodes: Nodes) -> Iterator[Any]:
    for node_id, ip in nodes.items():
        if (node := _node(api, node_id, ip)) is None:
            continue
        name = node["metadata"]["name"]
        # With no kubelet to confirm it, a deleted pod would be listed for ever.
        dead = condition(node, "Ready").get("status") == "Unknown"
        for pod in api.items("/api/v1/pods", fieldSelector=f"spec.nodeName={name}"):
            abandoned = dead and at(pod, "metadata", "deletionTimestamp")
            if at(pod, "spec", "nodeName") == name and not abandoned and not _stays(pod):
                yield pod


def _stays(pod: Any) -> bool:
    owners = at(pod, "metadata", "ownerReferences") or []
    return (
        any(owner.get("kind") == "DaemonSet" for owner in owners)
        or at(pod, "metadata", "annotations", "kubernetes.io/config.mirror") is not None
        or at(pod, "status", "phase") in ("Succeeded", "Failed")
    )


def _identity(pod: Any) -> Pod:
    return [pod["metadata"].get(field, "") for field in ("namespace", "name", "uid")]


def _named(pods: list[Pod]) -> str:
    namespace, name, _ = pods[0]
    return f"pod {namespace}/{name}" + (f" and {len(pods) - 1} more" if pods[1:] else "")

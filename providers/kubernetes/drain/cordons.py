"""Cordons nodes, and lifts the cordons that are our own."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypedDict

from ....sdk.bodies import at
from ....sdk.steps import Look, LookFunction, Seen, Send, Sent, Step
from ....transport.calls import path
from ..api.server import ApiServer, look_again_if_stale
from .nodes import TIMING, Nodes, find_node

if TYPE_CHECKING:
    from ....transport.session import Cloud


class Cordon(TypedDict):
    ip: str
    lifted: bool


class CordonMemo(TypedDict, total=False):
    cordoned: dict[str, Cordon]  # our own cordons, by the node's id


def cordon_steps(cloud: "Cloud", memo: CordonMemo, cluster_id: str, nodes: Nodes) -> Iterator[Step]:
    api = ApiServer(cloud, cluster_id)

    def cordon(node_id: str, ip: str) -> Step:
        def look(sent: Sent | None) -> Look:
            node = find_node(api, node_id, ip)
            if node is None or at(node, "spec", "unschedulable"):
                return Seen()
            # Before the call, so that a cordon whose answer is lost is still known to be ours.
            memo.setdefault("cordoned", {})[node_id] = {"ip": ip, "lifted": False}
            return _set_unschedulable(api, node, True)

        return _node_step(f"cordon {node_id}", look)

    return (cordon(node_id, ip) for node_id, ip in sorted(nodes.items()))


def uncordon_steps(
    cloud: "Cloud", memo: CordonMemo, cluster_id: str, node_ids: Collection[str] | None = None
) -> Iterator[Step]:
    """Lift our own cordons, of these nodes or of all. One that someone else set stays."""
    api = ApiServer(cloud, cluster_id)

    def uncordon(node_id: str, record: Cordon) -> Step:
        def look(sent: Sent | None) -> Look:
            node = None if record["lifted"] else find_node(api, node_id, record["ip"])
            if at(node, "spec", "unschedulable"):
                return _set_unschedulable(api, node, False)
            record["lifted"] = True
            return Seen()

        return replace(_node_step(f"uncordon {node_id}", look), disrupts=False)

    for node_id, record in sorted(memo.get("cordoned", {}).items()):
        if node_ids is None or node_id in node_ids:
            yield uncordon(node_id, record)


def _node_step(name: str, look: LookFunction) -> Step:
    return Step(name=name, look=look, idempotent=True, classify=look_again_if_stale, **TIMING)


def _set_unschedulable(api: ApiServer, node: Any, value: bool) -> Send:
    node_path = path("/api/v1/nodes/{}", node["metadata"]["name"])
    return Send(api.merge(node_path, {"spec": {"unschedulable": value}}))

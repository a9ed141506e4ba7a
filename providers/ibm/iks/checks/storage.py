"""Storage that keeps its data on the workers: OpenShift Data Foundation, and Portworx."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from .....sdk.bodies import at
from .....sdk.checks import CannotTell, Check, Concern, refuse, warn
from .....transport.calls import CallFailed, path
from ..reads.calls import get, listing, text
from ..reads.clusters import Cluster
from ..reads.nodes import WorkerNode
from .budgets import node_names
from .kubernetes_access import api_server

if TYPE_CHECKING:
    from .....transport.session import Cloud


@dataclass(frozen=True)
class _Storage(Check):
    name = "storage"
    cluster: Cluster
    may_call_kubernetes: bool
    ignored: bool  # the requester has said to go on
    nodes: Sequence[WorkerNode] = field(compare=False)

    def _holders(
        self, cloud: "Cloud", label: tuple[str, str], nodes: list[WorkerNode]
    ) -> int | None:
        """How many of these nodes run such a pod. None if no node of the cluster does."""
        if not self.may_call_kubernetes:
            raise CannotTell("without draining, Moorage does not call the Kubernetes API")
        api = api_server(cloud, self.cluster)
        pods = api.items("/api/v1/pods", labelSelector="=".join(label))
        pods = [pod for pod in pods if at(pod, "metadata", "labels", label[0]) == label[1]]
        hosts = {at(pod, "spec", "nodeName") for pod in pods} - {None}
        return len(hosts & node_names(api, nodes)) if hosts else None

    def _concern(self, product: str, holders: int) -> Concern:
        text = (
            f"Cluster {self.cluster.name} runs {product}, which keeps data on its workers and "
            "needs steps of its own around each. Moorage does not take them, nor wait for the "
            "storage to recover"
        )
        if holders == 1 or self.ignored:
            return warn(f"{text}.", f"Follow IBM's steps for {product} on each worker.")
        return refuse(
            f"{text}, so it could lose one replica after another.",
            f"Take the storage's workers one at a time, with IBM's steps for {product}. If no "
            "data is at risk, add `--ignore-storage`, or `ignore_storage: true` in a stack.",
        )


@dataclass(frozen=True)
class DataFoundation(_Storage):
    def question(self) -> str:
        return f"whether {self.cluster.name} runs OpenShift Data Foundation (ODF)"

    def concerns(self, cloud: "Cloud", together: Sequence[Self]) -> Iterator[Concern]:
        call = get(path("/v1/clusters/{}/addons", self.cluster.id))
        if (addons := listing(cloud, call)) is None:
            raise CannotTell(f"{call} answered 404")
        if all(text(addon, "name") != "openshift-data-foundation" for addon in addons):
            return
        nodes = _all_nodes(together)
        try:
            holders = self._holders(cloud, ("app", "rook-ceph-osd"), nodes)
        except (CannotTell, CallFailed):
            holders = None
        if holders := len(nodes) if holders is None else holders:
            yield self._concern("OpenShift Data Foundation (ODF)", holders)


@dataclass(frozen=True)
class Portworx(_Storage):
    def question(self) -> str:
        return f"whether {self.cluster.name} runs Portworx"

    def concerns(self, cloud: "Cloud", together: Sequence[Self]) -> Iterator[Concern]:
        if holders := self._holders(cloud, ("name", "portworx"), _all_nodes(together)):
            yield self._concern("Portworx", holders)


def _all_nodes(together: Sequence[_Storage]) -> list[WorkerNode]:
    return list({node.id: node for each in together for node in each.nodes}.values())

"""Pods and data that a drain would lose for good."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from .....sdk.checks import Check, Concern, refuse, warn
from ....kubernetes.drain import Draining
from ....kubernetes.drain.nodes import pods_to_move
from ....kubernetes.drain.pod_losses import CURE, pod_losses
from ..reads.clusters import Cluster
from ..reads.nodes import WorkerNode
from .kubernetes_access import api_server

if TYPE_CHECKING:
    from .....transport.session import Cloud

_SWITCH = "`--refuse-pod-loss`, or `refuse_pod_loss: true` in a stack, refuses such a drain."


@dataclass(frozen=True)
class PodLosses(Check):
    name = "pod-losses"
    cluster: Cluster
    drain: Draining
    nodes: Sequence[WorkerNode] = field(compare=False)

    def question(self) -> str:
        return f"whether the drain in {self.cluster.name} loses bare pods or emptyDir data"

    def concerns(self, cloud: "Cloud", together: Sequence[Self]) -> Iterator[Concern]:
        nodes = {node.id: node.ip for each in together for node in each.nodes}
        for text in pod_losses(pods_to_move(api_server(cloud, self.cluster), nodes)):
            if self.drain is Draining.LOSSLESS:
                yield refuse(f"{text} `refuse_pod_loss` forbids that.", CURE)
            else:
                yield warn(text, f"{CURE} {_SWITCH}")

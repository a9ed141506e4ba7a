"""Steps that empty IKS worker nodes: cordon, evict, and uncordon what we cordoned.

`nodes` maps IBM's id of each worker node to its private IP. `label` names those nodes for people,
and must differ between the drains of one operation.
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import TYPE_CHECKING, Annotated, Protocol

from pydantic import AfterValidator, ValidationInfo

from ....sdk.series import hook_points
from ....sdk.steps import Step
from ..api.server import ApiServer
from .cordons import CordonMemo, cordon_steps, uncordon_steps
from .evictions import MOST_ROUNDS, EvictionMemo, evict_steps
from .nodes import WORKER_ID_LABEL, Nodes
from .pod_losses import loss_check

if TYPE_CHECKING:
    from ....transport.session import Cloud

__all__ = [
    "MOST_ROUNDS",
    "WORKER_ID_LABEL",
    "DrainMemo",
    "Draining",
    "NeedsDrain",
    "cordon_steps",
    "drain_steps",
    "uncordon_steps",
]


class _Asked(Protocol):
    """An action, or a resource's attributes."""

    drain: bool
    refuse_pod_loss: bool


class Draining(IntEnum):
    """Whether and how nodes are drained. It is true if they are."""

    OFF = 0
    ON = 1
    LOSSLESS = 2  # refuses a node with a bare pod or with emptyDir data

    @classmethod
    def of(cls, asked: _Asked) -> "Draining":
        return cls.LOSSLESS if asked.refuse_pod_loss else cls.ON if asked.drain else cls.OFF


def _needs_drain(wanted: bool, earlier: ValidationInfo) -> bool:
    if wanted and (earlier.data or {}).get("drain") is False:
        raise ValueError("needs a drain, since no pod is looked at without one. Leave one out")
    return wanted


# A switch that follows the field `drain`, and cannot be on without it.
NeedsDrain = Annotated[bool, AfterValidator(_needs_drain)]


class DrainMemo(CordonMemo, EvictionMemo):
    pass


def drain_steps(
    cloud: "Cloud",
    memo: DrainMemo,
    cluster_id: str,
    nodes: Nodes,
    label: str,
    draining: Draining = Draining.ON,
) -> Iterator[Step]:
    api, lossless = ApiServer(cloud, cluster_id), draining is Draining.LOSSLESS
    if lossless:
        yield loss_check(api, nodes, label)
    yield from hook_points("before_drain", cluster_id, nodes)
    # All are cordoned first, so that no pod moves to a node that is about to be drained.
    yield from cordon_steps(cloud, memo, cluster_id, nodes)
    yield from evict_steps(api, memo, nodes, label, lossless)
    yield from hook_points("after_drain", cluster_id, nodes)

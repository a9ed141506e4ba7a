"""What every repair of one worker has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from .....sdk.losses import Loss
from .....sdk.steps import Broken, Disruption, Readiness, Ready, Step
from ....kubernetes.drain import Draining, DrainMemo, drain_steps, uncordon_steps
from ..reads.clusters import Cluster
from ..reads.nodes import WorkerNode, list_nodes
from ..steps.roll import node_seconds

if TYPE_CHECKING:
    from .....transport.session import Cloud


class Patient(TypedDict):
    """The worker, as the plan found it."""

    id: str
    ip: str
    pool_id: str
    pool_name: str
    zone: str


class RepairMemo(DrainMemo):
    worker: Patient
    needed: NotRequired[bool]


def patient(node: WorkerNode) -> Patient:
    return Patient(
        id=node.id, ip=node.ip, pool_id=node.pool_id, pool_name=node.pool_name, zone=node.zone
    )


def worker_loss(cluster: Cluster, worker: Patient) -> Loss:
    text = f"worker {worker['id']} of pool {worker['pool_name']}"
    return Loss("replace", cluster.key, text, parts=(worker["id"],))


@dataclass(frozen=True)
class Repair(ABC):
    cloud: "Cloud"
    cluster: Cluster
    memo: Any  # a `RepairMemo`, to which each sort of repair adds its own keys
    drain: Draining

    @abstractmethod
    def is_needed(self) -> bool | Broken:
        """Asked before the drain, so that no worker is emptied for nothing."""

    @abstractmethod
    def step(self) -> Step:
        """The write, and the wait for its result."""

    @property
    def worker(self) -> Patient:
        return self.memo["worker"]

    @property
    def key(self) -> str:
        return self.cluster.worker_key(self.worker["id"])

    def node(self) -> WorkerNode | None:
        nodes = list_nodes(self.cloud, self.cluster)
        return next((node for node in nodes if node.id == self.worker["id"]), None)

    def steps(self) -> Iterator[Step]:
        worker_id, loss = self.worker["id"], worker_loss(self.cluster, self.worker)
        yield Step(name=f"look at worker {worker_id}", progress=self._decide, typical_seconds=5)
        if not self.memo.get("needed"):
            return
        drain = (self.cloud, self.memo, self.cluster.id, {worker_id: self.worker["ip"]}, worker_id)
        disruption = Disruption(worker_id, node_seconds(self.cluster))
        for step in chain(drain_steps(*drain, self.drain) if self.drain else (), [self.step()]):
            yield replace(step, losses=lambda: [loss], disruption=disruption)
        yield from self.undo()

    def undo(self) -> Iterator[Step]:
        """Lifts the cordon, unless the worker is going: pods must not return to that one."""
        if self.memo.get("going"):
            return iter(())
        return uncordon_steps(self.cloud, self.memo, self.cluster.id)

    def _decide(self) -> Readiness:
        if isinstance(needed := self.is_needed(), Broken):
            return needed
        self.memo["needed"] = needed
        return Ready("" if needed else f"worker {self.worker['id']} no longer needs it")

"""`replace-worker`, `reboot-worker` and `reload-worker`."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, Self

from pydantic import Field, model_validator

from ....errors import InvalidInput
from ....sdk.action import ActionPart, PlanContext, Timeout
from ....sdk.kind import Place, StepContext
from ....sdk.series import numbered, tidying
from ....sdk.steps import Step
from ....suggestions import quoted
from ....transport.session import Cloud
from ...kubernetes.drain import Draining
from ..iks.checks.taking_down import before_taking_down
from ..iks.reads.clusters import Cluster
from ..iks.reads.node_health import is_unhealthy, phase_of
from ..iks.reads.nodes import WorkerNode, list_nodes
from ..iks.reads.pools import find_pool
from ..iks.repairs.repair import Repair, RepairMemo, patient, worker_loss
from ..iks.repairs.replacing import Replacing
from ..iks.repairs.restarting import Rebooting, Reloading
from .base import ClusterAction, Drain, IgnoreStorage, RefusePodLoss
from .pools import require_pool

_WORKER: dict[str, Any] = {
    "description": "The worker's id, or its private address.",
    "min_length": 1,
    "max_length": 100,
    "examples": ["10.240.0.7"],
}


class _WorkerAction(ClusterAction):
    """One part for each worker."""

    @abstractmethod
    def repair(self, cloud: Cloud, cluster: Cluster, memo: Any) -> Repair: ...

    def steps(self, context: StepContext[Any]) -> Iterator[Step]:
        return numbered(self._of(context).steps())

    def undo(self, context: StepContext[Any]) -> Iterator[Step]:
        return tidying(self._of(context).undo())

    def _of(self, context: StepContext[Any]) -> Repair:
        return self.repair(context.cloud, Cluster.from_facts(context.place.facts), context.memo)


class ReplaceWorker(_WorkerAction):
    """Drain a worker, or each unhealthy one, and have a new one take its place."""

    name = "replace-worker"
    worker: str | None = Field(None, **_WORKER)
    unhealthy: bool = Field(
        False,
        description="Each unhealthy worker; or the one that is named, if it is unhealthy.",
        examples=[True],
    )
    pool: str | None = Field(
        None,
        description="Only workers of this pool, by name or id.",
        min_length=1,
        max_length=100,
        examples=["default"],
    )
    limit: int = Field(
        5, description="The most workers to replace, one after another.", ge=1, le=500, examples=[2]
    )
    update: bool = Field(
        False,
        description="Give it the master's minor version and the pool's operating system.",
        examples=[True],
    )
    drain: Drain = True
    refuse_pod_loss: RefusePodLoss = False
    ignore_storage: IgnoreStorage = False
    timeout: Timeout = None

    @model_validator(mode="after")
    def _says_which(self) -> Self:
        if self.worker is None and not self.unhealthy:
            raise ValueError("give a worker, or unhealthy for each one that is")
        return self

    def queue(self) -> str:
        """A repair of a failed successor must not supersede the run that waits for it."""
        return f"{self.cluster}/worker/{self.worker or '*'}"

    def repair(self, cloud: Cloud, cluster: Cluster, memo: Any) -> Repair:
        return Replacing(cloud, cluster, memo, Draining.of(self), self.unhealthy, self.update)

    def plan(self, context: PlanContext) -> list[ActionPart]:
        cluster = self.find_cluster(context)
        nodes = list_nodes(context.cloud, cluster)
        if self.pool:
            pool = require_pool(context.cloud, cluster, self.pool)
            nodes = [node for node in nodes if node.belongs_to(pool.id, pool.name)]
        if self.worker:
            nodes = [_named(cluster, nodes, self.worker, self.pool)]
        if self.unhealthy:
            nodes = sorted(filter(is_unhealthy, nodes), key=lambda node: node.id)
        left = []
        if (more := len(nodes) - self.limit) > 0:
            left = [f"Unhealthy workers past the limit of {self.limit}: {more}. Run this again."]
        return [
            _part(context, self, cluster, node, "replaces it", left if not number else [])
            for number, node in enumerate(nodes[: self.limit])
        ]


class _Restart(_WorkerAction):
    worker: str = Field(**_WORKER)
    drain: Drain = True
    refuse_pod_loss: RefusePodLoss = False
    ignore_storage: IgnoreStorage = False
    timeout: Timeout = None

    def queue(self) -> str:
        return f"{self.cluster}/worker/{self.worker}"

    def find_worker(self, context: PlanContext) -> tuple[Cluster, WorkerNode]:
        cluster = self.find_cluster(context)
        node = _named(cluster, list_nodes(context.cloud, cluster), self.worker)
        if phase_of(node).startswith("provision"):
            raise InvalidInput(
                f"Worker {node.id} is {node.state}, so it has no machine to restart. "
                f"Wait for it, or run {_replace_command(cluster, node)}."
            )
        return cluster, node


class RebootWorker(_Restart):
    """Drain a worker, reboot it, and let pods return once it is healthy."""

    name = "reboot-worker"

    def repair(self, cloud: Cloud, cluster: Cluster, memo: Any) -> Repair:
        return Rebooting(cloud, cluster, memo, Draining.of(self))

    def plan(self, context: PlanContext) -> list[ActionPart]:
        cluster, node = self.find_worker(context)
        return [_part(context, self, cluster, node, "reboots it")]


class ReloadWorker(_Restart):
    """Drain a classic or bare metal worker, wipe its disk, and install it again."""

    name = "reload-worker"

    def repair(self, cloud: Cloud, cluster: Cluster, memo: Any) -> Repair:
        return Reloading(cloud, cluster, memo, Draining.of(self))

    def plan(self, context: PlanContext) -> list[ActionPart]:
        cluster, node = self.find_worker(context)
        pool = find_pool(context.cloud, cluster, node.pool_id or node.pool_name)
        if cluster.vpc and pool and "metal" not in pool.flavor:
            raise InvalidInput(
                f"Worker {node.id} is a virtual server in a VPC, which the cloud cannot reload. "
                f"Run {_replace_command(cluster, node)}."
            )
        return [_part(context, self, cluster, node, "reloads it, which wipes its disk")]


def _named(
    cluster: Cluster, nodes: list[WorkerNode], name: str, pool: str | None = None
) -> WorkerNode:
    # A successor can take over the address while the old worker is still listed.
    called = [node for node in nodes if name.strip().lower() in (node.id.lower(), node.ip)]
    if node := next((node for node in called if not node.deleting), None):
        return node
    where = f"Pool {pool} of cluster {cluster.name}" if pool else f"Cluster {cluster.name}"
    what = (
        f"is already deleting worker {called[0].id}" if called else f"has no worker {quoted(name)}"
    )
    raise InvalidInput(f"{where} {what}. `moorage clusters {cluster.name}` lists its workers.")


def _replace_command(cluster: Cluster, node: WorkerNode) -> str:
    return f"`moorage run replace-worker --cluster {cluster.id} --worker {node.id}`"


def _part(
    context: PlanContext,
    action: ReplaceWorker | _Restart,
    cluster: Cluster,
    node: WorkerNode,
    does: str,
    next_steps: list[str] | None = None,
) -> ActionPart:
    object_key, worker = cluster.worker_key(node.id), patient(node)
    context.require_fresh(f"worker {node.id}", [object_key])
    condition = f"it is {phase_of(node) or node.health}; " if is_unhealthy(node) else ""
    return ActionPart(
        resource=f"{cluster.name}/{node.id}",
        summary=condition
        + (f"drains it and {does}" if action.drain else f"{does}, without draining"),
        # The cluster is only shared, so that a roll which a sick worker has paused lets this in.
        place=Place(object_key, cluster.facts(), run_locks=cluster.locks(node.pool_name)),
        losses=[worker_loss(cluster, worker)],
        memo=RepairMemo(worker=worker),
        next_steps=next_steps or [],
        timeout=action.timeout,
        checks=before_taking_down(
            cluster,
            [node],
            drain=Draining.of(action),
            replaces=isinstance(action, ReplaceWorker),
            ignore_storage=action.ignore_storage,
        ),
    )

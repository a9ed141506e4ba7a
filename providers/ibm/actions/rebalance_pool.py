"""`rebalance-pool`."""

from collections.abc import Iterator
from typing import Any

from ....errors import InvalidInput
from ....sdk.action import ActionPart, PlanContext, Timeout
from ....sdk.kind import StepContext
from ....sdk.series import numbered, tidying
from ....sdk.steps import Step
from ...kubernetes.drain import Draining
from ..iks.checks.capacity import before_adding
from ..iks.checks.taking_down import before_taking_down
from ..iks.reads.clusters import Cluster
from ..iks.reads.node_health import is_unhealthy
from ..iks.reads.pools import PoolRef
from ..iks.repairs.repair import patient, worker_loss
from ..iks.steps.rebalance import RebalanceMemo, Rebalancing, is_balanced, missing, staying, surplus
from .base import Drain, IgnoreStorage, RefusePodLoss
from .pools import PoolAction, pool_place, require_pool


class RebalancePool(PoolAction):
    """Bring each zone of a pool back to the pool's size, draining any worker that must go."""

    name = "rebalance-pool"
    drain: Drain = True
    refuse_pod_loss: RefusePodLoss = False
    ignore_storage: IgnoreStorage = False
    timeout: Timeout = None

    def queue(self) -> str:
        """It is the cure for a pool's failed run, which it must not supersede."""
        return f"{super().queue()}/balance"

    def plan(self, context: PlanContext) -> list[ActionPart]:
        cluster = self.find_cluster(context)
        pool = require_pool(context.cloud, cluster, self.pool)
        if pool.autoscaled:
            raise InvalidInput(
                f"Pool {pool.name} is autoscaled, so the cloud refuses to rebalance it. First set "
                '"enabled": false with `kubectl edit configmap iks-ca-configmap -n kube-system`.'
            )
        nodes = staying(PoolRef(context.cloud, cluster, pool.name, pool.id))
        keys = [cluster.pool_key(pool.name), *(cluster.worker_key(node.id) for node in nodes)]
        context.require_fresh(f"pool {pool.name}", keys)
        if is_balanced(pool, nodes):
            return []
        going = surplus(pool, nodes)
        changes = [f"adds {number} in {zone}" for zone, number in missing(pool, nodes).items()]
        if going:
            changes.append(f"removes {len(going)}{'' if self.drain else ', without draining'}")
        memo = RebalanceMemo(
            planned=[node.id for node in going],
            unhealthy=[node.id for node in nodes if is_unhealthy(node)],
            turns=[],
            removed=[],
        )
        return [
            ActionPart(
                resource=f"{cluster.name}/{pool.name}",
                summary="; ".join(changes) or "has it rebalance itself again; no worker changes",
                place=pool_place(cluster, pool.name, exclusive=False),
                losses=[worker_loss(cluster, patient(node)) for node in going],
                memo={**memo, "pool_id": pool.id},
                timeout=self.timeout,
                checks=[
                    *before_adding(cluster, pool, missing(pool, nodes)),
                    *before_taking_down(
                        cluster,
                        going,
                        drain=Draining.of(self),
                        replaces=False,
                        ignore_storage=self.ignore_storage,
                    ),
                ],
            )
        ]

    def steps(self, context: StepContext[Any]) -> Iterator[Step]:
        return numbered(self._of(context).steps())

    def undo(self, context: StepContext[Any]) -> Iterator[Step]:
        return tidying(self._of(context).undo())

    def _of(self, context: StepContext[Any]) -> Rebalancing:
        facts, memo = context.place.facts, context.memo
        ref = PoolRef(context.cloud, Cluster.from_facts(facts), facts["pool_name"], memo["pool_id"])
        return Rebalancing(ref, memo, Draining.of(self))

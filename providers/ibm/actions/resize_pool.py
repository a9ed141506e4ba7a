"""`resize-pool`."""

from collections.abc import Iterator
from typing import Any, TypedDict

from pydantic import Field

from ....errors import InvalidInput
from ....sdk.action import ActionPart, PlanContext, Timeout
from ....sdk.attributes import Difference
from ....sdk.kind import StepContext
from ....sdk.steps import Broken, Look, LookFunction, Ready, Sent, Step
from ..iks.checks.capacity import before_growing
from ..iks.checks.pools import Balance
from ..iks.reads.clusters import Cluster
from ..iks.reads.nodes import wait_for_nodes
from ..iks.reads.pools import DEFAULT_POOL, Pool, PoolRef, list_pools
from ..iks.steps.pool_losses import shrinkage
from ..iks.steps.pool_steps import resize_pool
from . import terraform
from .pools import (
    SIZE_SPELLINGS,
    PoolAction,
    PoolSize,
    declared_by,
    owner_of,
    pool_place,
    require_pool,
)


class ResizeMemo(TypedDict):
    pool_id: str


class ResizePool(PoolAction):
    """Set a pool's size, and wait until it has that many healthy workers in each zone."""

    name = "resize-pool"
    size: PoolSize = Field(description="Workers in each zone.", examples=[3])
    timeout: Timeout = None

    def plan(self, context: PlanContext) -> list[ActionPart]:
        cluster = self.find_cluster(context)
        pool = require_pool(context.cloud, cluster, self.pool)
        if pool.autoscaled:
            raise InvalidInput(_autoscaled(pool))
        # The size reads back long before the nodes are there.
        wait = wait_for_nodes(PoolRef(context.cloud, cluster, pool.name, pool.id), {})
        if pool.size == self.size and isinstance(wait.readiness(), Ready):
            context.require_fresh(f"pool {pool.name}", [cluster.pool_key(pool.name)])
            return []
        attribute = _size_attribute(cluster)
        losses = shrinkage(cluster, pool, self.size, attribute)
        if shrinks := bool(losses):
            self._check_minimum(context, cluster, pool)
        change = Difference(attribute=attribute, before=pool.size, after=self.size)
        edits = dict.fromkeys(SIZE_SPELLINGS, self.size)
        advice = terraform.new_value(
            f"pool {pool.name}", terraform.pool_type(cluster), attribute, self.size
        )
        if pool.name == DEFAULT_POOL:
            advice += f"\n# An {terraform.cluster_type(cluster)} ignores its first pool's size."
        workers = self.size * len(pool.zones)
        total = f"{workers} worker{'' if workers == 1 else 's'} in all"
        return [
            ActionPart(
                resource=f"{cluster.name}/{pool.name}",
                summary=f"{total}; those that go are not drained" if shrinks else total,
                place=pool_place(cluster, pool.name, exclusive=shrinks),
                differences=[] if pool.size == self.size else [change],
                losses=losses,
                memo=ResizeMemo(pool_id=pool.id),
                edits=edits,
                declared_by=declared_by(cluster, pool.name, edits),
                next_steps=[] if owner_of(context, cluster, pool.name).stack else [advice],
                timeout=self.timeout,
                checks=[Balance(cluster, pool.name)]
                if pool.size == self.size
                else before_growing(cluster, pool, self.size),
            )
        ]

    def steps(self, context: StepContext[Any]) -> Iterator[Step]:
        facts = context.place.facts
        memo: ResizeMemo = context.memo
        ref = PoolRef(context.cloud, Cluster.from_facts(facts), facts["pool_name"], memo["pool_id"])

        def unless_autoscaled(usual_look: LookFunction, sent: Sent | None) -> Look:
            if (pool := ref.find()) and pool.autoscaled and not sent:
                return Broken(_autoscaled(pool))
            return usual_look(sent)

        resize = resize_pool(ref, self.size, _size_attribute(ref.cluster))
        yield resize.around_look(unless_autoscaled)
        yield wait_for_nodes(ref, context.memo, size=self.size)

    def _check_minimum(self, context: PlanContext, cluster: Cluster, pool: Pool) -> None:
        least = cluster.fewest_workers
        left = sum(
            (self.size if each.id == pool.id else each.size) * len(each.zones)
            for each in list_pools(context.cloud, cluster)
            if not each.deleting
        )
        if left < least:
            raise InvalidInput(
                f"That would leave cluster {cluster.name} with {left} of the {least} "
                f"worker{'s' * (least > 1)} that it must keep. Add workers to another pool first."
            )


def _size_attribute(cluster: Cluster) -> str:
    return "worker_count" if cluster.vpc else "size_per_zone"


def _autoscaled(pool: Pool) -> str:
    return (
        f"Pool {pool.name} is autoscaled, so the cloud refuses to resize it. Change its minSize "
        'and maxSize, or set "enabled": false, with '
        "`kubectl edit configmap iks-ca-configmap -n kube-system`."
    )

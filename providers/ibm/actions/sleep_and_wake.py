"""`sleep-cluster` and `wake-cluster`."""

from collections.abc import Iterator
from math import ceil
from typing import Any

from pydantic import Field

from ....sdk.action import ActionPart, PlanContext, Timeout
from ....sdk.attributes import Difference
from ....sdk.checks import Check
from ....sdk.kind import Place, StepContext, key, key_parts
from ....sdk.sleep import Sleeper, Sleepers
from ....sdk.steps import Step
from ..iks.checks.capacity import before_growing
from ..iks.checks.kubernetes_access import KubernetesAccess
from ..iks.reads.clusters import Cluster
from ..iks.reads.node_health import is_unhealthy
from ..iks.reads.nodes import list_nodes
from ..iks.reads.pools import DEFAULT_POOL, Pool, PoolRef, find_pool, list_pools
from ..iks.steps.sleep import (
    Resizing,
    Sleep,
    SleepMemo,
    Wake,
    WakeMemo,
    live_size,
    size_attribute,
    sleep_loss,
)
from .base import ClusterAction
from .pools import SIZE_SPELLINGS, PoolSize, owner_of


class _SleepAction(ClusterAction):
    def queue(self) -> str:
        """Each supersedes a failed run of the other, and neither that of another action."""
        return f"{self.cluster}/sleep"


class SleepCluster(_SleepAction):
    """Shrink every pool, without draining, and remember its size for wake-cluster."""

    name = "sleep-cluster"
    size: PoolSize = Field(
        1,
        description="Workers to leave in each zone of each pool. The cluster's minimum stays.",
        examples=[0],
    )
    autoscaled: bool = Field(
        True,
        description="Also shrink autoscaled pools, whose autoscaling stops until the wake.",
        examples=[False],
    )
    timeout: Timeout = None

    def plan(self, context: PlanContext) -> list[ActionPart]:
        cluster, cloud = self.find_cluster(context), context.cloud
        pools = [pool for pool in list_pools(cloud, cluster) if pool.zones and not pool.deleting]
        context.require_fresh(f"cluster {cluster.name}", [cluster.pool_key(p.name) for p in pools])
        refs = {pool.name: PoolRef(cloud, cluster, pool.name, pool.id) for pool in pools}
        before = {pool.name: live_size(refs[pool.name], pool) for pool in pools}
        left_alone = [pool.name for pool in pools if pool.autoscaled and not self.autoscaled]
        after = {n: size if n in left_alone else min(size, self.size) for n, size in before.items()}
        kept = _keep_minimum(cluster, pools, refs, before, after)
        chosen = [
            pool
            for pool in pools
            if after[pool.name] < before[pool.name] or (pool.autoscaled and self.autoscaled)
        ]
        if not chosen:
            return []
        resizings = [_resizing(p, before[p.name], after[p.name], p.autoscaled) for p in chosen]
        declared = {pool.name: _declared_size(context, cluster, pool.name) for pool in chosen}
        remarks = [
            f"{sum(after[pool.name] * len(pool.zones) for pool in pools)} of "
            f"{sum(before[pool.name] * len(pool.zones) for pool in pools)} workers stay",
            "those that go are not drained",
            *(f"pool {name} keeps the cluster's minimum" for name in kept),
            *(f"pool {pool.name} stops autoscaling" for pool in chosen if pool.autoscaled),
            *(f"autoscaled pool {name} is left alone" for name in left_alone),
        ]
        return [
            ActionPart(
                resource=cluster.name,
                summary="; ".join(remarks),
                place=_place(cluster, cluster.locks(exclusive=True)),
                differences=_differences(cluster, resizings),
                losses=[
                    sleep_loss(cluster, pool, before[pool.name], after[pool.name], pool.autoscaled)
                    for pool in chosen
                ],
                memo=SleepMemo(pools=resizings, declared=declared),
                next_steps=[f"To wake it: `moorage run wake-cluster --cluster {cluster.id}`."],
                checks=_of_autoscaler(cluster, resizings),
                timeout=self.timeout,
            )
        ]

    def steps(self, context: StepContext[Any]) -> Iterator[Step]:
        return Sleep(context.cloud, Cluster.from_facts(context.place.facts), context.memo).steps()

    def sleepers(self, context: StepContext[Any], held: Sleepers, done: bool) -> Sleepers:
        cluster, sleepers = Cluster.from_facts(context.place.facts), dict(held)
        memo: SleepMemo = context.memo
        for resizing in memo["pools"]:
            pool_key = cluster.pool_key(resizing["name"])
            sleeper = Sleeper(
                size=resizing["after"],
                awake_size=resizing["before"],
                autoscaled=resizing["autoscaled"],
                declared_size=memo["declared"][resizing["name"]],
                put_to_sleep_by=context.operation_id,
                first_put_to_sleep_by=context.operation_id,
            )
            # A second sleep keeps the first one's memory.
            if (
                first := held.get(pool_key)
            ) and first.first_put_to_sleep_by != context.operation_id:
                again = sleeper.model_dump(include={"size", "put_to_sleep_by"})
                autoscaled = first.autoscaled or sleeper.autoscaled
                sleeper = first.model_copy(update=again | {"autoscaled": autoscaled})
            sleepers[pool_key] = sleeper
        return sleepers


class WakeCluster(_SleepAction):
    """Give every pool the size and autoscaling that it had before sleep-cluster."""

    name = "wake-cluster"
    timeout: Timeout = None

    def plan(self, context: PlanContext) -> list[ActionPart]:
        cluster, cloud = self.find_cluster(context), context.cloud
        if not (sleepers := context.sleepers(cluster.id)):
            return []
        context.require_fresh(f"cluster {cluster.name}", sleepers)
        resizings, remarks, locks = [], [], cluster.locks()
        growth: list[Check] = []
        for pool_key, sleeper in sleepers.items():
            name = key_parts(pool_key)[-1]
            if (pool := find_pool(cloud, cluster, name)) is None or pool.deleting:
                remarks.append(f"pool {name} has gone since")
                continue
            size, declared = sleeper.awake_size, _declared_size(context, cluster, name)
            if not sleeper.autoscaled and declared not in (None, sleeper.declared_size):
                size = declared or 0
                remarks.append(f"pool {name} gets the size that its stack has set since")
            if sleeper.autoscaled:
                remarks.append(f"pool {name} is autoscaled again")
            size = pool.size if pool.autoscaled else max(size, pool.size)
            resizings.append(_resizing(pool, pool.size, size, sleeper.autoscaled))
            locks |= cluster.locks(name)
            growth += before_growing(cluster, pool, size)
        memo = WakeMemo(
            pools=resizings,
            unhealthy=[node.id for node in list_nodes(cloud, cluster) if is_unhealthy(node)],
            sleeps={pool_key: sleeper.put_to_sleep_by for pool_key, sleeper in sleepers.items()},
        )
        return [
            ActionPart(
                resource=cluster.name,
                summary="; ".join(["puts back the sizes from before it slept", *remarks]),
                place=_place(cluster, locks),
                differences=_differences(cluster, resizings),
                memo=memo,
                checks=[*growth, *_of_autoscaler(cluster, resizings)],
                timeout=self.timeout,
            )
        ]

    def steps(self, context: StepContext[Any]) -> Iterator[Step]:
        return Wake(context.cloud, Cluster.from_facts(context.place.facts), context.memo).steps()

    def sleepers(self, context: StepContext[Any], held: Sleepers, done: bool) -> Sleepers:
        """It forgets only at its end, so that a wake which fails can be asked for again."""
        memo: WakeMemo = context.memo
        woken = memo["sleeps"] if done else {}
        return {k: each for k, each in held.items() if woken.get(k) != each.put_to_sleep_by}


def _keep_minimum(
    cluster: Cluster,
    pools: list[Pool],
    refs: dict[str, PoolRef],
    before: dict[str, int],
    after: dict[str, int],
) -> list[str]:
    """Raises sizes in `after` until the cloud would allow them. Gives the names of those pools."""
    lacking = cluster.fewest_workers - sum(after[pool.name] * len(pool.zones) for pool in pools)
    if lacking <= 0:
        return []

    def unfitness(pool: Pool) -> tuple[bool, bool, int]:
        """The cluster's own pods need a worker without taints."""
        tainted = bool(refs[pool.name].taints_from_list(pool))
        return tainted, pool.name != DEFAULT_POOL, len(pool.zones)

    kept = []
    for pool in sorted(pools, key=unfitness):
        if (more := min(ceil(lacking / len(pool.zones)), before[pool.name] - after[pool.name])) > 0:
            after[pool.name] += more
            lacking -= more * len(pool.zones)
            kept.append(pool.name)
    return kept


def _declared_size(context: PlanContext, cluster: Cluster, pool_name: str) -> int | None:
    spec = owner_of(context, cluster, pool_name).spec
    return next((spec[name] for name in SIZE_SPELLINGS if name in spec), None)


def _resizing(pool: Pool, before: int, after: int, autoscaled: bool) -> Resizing:
    return Resizing(id=pool.id, name=pool.name, before=before, after=after, autoscaled=autoscaled)


def _of_autoscaler(cluster: Cluster, resizings: list[Resizing]) -> list[Check]:
    autoscaled = any(each["autoscaled"] for each in resizings)
    return [KubernetesAccess(cluster, "Switching the autoscaler")] if autoscaled else []


def _differences(cluster: Cluster, resizings: list[Resizing]) -> list[Difference]:
    return [
        Difference(
            attribute=size_attribute(cluster, each["name"]),
            before=each["before"],
            after=each["after"],
        )
        for each in resizings
        if each["before"] != each["after"]
    ]


def _place(cluster: Cluster, locks: dict[str, str]) -> Place:
    return Place(key(cluster.region, "sleep", cluster.id), cluster.facts(), run_locks=locks)

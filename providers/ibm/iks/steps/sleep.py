"""Shrinking a cluster's pools for a while, and putting them back.

All pools are resized before any is waited for, so a cluster takes as long as its slowest pool.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, TypedDict

from .....sdk.losses import Loss
from .....sdk.steps import Broken, Look, Readiness, Ready, Seen, Send, Sent, Step, Waiting
from ....kubernetes.autoscaler import AutoscalerMemo, enable_steps, release_steps
from ..reads.clusters import Cluster
from ..reads.nodes import pool_nodes
from ..reads.pools import Pool, PoolRef
from ..reads.refusals import advise_on_capacity
from .pool_steps import resize_call
from .rebalance import staying, wait_until_full

if TYPE_CHECKING:
    from .....transport.session import Cloud


class Resizing(TypedDict):
    """What is to become of one pool. Sizes are per zone."""

    id: str
    name: str
    before: int
    after: int
    autoscaled: bool  # while the cluster is awake


class SleepMemo(AutoscalerMemo):
    pools: list[Resizing]
    declared: dict[str, int | None]  # by a pool's name: the size in its stack


class WakeMemo(TypedDict):
    pools: list[Resizing]
    unhealthy: list[str]  # the workers that were so before, and are not waited for
    # By object key: the sleep that this undoes. A later one's memory must outlast this run.
    sleeps: dict[str, str]


def size_attribute(cluster: Cluster, pool_name: str) -> str:
    return f"{pool_name}.{'worker_count' if cluster.vpc else 'size_per_zone'}"


def live_size(ref: PoolRef, pool: Pool) -> int:
    """The autoscaler sizes each zone by itself; the fullest one counts."""
    return max([pool.size, *_by_zone(ref, pool).values()]) if pool.autoscaled else pool.size


def sleep_loss(cluster: Cluster, pool: Pool, before: int, after: int, autoscaled: bool) -> Loss:
    """An autoscaled pool's size changes all day, so nobody could agree to one."""
    start = "autoscaled" if autoscaled else before
    return Loss(
        "shrink",
        cluster.pool_key(pool.name),
        f"workers of pool {pool.name}, from {start} to {after} per zone",
        size=None if autoscaled else before,
        parts=tuple(zone.name for zone in pool.zones),
        attribute=size_attribute(cluster, pool.name),
        new_size=after,
    )


@dataclass(frozen=True)
class Sleep:
    cloud: "Cloud"
    cluster: Cluster
    memo: SleepMemo

    def steps(self) -> Iterator[Step]:
        pools = [(_ref(self.cloud, self.cluster, each), each) for each in self.memo["pools"]]
        # First, or the autoscaler would grow a pool for the pods that another has just lost.
        for ref, resizing in pools:
            if resizing["autoscaled"]:
                yield from release_steps(self.cloud, self.memo, self.cluster.id, ref.name)
        yield from (self._shrink(*each) for each in pools)
        for ref, resizing in pools:
            progress = partial(_has_shrunk, ref, resizing["after"])
            name = f"see the workers of pool {ref.name} go"
            yield Step(name=name, progress=progress, typical_seconds=180)

    def _shrink(self, ref: PoolRef, resizing: Resizing) -> Step:
        size = resizing["after"]

        def fullest(pool: Pool) -> int:
            return max(
                [pool.size, *(_by_zone(ref, pool).values() if resizing["autoscaled"] else ())]
            )

        def look(sent: Sent | None) -> Look:
            if (pool := ref.find()) is None or pool.deleting or fullest(pool) <= size:
                return Seen()
            if sent and pool.size == size and (sent.accepted or sent.note["size"] != size):
                return Seen()
            if not sent:
                if pool.autoscaled:
                    return _autoscaled(pool, resizing["autoscaled"])
                resizing["before"] = fullest(pool)  # it may have changed since the plan
            return Send(resize_call(ref, pool, size), sent.note if sent else {"size": pool.size})

        def losses() -> list[Loss]:
            if (pool := ref.find()) is None:
                return []
            return [sleep_loss(self.cluster, pool, fullest(pool), size, resizing["autoscaled"])]

        return Step(
            name=f"shrink pool {ref.name} to {size} per zone",
            look=look,
            key=self.cluster.pool_key(ref.name),
            losses=losses,
            advise=advise_on_capacity,
            typical_seconds=15,
        )


@dataclass(frozen=True)
class Wake:
    cloud: "Cloud"
    cluster: Cluster
    memo: WakeMemo

    def steps(self) -> Iterator[Step]:
        pools = [(_ref(self.cloud, self.cluster, each), each) for each in self.memo["pools"]]
        yield from (self._grow(ref, resizing["after"]) for ref, resizing in pools)
        for ref, resizing in pools:
            yield wait_until_full(ref, self.memo["unhealthy"], resizing["after"])
        # Last, since the autoscaler would take workers that have no pods yet for idle.
        for ref, resizing in pools:
            if resizing["autoscaled"]:
                yield from enable_steps(self.cloud, self.cluster.id, ref.name, resizing["id"])

    def _grow(self, ref: PoolRef, size: int) -> Step:
        """Never shrinks: whoever made a pool larger meanwhile had a reason."""

        def look(_: Sent | None) -> Look:
            if isinstance(pool := ref.live(), Broken):
                return pool
            if pool.size >= size or pool.autoscaled:
                return Seen()
            return Send(resize_call(ref, pool, size))

        return Step(
            name=f"grow pool {ref.name} to {size} per zone",
            look=look,
            key=self.cluster.pool_key(ref.name),
            advise=advise_on_capacity,
            typical_seconds=15,
        )


def _ref(cloud: "Cloud", cluster: Cluster, resizing: Resizing) -> PoolRef:
    return PoolRef(cloud, cluster, resizing["name"], resizing["id"])


def _by_zone(ref: PoolRef, pool: Pool) -> Counter[str]:
    return Counter(node.zone for node in staying(ref) if pool.zone(node.zone))


def _autoscaled(pool: Pool, released: bool) -> Waiting | Broken:
    if released:
        return Waiting(f"the autoscaler to let go of pool {pool.name}")
    return Broken(f"pool {pool.name} has become autoscaled. Cancel this run and ask again")


def _has_shrunk(ref: PoolRef, size: int) -> Readiness:
    """The health of the workers that stay is no reason to keep a cluster from sleeping."""
    if (pool := ref.find()) is None or pool.deleting:
        return Ready()
    if pool.size > size:
        return Waiting(f"the size of pool {pool.name} reads {pool.size}, not {size}")
    nodes = pool_nodes(ref)
    if stuck := next((node for node in nodes if node.state == "delete_failed"), None):
        return Broken(
            f"worker {stuck.id} is delete_failed: {stuck.message.rstrip('.')}. "
            "Ask IBM Cloud support to remove it, then resume"
        )
    extra = sum(max(number - size, 0) for number in _by_zone(ref, pool).values())
    if going := extra + sum(node.deleting for node in nodes):
        return Waiting(f"{going} of the workers of pool {pool.name} still to go")
    return Ready("asleep")

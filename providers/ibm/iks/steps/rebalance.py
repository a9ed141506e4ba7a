"""Bringing each zone of a pool to the pool's size.

A rebalance also removes workers, of the cloud's choosing and undrained. So any surplus is drained
and removed first, one worker at a time, and the rebalance is left only with workers to add.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import chain, count

from .....sdk.losses import Loss
from .....sdk.steps import (
    Broken,
    Disruption,
    Look,
    Readiness,
    Ready,
    Seen,
    Send,
    Sent,
    Step,
    Waiting,
)
from ....kubernetes.drain import Draining, DrainMemo, drain_steps, uncordon_steps
from ..reads.calls import write
from ..reads.nodes import WorkerNode, failure, pool_nodes
from ..reads.pools import Pool, PoolRef
from ..reads.refusals import advise_on_capacity
from ..repairs.repair import Patient, patient, worker_loss
from .pool_move import DRAIN_SECONDS


class RebalanceMemo(DrainMemo):
    planned: list[str]  # the ids of the surplus workers that the plan named
    unhealthy: list[str]  # those that were so before, and are not waited for
    turns: list[Patient | None]  # each worker chosen to go, and None once there is no more
    removed: list[str]


def staying(ref: PoolRef) -> list[WorkerNode]:
    return [node for node in pool_nodes(ref) if not node.deleting]


def missing(pool: Pool, nodes: list[WorkerNode]) -> Counter[str]:
    """How many workers each zone lacks."""
    return Counter({zone.name: pool.size for zone in pool.zones}) - Counter(n.zone for n in nodes)


def surplus(pool: Pool, nodes: list[WorkerNode], first: Collection[str] = ()) -> list[WorkerNode]:
    """Those to remove: `first`, then those that are not ready, then the newest."""
    keenest = sorted(nodes, key=lambda node: (node.id in first, not node.ready, node.id))
    return [
        node
        for zone in pool.zones
        for node in [each for each in keenest if each.zone == zone.name][pool.size :]
    ]


def is_balanced(pool: Pool, nodes: list[WorkerNode]) -> bool:
    rebalances_itself = all(zone.autobalance for zone in pool.zones)
    return (
        pool.balanced and rebalances_itself and not (missing(pool, nodes) or surplus(pool, nodes))
    )


def rebalance(ref: PoolRef, *, after_removal: bool = False) -> Step:
    """A removal stops a pool from rebalancing itself, which a classic one may not show."""

    def look(sent: Sent | None) -> Look:
        if isinstance(pool := ref.live(), Broken):
            return pool
        nodes = staying(ref)
        if sent:
            # `isBalanced` may stay false until the new workers are up.
            filled = sent.note["short"] and not missing(pool, nodes)
            would_show = ref.cluster.vpc or not after_removal
            if sent.accepted or filled or (would_show and is_balanced(pool, nodes)):
                return Seen()
        elif pool.autoscaled:
            return Broken(f"pool {pool.name} is now autoscaled. Cancel this run")
        elif is_balanced(pool, nodes) and not after_removal:
            return Seen()
        body = {"cluster": ref.cluster.id, "workerpool": pool.id}
        note = sent.note if sent else {"short": bool(missing(pool, nodes))}
        return Send(write("POST", "/v2/rebalanceWorkerPool", body), note)

    def losses() -> list[Loss]:
        if not ((pool := ref.find()) and (more := surplus(pool, staying(ref)))):
            return []
        text = f"{len(more)} of the workers of pool {pool.name}, undrained"
        return [Loss("replace", ref.cluster.pool_key(pool.name), text, size=len(more))]

    return Step(
        name=f"rebalance pool {ref.name}",
        look=look,
        key=ref.cluster.pool_key(ref.name),
        losses=losses,
        advise=advise_on_capacity,
        typical_seconds=30,
    )


def wait_until_full(
    ref: PoolRef, unhealthy: Collection[str], at_least: int = 0, removed: Collection[str] = ()
) -> Step:
    """Until no zone lacks a healthy worker. The `unhealthy` ones count as they are: they are for
    a repair to see to, and that may be waiting for this."""

    def progress() -> Readiness:
        if isinstance(pool := ref.live(), Broken):
            return pool
        if pool.size < at_least and not pool.autoscaled:
            return Waiting(f"the size of pool {pool.name} reads {pool.size}, not {at_least}")
        nodes = pool_nodes(ref)
        if nodes and not pool.zones:
            return Waiting(f"pool {pool.name} has workers, but lists no zones")
        awaited = [node for node in nodes if node.id not in unhealthy or node.deleting]
        if failed := [node for node in awaited if node.failed]:
            return failure(ref.cluster, failed)
        # A stale read shows one that was removed as healthy.
        if going := [node.id for node in nodes if node.id in removed]:
            return Waiting(f"worker {going[0]} to go")
        short = 0 if pool.autoscaled else missing(pool, staying(ref)).total()
        ready = sum(node.healthy for node in nodes)
        tally = f"{ready} of {len(staying(ref)) + short} workers of pool {pool.name} ready"
        return (Waiting if short or not all(node.healthy for node in awaited) else Ready)(tally)

    name = f"wait for the workers of pool {ref.name}"
    return Step(name=name, progress=progress, typical_seconds=480 if ref.cluster.vpc else 900)


@dataclass(frozen=True)
class Rebalancing:
    ref: PoolRef
    memo: RebalanceMemo
    drain: Draining

    def steps(self) -> Iterator[Step]:
        ref, turns = self.ref, self.memo["turns"]
        for number in count():
            yield Step(name="look for a surplus worker", progress=lambda n=number: self._choose(n))
            if len(turns) <= number:
                return
            if (worker := turns[number]) is None:
                break
            yield from self._take_out(worker)
        yield from self.undo()
        yield rebalance(ref, after_removal=bool(self.memo["removed"]))
        yield wait_until_full(ref, self.memo["unhealthy"], removed=self.memo["removed"])

    def undo(self) -> Iterator[Step]:
        kept = self.memo.get("cordoned", {}).keys() - self.memo["removed"]
        return uncordon_steps(self.ref.cloud, self.memo, self.ref.cluster.id, kept)

    def _surplus(self, first: Collection[str]) -> list[WorkerNode] | Broken:
        if isinstance(pool := self.ref.live(), Broken):
            return pool
        # A stale read still lists what has been removed.
        nodes = [node for node in staying(self.ref) if node.id not in self.memo["removed"]]
        return [] if pool.autoscaled else surplus(pool, nodes, first)

    def _choose(self, number: int) -> Readiness:
        if len(self.memo["turns"]) == number:
            if isinstance(more := self._surplus(self.memo["planned"]), Broken):
                return more
            self.memo["turns"].append(patient(more[0]) if more else None)
        return Ready()

    def _take_out(self, worker: Patient) -> Iterator[Step]:
        ref, loss = self.ref, worker_loss(self.ref.cluster, worker)
        drain = (ref.cloud, self.memo, ref.cluster.id, {worker["id"]: worker["ip"]}, worker["id"])
        disruption = Disruption(worker["id"], DRAIN_SECONDS)
        for step in chain(
            drain_steps(*drain, self.drain) if self.drain else (), [self._remove(worker["id"])]
        ):
            yield replace(step, losses=lambda: [loss], disruption=disruption)

    def _remove(self, worker_id: str) -> Step:
        ref, removed = self.ref, self.memo["removed"]

        def look(sent: Sent | None) -> Look:
            if all(node.id != worker_id for node in staying(ref)):
                if worker_id not in removed:
                    removed.append(worker_id)
                return Seen()
            if not sent:  # a drain can take long, and the pool may need this worker by now
                if isinstance(more := self._surplus([worker_id]), Broken):
                    return more
                if all(node.id != worker_id for node in more):
                    return Seen()
            body = {"cluster": ref.cluster.id, "workerID": worker_id}
            return Send(write("POST", "/v2/removeWorker", body))

        key = ref.cluster.worker_key(worker_id)
        return Step(
            name=f"remove worker {worker_id}", look=look, key=key, advise=advise_on_capacity
        )

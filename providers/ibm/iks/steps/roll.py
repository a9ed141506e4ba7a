"""Bringing workers to their master's version, with no more than a few of them down at once.

One series takes the workers in turn and does not wait for each to return, so several can be on
their way while only one step ever decides whether there is room for another.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import TYPE_CHECKING, Any

from .....sdk.kind import key
from .....sdk.losses import Loss
from .....sdk.steps import Look, Readiness, Ready, Seen, Send, Sent, Step, Waiting
from .....transport.calls import Call, path
from ....kubernetes.drain import drain_steps, uncordon_steps
from ..reads.calls import write
from ..reads.clusters import Cluster
from ..reads.master import LiveCluster
from ..reads.pools import find_pool
from ..reads.versions import Minor
from ..reads.workers import WorkerNode
from .master_update import settled_master
from .node_snapshot import Fleet, Flight

if TYPE_CHECKING:
    from .....transport.session import Cloud


@dataclass(frozen=True)
class Roll:
    cloud: "Cloud"
    cluster: Cluster
    memo: dict[str, Any]  # this roll's own
    master: Minor
    pool: str | None = None  # a name or an id; None for all
    max_unavailable: int = 1
    drain: bool = True

    def outdated(self) -> list[WorkerNode]:
        workers = self._fleet().outdated()
        if self.pool is None:
            return workers
        pool = find_pool(self.cloud, self.cluster, self.pool)
        return [worker for worker in workers if pool and worker.belongs_to(pool.id, pool.name)]

    def loss(self, known: bool) -> Loss:
        """The workers that it takes down. They are not known before an update of the master."""
        if known:
            return self._loss_of(self._parts(self.outdated()))
        return Loss("replace", self.cluster.key, f"all workers of cluster {self.cluster.name}")

    def steps(self) -> Iterator[Step]:
        yield Step(name="list the outdated workers", progress=self._survey)
        turns = self.memo.setdefault("turns", [])
        for number in count():
            yield self._wait_for_turn(number)
            if len(turns) <= number:
                return
            turn = turns[number]
            yield from uncordon_steps(self.cloud, self.memo, self.cluster.id, turn["back"])
            if worker_id := turn.get("id"):
                yield from self._turn_of(worker_id, turn["ip"])
            elif turn["last"]:
                return

    def undo(self) -> Iterator[Step]:
        # Pods must not return to a node that is being deleted.
        deleting = self._flights if self.cluster.vpc else {}
        staying = self.memo.get("cordoned", {}).keys() - deleting.keys()
        return uncordon_steps(self.cloud, self.memo, self.cluster.id, staying)

    @property
    def _flights(self) -> dict[str, Flight]:
        return self.memo.setdefault("flights", {})

    def _fleet(self) -> Fleet:
        return Fleet(self.cloud, self.cluster, self.master, self._flights)

    def _survey(self) -> Readiness:
        if not isinstance(live := settled_master(self.cloud, self.cluster), LiveCluster):
            return live
        # Fixed here, so that a patch released mid-roll cannot take a worker down a second time.
        self.memo["parts"] = parts = self._parts(self.outdated())
        self.memo["outdated"] = sorted(parts)
        return Ready(f"workers to update: {len(self.memo['outdated'])}")

    def _parts(self, workers: list[WorkerNode]) -> dict[str, str]:
        """What stands for each worker in a loss: its pool, if the autoscaler may swap it."""
        autoscaled = {pool.name for pool in self._fleet().pools if pool.autoscaled}
        return {w.id: w.pool_name if w.pool_name in autoscaled else w.id for w in workers}

    def _loss_of(self, parts: Mapping[str, str]) -> Loss:
        text = f"{len(parts)} of the workers of cluster {self.cluster.name}"
        return Loss("replace", self.cluster.key, text, parts=tuple(sorted({*parts.values()})))

    def _turn_of(self, worker_id: str, ip: str) -> Iterator[Step]:
        def losses() -> list[Loss]:
            # Those of the whole roll, so that one which has grown asks once and not for each.
            return [self._loss_of(self.memo.get("parts", {}))]

        node = (self.cloud, self.memo, self.cluster.id, {worker_id: ip}, worker_id)
        for step in chain(drain_steps(*node) if self.drain else (), [self._take_down(worker_id)]):
            yield replace(step, losses=losses)

    def _wait_for_turn(self, number: int) -> Step:
        """Chooses what comes next: cordons to lift, then a worker to take down, or the end."""
        turns = self.memo["turns"]
        taken = [turn["id"] for turn in turns[:number] if "id" in turn]
        total = len(self.memo.get("outdated", ()))

        def progress() -> Readiness:
            if len(turns) > number:
                return Ready()
            fleet = self._fleet()
            if broken := fleet.follow():
                return broken
            cordons = self.memo.get("cordoned", {})
            back = [
                id
                for id, cordon in cordons.items()
                if id in fleet.workers and id not in self._flights and not cordon["lifted"]
            ]
            turn: dict[str, Any] = {"back": back, "last": False}
            done = f"{len(taken) - len(self._flights)} of {total} workers updated"
            left = fleet.outdated({*self.memo["outdated"]} - {*taken})
            if candidates := [worker for worker in left if not worker.arriving]:
                worker = fleet.next_of(candidates)
                if not (waiting := fleet.no_room_for(worker, self.max_unavailable)):
                    turn |= {"id": worker.id, "ip": worker.ip}
            else:
                awaited = [*fleet.in_flight(), *(f"{w.id} has yet to join" for w in left)]
                waiting = Waiting("; ".join(awaited)) if awaited else None
                turn["last"] = waiting is None
            if waiting and not back:
                return Waiting(f"{done}; {waiting.text}")
            turns.append(turn)
            return Ready(done)

        name = f"wait for room for worker {len(taken) + 1} of {total}"
        if len(taken) >= total:
            name = "wait for the updated workers"
        return Step(name=name, progress=progress, typical_seconds=360 if self.cluster.vpc else 900)

    def _take_down(self, worker_id: str) -> Step:
        vpc, flights = self.cluster.vpc, self._flights

        def look(sent: Sent | None) -> Look:
            fleet = self._fleet()
            worker = fleet.workers.get(worker_id)
            if sent:
                if worker and not self._shows(fleet, worker, sent):
                    return Send(self._call(worker_id), sent.note)
                flights[worker_id] = dict(sent.note["flight"])
                return Seen()
            self.memo.pop("sent", None)
            if worker is None or not fleet.is_outdated(worker):
                return Seen()  # someone else has seen to it
            flight = self._flight(fleet, worker)
            if not vpc and "pending" in worker.version:
                flights[worker_id] = flight  # an earlier run sent its update
                return Seen()
            # A drain can take long, and another worker may have fallen ill meanwhile.
            if objection := fleet.follow() or fleet.no_room_for(worker, self.max_unavailable):
                return objection
            self.memo["sent"] = {worker_id: flight}
            return Send(self._call(worker_id), {"flight": flight, "before": _reading(worker)})

        def progress() -> Readiness:
            # After `--assume done` no look has seen the write, yet its result must be awaited.
            for sent_id, flight in self.memo.pop("sent", {}).items():
                flights.setdefault(sent_id, flight)
            if worker_id in flights and not flights[worker_id]["successor"]:
                if broken := self._fleet().follow():
                    return broken
                if worker_id in flights and not flights[worker_id]["successor"]:
                    return Waiting(f"the successor of {worker_id} is not listed yet")
            return Ready()

        return Step(
            name=f"{'replace' if vpc else 'update'} worker {worker_id}",
            look=look,
            progress=progress,
            key=key(self.cluster.region, "worker", self.cluster.id, worker_id),
            repeatable=False,
            typical_seconds=100 if vpc else 30,
        )

    def _flight(self, fleet: Fleet, worker: WorkerNode) -> Flight:
        flight = {
            "pool_id": worker.pool_id,
            "pool_name": worker.pool_name,
            "zone": worker.zone,
            "version": worker.version.partition(" ")[0],
            "successor": "" if self.cluster.vpc else worker.id,
        }
        return flight | {"known": fleet.neighbours(flight)}

    def _shows(self, fleet: Fleet, worker: WorkerNode, sent: Sent) -> bool:
        """Whether a worker that is still listed bears a trace of our call."""
        if _reading(worker) == sent.note["before"]:
            return False
        reloading = worker.state.startswith("reload") or "pending" in worker.version
        return bool(worker.pending_operation) or reloading or not fleet.is_outdated(worker)

    def _call(self, worker_id: str) -> Call:
        if self.cluster.vpc:
            body = {"cluster": self.cluster.id, "workerID": worker_id, "update": True}
            return write("POST", "/v2/vpc/replaceWorker", body)
        target = path("/v1/clusters/{}/workers/{}", self.cluster.id, worker_id)
        return write("PUT", target, {"action": "update"})


def _reading(worker: WorkerNode) -> list[str]:
    return [worker.state, worker.version, worker.pending_operation]

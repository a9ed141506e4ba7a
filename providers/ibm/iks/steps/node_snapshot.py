"""A cluster's workers as a roll sees them: which are outdated, which are down, and whose turn."""

from collections import Counter
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from .....sdk.steps import Broken, Waiting
from ..reads.clusters import Cluster
from ..reads.pools import list_pools
from ..reads.versions import Minor
from ..reads.workers import WorkerNode, failure, list_workers

if TYPE_CHECKING:
    from .....transport.session import Cloud

# A worker that the roll has taken down, until it or its successor is back. It lives in a memo:
# `pool_id`, `pool_name`, `zone`, `version` (the old one), `successor` (the id to wait for), and
# `known` (the ids in that zone that cannot be its successor).
Flight = dict[str, Any]


class Fleet:
    """One reading. `flights` is by the id of the worker that was taken down."""

    def __init__(
        self, cloud: "Cloud", cluster: Cluster, master: Minor, flights: dict[str, Flight]
    ) -> None:
        self.cluster, self.master, self.flights = cluster, master, flights
        self.pools = [pool for pool in list_pools(cloud, cluster) if not pool.deleting]
        self.workers = {w.id: w for w in list_workers(cloud, cluster) if not w.deleting}
        self._systems = {pool.id: pool.operating_system for pool in self.pools}

    def is_outdated(self, worker: WorkerNode) -> bool:
        if (minor := Minor.of(worker.version)) is None:
            return not worker.joined  # too new to report a version, which may prove an old one
        system = self._systems.get(worker.pool_id)
        return (
            minor < self.master
            or worker.target_version not in ("", worker.version)
            or bool(system and worker.operating_system not in ("", system))
        )

    def outdated(self, among: Collection[str] | None = None) -> list[WorkerNode]:
        return [
            worker
            for worker in self.workers.values()
            if (among is None or worker.id in among) and self.is_outdated(worker)
        ]

    def neighbours(self, flight: Flight) -> list[str]:
        """The ids in a flight's pool and zone."""
        return sorted(
            worker.id
            for worker in self.workers.values()
            if worker.zone == flight["zone"]
            and worker.belongs_to(flight["pool_id"], flight["pool_name"])
        )

    def follow(self) -> Broken | None:
        """Find successors, end the flights that are over, and object to one that has failed."""
        for old_id, flight in list(self.flights.items()):
            if flight["successor"] not in self.workers:
                self._find_successor(flight)
            worker = self.workers.get(flight["successor"])
            if self._is_back(flight, worker) if worker else self._needs_none(flight):
                del self.flights[old_id]
        awaited = (self.workers.get(flight["successor"]) for flight in self.flights.values())
        failed = [worker for worker in awaited if worker and worker.failed]
        return failure(self.cluster, failed) if failed else None

    def in_flight(self) -> list[str]:
        return [self._describe(old_id, flight) for old_id, flight in self.flights.items()]

    def no_room_for(self, worker: WorkerNode, limit: int) -> Waiting | None:
        # Taking a worker that is down already costs nothing, but the roll keeps to its pace.
        down = self.in_flight() + (self._otherwise_down(worker) if worker.healthy else [])
        if len(down) < limit:
            return None
        more = f"; and {len(down) - 3} more" if len(down) > 3 else ""
        return Waiting(
            f"{len(down)} unavailable, and the limit is {limit}: {'; '.join(down[:3])}{more}"
        )

    def next_of(self, candidates: list[WorkerNode]) -> WorkerNode:
        """The unwell first, since they use up the limit. Then the zone that is least disturbed."""
        down = Counter(flight["zone"] for flight in self.flights.values())
        left = Counter(worker.zone for worker in candidates)
        return min(candidates, key=lambda w: (w.ready, down[w.zone], -left[w.zone], w.zone, w.id))

    def _find_successor(self, flight: Flight) -> None:
        """Also that of a successor, which a person may have replaced to repair it."""
        claimed = {other["successor"] for other in self.flights.values()}
        new = [id for id in self.neighbours(flight) if id not in {*flight["known"], *claimed}]
        if new:
            flight["successor"] = new[0]

    def _is_back(self, flight: Flight, worker: WorkerNode) -> bool:
        updated = worker.version != flight["version"] or not self.is_outdated(worker)
        return worker.healthy and updated

    def _needs_none(self, flight: Flight) -> bool:
        """Its pool or zone has gone since, or has shrunk to the workers that it has."""
        # A late reading still lists the workers that we took, and not their successors.
        there = len({*self.neighbours(flight)} - self.flights.keys())
        pool = next((pool for pool in self.pools if pool.name == flight["pool_name"]), None)
        if pool is None or not pool.zone(flight["zone"]) or flight["pool_id"] not in ("", pool.id):
            return not there
        return bool(flight["successor"]) and there >= pool.size

    def _describe(self, old_id: str, flight: Flight) -> str:
        if (worker := self.workers.get(flight["successor"])) is None:
            return f"the successor of {old_id} is not listed yet"
        return f"{worker.id} is still on {worker.version}" if worker.ready else _condition(worker)

    def _otherwise_down(self, besides: WorkerNode) -> list[str]:
        counted = {besides.id, *(flight["successor"] for flight in self.flights.values())}
        down = [_condition(w) for w in self.workers.values() if not w.ready and w.id not in counted]
        # The autoscaler sizes each zone by itself, so an autoscaled pool's size says little.
        for pool in (pool for pool in self.pools if not pool.autoscaled):
            there = Counter(
                w.zone for w in self.workers.values() if w.belongs_to(pool.id, pool.name)
            )
            for zone in pool.zones:
                lacking = f"pool {pool.name} lacks a worker in {zone.name}"
                down += [lacking] * (pool.size - there[zone.name])
        return down


def _condition(worker: WorkerNode) -> str:
    state = worker.health if worker.state == "deployed" and worker.health else worker.state
    return f"{worker.id} is {state or 'not ready'}"

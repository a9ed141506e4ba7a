"""A cluster's nodes as a roll sees them: which are outdated, which are down, and which is next."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, NotRequired, TypedDict

from .....sdk.steps import Broken, Waiting
from ..reads.clusters import Cluster
from ..reads.nodes import WorkerNode, classic_systems, failure, list_nodes
from ..reads.pools import Pool, list_pools
from ..reads.refusals import no_successor, rebalancing
from ..reads.versions import Minor

if TYPE_CHECKING:
    from .....transport.session import Cloud

# A node that is not listed after this long is not coming. One successor took 100 seconds.
LISTING_SECONDS = 10 * 60


class Outage(TypedDict):
    """A node that the roll has taken down, until it or its successor is back."""

    pool_id: str
    pool_name: str
    zone: str
    version: str  # the old one
    successor: str  # the id to wait for: on a classic cluster its own; on VPC, "" until listed
    known: list[str]  # the ids that its pool had in that zone, none of which is the successor
    size: NotRequired[int]  # of its pool, when it was taken down
    since: NotRequired[float]  # the `Cloud.moment` from which a node has been awaited in the list


class NodeSnapshot:
    """One reading of a cluster. `outages` is the memo's, by the id of the node taken down.

    `successors` is the memo's too: every node that has stood in for one that the roll took down.
    """

    def __init__(
        self,
        cloud: "Cloud",
        cluster: Cluster,
        master: Minor,
        outages: dict[str, Outage],
        successors: list[str],
        with_systems: bool = False,
    ) -> None:
        self.cluster, self.master, self.outages = cluster, master, outages
        self._successors, self._moment = successors, cloud.moment
        self.pools = [pool for pool in list_pools(cloud, cluster) if not pool.deleting]
        self.nodes = {n.id: n for n in list_nodes(cloud, cluster) if not n.deleting}
        if with_systems:
            for id, system in classic_systems(cloud, cluster, self.nodes).items():
                self.nodes[id] = replace(self.nodes[id], operating_system=system)
        self._systems = {pool.id: pool.operating_system for pool in self.pools}

    def is_outdated(self, node: WorkerNode) -> bool:
        if (minor := Minor.of(node.version)) is None:
            return not node.joined  # too new to report a version, which may prove an old one
        system = self._systems.get(node.pool_id)
        return (
            minor < self.master
            or node.target_version not in ("", node.version)
            or bool(system and node.operating_system not in ("", system))
        )

    def outdated(self, among: Collection[str] | None = None) -> list[WorkerNode]:
        return [
            node
            for node in self.nodes.values()
            if (among is None or node.id in among) and self.is_outdated(node)
        ]

    def neighbours(self, outage: Outage) -> list[str]:
        """The ids in an outage's pool and zone."""
        return sorted(
            node.id
            for node in self.nodes.values()
            if node.zone == outage["zone"]
            and node.belongs_to(outage["pool_id"], outage["pool_name"])
        )

    def pool_of(self, outage: Outage) -> Pool | None:
        """None if its pool, or that zone of it, has gone since."""
        for pool in self.pools:
            if pool.name == outage["pool_name"] and outage["pool_id"] in ("", pool.id):
                return pool if pool.zone(outage["zone"]) else None
        return None

    def gaps(self, pools: Collection[Pool]) -> list[str]:
        """A line for each node that these pools lack."""
        lines: list[str] = []
        # The autoscaler sizes each zone by itself, so an autoscaled pool's size says little.
        for pool in (pool for pool in pools if not pool.autoscaled):
            there = Counter(n.zone for n in self.nodes.values() if n.belongs_to(pool.id, pool.name))
            for zone in pool.zones:
                lacking = f"pool {pool.name} lacks a worker in {zone.name}"
                lines += [lacking] * (pool.size - there[zone.name])
        return lines

    def update_outages(self) -> Broken | None:
        """Find successors and end the outages that are over. `Broken` if a successor failed."""
        for old_id, outage in list(self.outages.items()):
            self._find_successor(old_id, outage)
            node = self.nodes.get(outage["successor"])
            if self._is_back(outage, node) if node else self._needs_no_successor(outage):
                del self.outages[old_id]
        awaited = (self.nodes.get(outage["successor"]) for outage in self.outages.values())
        failed = [node for node in awaited if node and node.failed]
        return failure(self.cluster, failed) if failed else None

    def describe_outages(self) -> list[str]:
        return [self._describe(old_id, outage) for old_id, outage in self.outages.items()]

    def no_room_for(self, node: WorkerNode, limit: int) -> Waiting | None:
        # A node that is down already costs no capacity, so only the roll's own outages count.
        down = self.describe_outages() + (self._otherwise_down(node) if node.healthy else [])
        if len(down) < limit:
            return None
        more = f"; and {len(down) - 3} more" if len(down) > 3 else ""
        return Waiting(
            f"{len(down)} unavailable, and the limit is {limit}: {'; '.join(down[:3])}{more}"
        )

    def no_successor_for(self, node: WorkerNode) -> Broken | None:
        for pool in self.pools:
            zone = pool.zone(node.zone) if node.belongs_to(pool.id, pool.name) else None
            if zone and not zone.autobalance:
                cure = rebalancing(self.cluster, pool)
                return Broken(f"{no_successor(pool, [zone.name])} {cure} Then resume")
        return None

    def next_of(self, candidates: list[WorkerNode]) -> WorkerNode:
        """Unready nodes first, since they use up the limit. Then the zone with fewest outages."""
        down = Counter(outage["zone"] for outage in self.outages.values())
        left = Counter(node.zone for node in candidates)
        return min(candidates, key=lambda n: (n.ready, down[n.zone], -left[n.zone], n.zone, n.id))

    def _newcomers(self, outage: Outage) -> list[WorkerNode]:
        """The nodes that have come to an outage's zone since, and stand in for no other."""
        # `known` may come from a stale list, which lacks the successors of earlier outages.
        claimed = {*self._successors, *(other["successor"] for other in self.outages.values())}
        new = {*self.neighbours(outage)} - {*outage["known"]} - claimed
        return [self.nodes[id] for id in sorted(new)]

    def _find_successor(self, old_id: str, outage: Outage) -> None:
        """The cloud does not say which node replaces which, so this is a guess that may change.

        A person may replace the successor to repair it. And one on the old version may be
        the successor of a neighbour, which a person replaced without updating it.
        """
        present = self.nodes.get(outage["successor"])
        if present and (present.id == old_id or self._is_updated(outage, present)):
            return
        new = self._newcomers(outage)
        updated = [node for node in new if self._is_updated(outage, node)]
        if better := next(iter(updated if present else updated + new), None):
            if present and present.id in self._successors:
                self._successors.remove(present.id)
            outage["successor"] = better.id
            outage.pop("since", None)
            self._successors.append(better.id)

    def _is_updated(self, outage: Outage, node: WorkerNode) -> bool:
        return node.version != outage["version"] or not self.is_outdated(node)

    def _is_back(self, outage: Outage, node: WorkerNode) -> bool:
        if not (node.healthy and self._is_updated(outage, node)):
            return False
        if not self.cluster.vpc:
            return True
        # If the pool has grown, this node may be an extra one, and the successor still to come.
        if any(in_transit(other) for other in self._newcomers(outage)):
            return False
        pool = self.pool_of(outage)
        grown = pool is not None and pool.size > outage.get("size", pool.size)
        return not (pool and grown and self._count(outage) < pool.size) or self._overdue(outage)

    def _needs_no_successor(self, outage: Outage) -> bool:
        """True if someone has taken the node's place away since, or its successor."""
        there = self._count(outage)
        if (pool := self.pool_of(outage)) is None:
            return not there
        full, was_listed = there >= pool.size, bool(outage["successor"])
        shrunk = pool.size < outage.get("size", pool.size)
        if full and (shrunk or (was_listed and not pool.autoscaled)):
            return True
        # What is left is a gap of the roll's own making, for which it waits to its deadline.
        return (full or was_listed or pool.autoscaled) and self._overdue(outage)

    def _count(self, outage: Outage) -> int:
        # A stale reading still lists the nodes that we took down, and not their successors.
        return len({*self.neighbours(outage)} - self.outages.keys())

    def _overdue(self, outage: Outage) -> bool:
        return self._moment - outage.setdefault("since", self._moment) >= LISTING_SECONDS

    def _describe(self, old_id: str, outage: Outage) -> str:
        if (node := self.nodes.get(outage["successor"])) is None:
            return f"the successor of {old_id} is not listed yet"
        if node.healthy and self._is_updated(outage, node):
            return f"the new workers of pool {outage['pool_name']} have not all joined"
        return f"{node.id} is still on {node.version}" if node.ready else _condition(node)

    def _otherwise_down(self, besides: WorkerNode) -> list[str]:
        counted = {besides.id, *(outage["successor"] for outage in self.outages.values())}
        down = [_condition(n) for n in self.nodes.values() if not n.ready and n.id not in counted]
        return down + self.gaps(self.pools)


def in_transit(node: WorkerNode) -> bool:
    """Whether it is being made or reloaded."""
    moving = node.state.startswith(("provision", "deploying", "reload"))
    return node.arriving or (moving and not node.failed)


def _condition(node: WorkerNode) -> str:
    state = node.health if node.state == "deployed" and node.health else node.state
    return f"{node.id} is {state or 'not ready'}"

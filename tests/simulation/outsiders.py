"""People who change a cluster behind Moorage's back, between a plan and its writes.

Each change brings a value that is new to the seed, so no plan from before it can have shown it.
"""

import json
from dataclasses import dataclass

from moorage.ledger.keys import key
from moorage.simulator.iks import lifecycle

LARGEST_DECLARED_SIZE = 3
SPARE_ZONES = {
    ("classic", "us-south"): ("dal14", "sjc03", "sjc04"),
    ("classic", "eu-de"): ("fra04", "fra05", "ams03"),
    ("vpc-gen2", "us-south"): ("us-south-2", "us-south-3"),
    ("vpc-gen2", "eu-de"): ("eu-de-2", "eu-de-3"),
}
OLD_PATCH = "1.34.1_1500"


@dataclass(frozen=True)
class Change:
    what: str  # grown, zone, pool or outdated
    time: float
    cluster: str  # its id
    pool: str  # its name, which a pool's successor keeps
    value: object = None  # the new size, the zone's name, or the worker's id
    size_before: int = 0


class Outsiders:
    def __init__(self, simulation, most):
        self.simulation, self.rng = simulation, simulation.rng
        self.most, self.changes = most, []

    def notice(self, run):
        """A run has been planned, started or stopped: a change may follow."""
        if len(self.changes) >= self.most:
            return
        shown = self.simulation.home.moorage.run(run)
        # Planning again catches an earlier change. After the start, only the last check can.
        chance = 0.8 if shown.state == "running" else 0.3
        if self.rng.random() < (chance if any(op.destructive for op in shown.operations) else 0.12):
            after = self.rng.choice((0, 0, 0, 1, 30)) * self.rng.random()
            self.simulation.scheduler.spawn(self._change, run, after=after)

    def since(self, moment, what, cluster):
        changes = (c for c in self.changes if (c.what, c.cluster) == (what, cluster.id))
        return [change for change in changes if change.time >= moment]

    def _change(self, run):
        simulation, rng = self.simulation, self.rng
        if len(self.changes) >= self.most or not (pools := self._pools_near(run)):
            return
        asked = json.dumps(simulation.requests[run].body)
        pool = rng.choices(pools, [12 if f'"{pool.name}"' in asked else 1 for pool in pools])[0]
        ways = {"grown": self._grow, "zone": self._add_zone, "pool": self._add_pool}
        rolls = "max_unavailable" in asked or "update_all_workers" in asked
        what = rng.choices((*ways, "outdated"), (4, 2, 1, 12 if rolls else 0))[0]
        size, checks = pool.size, simulation.requests[run].account.checks
        if value := ways.get(what, self._outdate)(pool, checks):
            name = value if what == "pool" else pool.name
            now = simulation.scheduler.time
            self.changes.append(Change(what, now, pool.cluster.id, name, value, size))
            simulation.note(f"outside changes: {what}", pool.cluster.name, name, value)

    def _pools_near(self, run):
        """Not where a write is open: one that is undone unseen looks as if it never arrived."""
        self.simulation.catch_up()
        request = self.simulation.requests[run]
        asked = json.dumps(request.body)
        open_writes = " ".join(self.simulation.redis.hkeys(key("intents", request.account.estate)))
        return [
            pool
            for cluster in request.account.checks.clusters()
            if f'"{cluster.name}"' in asked or cluster.id in asked
            if cluster.name not in open_writes and cluster.id not in open_writes
            for pool in cluster.pools.values()
            if pool.usable and pool.zones and cluster.master_ready
        ]

    def _grow(self, pool, _):
        size = LARGEST_DECLARED_SIZE + 1 + sum(change.what == "grown" for change in self.changes)
        self.simulation.cloud.autoscale(pool.cluster.id, pool.id, enabled=False, size=size)
        return size

    def _add_zone(self, pool, _):
        cluster, used = pool.cluster, [change.value for change in self.changes]
        spare = SPARE_ZONES.get((cluster.provider, cluster.region), ())
        if zone := next((zone for zone in spare if zone not in used), None):
            network = dict(next(iter(pool.zones.values())).network)
            with self.simulation.cloud._at_once() as world:
                lifecycle.add_zones(world, pool, {zone: network})
        return zone

    def _add_pool(self, pool, checks):
        name = f"outside-{len(self.changes)}"
        zones = list(pool.zones)[:1]
        self.simulation.cloud.seed_pool(pool.cluster.id, name, zones=zones)
        checks.note_foreign(name)
        return name

    def _outdate(self, pool, checks):
        """As when a patch is released. One that a roll has taken may not be taken again."""
        taken = {worker_id for worker_id, _ in checks.replaced}
        for worker in pool.workers.values():
            if worker.usable and worker.version != OLD_PATCH and worker.id not in taken:
                worker.version = OLD_PATCH
                return worker.id
        return None

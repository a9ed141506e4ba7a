"""Repairs, sleeps and wakes: what a seed draws of them, and what must hold once they succeed.

They have their own stream of chance, so the other seeds play as they would without them.
"""

import random

from moorage.simulator.iks import fleet
from simulation.namesakes import HOME
from simulation.violation import Violation, label

REPAIRS = ("replace-worker", "reboot-worker", "reload-worker")
ACTIONS = (*REPAIRS, "rebalance-pool", "sleep-cluster", "wake-cluster")
SHARE_OF_SEEDS = 0.12


def is_drawn(seed):
    return random.Random(f"day two {seed}").random() < SHARE_OF_SEEDS


def draw(rng, simulation, account):
    """Spoils a cluster of the ground. Gives each user's actions, with their parameters."""
    name = rng.choice(("shop", "shop-vpc"))
    cluster = next(c for c in account.checks.seeded_clusters if (c.name, c.region) == (name, HOME))
    story = rng.choice((_repairs, _repairs, _rebalance, _nights, _nights))
    with simulation.cloud._at_once() as world:
        scripts = story(rng, world, cluster.pools["default"])
    return [[(action, {"cluster": name} | more) for action, more in each] for each in scripts]


def _repairs(rng, world, pool):
    workers = list(pool.workers.values())
    actions = REPAIRS if pool.cluster.provider == "classic" else REPAIRS[:2]

    def repair():
        drain = {"drain": rng.random() < 0.6}
        if sick and rng.random() < 0.5:
            return "replace-worker", {"unhealthy": True, **drain}
        return rng.choice(actions), {"worker": rng.choice(workers).id, **drain}

    for worker in (sick := rng.sample(workers, rng.choice((0, 1, 2)))):
        fleet.set_state(world, worker, "deployed", "critical")
    return [[repair() for _ in range(rng.choice((1, 2)))] for _ in range(rng.choice((1, 1, 2)))]


def _rebalance(rng, world, pool):
    zone = next(iter(pool.zones.values()))
    for _ in range(extra := rng.choice((0, 1, 2))):
        fleet.add_worker(world, pool, zone, "iks.worker_listed")
    if not extra:
        fleet.retire(world, next(iter(zone.workers.values())))
        zone.autobalance = False
    request = "rebalance-pool", {"pool": "default", "drain": rng.random() < 0.6}
    return [[request]] * rng.choice((1, 1, 2))


def _nights(rng, world, pool):
    pool.size, pool.autoscale = 3, rng.random() < 0.4
    fleet.reconcile(world, pool)
    sleeps = [("sleep-cluster", {"size": size}) for size in rng.choice(([1], [0], [2, 1], [1, 1]))]
    return [[*sleeps, ("wake-cluster", {})] * rng.choice((1, 1, 2))]


class DayTwoChecks:
    """Of one account."""

    def __init__(self, checks):
        self.checks = checks
        self.awake = {}  # the size and autoscaling of each pool, before a sleep first changed it
        self.removers = set()  # the rebalances that took a worker out

    def before_write(self, request):
        if request.action == "sleep-cluster":
            for cluster in filter(None, self.checks.clusters_meant(request)):
                for pool in cluster.pools.values():
                    self.awake.setdefault(pool, (pool.size, pool.autoscale))

    def disrupted(self, origin, request, worker):
        if request.action == "rebalance-pool":
            self.removers.add(str(origin).partition("/")[0])
            staying = len(worker.pool.zones[worker.zone].workers)
            meant = staying >= worker.pool.size or self.checks.simulation.outsiders.changes
        else:
            was_sick = self.checks.usable_until.get(worker.id) != self.checks.world.now
            meant = request.body["worker"] == worker.id if "worker" in request.body else was_sick
        if not meant and not (worker.boots > 1 and request.body.get("unhealthy")):  # it recovered
            raise Violation("outside the plan", f"{origin} took down {label(worker)}")

    def succeeded(self, run, request, cluster):
        def require(holds, what):
            if not holds:
                raise Violation("not as asked", f"{run}: {request.action} succeeded, but {what}")

        asked, pool = request.body, cluster.pools["default"]
        undisturbed = not self.checks.simulation.outsiders.changes
        if request.action == "replace-worker" and "worker" in asked:
            require(asked["worker"] not in cluster.workers, "the worker is still there")
        elif request.action == "rebalance-pool" and undisturbed:
            # No read of a classic pool shows that an earlier run left its rebalancing off.
            hidden = cluster.provider == "classic" and self.removers and run not in self.removers
            is_even = all(len(zone.workers) == pool.size for zone in pool.zones.values())
            require(is_even if hidden else fleet.is_balanced(pool), "the pool is not balanced")
        elif request.action == "sleep-cluster" and undisturbed:
            require(pool.size <= max(asked["size"], 1) and not pool.autoscale, "it is awake")
            require(cluster.workers, "it has no worker left")
        elif request.action == "wake-cluster":
            for each in (each for each in cluster.pools.values() if each in self.awake):
                was, now = self.awake.pop(each), (each.size, each.autoscale)
                require(was == now or not undisturbed, f"{label(each)} is {now}, and was {was}")

"""Clusters that no stack owns, ways to trouble a run, and what the simulator then holds."""

from itertools import cycle

import httpx

from moorage.providers.kubernetes.api.protocol import KUBERNETES
from moorage.simulator import Fault
from moorage.simulator.iks import fleet
from moorage.simulator.iks.controls import named_cluster
from moorage.transport.calls import Call
from support.iks_stacks import CLASSIC_ZONES, VPC_ZONES
from support.world import Death

PROVIDERS = ("classic", "vpc-gen2")
# Shorter waits take fewer polls. They still outlast a drain, so that a roll's workers overlap.
BRISK = {
    "iks.master_deploy": 10,
    "iks.master_update": 330,
    "iks.alb_appears": 10,
    "iks.pool_delete": 40,
    "iks.worker_provision": 120,
    "iks.worker_deploy": 10,
    "iks.worker_reload": 120,
    "iks.worker_delete": 30,
    "iks.successor_listed": 20,
}
INSTANT = dict.fromkeys([*BRISK, "iks.worker_listed", "kube.autoscaler_sync"], 2)


def seed(world, provider, zones=2, size=1, **options):
    names = (CLASSIC_ZONES if provider == "classic" else VPC_ZONES)[:zones]
    return world.sim.seed_cluster("shop", provider, zones=names, size=size, **options)


def _cluster(world):
    [item] = world.sim.inventory("cluster")
    with world.sim.world() as state:
        return state.things[item.id]


def pools(world):
    return {
        name: {
            "flavor": pool.flavor,
            "size": pool.size,
            "zones": {zone.name: dict(zone.network) for zone in pool.zones.values()},
            "labels": dict(pool.labels),
            "taints": dict(pool.taints),
            "autoscale": pool.autoscale,
        }
        for name, pool in _cluster(world).pools.items()
    }


def pool_id(world, name):
    return _cluster(world).pools[name].id


def workers(world):
    return list(_cluster(world).workers.values())


def unbalance(sim, cluster, pool):
    """Its first zone gets a worker too many, and then its last zone loses its oldest."""
    with sim._at_once() as state:
        pool = named_cluster(state, cluster).pools[pool]
        zones = list(pool.zones.values())
        fleet.add_worker(state, pool, zones[0], "iks.worker_listed")
        fleet.retire(state, next(iter(zones[-1].workers.values())))
        for zone in zones:
            zone.autobalance = False


def versions(world):
    """The master's minor version, and the set of its workers'."""
    cluster = _cluster(world)
    return cluster.version.minor, {int(w.version.split(".")[1]) for w in workers(world)}


def cordoned(world):
    cloud = world.client.session("us-south", world.clock())
    call = Call(KUBERNETES, "GET", "/api/v1/nodes", cluster_id=_cluster(world).id)
    nodes = cloud.get(call)["items"]
    return [node["metadata"]["name"] for node in nodes if node["spec"].get("unschedulable")]


def lose_every_answer(world):
    world.sim.add_faults(Fault("error_after_commit", write=True))


class Deadly(httpx.BaseTransport):
    """Kills the worker at each write that `chosen` picks: before it goes out, or just after."""

    def __init__(self, inner, chosen, before):
        self.inner, self.chosen, self.before = inner, chosen, before
        self.deaths, self.spared = 0, True

    def handle_request(self, request):
        is_read = request.method == "GET" or "dryRun" in request.url.params
        if is_read or "/identity/" in request.url.path or not self.chosen(request):
            return self.inner.handle_request(request)
        if self.before:
            self.spared = not self.spared  # or the write would never be made
            if self.spared:
                return self.inner.handle_request(request)
        else:
            self.inner.handle_request(request)
        self.deaths += 1
        raise Death


def die_at_writes(world, chosen=lambda request: True, before=False):
    world.transport = Deadly(world.transport, chosen, before)
    world.restart()
    return world.transport


def lose_answers_and_die(world):
    """No write gets an answer, and every third one kills its worker."""
    lose_every_answer(world)
    turns = cycle([True, False, False])
    die_at_writes(world, lambda request: next(turns))


TROUBLES = {
    "lost answers": lose_every_answer,
    "deaths": die_at_writes,
}


def cancel_after(world, run, writes):
    """Cancel once the run has had this many effects, and give it when it has tidied up."""
    start = len(world.sim.effects())

    def far_enough():
        return len(world.sim.effects()) - start >= writes or world.moorage.summary(run.id).stopped

    world.work_until(far_enough)
    if not world.moorage.summary(run.id).stopped:
        world.moorage.cancel(run.id)
    return world.finish(run)

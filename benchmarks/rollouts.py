"""An upgrade of a large fleet in three stages, against the simulator, with the real rate limit."""

import math
import tempfile
import time
from pathlib import Path

import pytest
import yaml
from rig import cpu_seconds, megabytes

from moorage.config.settings import RATE_LIMIT
from moorage.ledger.rate_limit import RateLimit
from moorage.simulator.tables import DURATIONS
from moorage.stacks.files import load_object
from support.fleet import Fleet
from support.redis_server import RedisServer, wait_for
from support.rollouts import CANARY, DEV, HEALTHY, PROD, changes, seed_fleet, written
from support.two_accounts import ACCOUNTS, start_worker
from support.world import BASE_URL, World

WINDOW_SECONDS = 10


def upgrade(count=500, time_scale=0.05, at_once=50):
    """From the request, planning included, to the end of the last cluster.

    The critical path is the time that the cloud alone needs, at each stage's `at_once`. The floor
    is the time that the limit needs for the calls that were made.
    """
    with tempfile.TemporaryDirectory() as name:
        config = Path(name, "moorage.yaml")
        config.write_text(yaml.safe_dump({"accounts": ACCOUNTS}))
        with Fleet(Path(name), time_scale, env={"MOORAGE_CONFIG": str(config)}) as fleet:
            fleet.env |= fleet.sim.seed_fleet(count, size=1) | {"IBMCLOUD_API_KEY": ""}
            worker = fleet.worker()
            return _upgrade(fleet, worker, time_scale, at_once) | _waiting(fleet)


def _upgrade(fleet, worker, time_scale, at_once):
    run, most_memory = fleet.moorage.apply(_file(fleet.server.url, at_once)), 0
    while not fleet.moorage.summary(run.id).stopped:
        most_memory = max(most_memory, megabytes(worker))
        time.sleep(0.5)
    return _figures(fleet.moorage.run(run.id), fleet.sim, time_scale, at_once) | {
        "worker CPU seconds": cpu_seconds(worker),
        "worker MB": most_memory,
        "Redis MB": fleet.redis.client.info("memory")["used_memory"] / 1e6,
    }


def upgrade_in_virtual_time(count=500, at_once=50):
    """The same at real durations, where a scaled run would magnify the worker's own CPU time."""
    with (
        tempfile.TemporaryDirectory() as folder,
        RedisServer() as redis,
        pytest.MonkeyPatch.context() as patch,
    ):
        world = seed_fleet(World(redis.client), Path(folder), patch, count, quick=False)
        limit = RateLimit(world.store, "iks", RATE_LIMIT, WINDOW_SECONDS, world.clock)
        world.restart()
        start_worker(world, limiter=lambda api: limit.take() if api.name == "iks" else 0)
        run = world.moorage.apply(_file(BASE_URL, at_once))
        return _figures(world.finish(run), world.sim, 1, at_once)


def _file(url, at_once):
    stages = (CANARY, DEV | {"at_once": at_once}, PROD | {"at_once": at_once})
    connections = {"shop": {"url": f"{url}/apps"}}
    return load_object(written(*stages, healthy=HEALTHY, connections=connections))


def _figures(run, sim, time_scale, at_once):
    assert run.state == "succeeded", run.error
    assert {*changes(sim)[0].values(), *changes(sim)[1].values()} == {1}
    replaced = {each.parent: each.time for each in sim.effects("replace", "worker")}
    node = max(each.usable_at - replaced[each.parent] for each in sim.inventory("worker"))
    stages = ("iks.master_update_shows", "iks.master_update", "kube.pod_delete")
    before = sum(DURATIONS[each] for each in stages) * time_scale
    waves = sum(math.ceil(len(stage.clusters) / at_once) for stage in run.stages)
    floor = sim.count("iks.*") / RATE_LIMIT * WINDOW_SECONDS * time_scale
    seconds = (run.stopped_at - run.created_at).total_seconds()
    planning = (run.operations[0].started_at - run.created_at).total_seconds()
    return {
        "time over the critical path": seconds / waves / (before + node),
        "time over the rate limit's floor": seconds / floor,
        "share spent planning": planning / seconds,
        "calls for each cluster": sim.count("iks.*") / len(run.operations),
    }


def _waiting(fleet, seconds=10):
    later = {"cron": f"0 {(time.gmtime().tm_hour + 12) % 24} * * *", "lasts": "1h"}
    stage = {"name": "dev", "account": "dev", "clusters": ["dev-0?"]}
    file = written(stage, window=later, params={"version": "1.36"})
    run = fleet.moorage.apply(load_object(file))
    wait_for(lambda: fleet.moorage.summary(run.id).waits_until, "the wait")
    calls = fleet.sim.count()
    time.sleep(seconds)
    return {"calls while it waits for a window": fleet.sim.count() - calls}

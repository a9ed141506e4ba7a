"""A name goes on meaning one cluster, as requests, defaults and namesakes come and go."""

import pytest

from moorage.ledger.leases import Leases, WorkerInfo
from moorage.simulator import Fault
from support.consent import resize, stack
from support.iks_stacks import classic_pool
from support.running_clusters import INSTANT
from support.world import World

POOL = stack(edge=classic_pool(size=2, zones=0))


@pytest.fixture
def world(redis_server):
    world = World(redis_server.client, durations=INSTANT)
    world.german = world.sim.seed_cluster("shop", zones=["fra02"], size=5)
    return world


def parents(world, name):
    return [pool.parent for pool in world.sim.inventory("pool") if pool.name == name]


def test_stating_a_region_does_not_revive_a_request_that_stated_none(world):
    world.sim.add_faults(Fault("forbidden", route="iks.*"))
    failed = resize(world, 1, "default")
    world.sim.clear_faults()

    run = resize(world, 1, "default", region="us-south")

    assert (run.id != failed.id, run.refused, "eu-de" in run.error) == (True, True, True)
    assert len(world.sim.inventory("worker")) == 5


def test_namesakes_are_told_apart_by_stating_the_default_region(world):
    world.sim.seed_cluster("shop", zones=["dal10"], size=3)
    assert resize(world, 1, "default").refused

    assert resize(world, 1, "default", region="us-south").state == "succeeded"
    assert len(world.sim.inventory("worker")) == 6


def test_a_stack_that_later_states_another_region_is_refused(world):
    world.apply(POOL)

    run = world.apply(stack(edge=classic_pool(size=1, zones=0)) | {"region": "us-south"})

    assert (run.refused, "It is in eu-de" in run.error) == (True, True)


def test_another_default_region_changes_nothing(world):
    world.apply(POOL)
    world.restart(IBMCLOUD_REGION="us-east")

    run = world.apply(POOL)

    assert (run.state, run.operations) == ("succeeded", [])


def test_a_pool_is_made_again_in_its_own_cluster_beside_a_namesake(world):
    world.apply(POOL)
    before = parents(world, "edge")
    world.sim.seed_cluster("shop", zones=["dal10"])

    assert world.apply(POOL, replace=["edge"]).state == "succeeded"
    assert parents(world, "edge") == before


def test_an_account_whose_worker_is_down_still_counts(world):
    targeting = world.service.targeting
    dev, prod = (
        WorkerInfo(name, targeting.any_account.lane + name, name, "") for name in ("dev", "prod")
    )
    for info in (dev, prod):
        Leases(world.store, info.name).heartbeat(info)
    world.clock.sleep(3600)
    Leases(world.store, prod.name).heartbeat(prod)

    assert (targeting.served(), targeting.accounts()) == ({"prod"}, {"dev", "prod"})
    world.clock.sleep(24 * 3600)
    Leases(world.store, prod.name).heartbeat(prod)
    assert targeting.accounts() == {"prod"}

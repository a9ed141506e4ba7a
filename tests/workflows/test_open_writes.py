"""A write whose outcome stays open never holds up its stack for good, and is never repeated."""

import pytest

from moorage import Conflict
from moorage.providers.ibm.iks.kinds.classic_pool import ClassicPool
from moorage.simulator import Fault
from moorage.simulator.iks import lifecycle
from support.iks_stacks import classic_pool, names
from support.vpc_stacks import stack, succeeded

RESIZE = {"route": "iks.*pool*", "write": True}


@pytest.fixture
def resizing(world):
    """A run whose resize has had no answer, and has had no effect."""
    world.sim.seed_cluster("shop", size=1)
    succeeded(world.apply(stack(edge=classic_pool(size=1))))
    sent = world.sim.count(**RESIZE)
    world.sim.add_faults(Fault("error", times=1, **RESIZE))
    run = world.moorage.apply(world.load(stack(edge=classic_pool(size=2))))
    world.work_until(lambda: world.sim.count(**RESIZE) > sent)
    return run


def test_a_write_to_a_pool_that_someone_then_deletes_does_not_block_the_stack(world, resizing):
    with world.sim.world() as cloud:
        [pool] = [each for each in world.sim.inventory("pool") if each.name == "edge"]
        lifecycle.delete_pool(cloud, cloud.things[pool.id])
    world.clock.sleep(3600)
    assert "no longer listed" in world.finish(resizing).error

    run = world.moorage.apply(world.load(stack(edge=classic_pool(size=3))))
    world.work_until(lambda: world.moorage.summary(run.id).state == "running", within=3600)

    succeeded(world.finish(run))
    assert "edge" in names(world, "pool")


def test_a_write_that_can_no_longer_be_looked_for_does_not_block_the_stack(
    world, resizing, monkeypatch
):
    with monkeypatch.context() as broken:
        broken.setattr(ClassicPool, "apply", lambda *_: 1 / 0)
        world.moorage.cancel(resizing.id)
        other = classic_pool(worker_pool_name="db", zones=0)
        waiting = world.moorage.apply(world.load(stack(db=other)))
        world.work_until(lambda: world.moorage.summary(waiting.id).state == "running", within=3600)

    succeeded(world.finish(waiting))


def test_a_verdict_is_refused_while_the_write_is_still_being_watched(world, resizing):
    with pytest.raises(Conflict, match="no write in doubt"):
        world.moorage.resume(resizing.id, assume="not-done", operation="edge")

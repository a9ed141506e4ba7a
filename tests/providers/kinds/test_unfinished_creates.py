"""A cluster whose create was cut short, and then cut short again after another write."""

import pytest

from support.consent import stack
from support.iks_stacks import vpc_cluster
from support.running_clusters import BRISK, pools
from support.world import World


@pytest.fixture
def world(redis_server):
    world = World(redis_server.client, durations=BRISK | {"iks.alb_appears": 3000})
    for size in (1, 2):
        run = world.moorage.apply(world.load(stack(main=vpc_cluster(worker_count=size))))
        world.work_until(
            lambda size=size: (
                world.sim.inventory("pool") and pools(world)["default"]["size"] == size
            )
        )
        world.finish(world.moorage.cancel(run.id))
    return world


def test_finishing_it_replaces_nothing(world):
    run = world.apply(stack(main=vpc_cluster(worker_count=2, protect=True)))

    assert [(op.action, op.destructive) for op in run.operations] == [("create", False)]
    assert [each.usable for each in world.sim.inventory("cluster")] == [True]


def test_with_a_new_machine_type_it_is_still_done_only_once_it_is_usable(world):
    run = world.apply(stack(main=vpc_cluster(worker_count=2, flavor="bx2.8x32")))

    assert (run.state, run.operations[0].action) == ("succeeded", "replace")
    assert [each.usable for each in world.sim.inventory("cluster")] == [True]

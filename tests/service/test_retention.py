"""Old runs expire. Ownership and unfinished runs never do."""

import pytest

from moorage.errors import NotFound
from moorage.service.admin import retention
from moorage.service.admin.retention import expire_dry_runs, expire_runs
from support.iks_stacks import classic_pool, names
from support.world import DAY

STACK = {"stack": "shop", "resources": {"edge": classic_pool()}}


@pytest.fixture(autouse=True)
def _cluster(world):
    world.sim.seed_cluster("shop", size=1)


def resize(world, cluster="shop"):
    return world.moorage.act("resize-pool", {"cluster": cluster, "pool": "default", "size": 1})


def test_only_runs_that_ended_long_enough_ago_expire_and_leave_no_key(world):
    old = world.apply(STACK, idempotency_key="k")
    cancelled = world.moorage.cancel(resize(world).id)
    failed = world.finish(resize(world, "nowhere"))
    paused = world.moorage.pause(resize(world, "paused").id)
    long_lived = world.moorage.pause(resize(world).id)
    world.clock.sleep(91 * DAY)
    world.resume(long_lived)

    assert expire_runs(world.store, 90 * DAY) == 2

    assert {run.id for run in world.moorage.runs()} == {failed.id, paused.id, long_lived.id}
    keys = " ".join(world.store.redis.keys())
    assert old.id not in keys
    assert cancelled.id not in keys
    assert "request:" not in keys
    assert world.destroy(STACK).state == "succeeded"
    assert names(world, "pool") == ["default"]


def test_runs_expire_a_batch_at_a_time(world, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 2)
    for _ in range(5):
        world.moorage.cancel(resize(world).id)
    world.clock.sleep(2 * DAY)

    assert [expire_runs(world.store, DAY) for _ in range(4)] == [2, 2, 1, 0]


def test_a_cancelled_run_stays_while_it_watches_a_write(world):
    run = world.moorage.apply(world.load(STACK))
    world.work_until(lambda: world.sim.effects())
    assert world.moorage.cancel(run.id).settling
    world.clock.sleep(2 * DAY)

    assert expire_runs(world.store, DAY) == 0
    world.finish(run)
    assert expire_runs(world.store, DAY) == 1


def test_a_plan_expires_after_an_hour(world):
    plan = world.plan(STACK)
    expire_dry_runs(world.store)
    assert world.moorage.run(plan.id).operations

    world.clock.sleep(retention.DRY_RUN_SECONDS + 1)
    expire_dry_runs(world.store)
    with pytest.raises(NotFound):
        world.moorage.run(plan.id)

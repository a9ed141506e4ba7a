"""`sleep-cluster` and `wake-cluster`."""

import pytest

from moorage.errors import Conflict, InvalidInput
from moorage.service.admin.backup import back_up, restore
from moorage.service.admin.retention import expire_runs
from moorage.simulator import Fault
from support.iks_stacks import classic_cluster, classic_pool, ready_workers
from support.running_clusters import (
    PROVIDERS,
    TROUBLES,
    cancel_after,
    die_at_writes,
    pools,
    seed,
    workers,
)
from support.vpc_stacks import converge, stack, succeeded

both = pytest.mark.parametrize("provider", PROVIDERS)
ALL_TROUBLES = TROUBLES | {"deaths before": lambda world: die_at_writes(world, before=True)}


def sizes(world):
    return {name: pool["size"] for name, pool in pools(world).items()}


def sleep(world, **params):
    return succeeded(world.act("sleep-cluster", **{"cluster": "shop"} | params))


def wake(world, **params):
    return succeeded(world.act("wake-cluster", **{"cluster": "shop"} | params))


def remembered(world):
    return world.store.redis.keys("moorage:asleep:*")


@both
@pytest.mark.parametrize("trouble", ALL_TROUBLES)
def test_each_pool_shrinks_once_and_comes_back_once(world, provider, trouble):
    seed(world, provider, size=3)
    world.sim.seed_pool("shop", "elastic", size=2, autoscale=True)
    world.sim.seed_pool("shop", "small", size=1)
    before = pools(world)
    ALL_TROUBLES[trouble](world)

    assert sleep(world).operations[0].destructive
    assert (set(sizes(world).values()), len(workers(world))) == ({1}, 6)
    assert not pools(world)["elastic"]["autoscale"]
    assert not wake(world).operations[0].destructive

    assert (pools(world), ready_workers(world), remembered(world)) == (before, 12, [])
    assert [effect.name for effect in world.sim.effects("resize")] == ["default", "elastic"] * 2
    assert not world.sim.effects(type="pod")
    assert not wake(world).operations


@pytest.mark.parametrize("restored", [False, True])
def test_sleep_twice_then_wake_returns_the_first_sizes(world, tmp_path, restored):
    cluster_id = seed(world, "vpc-gen2", size=4)
    world.sim.seed_pool("shop", "edge", size=3)
    sleep(world, size=2)
    assert not sleep(world, size=2).operations
    sleep(world, cluster=cluster_id, size=0)
    assert sizes(world) == {"default": 1, "edge": 0}
    world.clock.sleep(3600)
    expire_runs(world.store, 1)
    if restored:
        back_up(world.store, tmp_path / "backup")
        with pytest.raises(Conflict):
            restore(world.store, tmp_path / "backup", world.service.caller)
        world.store.redis.flushall()
        restore(world.store, tmp_path / "backup", world.service.caller)
        world.restart()

    wake(world)

    assert (sizes(world), ready_workers(world)) == ({"default": 4, "edge": 3}, 14)


def test_a_backup_from_before_the_first_write_still_knows_the_sizes(world, tmp_path):
    seed(world, "classic", size=3)
    run = world.moorage.act("sleep-cluster", {"cluster": "shop"})
    world.work_until(lambda: world.moorage.summary(run.id).state == "running")
    back_up(world.store, tmp_path / "backup")
    succeeded(world.finish(run))
    restore(world.store, tmp_path / "backup", world.service.caller, replace=True)

    succeeded(world.resume(run))
    wake(world)

    assert sizes(world) == {"default": 3}


@pytest.mark.parametrize(
    ("version", "zones", "kept"),
    [("1.36", 1, 1), ("4.20_openshift", 1, 2), ("4.20_openshift", 2, 1)],
)
def test_the_clusters_minimum_stays_in_a_pool_without_taints(world, version, zones, kept):
    seed(world, "vpc-gen2", zones=zones, size=3, version=version)
    world.sim.seed_pool("shop", "apps", size=3)
    workers(world)[0].pool.taints = {"gpu": "true:NoSchedule"}

    run = sleep(world, size=0)

    assert sizes(world) == {"default": 0, "apps": kept}
    assert "pool apps keeps the cluster's minimum" in run.operations[0].summary
    assert not sleep(world, size=0).operations


def test_autoscaled_pools_can_be_left_alone_and_then_kubernetes_is_not_called(world):
    seed(world, "classic", size=2)
    world.sim.seed_pool("shop", "elastic", size=3, autoscale=True)
    sleep(world, autoscaled=False, size=0)
    assert (sizes(world), world.sim.count("kube.*")) == ({"default": 0, "elastic": 3}, 0)


@pytest.mark.parametrize("writes", [1, 2])
def test_a_wake_undoes_a_sleep_that_was_cancelled_halfway(world, writes):
    seed(world, "classic", size=2)
    world.sim.seed_pool("shop", "elastic", size=3, autoscale=True)
    before = pools(world)
    run = cancel_after(world, world.moorage.act("sleep-cluster", {"cluster": "shop"}), writes)
    assert run.state == "cancelled"
    wake(world)
    world.work_for(120)
    assert pools(world) == before


def test_a_wake_that_fails_forgets_nothing(world):
    seed(world, "classic", size=3)
    sleep(world)
    world.sim.add_faults(Fault("worker_fails", times=1))
    assert world.act("wake-cluster", cluster="shop").state == "failed"
    sleep(world)
    wake(world)
    assert (sizes(world), ready_workers(world)) == ({"default": 3}, 6)


def test_a_wake_never_shrinks_and_passes_over_a_pool_that_has_gone(world):
    seed(world, "classic", size=2)
    source = stack(edge=classic_pool(size=2))
    converge(world, source)
    sleep(world)
    succeeded(world.act("resize-pool", cluster="shop", pool="default", size=4))
    succeeded(world.destroy(source))

    assert "pool edge has gone since" in wake(world).operations[0].summary
    assert (sizes(world), remembered(world)) == ({"default": 4}, [])


def test_a_sick_worker_holds_up_neither(world):
    seed(world, "classic", size=2)
    world.sim.break_worker(workers(world)[0].id)
    sleep(world)
    wake(world)
    assert ready_workers(world) == 3


def owned(edge=3, **changes):
    pool = classic_pool(size=edge, cluster="${main.id}", **changes)
    return stack(main=classic_cluster(default_pool_size=2), edge=pool)


def test_a_stack_says_asleep_and_an_apply_does_not_wake_it(world):
    converge(world, owned())
    sleep(world)

    plan = world.plan(owned())
    assert not plan.operations
    assert [note.partition(".")[0] for note in plan.notes] == ["main is asleep", "edge is asleep"]
    succeeded(world.apply(owned(labels={"a": "b"})))
    assert sizes(world) == {"default": 1, "edge": 1}

    wake(world)
    plan = world.plan(owned(labels={"a": "b"}))
    assert (plan.operations, plan.notes, sizes(world)) == ([], [], {"default": 2, "edge": 3})


@pytest.mark.parametrize("edited", [1, 2, 5])
def test_a_size_that_the_stack_sets_meanwhile_outlasts_the_wake(world, edited):
    converge(world, owned())
    sleep(world)
    succeeded(world.apply(owned(edited)))
    assert sizes(world) == {"default": 1, "edge": edited}
    wake(world)
    assert sizes(world) == {"default": 2, "edge": edited}


def test_a_resize_by_hand_is_still_drift_and_a_destroy_leaves_no_memory(world):
    converge(world, owned())
    sleep(world)
    succeeded(world.act("resize-pool", cluster="shop", pool="edge", size=2))
    [operation] = world.plan(owned()).operations
    assert (operation.resource, operation.changes[0].drift) == ("edge", True)
    succeeded(world.destroy(owned()))
    assert remembered(world) == []


def test_a_pool_that_grew_after_the_confirmation_is_asked_about_and_remembered_as_it_is(world):
    seed(world, "classic", size=2)
    plan = world.act("sleep-cluster", dry_run=True, cluster="shop")
    run = world.moorage.act("sleep-cluster", {"cluster": "shop"}, confirmed_plan=plan.plan_hash)
    world.work_until(lambda: world.moorage.summary(run.id).state == "running")
    world.sim.autoscale("shop", "default", enabled=False, size=4)
    world.clock.sleep(60)  # until then, the first look may share the plan's reads

    run = world.finish(run)

    assert (run.pause_reason, sizes(world)) == ("changed", {"default": 4})
    succeeded(world.resume(run))
    wake(world)
    assert sizes(world) == {"default": 4}


@pytest.mark.parametrize("size", ["-1", "+1", True, 1001])
def test_a_size_is_a_plain_number(world, size):
    with pytest.raises(InvalidInput, match="size"):
        world.moorage.act("sleep-cluster", {"cluster": "shop", "size": size})


def test_a_sleeping_pool_may_be_replaced_but_not_renamed(world):
    seed(world, "vpc-gen2", size=3)
    sleep(world)
    params = {"cluster": "shop", "pool": "default", "flavor": "cx2.16x32", "drain": False}

    refused = world.act("replace-pool", **params, new_name="other")

    assert (refused.refused, "wake-cluster" in refused.error) == (True, True)
    succeeded(world.act("replace-pool", **params))
    wake(world)
    assert sizes(world) == {"default": 3}

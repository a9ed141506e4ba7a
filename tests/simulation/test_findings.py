"""What the simulation has found, each in the fewest steps."""

import pytest

from moorage.ledger import reading
from moorage.simulator import Fault
from support.samples import SAMPLES, lay_ground, stack_of
from support.world import load

STALE = Fault("stale_read", seconds=30)
KEEP_ANSWERS = Fault("stale_read", seconds=30, times=0)  # for STALE to repeat later


@pytest.fixture
def sample(world):
    ground = lay_ground(world.sim, world.clock.sleep)
    return lambda at, **edit: stack_of("one", {at: SAMPLES[at].resource | edit}, ground)


def succeeded(run):
    assert run.state == "succeeded", run.error
    return run


def named(world, name):
    return [item.id for item in world.sim.inventory("security_group") if item.name == name]


def test_a_doubled_message_leaves_a_live_lease_alone(world, sample):
    run, leases = world.moorage.apply(load(sample("group"))), world.engine.leases
    leases.claim(reading.busy_lanes(world.store), 1)

    with leases.take(run.id, "plan", "plan"):
        assert world.engine.run(run.id, "plan", "plan").status == "skipped"


def test_a_stale_list_does_not_pass_off_the_deleted_namesake_as_the_new_one(world, sample):
    succeeded(world.apply(sample("group")))
    world.sim.add_faults(KEEP_ANSWERS)
    run = world.moorage.apply(load(sample("group")), replace=["group"])
    world.work_until(lambda: not named(world, "web"))
    world.sim.add_faults(Fault("html_504", route="vpc.create_security_group"))
    world.work_until(lambda: named(world, "web"))
    world.sim.add_faults(STALE)
    world.moorage.cancel(run.id)
    world.finish(run)

    [owned] = world.moorage.stacks("one")[0].resources
    assert [owned.id] == named(world, "web")


def test_a_change_that_is_taken_back_at_once_is_not_lost_to_a_stale_read(world, sample):
    succeeded(world.apply(sample("edge")))
    world.sim.add_faults(KEEP_ANSWERS)
    succeeded(world.apply(sample("edge", labels={"role": "edge"})))
    world.sim.add_faults(STALE)

    succeeded(world.apply(sample("edge", labels={})))

    assert len(world.sim.effects("set_labels")) == 2


def test_a_write_that_lands_late_does_not_bring_back_a_deleted_object(world, sample):
    succeeded(world.apply(sample("settings")))
    world.clock.sleep(600)
    world.sim.add_faults(Fault("error_lands_later", route="kube.patch", seconds=120, times=1))
    succeeded(world.apply(sample("settings", **SAMPLES["settings"].edits[0])))

    succeeded(world.destroy(sample("settings")))

    world.clock.sleep(600)
    assert world.sim.inventory("kube_object") == []


def test_a_stale_list_does_not_make_a_rename_give_up_a_new_object(world, sample):
    world.sim.add_faults(KEEP_ANSWERS)
    succeeded(world.apply(sample("prefix")))
    world.sim.add_faults(STALE, Fault("stray_404", route="vpc.get_address_prefix", times=1))

    succeeded(world.apply(sample("prefix", name="spare")))

    assert len(world.sim.effects("create", "address_prefix")) == 1


@pytest.mark.parametrize("address", ["edge", "extras"])
def test_the_stale_health_of_an_old_size_or_version_does_not_end_the_wait(world, sample, address):
    succeeded(world.apply(sample(address)))
    world.clock.sleep(600)
    world.sim.add_faults(KEEP_ANSWERS)
    run = world.moorage.apply(load(sample(address, **SAMPLES[address].edits[0])))
    world.work_until(lambda: waits_for_the_result(world.moorage.run(run.id)))
    world.sim.add_faults(STALE)

    succeeded(world.finish(run))

    assert all(item.usable for item in world.sim.inventory(SAMPLES[address].type))


def waits_for_the_result(run):
    return any("wait for the" in operation.detail for operation in run.operations)


def test_a_stale_list_does_not_let_a_second_roll_replace_the_same_worker(world):
    world.sim.seed_cluster("shop", "vpc-gen2", version="1.34")
    succeeded(world.act("update-master", cluster="shop", version="1.35"))
    world.sim.add_faults(KEEP_ANSWERS)
    first = world.moorage.act("update-workers", {"cluster": "shop", "drain": False})
    world.work_until(world.sim.disruptions)
    world.finish(world.moorage.cancel(first.id))
    world.sim.add_faults(STALE)

    succeeded(world.act("update-workers", cluster="shop", drain=False))

    assert list(world.sim.disruptions().values()) == [1, 1]


def test_a_rename_does_not_take_the_name_that_another_stack_is_creating(world, sample):
    succeeded(world.apply(sample("rule")))
    world.clock.sleep(600)
    world.sim.add_faults(Fault("error_lands_later", route="vpc.create_*", seconds=100))
    rival = world.moorage.apply(load(sample("rule", port_max=444) | {"stack": "two"}))
    world.work_until(lambda: world.sim.count("vpc.create_security_group_rule") == 2)

    run = world.apply(sample("rule", port_max=444))

    assert "belongs to rule of stack two" in run.error
    succeeded(world.finish(rival))


def test_another_action_on_the_pool_does_not_give_up_a_cancelled_replacements_spare(world):
    world.sim.seed_cluster("shop", size=1)
    pool = {"cluster": "shop", "pool": "default"}
    replacement = pool | {"flavor": "c3c.16x16", "drain": False}
    first = world.moorage.act("replace-pool", replacement)
    world.work_until(lambda: world.sim.effects("create", "pool"))
    world.finish(world.moorage.cancel(first.id))
    succeeded(world.act("resize-pool", **pool, size=2))

    succeeded(world.act("replace-pool", **replacement))

    assert [pool.name for pool in world.sim.inventory("pool")] == ["default"]


def test_of_two_stacks_that_want_one_alb_at_once_only_its_owner_switches_it(world, sample):
    off = world.moorage.apply(load(sample("alb", enable=False) | {"stack": "two"}))
    on = world.moorage.apply(load(sample("alb")))

    states = [world.finish(run).state for run in (off, on)]

    assert sorted(states) == ["failed", "succeeded"]
    assert len(world.sim.effects("enable")) == (states[1] == "succeeded")


def test_a_roll_takes_a_worker_that_failed_before_it_reported_its_old_version(world):
    world.sim.seed_cluster("shop", "vpc-gen2", version="1.34", size=1)
    world.sim.add_faults(Fault("worker_fails", times=1))
    assert world.act("resize-pool", cluster="shop", pool="default", size=2).state == "failed"

    succeeded(world.act("upgrade-cluster", cluster="shop", version="1.35", drain=False))

    assert list(world.sim.disruptions().values()) == [1, 1]
    assert all(worker.usable for worker in world.sim.inventory("worker"))


def test_a_stale_active_does_not_end_the_wait_for_a_load_balancer(world):
    ground = lay_ground(world.sim, world.clock.sleep)
    stack = stack_of("one", {"target": SAMPLES["target"].resource}, ground)
    world.sim.add_faults(KEEP_ANSWERS)
    run = world.moorage.apply(load(stack))
    world.work_until(lambda: world.sim.effects("create", "security_group_target"))
    world.sim.add_faults(Fault("stale_read", route="vpc.get_load_balancer", seconds=30))

    succeeded(world.finish(run))

    assert all(target.usable for target in world.sim.inventory("security_group_target"))


def test_an_action_that_takes_a_change_back_at_once_is_not_lost_to_a_stale_read(world):
    ground = lay_ground(world.sim, world.clock.sleep)
    pool = {"cluster": ground["classic"], "pool": "default"}
    world.sim.add_faults(KEEP_ANSWERS)
    first = world.moorage.act("resize-pool", pool | {"size": 5})
    world.work_until(lambda: world.sim.effects("resize"))
    world.finish(world.moorage.cancel(first.id))
    world.work_for(3)
    world.sim.add_faults(STALE)

    succeeded(world.act("resize-pool", **pool, size=2))

    assert len(world.sim.effects("resize")) == 2


@pytest.mark.parametrize(("zone_stack", "protect"), [("two", False), ("one", True)])
def test_a_pool_is_not_replaced_under_a_zone_that_is_protected_or_anothers(
    world, sample, zone_stack, protect
):
    pools = sample("edge")
    zones = pools if zone_stack == "one" else sample("dal12") | {"stack": "two"}
    succeeded(world.apply(pools))
    zones["resources"] |= sample("dal12", worker_pool="edge", protect=protect)["resources"]
    succeeded(world.apply(zones))
    pools["resources"]["edge"]["machine_type"] = "c3c.16x16"

    by_stack = world.apply(pools)
    by_action = world.act("replace-pool", cluster="shop", pool="edge", flavor="c3c.16x16")

    for run in (by_stack, by_action):
        assert "would replace the workers of dal12" in run.error
    assert len(world.sim.effects("create", "pool")) == 1


@pytest.fixture
def renamed(world, sample):
    """A stack's pool `batch`, which an action has since moved to the name `fresh`."""
    succeeded(world.apply(sample("batch")))
    move = {"pool": "batch", "flavor": "cx2.16x32", "new_name": "fresh"}
    succeeded(world.act("replace-pool", cluster="shop-vpc", **move))


def test_a_stack_owns_the_pool_that_it_moves_back_to_its_declared_name(world, sample, renamed):
    run = world.moorage.apply(load(sample("batch")))
    world.work_until(lambda: len(world.sim.effects("create", "pool")) == 3)
    world.finish(world.moorage.cancel(run.id))

    succeeded(world.destroy(sample("batch")))

    assert not {"batch", "fresh"} & {pool.name for pool in world.sim.inventory("pool")}


def test_a_create_that_deletes_a_pool_left_by_a_replacement_says_so(world, sample, renamed):
    world.sim.seed_pool("shop-vpc", "batch")

    [planned] = world.plan(sample("batch", worker_pool_name="other")).operations

    assert (planned.action, planned.destructive) == ("create", True)
    assert "fresh, which is then deleted" in planned.summary

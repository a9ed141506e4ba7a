"""What the simulation has found, each in the fewest steps."""

import pytest

from moorage.ledger import reading
from moorage.simulator import Fault
from support.samples import SAMPLES, lay_ground, stack_of
from support.world import load

STALE = Fault("stale_read", seconds=30)


@pytest.fixture
def sample(world):
    ground = lay_ground(world.sim, world.clock.sleep)
    return lambda name, **edit: stack_of("one", {name: SAMPLES[name].resource | edit}, ground)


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
    world.sim.add_faults(Fault("stale_read", seconds=30, times=0))  # only keeps answers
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
    world.sim.add_faults(Fault("stale_read", seconds=30, times=0))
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

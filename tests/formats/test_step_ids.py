"""A run finds its place by its steps' ids, whatever they are called."""

from dataclasses import replace

import pytest
from formats.internals import action_named

from moorage.simulator import Fault

GROW = {"cluster": "shop", "pool": "default", "size": 2}


@pytest.fixture
def edit_steps(world, monkeypatch):
    """Stands for a release in which `resize-pool` yields other steps: a write, then a wait."""
    world.sim.seed_cluster("shop", size=1)
    action = action_named("resize-pool")
    steps = action.steps
    return lambda edit: monkeypatch.setattr(
        action, "steps", lambda self, job: iter(edit(*steps(self, job)))
    )


def reworded(write, wait):
    return replace(write, name="grow it"), replace(wait, name="let it grow")


def names(run):
    return [step.name for step in run.operations[0].steps]


def test_a_step_that_is_reworded_while_its_write_is_open_finishes(world, edit_steps):
    world.sim.add_faults(Fault("error_lands_later", write=True, seconds=100, times=1))
    run = world.moorage.act("resize-pool", GROW)
    world.work_until(lambda: world.sim.count(write=True))
    assert names(world.moorage.run(run.id)) == ["resize pool default to 2 per zone"]

    edit_steps(reworded)
    run = world.finish(run)

    assert run.state == "succeeded", run.error
    assert names(run) == ["grow it", "let it grow"]
    assert [effect.verb for effect in world.sim.effects(type="pool")] == ["resize"]


def test_a_finished_step_that_is_reworded_is_not_run_again(world, edit_steps):
    run = world.moorage.act("resize-pool", GROW)
    world.work_until(lambda: world.sim.effects() and len(names(world.moorage.run(run.id))) == 2)

    edit_steps(reworded)
    run = world.finish(run)

    assert run.state == "succeeded", run.error
    assert names(run) == ["resize pool default to 2 per zone", "let it grow"]
    assert world.sim.count(write=True) == 1


def test_two_steps_may_share_their_wording(world, edit_steps):
    edit_steps(lambda write, wait: (write, replace(wait, name=write.name)))

    run = world.act("resize-pool", **GROW)

    assert names(run) == ["resize pool default to 2 per zone"] * 2
    assert [worker.usable for worker in world.sim.inventory("worker")] == [True, True]


def test_a_repeated_id_fails_the_operation(world, edit_steps):
    edit_steps(lambda write, wait: (write, replace(wait, id=write.id)))

    run = world.act("resize-pool", **GROW)

    assert run.state == "failed"
    assert "Two of its steps have the id 'resize pool default to 2 per zone'" in run.error

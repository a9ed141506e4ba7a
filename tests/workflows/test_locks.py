"""Locks are granted in order, and a paused run lets its own cure run."""

import pytest

from moorage.simulator import kube
from support.consent import resize
from support.kube_stacks import document, stack_of
from support.running_clusters import BRISK, seed, versions
from support.world import World


@pytest.fixture
def world(redis_server):
    world = World(redis_server.client, durations=BRISK)
    seed(world, "classic", zones=1, size=2, version="1.35")
    for name in "abc":
        world.sim.seed_pool("shop", name, size=0)
    return world


def start(world, action, **params):
    run = world.moorage.act(action, {"cluster": "shop", **params})
    world.work_until(lambda: world.moorage.summary(run.id).state != "planning")
    return world.moorage.summary(run.id)


def began(world, run):
    return next(e.at for e in world.moorage.events(run.id) if e.type == "run.running")


def test_later_shared_runs_do_not_pass_one_that_wants_the_cluster_to_itself(world):
    first = start(world, "resize-pool", pool="a", size=1)
    upgrade = start(world, "update-master", version="1.36")
    later = start(world, "resize-pool", pool="b", size=1)

    assert [run.state for run in (first, upgrade, later)] == ["running", "queued", "queued"]
    assert f"run {upgrade.id} (queued), which is ahead of it" in later.detail
    assert world.finish(later).state == "succeeded"
    assert world.moorage.run(upgrade.id).stopped_at <= began(world, later)


def test_a_cancelled_run_gives_up_its_place_at_once(world):
    start(world, "resize-pool", pool="a", size=1)
    upgrade = start(world, "update-master", version="1.36")
    later = start(world, "resize-pool", pool="b", size=1)

    world.moorage.cancel(upgrade.id)
    world.work_for(1)

    assert world.moorage.summary(later.id).state == "running"


@pytest.fixture
def stuck(world):
    """An upgrade that has paused on a disruption budget."""
    kube.set_disruption_budget(world.sim, "shop", 0)
    run = world.act("upgrade-cluster", cluster="shop", version="1.36")
    assert (run.state, run.pause_reason) == ("paused", "deadline")
    return run


def test_more_workers_and_a_looser_budget_can_be_applied_under_a_paused_upgrade(world, stuck):
    spec = {"selector": {"matchLabels": {"app": "web"}}, "maxUnavailable": 1}
    budget = document("PodDisruptionBudget", "web", "policy/v1", spec=spec)

    assert resize(world, 1, "a").state == "succeeded"
    assert world.apply(stack_of(budget, adopt=True, force_conflicts=True)).state == "succeeded"
    assert (world.resume(stuck).state, versions(world)) == ("succeeded", (36, {36}))


def test_a_second_disruptive_run_waits_and_does_not_shut_out_the_cure(world, stuck):
    shrink = start(world, "resize-pool", pool="default", size=1)

    assert shrink.state == "queued"
    assert f"run {stuck.id} (paused)" in shrink.detail
    assert resize(world, 1, "a").state == "succeeded"
    assert world.moorage.summary(shrink.id).state == "queued"


def test_a_resumed_run_waits_for_the_cure_to_end(world, stuck):
    kube.set_disruption_budget(world.sim, "shop", 1)
    cure = start(world, "resize-pool", pool="a", size=1)

    assert world.moorage.resume(stuck.id).state == "queued"
    assert start(world, "resize-pool", pool="b", size=1).state == "queued"
    assert world.finish(stuck).state == "succeeded"
    resumed = [e.at for e in world.moorage.events(stuck.id) if e.type == "run.running"][-1]
    assert world.moorage.run(cure.id).stopped_at <= resumed


def test_a_run_and_its_cure_that_are_resumed_together_both_finish(world, stuck):
    kube.set_disruption_budget(world.sim, "shop", 1)
    cure = start(world, "resize-pool", pool="a", size=1)
    world.moorage.pause(cure.id)
    world.finish(cure)

    world.moorage.resume(cure.id)
    world.moorage.resume(stuck.id)

    assert [world.finish(run).state for run in (cure, stuck)] == ["succeeded"] * 2

"""The end of one run wakes the next in line, and not all that wait."""

from collections import Counter

import pytest

from moorage.ledger.leases import PLAN
from moorage.workflows.model import pacing
from support.iks_stacks import classic_pool
from support.world import load

RUNS = 12


@pytest.fixture(autouse=True)
def _no_rechecks(monkeypatch):
    """So that a wake-up which goes missing leaves its run standing, and fails the test."""
    monkeypatch.setattr(pacing, "LOCK_RECHECK_SECONDS", 10**7)


def finish_counting_plans(world, runs, monkeypatch):
    plans, run_link = Counter(), world.engine.run

    def counted(run, op, link):
        plans[run] += link == PLAN
        return run_link(run, op, link)

    monkeypatch.setattr(world.engine, "run", counted)
    ended = [world.finish(run) for run in runs]
    assert {run.state for run in ended} == {"succeeded"}
    assert ended == sorted(ended, key=lambda run: run.stopped_at)
    return max(plans.values())


def labelled(world, number):
    pool = classic_pool(worker_pool_name="edge", zones=1, labels={"n": str(number)})
    return world.moorage.apply(load({"stack": "edge", "resources": {"pool": pool}}))


def test_a_run_far_back_in_its_stacks_line_is_not_woken_at_each_turn(world, monkeypatch):
    world.sim.seed_cluster("shop")
    runs = [labelled(world, number) for number in range(RUNS)]

    assert finish_counting_plans(world, runs, monkeypatch) <= 5


def test_a_cancelled_run_hands_on_its_wait(world):
    world.sim.seed_cluster("shop")
    first, second, third = (labelled(world, number) for number in range(3))
    world.work_for(5)
    assert second.id in world.moorage.run(third.id).detail

    world.moorage.cancel(second.id)
    world.work_for(1)

    assert f"run {first.id} (running)" in world.moorage.run(third.id).detail
    assert world.finish(third).state == "succeeded"


def test_a_run_far_back_in_a_locks_queue_does_not_plan_at_each_turn(world, monkeypatch):
    world.sim.seed_cluster("shop", size=1)
    runs = []
    for number in range(RUNS):
        # Each has a line of its own, and a shrink wants the cluster to itself.
        world.sim.seed_pool("shop", f"p{number}", size=2)
        params = {"cluster": "shop", "pool": f"p{number}", "size": 1}
        runs.append(world.moorage.act("resize-pool", params))
        world.work_for(1)
    assert "holds" in world.moorage.run(runs[-1].id).detail

    assert finish_counting_plans(world, runs, monkeypatch) <= 5

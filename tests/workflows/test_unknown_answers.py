"""Whatever the cloud answers, a write takes effect once."""

from itertools import pairwise

import pytest

from moorage.simulator import Fault
from moorage.workflows.executor.driver import OperationDriver
from moorage.workflows.model import pacing
from support.iks_stacks import classic_pool, names, ready_workers

STACK = {"stack": "shop", "resources": {"edge": classic_pool(size=2)}}
CREATE = "iks.create_pool"


@pytest.fixture(autouse=True)
def _cluster(world):
    world.sim.seed_cluster("shop", size=1)


@pytest.mark.parametrize(
    "kind",
    [
        "error_after_commit",
        "error_lands_later",
        "hang_after_commit",
        "drop_after_commit",
        "html_504",
        "not_json",
    ],
)
def test_a_write_that_worked_is_found_and_never_sent_again(world, kind):
    world.sim.add_faults(Fault(kind, route=CREATE), Fault(kind, route="iks.add_zone"))

    run = world.apply(STACK)

    assert run.state == "succeeded"
    assert [operation.adopted for operation in run.operations] == [True, True]
    assert (world.sim.count(CREATE), world.sim.count("iks.add_zone")) == (1, 1)
    assert ready_workers(world) == 3


@pytest.mark.parametrize("kind", ["error", "hang", "drop"])
def test_a_write_that_did_nothing_is_sent_again_after_the_settle_window(world, kind):
    world.sim.add_faults(Fault(kind, route=CREATE, times=1))

    run = world.apply(STACK)

    first, second = world.sim.calls(CREATE)
    assert run.state == "succeeded"
    assert not run.operations[0].adopted
    assert second.time - first.time >= pacing.SETTLE_SECONDS


def test_a_pool_that_stays_invisible_for_two_minutes_is_waited_for(world):
    world.sim.add_faults(
        Fault("error_after_commit", route=CREATE), Fault("invisible", route=CREATE, seconds=170)
    )

    assert world.apply(STACK).state == "succeeded"
    assert world.sim.count(CREATE) == 1


def test_already_exists_after_an_unknown_answer_does_not_make_our_pool_foreign(world):
    world.sim.add_faults(
        Fault("error_after_commit", route=CREATE, times=1),
        Fault("invisible", route=CREATE, seconds=500, times=1),
    )

    run = world.apply(STACK)

    assert [call.status for call in world.sim.calls(CREATE)] == [500, 409]
    assert (run.state, run.operations[0].adopted) == ("succeeded", True)


def test_sends_are_bounded_and_resume_tries_again(world):
    world.sim.add_faults(Fault("error", route=CREATE))

    run = world.apply(STACK)

    assert (run.state, run.pause_reason) == ("paused", "doubt")
    assert world.sim.count(CREATE) == pacing.MAX_SENDS
    world.sim.clear_faults()
    assert world.resume(run).state == "succeeded"


def test_a_rate_limit_spends_no_attempt_and_its_wait_is_kept(world):
    world.sim.add_faults(Fault("rate_limited", route=CREATE, seconds=40, times=8))

    run = world.apply(STACK)

    times = [call.time for call in world.sim.calls(CREATE)]
    assert run.state == "succeeded"
    assert min(later - earlier for earlier, later in pairwise(times)) >= 40


@pytest.mark.parametrize("kind", ["stray_404", "stray_522", "error", "drop", "revoke_token"])
def test_failed_reads_fail_nothing(world, kind):
    world.sim.add_faults(Fault(kind, route="iks.*", write=False, skip=4, probability=0.3))

    assert world.apply(STACK).state == "succeeded"
    assert world.sim.count(CREATE) == 1


@pytest.mark.parametrize("kind", ["short_token", "token_expires_early"])
def test_a_token_that_expires_mid_wait_is_renewed(world, kind):
    world.sim.add_faults(Fault(kind, seconds=120))

    assert world.apply(STACK).state == "succeeded"
    assert world.sim.count("iam.token") > 2


def test_a_different_pool_that_appears_after_an_unknown_answer_is_not_adopted(world):
    world.sim.add_faults(Fault("error", route=CREATE, times=1))
    run = world.moorage.apply(world.load(STACK))
    world.work_until(lambda: world.sim.count(CREATE))
    world.sim.seed_pool("shop", "edge", flavor="m3c.8x64")

    run = world.finish(run)

    assert run.state == "failed"
    assert "adopt: true" in run.error
    assert world.destroy(STACK).operations == []
    assert "edge" in names(world, "pool")


def test_a_matching_pool_that_appears_between_plan_and_create_is_foreign(world):
    run = world.moorage.apply(world.load(STACK))
    world.work_until(lambda: world.moorage.summary(run.id).state == "running")
    world.sim.seed_pool("shop", "edge", size=2)
    world.clock.sleep(5)

    assert "adopt: true" in world.finish(run).error
    assert world.sim.count(write=True, route="iks.*") == 0


@pytest.mark.parametrize("fault", [[], [Fault("error_after_commit", route=CREATE)]])
def test_an_error_of_ours_just_after_a_write_neither_repeats_nor_orphans_it(
    world, monkeypatch, fault
):
    def own_but_fail_once(*_):
        monkeypatch.undo()
        raise ValueError("a bug")

    monkeypatch.setattr(OperationDriver, "own", own_but_fail_once)
    world.sim.add_faults(*fault)
    run = world.moorage.apply(world.load(STACK))

    world.work_until(lambda: world.moorage.summary(run.id).stopped)

    assert (world.moorage.run(run.id).state, world.sim.count(CREATE)) == ("succeeded", 1)

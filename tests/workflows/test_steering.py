"""Pause, resume, cancel, deadlines, and what one request does to another."""

import pytest

from moorage import Conflict, InvalidInput
from moorage.simulator import Fault
from moorage.workflows.model import pacing
from support.iks_stacks import classic_pool, names

CREATE = "iks.create_pool"


def stack(name="shop", **changes):
    return {"stack": name, "resources": {"edge": classic_pool(**changes)}}


@pytest.fixture(autouse=True)
def _cluster(world):
    world.sim.seed_cluster("shop", size=1)


def start(world, declared=None, **options):
    return world.moorage.apply(world.load(declared or stack()), **options)


def with_a_write_in_the_air(world):
    world.sim.add_faults(Fault("error_lands_later", route=CREATE, seconds=100, times=1))
    run = start(world)
    world.work_until(lambda: world.sim.count(CREATE))
    return run


@pytest.mark.parametrize(("verb", "state"), [("pause", "paused"), ("cancel", "cancelled")])
def test_stopping_sends_nothing_new_and_owns_what_appears(world, verb, state):
    run = with_a_write_in_the_air(world)

    assert getattr(world.moorage, verb)(run.id).settling
    assert world.finish(run).state == state

    assert world.sim.count("iks.add_zone") == 0
    [owned] = world.moorage.stacks()[0].resources
    assert (owned.resource, owned.ready) == ("edge", False)


def test_the_next_run_waits_for_a_cancelled_runs_open_write(world):
    world.moorage.cancel(with_a_write_in_the_air(world).id)

    assert world.destroy(stack()).state == "succeeded"
    world.work_for(600)

    assert names(world, "pool") == ["default"]


def test_only_resume_lifts_a_persons_pause(world):
    run = world.finish(world.moorage.pause(with_a_write_in_the_air(world).id))

    assert (world.apply(stack()).id, world.moorage.run(run.id).state) == (run.id, "paused")
    with pytest.raises(Conflict, match=f"moorage cancel {run.id}"):
        start(world, stack(size=2))
    assert world.resume(run).state == "succeeded"
    assert world.sim.count(CREATE) == 1


def test_a_deadline_pauses_deletes_nothing_and_the_same_request_goes_on(world):
    hasty = stack(timeout="3m")

    run = world.apply(hasty)

    assert (run.state, run.pause_reason) == ("paused", "deadline")
    assert "0 of 1 workers ready" in run.error
    world.work_for(3600)
    again = world.apply(hasty)
    assert (again.id, again.state) == (run.id, "succeeded")
    assert [effect.verb for effect in world.sim.effects()] == ["create", "create"]


def test_time_spent_paused_does_not_count_towards_a_deadline(world):
    world.sim.add_faults(Fault("rate_limited", route=CREATE, seconds=30, times=3))
    run = start(world, stack(timeout="60m"))
    world.work_until(lambda: world.sim.count(CREATE))
    world.moorage.pause(run.id)
    world.work_for(7200)

    assert world.resume(run).state == "succeeded"


def test_time_without_a_worker_does_not_count_towards_a_deadline(world):
    world.sim.add_faults(Fault("rate_limited", route=CREATE, seconds=30, times=3))
    run = start(world, stack(timeout="60m"))
    world.work_until(lambda: world.sim.count(CREATE))

    world.clock.sleep(7200)

    assert world.finish(run).state == "succeeded"


def test_time_that_a_worker_is_frozen_does_not_count_towards_a_deadline(world, monkeypatch):
    freezes, gap = [7200], pacing.poll_gap

    def gap_after_a_freeze(*arguments):
        world.clock.sleep(freezes.pop() if freezes else 0)
        return gap(*arguments)

    monkeypatch.setattr(pacing, "poll_gap", gap_after_a_freeze)
    world.sim.add_faults(Fault("error", route="iks.list_workers", skip=1, times=9))

    run = world.finish(start(world, stack(timeout="60m", zones=1)))

    assert not freezes
    assert run.state == "succeeded"


def test_a_refusal_names_resource_call_code_and_incident_and_resume_finishes(world):
    world.sim.add_faults(Fault("forbidden", route=CREATE))

    run = world.apply(stack())

    assert run.state == "failed"
    for part in ("edge:", "POST /v1/clusters/", "403 E0403", "incident id", "access"):
        assert part in run.error
    assert run.operations[1].detail == "waits for edge"
    world.sim.clear_faults()
    assert world.resume(run).state == "succeeded"


def test_a_lasting_403_on_reads_fails_resumably_and_keeps_the_open_write(world):
    run = with_a_write_in_the_air(world)
    world.sim.add_faults(Fault("forbidden", write=False))

    assert world.finish(run).state == "failed"
    world.sim.clear_faults()
    assert world.apply(stack(size=2)).state == "succeeded"

    assert world.sim.count(CREATE) == 1


def test_a_failure_stops_only_its_dependants(world):
    declared = stack()
    declared["resources"]["db"] = classic_pool(worker_pool_name="db")
    world.sim.add_faults(Fault("forbidden", route=CREATE, contains="edge"))

    states = {op.resource: op.state for op in world.apply(declared).operations}

    assert states == {
        "edge": "failed",
        "edge.zones[dal10]": "pending",
        "db": "succeeded",
        "db.zones[dal10]": "succeeded",
    }


def test_a_different_request_supersedes_a_failed_run_for_good(world):
    world.sim.add_faults(Fault("forbidden", route=CREATE, times=1))
    failed = world.apply(stack())

    assert world.apply(stack(size=2)).state == "succeeded"

    assert "superseded" in world.moorage.run(failed.id).detail
    with pytest.raises(Conflict):
        world.moorage.resume(failed.id)


def test_a_read_only_request_leaves_a_failed_run_resumable(world):
    world.sim.add_faults(Fault("forbidden", route=CREATE, times=1))
    failed = world.apply(stack())

    world.restart(MOORAGE_READ_ONLY="1")
    assert "MOORAGE_READ_ONLY" in world.apply(stack()).error
    world.restart(MOORAGE_READ_ONLY="")

    assert world.resume(failed).state == "succeeded"


def test_a_different_request_waits_for_a_running_one_and_names_it(world):
    first, second = start(world), start(world, stack(size=2))
    world.work_for(60)

    assert first.id in world.moorage.run(second.id).detail
    assert [op.action for op in world.finish(second).operations] == ["update"]
    assert world.moorage.run(first.id).state == "succeeded"


def test_one_idempotency_key_is_one_run_even_after_it_has_ended(world):
    run = world.apply(stack(), idempotency_key="deploy 7")

    assert world.apply(stack(), idempotency_key="deploy 7").id == run.id
    with pytest.raises(InvalidInput, match="different request"):
        start(world, stack(size=2), idempotency_key="deploy 7")


def test_a_plan_that_changed_after_it_was_confirmed_is_refused(world):
    seen = world.plan(stack(adopt=True)).plan_hash
    world.sim.seed_pool("shop", "edge")
    world.clock.sleep(1)

    run = world.apply(stack(adopt=True), confirmed_plan=seen)

    assert (run.state, run.refused) == ("failed", True)
    assert world.moorage.stacks() == []

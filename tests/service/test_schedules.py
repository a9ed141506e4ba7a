"""Each slot fires once, or people hear why it did not."""

from datetime import datetime
from itertools import islice

import pytest
import yaml

from moorage.ledger.target import Target
from moorage.service.configuration.sections import Schedule
from moorage.service.schedules.scheduler import GRACE_SECONDS, Scheduler
from moorage.service.schedules.status import schedule_statuses
from moorage.service.schedules.times import local_time, slots_after
from moorage.simulator import Fault
from moorage.workflows.model.approvals import ApprovalRule
from support.iks_stacks import classic_pool, names
from support.notified import Jobs
from support.running_clusters import pools
from support.world import Death

HOUR = 3600
GROW = {"action": "resize-pool", "params": {"cluster": "shop", "pool": "default", "size": 2}}
STACK = {"stack": "shop", "resources": {"edge": classic_pool()}}


@pytest.fixture
def hourly(world, tmp_path, receiver):
    """Makes a worker that has seen an hourly schedule. The world's clock starts on the hour."""
    world.sim.seed_cluster("shop", size=1)
    (tmp_path / "shop.yaml").write_text(yaml.safe_dump(STACK))

    def make(**fields):
        schedule = {
            "name": "nightly",
            "cron": "@hourly",
            **(fields if "action" in fields else GROW | fields),
        }
        notifications = {"webhooks": [receiver.webhook]}
        jobs = Jobs(world, tmp_path, schedules=[schedule], notifications=notifications)
        jobs.tick()
        return jobs

    return make


def to_next_slot(world, late=1):
    world.clock.time += HOUR - world.clock() % HOUR + late


def status(world, jobs):
    [found] = schedule_statuses(jobs.backend)
    return found


def outcomes(world, jobs):
    return [slot.outcome for slot in reversed(status(world, jobs).history)]


def fire(world, jobs):
    to_next_slot(world)
    jobs.tick()
    run = world.finish(world.moorage.run(status(world, jobs).last.run))
    jobs.tick()
    return run


def test_a_slot_starts_its_run_when_it_falls_and_no_sooner(world, hourly):
    jobs = hourly()
    to_next_slot(world, late=-1)
    jobs.tick()
    assert world.moorage.runs() == []

    run = fire(world, jobs)

    assert (run.state, run.requested_by) == ("succeeded", "schedule nightly")
    assert pools(world)["default"]["size"] == 2
    shown = status(world, jobs)
    assert (shown.last.run, shown.last.state) == (run.id, "succeeded")
    assert shown.next.timestamp() - shown.last.at.timestamp() == HOUR


def test_a_worker_that_stalls_before_starting_cannot_fire_the_slot_again(world, hourly):
    slow, quick = hourly(), hourly()
    request = slow.scheduler._request

    def overtaken(schedule):
        quick.tick()
        world.finish(world.moorage.runs()[0])
        return request(schedule)

    slow.scheduler._request = overtaken
    to_next_slot(world)
    slow.tick()

    assert len(world.moorage.runs()) == 1
    assert outcomes(world, slow) == ["started"]


@pytest.mark.parametrize("stored", [False, True])
def test_a_slot_fires_once_whenever_its_worker_dies(world, hourly, monkeypatch, stored):
    jobs, call = hourly(), world.store.call

    def dying(script, **arguments):
        if stored:
            call(script, **arguments)
        raise Death

    to_next_slot(world)
    with monkeypatch.context() as patch, pytest.raises(Death):
        patch.setattr(world.store, "call", dying)
        jobs.tick()
    world.work_for(GRACE_SECONDS - 10)
    jobs.tick()

    assert len(world.moorage.runs()) == 1
    assert outcomes(world, jobs) == ["started"]


def test_a_slot_is_skipped_while_the_run_before_has_not_ended(world, hourly, receiver):
    jobs = hourly()
    for _ in range(2):
        to_next_slot(world)
        jobs.tick()
    [first] = world.moorage.runs()
    world.finish(first)

    assert fire(world, jobs).id != first.id
    assert outcomes(world, jobs) == ["started", "skipped", "started"]
    assert receiver.types()[0] == "schedule.skipped"
    assert first.id in receiver.payloads()[0]["data"]["detail"]


def test_a_slot_is_skipped_while_someone_has_the_stack_paused(world, hourly):
    jobs = hourly(action="destroy", params={"file": "shop.yaml"})
    theirs = world.moorage.pause(world.moorage.apply(world.load(STACK)).id)
    to_next_slot(world)
    jobs.tick()

    last = status(world, jobs).last
    assert (last.outcome, last.run) == ("skipped", None)
    assert theirs.id in last.detail


@pytest.mark.parametrize(
    ("policy", "expected", "detail"),
    [("skip", ["missed"], "the 2 before"), ("run-once", ["missed", "started"], "the 1 before")],
)
def test_slots_missed_while_down_follow_the_policy_and_notify_once(
    world, hourly, receiver, policy, expected, detail
):
    jobs = hourly(missed=policy)
    world.clock.sleep(3 * HOUR + GRACE_SECONDS + 1)
    jobs.tick()
    jobs.tick()

    assert outcomes(world, jobs) == expected
    assert len(world.moorage.runs()) == expected.count("started")
    assert receiver.types() == ["schedule.missed"]
    assert detail in receiver.payloads()[0]["data"]["detail"]


def test_a_changed_expression_finds_no_missed_slots_in_the_past(world, hourly):
    yearly = hourly(cron="@yearly")
    world.clock.sleep(100.5 * HOUR)
    yearly.tick()

    assert outcomes(world, hourly()) == []


def test_a_stack_is_applied_and_destroyed_from_the_file_as_it_is_then(world, hourly, tmp_path):
    jobs = hourly(action="apply", params={"file": "shop.yaml"})
    edited = {"stack": "shop", "resources": {"edge": classic_pool(worker_pool_name="late")}}
    (tmp_path / "shop.yaml").write_text(yaml.safe_dump(edited))

    fire(world, jobs)
    assert names(world, "pool") == ["default", "late"]
    fire(world, hourly(action="destroy", params={"file": "shop.yaml"}))
    assert names(world, "pool") == ["default"]


def test_a_bad_stack_file_notifies_and_the_next_slot_still_fires(world, hourly, receiver, tmp_path):
    jobs = hourly(action="apply", params={"file": "shop.yaml"})
    (tmp_path / "shop.yaml").write_text("stack: [")
    to_next_slot(world)
    jobs.tick()
    (tmp_path / "shop.yaml").write_text(yaml.safe_dump(STACK))

    assert fire(world, jobs).state == "succeeded"
    assert receiver.types() == ["schedule.failed", "run.succeeded"]
    assert "shop.yaml" in receiver.payloads()[0]["data"]["detail"]


def test_a_surprise_in_one_schedule_does_not_stop_the_next(world, hourly, tmp_path, monkeypatch):
    first = {"name": "first", "cron": "@hourly", "action": "apply", "params": {"file": "shop.yaml"}}
    jobs = Jobs(world, tmp_path, schedules=[first, {"name": "second", "cron": "@hourly", **GROW}])
    jobs.tick()
    monkeypatch.setattr(type(jobs.configuration), "load_stack", lambda *_: 1 / 0)
    to_next_slot(world)

    with pytest.raises(ZeroDivisionError):
        jobs.tick()

    assert [run.requested_by for run in world.moorage.runs()] == ["schedule second"]


def test_a_check_writes_nothing_and_notifies_only_of_drift(world, hourly, receiver):
    world.apply(STACK)
    jobs = hourly(action="check", params={"file": "shop.yaml"})
    fire(world, jobs)
    world.act("resize-pool", cluster="shop", pool="edge", size=3)
    effects = len(world.sim.effects())

    fire(world, jobs)

    assert outcomes(world, jobs) == ["no_drift", "drift"]
    assert [each for each in receiver.types() if each != "run.succeeded"] == ["schedule.drift"]
    assert "update edge: size_per_zone" in receiver.payloads()[-1]["data"]["detail"]
    assert len(world.sim.effects()) == effects


def test_a_check_that_cannot_read_the_cloud_notifies(world, hourly, receiver):
    jobs = hourly(action="check", params={"file": "shop.yaml"})
    world.sim.add_faults(Fault("forbidden", route="iks.*"))
    fire(world, jobs)

    assert receiver.types() == ["schedule.failed"]


def test_a_schedule_waits_for_approval_like_anyone(world, hourly, receiver):
    world.approvals = ApprovalRule(frozenset({"all"}))
    world.restart()

    run = fire(world, hourly())

    assert receiver.types() == ["run.awaiting_approval"]
    assert world.sim.effects() == []
    assert world.finish(world.moorage.approve(run.id)).state == "succeeded"


def test_a_worker_that_has_not_signed_in_leaves_the_slot_to_others(world, hourly):
    jobs, anonymous = hourly(), Target(world.settings.cloud_id, False)
    stranger = Scheduler(world.service, jobs.configuration, lambda: [anonymous])
    stranger.tick()
    to_next_slot(world)
    stranger.tick()
    assert world.moorage.runs() == []

    jobs.tick()
    assert outcomes(world, jobs) == ["started"]


def test_a_rehearsal_does_not_use_up_the_slot_of_another_target(world, hourly):
    real = hourly()
    world.restart(MOORAGE_READ_ONLY="1")
    rehearsal = hourly(action="check", params={"file": "shop.yaml"})
    to_next_slot(world)
    rehearsal.tick()
    real.tick()

    assert outcomes(world, real) == ["started"]


@pytest.mark.parametrize(
    ("cron", "after", "expected"),
    [
        # 02:00 to 03:00 does not exist on 28 March, and comes twice on 31 October.
        ("30 2 * * *", "03-27T12:00+01", ["28 03:00 CEST", "29 02:30 CEST"]),
        ("0,30 2 * * *", "03-27T12:00+01", ["28 03:00 CEST", "29 02:00 CEST"]),
        ("30 2 * * *", "10-30T12:00+02", ["31 02:30 CEST", "01 02:30 CET"]),
        ("30 2 * * *", "10-31T02:10+01", ["01 02:30 CET", "02 02:30 CET"]),
        ("30 * * * *", "03-28T01:00+01", ["28 01:30 CET", "28 03:30 CEST"]),
        ("30 * * * *", "10-31T02:00+02", ["31 02:30 CEST", "31 02:30 CET"]),
        ("0 20 * * *", "03-27T12:00+01", ["27 20:00 CET", "28 20:00 CEST"]),
    ],
)
def test_slots_are_right_across_daylight_saving_changes(cron, after, expected):
    schedule = Schedule(name="n", cron=cron, timezone="Europe/Berlin", action="check")
    start = datetime.fromisoformat(f"2027-{after}").timestamp()

    slots = list(islice(slots_after(schedule, start), 2))

    assert [f"{local_time(schedule, slot):%d %H:%M %Z}" for slot in slots] == expected
    assert next(slots_after(schedule, slots[0])) == slots[1]

"""An edited schedule has no slots from before the edit, whatever the workers' files say."""

from datetime import UTC, datetime

import pytest

from moorage.ledger.keys import key
from moorage.ledger.schedules import ScheduleState, Turn
from moorage.service.schedules.status import schedule_statuses
from support.notified import Jobs, target_of
from support.running_clusters import pools

DAY = 24 * 3600


def resize(size=2, **fields):
    params = {"cluster": "shop", "pool": "default", "size": size}
    schedule = {"name": "size", "cron": "0 18 * * *", "action": "resize-pool", "params": params}
    return schedule | fields


class Site:
    """Workers that start with a file each, and a clock that is set by the time of day."""

    def __init__(self, world, folder, receiver):
        self.world, self.folder, self.receiver = world, folder, receiver
        self.midnight = world.clock() - world.clock() % DAY

    def worker(self, *schedules):
        hooks = {"webhooks": [self.receiver.webhook]}
        self.world.clock.sleep(1)
        jobs = Jobs(self.world, self.folder, schedules=list(schedules), notifications=hooks)
        jobs.tick()
        return jobs

    def jump(self, time, day=0):
        hour, minute = map(int, time.split(":"))
        self.world.clock.time = self.midnight + day * DAY + hour * 3600 + minute * 60

    def run(self, *workers, minutes=2):
        for _ in range(minutes * 12):
            self.world.work_for(5)
            for each in workers:
                each.tick()

    def across(self, time, *workers, day=0):
        self.jump(time, day)
        self.world.clock.time -= 60
        self.run(*workers)
        for run in self.world.moorage.runs():
            self.world.finish(run)

    def fired(self):
        runs = reversed(self.world.moorage.runs())
        return [f"{run.created_at.astimezone(UTC):%H:%M}" for run in runs]

    def status(self, jobs):
        [found] = schedule_statuses(jobs.backend)
        return found


@pytest.fixture
def site(world, tmp_path, receiver):
    world.sim.seed_cluster("shop", size=1)
    return Site(world, tmp_path, receiver)


@pytest.mark.parametrize("missed", ["skip", "run-once"])
@pytest.mark.parametrize("before", [{"cron": "0 23 * * *"}, {"timezone": "America/Lima"}])
@pytest.mark.parametrize("restarted", ["18:01", "21:00"])
def test_new_times_have_no_slots_from_before_the_edit(site, receiver, before, missed, restarted):
    site.across("17:50", site.worker(resize(missed=missed, **before)))
    site.jump(restarted)
    edited = site.worker(resize(missed=missed))
    site.run(edited)

    assert (site.fired(), receiver.types(), site.status(edited).history) == ([], [], [])
    assert site.status(edited).next.timestamp() == site.midnight + DAY + 18 * 3600
    site.across("18:00", edited, day=1)
    assert site.fired() == ["18:00"]


@pytest.mark.parametrize(
    "after",
    [
        resize(size=3),
        resize(region="eu-de"),
        resize(missed="run-once"),
        resize(action="destroy", params={"file": "shop.yaml"}),
    ],
)
def test_a_slot_from_before_any_other_edit_is_missed_aloud(site, receiver, after):
    site.across("17:50", site.worker(resize()))
    site.jump("18:01")
    site.run(site.worker(after))

    assert (site.fired(), receiver.types()) == ([], ["schedule.missed"])
    assert "edited since" in receiver.payloads()[0]["data"]["detail"]


def test_a_restart_with_the_same_meaning_is_no_edit(site):
    site.across("17:50", site.worker(resize()))
    site.jump("18:01")
    site.worker(resize(cron=" 0  18 * * ?", timezone="utc", missed="skip"))

    assert site.fired() == ["18:01"]


@pytest.mark.parametrize("between", [[], [resize(cron="0 23 1 1 *")]], ids=["removed", "edited"])
@pytest.mark.parametrize("overlap", [False, True])
def test_a_schedule_that_is_put_back_has_no_slots_from_its_absence(
    site, receiver, between, overlap
):
    first = site.worker(resize(missed="run-once"))
    second = site.worker(*between)
    if overlap:
        site.run(first, second)
        site.across("17:00", second)
    site.jump("18:01", day=2)
    back = site.worker(resize(missed="run-once"))
    site.run(back)

    assert (site.fired(), receiver.types()) == ([], [])
    site.across("18:00", back, day=3)
    assert site.fired() == ["18:00"]


@pytest.mark.parametrize("order", [1, -1])
def test_while_files_differ_the_newer_one_fires(site, receiver, order):
    old, new = site.worker(resize(cron="0 17,18 * * *")), site.worker(resize(3))
    site.across("16:58", new)
    restarted_with_the_old_file = site.worker(resize(cron="0 17,18 * * *"))
    workers = [old, restarted_with_the_old_file, new][::order]

    site.across("17:00", *workers)
    site.across("18:00", *workers)

    assert (site.fired(), pools(site.world)["default"]["size"]) == (["18:00"], 3)
    assert "schedule.missed" not in receiver.types()
    site.run(*workers)
    assert "another version" in site.status(old).problem
    assert site.status(new).problem is None


def test_an_older_file_takes_over_once_the_newer_is_gone_but_not_the_slots_it_lost(site):
    old, new = site.worker(resize(cron="0,4 17 * * *")), site.worker(resize())
    site.across("17:00", old, new)
    site.run(old, minutes=4)

    assert site.fired() == ["17:04"]


@pytest.mark.parametrize("stale", [[], [resize(cron="0 23 * * *")]], ids=["none", "older"])
def test_a_worker_with_another_file_costs_a_restarting_one_no_slot(site, stale):
    other = site.worker(*stale)
    site.across("17:58", site.worker(resize()), other)
    site.run(other)
    site.worker(resize())

    assert site.fired() == ["18:01"]


@pytest.mark.parametrize(("last_slot", "expected"), [(None, 1), (18, 1), (23, 0)])
def test_state_that_notes_no_edition_carries_on_unless_it_shows_an_edit(site, last_slot, expected):
    state = ScheduleState(target_of(site.world).lane, "size")
    turn = Turn(state, site.world.clock())
    if last_slot:
        at = datetime(2027, 1, 1, last_slot, tzinfo=UTC).timestamp()
        turn.slots.append({"at": at, "outcome": "missed", "detail": ""})
    site.world.store.call("pass_turn", turn=turn.script_argument())
    stored = site.world.store.redis.hkeys(key("schedule", state.lane, "size"))
    assert sorted(stored) == ["handled_to", "version"]

    site.jump("21:00")
    site.worker(resize(missed="run-once"))

    assert len(site.fired()) == expected


def test_the_ledger_keeps_only_the_latest_editions(site):
    for size in range(1, 30):
        latest = site.worker(resize(size))
    site.across("18:00", latest)

    state = ScheduleState.read(site.world.store, target_of(site.world).lane, "size")
    assert (len(state.editions), site.fired()) == (11, ["18:00"])

"""Runs that format 1 left in flight finish as the release itself would have finished them."""

from functools import cache

import pytest
from formats.reopening import Reopened
from formats.scenarios import SCHEDULES
from formats.stage import LEDGERS, read

KEPT = read(LEDGERS)


@cache
def known_types():
    return {line.split()[0] for kept in KEPT.values() for line in kept["outcome"]}


def assert_finishes(stage, kept):
    stage.finish()
    # A later simulator may keep track of more types of object.
    outcome = {line: n for line, n in stage.outcome().items() if line.split()[0] in known_types()}
    assert outcome == kept["outcome"]


@pytest.mark.parametrize("name", KEPT)
def test_a_redis_that_was_kept_finishes_its_runs(redis_server, tmp_path, name):
    assert_finishes(Reopened(redis_server, tmp_path, KEPT[name]), KEPT[name])


@pytest.mark.parametrize("name", [name for name in KEPT if "backup" in KEPT[name]])
def test_a_restored_backup_finishes_its_runs(redis_server, tmp_path, name):
    stage = Reopened(redis_server, tmp_path, KEPT[name], through_backup=True)
    assert [stage.moorage.run(run["id"]).state for run in stage.runs] == ["paused"]
    assert_finishes(stage, KEPT[name])


def test_a_schedule_neither_repeats_its_slot_nor_misses_the_next(redis_server, tmp_path):
    stage = Reopened(redis_server, tmp_path, KEPT["schedule: in its first run"])
    stage.finish()

    stage.tick(SCHEDULES)
    assert len(stage.moorage.runs()) == 1

    stage.world.clock.sleep(3600)
    stage.tick(SCHEDULES)
    assert [run.requested_by for run in stage.moorage.runs()] == ["schedule grow"] * 2


def test_a_schedule_fires_a_slot_that_fell_while_moorage_was_upgraded(redis_server, tmp_path):
    stage = Reopened(redis_server, tmp_path, KEPT["schedule: in its first run"])
    stage.finish()

    stage.world.clock.sleep(3600)
    stage.tick(SCHEDULES)

    assert len(stage.moorage.runs()) == 2

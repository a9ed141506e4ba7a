from collections import Counter

import pytest

from moorage.stacks.conditions.calendar import Calendar, Opening
from moorage.workflows.executor import conditions
from moorage.workflows.rollouts.turn import Turn
from moorage.workflows.rollouts.visits import Visits
from simulation.direct_redis import DirectRedis
from simulation.one_seed import Failure
from simulation.rollouts.one_rollout import RolloutSimulation
from simulation.test_simulation import without_lua

QUICK_SEEDS = [*range(12), 4001787, 5000023]  # the last ones once found a fault
EXPECTED = (
    *("crashes", "bad readings", "windows that closed in mid-roll", "skip of a cluster"),
    *("rollouts succeeded", "rollouts stop: awaiting_approval", "pause of a rollout"),
)


@pytest.fixture
def redis(redis_server):
    with DirectRedis(redis_server.url) as client:
        yield client


def test_rollouts_hold_their_invariants_for_a_fixed_set_of_seeds(redis):
    totals = sum((RolloutSimulation(redis, seed).run().totals for seed in QUICK_SEEDS), Counter())
    assert not [name for name in EXPECTED if not totals[name]]


def the_window(monkeypatch):
    monkeypatch.setattr(Calendar, "opening", lambda _, now, *rest: Opening(now, float("inf")))


def the_reading(monkeypatch):
    monkeypatch.setattr(conditions, "_pause_if_unhealthy", lambda *_: None)


def the_pause_of_siblings(monkeypatch):
    without_lua(monkeypatch, "then pause(child, by, 'rollout') end", "then end", "commit")


def the_release_of_locks(monkeypatch):
    without_lua(monkeypatch, "'opens_text')\n  release_locks(run)", "'opens_text')", "commit")


def the_soak(monkeypatch):
    monkeypatch.setattr(
        Turn, "_soak", lambda self, _, stage: self._progress.passed.append(stage.name)
    )


def the_removal_of_during(monkeypatch):
    monkeypatch.setattr(Visits, "_leave", lambda self, n, visit: self.end(n, visit.outcome, ""))


@pytest.mark.parametrize(
    ("remove", "rule", "likely_seed"),
    [
        (the_window, "outside the window", 1),
        (the_reading, "no good reading", 2),
        (the_pause_of_siblings, "after a stop", 7),
        (the_release_of_locks, "holds a lock", 2),
        (the_soak, "no soak", 46),
        (the_removal_of_during, "left behind", 0),
    ],
)
def test_an_invariant_is_seen_to_break_without(remove, rule, likely_seed, redis, monkeypatch):
    def breaks_it(seed):
        try:
            RolloutSimulation(redis, seed).run()
        except Failure as failure:
            return failure.rule == rule
        return False

    remove(monkeypatch)
    assert any(map(breaks_it, [likely_seed, *range(200)])), "the simulation did not notice"

from collections import Counter

import pytest

from moorage.service.guard.handovers import Handovers
from simulation.direct_redis import DirectRedis
from simulation.guard_seed import GuardSimulation
from simulation.one_seed import Failure

QUICK_SEEDS = [*range(30), 92, 1000379, 4031083, 4045507]


@pytest.fixture
def redis(redis_server):
    with DirectRedis(redis_server.url) as client:
        yield client


def test_no_object_is_handed_to_two_owners_and_none_is_lost(redis):
    totals = sum((GuardSimulation(redis, seed).play().totals for seed in QUICK_SEEDS), Counter())

    mishaps = ("both killed", "guard killed", "Terraform killed", "suspended")
    outcomes = ("objects handed back", "lost answers found", "the cloud's own 409")
    assert not [name for name in (*mishaps, *outcomes) if not totals[f"guard: {name}"]]


@pytest.mark.parametrize(
    ("replaced", "rules"),
    [
        ({"may_take": lambda *_: True, "hand_over": lambda *_: True}, ("two owners", "foreign")),
        ({"may_take": lambda *_: False}, ("lost", "stuck")),
    ],
    ids=["every repeat is answered", "nothing is handed back"],
)
def test_the_promise_is_seen_to_break_if(replaced, rules, redis, monkeypatch):
    for name, function in replaced.items():
        monkeypatch.setattr(Handovers, name, function)

    def breaks_it(seed):
        try:
            GuardSimulation(redis, seed).play()
        except Failure as failure:
            return failure.rule in rules
        return False

    assert any(map(breaks_it, range(100)))

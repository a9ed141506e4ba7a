import logging
from collections import Counter

import pytest

from moorage.providers.http import drift
from moorage.providers.http.finding import Finder
from simulation.direct_redis import DirectRedis
from simulation.http_api import READ_FAULTS, WRITE_FAULTS
from simulation.http_seed import HttpSimulation
from simulation.one_seed import Failure

# The first ones, and those that once found a fault.
QUICK_SEEDS = [*range(12), 104, 1000753, 2200016, 2200292, 2300022, 4020552, 4040483]


@pytest.fixture
def redis(redis_server, caplog):
    caplog.set_level(logging.ERROR)
    with DirectRedis(redis_server.url) as client:
        yield client


def test_the_promise_holds_for_http_resources(redis):
    totals = Counter()
    for seed in QUICK_SEEDS:
        totals += HttpSimulation(redis, seed).run().totals

    faults = (f"API faults: {name}" for name in (*READ_FAULTS, *WRITE_FAULTS))
    effects = (f"effects: {verb}" for verb in ("create", "update", "delete"))
    others = ("crashes", "freezes", "pauses: doubt", "effects that needed approval")
    assert not [name for name in (*faults, *effects, *others) if not totals[name]]


@pytest.mark.parametrize(
    ("owner", "name", "result", "rules"),
    [
        (Finder, "_next", None, ("twice", "orphan", "left behind", "failed for nothing")),
        (drift, "differing", [], ("not as declared",)),
    ],
)
def test_it_is_seen_to_break_without(owner, name, result, rules, redis, monkeypatch):
    monkeypatch.setattr(owner, name, lambda *_: result)

    with pytest.raises(Failure, match="--trace --http") as raised:
        for seed in QUICK_SEEDS:
            HttpSimulation(redis, seed).run()

    assert raised.value.rule in rules

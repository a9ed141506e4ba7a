import random
from bisect import bisect_left

import pytest

from moorage.ledger.rate_limit import RateLimit

WINDOW = 10


def calls_made(world, limit, seconds, gap):
    """When three workers that together ask every `gap` seconds were let through."""
    workers = [RateLimit(world.store, "iks", limit, WINDOW, world.clock) for _ in range(3)]
    chance, made, end = random.Random(limit), [], world.clock() + seconds
    while world.clock() < end:
        world.clock.sleep(chance.expovariate(1 / gap))
        if not chance.choice(workers).take():
            made.append(world.clock())
    return made


@pytest.mark.parametrize("limit", [150, 600])
def test_workers_together_use_nearly_all_of_the_limit_and_never_more(world, limit):
    made = calls_made(world, limit, 3 * WINDOW, gap=WINDOW / limit / 2)

    in_a_window = [bisect_left(made, at + WINDOW - 1e-3) - n for n, at in enumerate(made)]
    assert 0.9 * limit <= max(in_a_window) <= limit


def test_under_a_high_limit_most_calls_need_no_round_trip(world):
    def scripts_run():
        return world.store.redis.info("commandstats").get("cmdstat_evalsha", {"calls": 0})["calls"]

    before = scripts_run()
    made = calls_made(world, 20_000, 2, gap=0.002)

    assert len(made) > 900
    assert scripts_run() - before < len(made) / 5

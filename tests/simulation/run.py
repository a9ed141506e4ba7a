"""Runs the deterministic simulation for as many seeds as asked. Exits 1 on any violation."""

import argparse
import gc
import logging
import multiprocessing
import os
import sys
import time
import traceback
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from moorage import credentials
from simulation import guard_seed, http_seed
from simulation.direct_redis import DirectRedis
from simulation.one_seed import Failure, Simulation
from simulation.rollouts.one_rollout import RolloutSimulation, is_drawn
from support.redis_server import RedisServer

PROGRESS_SECONDS = 15
_redis = None


def _take_server(servers):
    global _redis
    number, url, pid = servers.get()
    _redis = DirectRedis(url)
    if sys.platform == "linux":  # a job and its Redis take turns, which is faster on one core
        cores = sorted(os.sched_getaffinity(0))
        for each in (0, pid):
            os.sched_setaffinity(each, [cores[number % len(cores)]])
    gc.set_threshold(50_000)
    gc.freeze()  # or every collection would walk through all that was imported


def _play(seed, trace=False, only=None):
    credentials._issued.clear()  # the tokens of earlier seeds would only slow this one
    simulation = (only or Simulation)(_redis, seed, trace)
    try:
        simulation.run()
        if is_drawn(seed) and not only:
            simulation.totals += RolloutSimulation(_redis, seed, trace).run().totals
        if guard_seed.is_drawn(seed) and not only:
            simulation.totals += guard_seed.GuardSimulation(_redis, seed, trace).play().totals
        if http_seed.is_drawn(seed) and not only:
            simulation.totals += http_seed.HttpSimulation(_redis, seed, trace).run().totals
    except Failure as failure:
        if trace and failure.rule == "crash":
            traceback.print_exception(failure.__cause__)
        return simulation.totals + Counter([f"VIOLATIONS: {failure.rule}"]), str(failure)
    return simulation.totals, None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100, help="how many")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=1, help="processes, each with its own Redis")
    parser.add_argument("--trace", action="store_true", help="print all that happens")
    only = partial(parser.add_argument, dest="only", action="store_const")
    only("--rollouts", const=RolloutSimulation, help="only a rollout, for every seed")
    only("--http", const=http_seed.HttpSimulation, help="only http_resource, for every seed")
    options = parser.parse_args()
    if not options.trace:
        logging.disable()
    seeds = range(options.first, options.first + options.seeds)
    totals, failed = Counter(), 0
    began = reported = time.monotonic()
    with ExitStack() as stack:
        servers = multiprocessing.SimpleQueue()
        for number in range(options.jobs):
            server = stack.enter_context(RedisServer())
            servers.put((number, server.url, server.process.pid))
        if options.jobs == 1:
            _take_server(servers)
            results = (_play(seed, options.trace, options.only) for seed in seeds)
        else:
            pool = multiprocessing.Pool(options.jobs, _take_server, [servers])
            play = partial(_play, only=options.only)
            results = stack.enter_context(pool).imap_unordered(play, seeds, chunksize=10)
        for done, (counts, failure) in enumerate(results, 1):
            totals += counts
            if failure:
                failed += 1
                print(failure, flush=True)
            if time.monotonic() > reported + PROGRESS_SECONDS:
                reported = time.monotonic()
                print(f"{done} of {len(seeds)} seeds, {failed} failed", file=sys.stderr)
    print("Totals")
    for name, count in sorted(totals.items()):
        print(f"{count:9,}  {name}")
    print(
        f"{len(seeds):,} seeds from {options.first}, {failed} failed, in "
        f"{time.monotonic() - began:.0f} s and {sum(os.times()[:4]):.0f} s of CPU"
    )
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

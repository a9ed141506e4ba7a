"""Many waits, growth, more workers and recovery."""

import os
import random
import signal
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

from rig import Ours, megabytes, widgets

from moorage.config.flower_settings import MOST_ROWS
from moorage.ledger import reading
from moorage.ledger.keys import key
from support.fleet import Fleet
from support.hosting import FlowerProcess
from support.redis_server import wait_for


def many_waits(count=10_000):
    with Ours(time_scale=1) as rig:
        rig.moorage.apply(widgets("slow", count))
        wait_for(lambda: time.sleep(1) or rig.calls().get("create", 0) > count, seconds=900)
        starts = []
        # Over more than the longest poll gap, so that some start while all 10,000 are due.
        for number in range(24):
            time.sleep(2.5)
            stack, creates = widgets(f"new{number}", 1), rig.calls()["create"]
            began = time.monotonic()
            rig.moorage.apply(stack)
            wait_for(lambda creates=creates: rig.calls()["create"] > creates)
            starts.append(time.monotonic() - began)
        return {
            "worker MB": megabytes(rig.workers[0]),
            "Redis MB": rig.redis_megabytes(),
            "a new run's first write, median s": median(starts),
            "a new run's first write, slowest of 24, s": max(starts),
        }


def growth(small=1000, large=10_000):
    """Each figure is the large size's cost per operation over the small size's."""
    ratios = {}
    for shape, per_run in (("one run", None), ("runs of 10", 10)):
        before, after = (_cost_per_operation(count, per_run or count) for count in (small, large))
        ratios |= {f"{shape}: {name}": after[name] / before[name] for name in before}
    return ratios


def _cost_per_operation(count, per_run):
    with Ours() as rig:
        idle = rig.redis_megabytes()
        spent = rig.timed([widgets(f"s{n}", per_run) for n in range(count // per_run)])
        memory = {
            "worker memory": megabytes(rig.workers[0]),
            "Redis memory": rig.redis_megabytes() - idle,
        }
        costs = {
            "time": spent["seconds"],
            "CPU": spent["worker_cpu"] + spent["store_cpu"],
            **memory,
        }
        return {name: cost / count for name, cost in costs.items()}


def long_history(count=100_000):
    """`runs` and `show` among many finished runs, over the same among 100. The runs are copies of
    a real one, and the two ledgers are asked in turn."""
    with Ours() as few, Ours() as many:
        calls = []
        for rig, total in ((few, 100), (many, count)):
            [run] = rig.moorage.runs()
            _copy_run(rig.store.redis, run.id, range(2, total + 1))
            calls.append({"runs": rig.moorage.runs, "show": partial(rig.moorage.run, run.id)})
        return {
            name: median(_seconds(calls[1][name]) / _seconds(calls[0][name]) for _ in range(300))
            for name in calls[0]
        }


def flower(count=12_000):
    """Flower's start on a long history, and how soon a new run's end then shows in it."""
    with tempfile.TemporaryDirectory() as folder, Fleet(Path(folder)) as fleet:
        fleet.sim.seed_cluster("shop")
        fleet.worker()

        def resize(size):
            params = {"cluster": "shop", "pool": "default", "size": size}
            return fleet.finish(fleet.moorage.act("resize-pool", params))

        def seconds_until_shown(run_id):
            def state():
                answer = window.http.get(f"/api/task/info/{run_id}")
                return answer.is_success and answer.json()["state"]

            return _seconds(partial(wait_for, lambda: state() == "SUCCEEDED"))

        _copy_run(fleet.store.redis, resize(3).id, range(2, count + 1))
        fleet.store.redis.set(key("serial"), count)
        began = time.perf_counter()
        window = FlowerProcess(fleet)
        serving = time.perf_counter() - began
        rebuilt = serving + seconds_until_shown(f"copy{max(count - MOST_ROWS + 1, 2)}")
        lags = [seconds_until_shown(resize(size).id) for size in range(4, 13)]
        return {
            "seconds until it serves": serving,
            "seconds until all is rebuilt": rebuilt,
            "seconds until an end shows": median(lags),
            "at worst": max(lags),
            "MB": megabytes(window.process),
        }


def _copy_run(redis, run_id, serials):
    pipeline = redis.pipeline(transaction=False)
    for serial in serials:
        for name in ("run:{}", "events:{}", "op:{}:0"):
            pipeline.copy(key(name.format(run_id)), key(name.format(f"copy{serial}")))
        for index in ("runs", "runs-in:succeeded", "runs-of:warm"):
            pipeline.zadd(key(index), {f"copy{serial}": serial})
        if serial % 1000 == 0:
            pipeline.execute()
    pipeline.execute()


def _seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def more_workers(threads=8, each=80):
    """With few threads, so that the cloud's latency is the limit before the cores are."""
    figures = {}
    for workers in (1, 2, 4):
        with Ours(workers, latency=0.2, threads=threads) as rig:
            count = each * workers
            spent = rig.timed([widgets("w", count)])
            figures[f"{workers} workers: operations a second"] = count / spent["seconds"]
    return figures | {"4 workers: Redis CPU ms each": 1000 * spent["store_cpu"] / count}


def recovery():
    """From `kill -9` until the other worker has taken over the last operation that it held."""
    with Ours(2, latency=0.2) as rig:
        run = rig.moorage.apply(widgets("w", 100))
        # Once every create is out, so that no settle window follows the takeover.
        wait_for(lambda: rig.calls()["create"] >= 108)
        time.sleep(0.25 + random.random() / 10)
        killed_at = rig.store.now()
        rig.workers[0].kill()
        rig.finish([run])
        events = reading.events(rig.store, run.id)
        moved = [event["at"] for event in events if event["type"] == "operation.recovered"]
        assert rig.calls()["create"] == 108, "a create was repeated"
        return {"seconds": max(moved) - killed_at}


def false_takeovers(count=200, frozen_seconds=6):
    """Two live workers beside four busy processes a core, one of them also frozen for a while."""
    with Ours(2, latency=0.2) as rig:
        for _ in range(4 * os.cpu_count()):
            rig.spawn(sys.executable, "-c", "while True: pass")
        run = rig.moorage.apply(widgets("w", count))
        wait_for(lambda: rig.calls()["create"] >= count / 2)
        rig.workers[0].send_signal(signal.SIGSTOP)
        time.sleep(frozen_seconds)
        rig.workers[0].send_signal(signal.SIGCONT)
        rig.finish([run])
        events = reading.events(rig.store, run.id)
        return {"operations taken": sum(e["type"] == "operation.recovered" for e in events)}

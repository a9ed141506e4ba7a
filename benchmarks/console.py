"""The console's pages on a long history and on a large run, and how soon a change shows."""

import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from moorage.ledger.keys import key
from support.api import ENVIRONMENT, applying, bearer, pool_stack, resize, spawn_api
from support.api import write_configuration as configure
from support.browser import chromium
from support.fleet import Fleet

REQUESTS = 9
SCHEDULE = {"name": "nightly", "cron": "0 3 * * *", **resize(3)}


def long_history(count=100_000):
    """Copies of real runs, under 1,000 names. One in a hundred has failed, and the one run that
    the limited token may see is the oldest."""
    with _service() as (fleet, start):
        done, failed = start(resize(3)), start(resize(3, "missing"))
        fleet.api_process.kill()
        _copy_runs(fleet.store.redis, done, failed, count)
        began = time.perf_counter()
        _, api = spawn_api(fleet)
        api.get("/console/runs", headers=bearer("ana")).raise_for_status()
        first = time.perf_counter() - began
        pages = {
            "needs you": ("ana", "/"),
            "runs": ("ana", "/console/runs"),
            "runs, far back": ("ana", "/console/runs?before=copy100"),
            "search for part of a name": ("ana", "/console/runs?q=uster-77&state=succeeded"),
            "search that finds nothing": ("ana", "/console/runs?q=nothing"),
            "the same among failures": ("ana", "/console/runs?q=nothing&state=failed"),
            "a run": ("ana", f"/console/runs/{done}"),
            "fleet": ("ana", "/console/fleet"),
            "a cluster": ("ana", "/console/fleet/dev"),
            "schedules": ("ana", "/console/schedules"),
            "a form": ("ana", "/console/actions/replace-pool"),
            "docs": ("ana", "/docs"),
            "limited token: needs you": ("team", "/"),
            "limited token: runs": ("team", "/console/runs"),
        }
        figures = {f"ms: {name}": _milliseconds(api, *page) for name, page in pages.items()}
        lags = _lags(fleet, api)
        return figures | {
            "seconds from the API's start to its first page": first,
            "seconds until a change shows: median": median(lags),
            "seconds until a change shows: worst": max(lags),
        }


def large_run(count=5000):
    """A real run's operation and its events, copied."""
    with _service() as (fleet, start):
        run_id = start(applying(pool_stack()))
        _copy_operations(fleet.store.redis, run_id, count)
        api, path = fleet.api, f"/console/runs/{run_id}"
        queries = {"first page": "", "last page": "?page=999", "search": "?q=pool-4242"}
        figures = {f"ms: {n}": _milliseconds(api, "ana", path + q) for n, q in queries.items()}
        with _page(api) as page:
            began = time.perf_counter()
            page.goto(path)
            page.locator("summary").last.click()
            page.locator(".writes").last.wait_for()
            return figures | {"seconds to load it and open a row": time.perf_counter() - began}


@contextmanager
def _service():
    with tempfile.TemporaryDirectory() as folder, Fleet(Path(folder)) as fleet:
        fleet.sim.seed_cluster("dev")
        rules = {"required_for": "replace"}
        path = configure(fleet.folder, schedules=[SCHEDULE], approvals=rules)
        fleet.env |= ENVIRONMENT | {"MOORAGE_CONFIG": str(path)}
        fleet.worker()
        fleet.api_process, fleet.api = spawn_api(fleet)
        yield fleet, lambda body: _finished(fleet, fleet.api, body)


def _finished(fleet, api, body):
    return fleet.finish(fleet.moorage.summary(api.start("jenkins", body))).id


@contextmanager
def _page(api):
    with chromium() as browser:
        yield browser.new_page(base_url=str(api.base_url), extra_http_headers=bearer("ana"))


def _milliseconds(api, who, path):
    def once():
        began = time.perf_counter()
        api.get(path, headers=bearer(who)).raise_for_status()
        return (time.perf_counter() - began) * 1000

    return median(once() for _ in range(REQUESTS))


def _lags(fleet, api):
    """From a pause or a resume, at uneven moments, until an open page says so."""
    run_id, lags = _finished(fleet, api, resize(1)), []
    with _page(api) as page:
        page.goto(f"/console/runs/{run_id}")
        for turn in range(10):
            time.sleep(turn * 0.13)
            began = time.perf_counter()
            (fleet.moorage.resume if turn % 2 else fleet.moorage.pause)(run_id)
            is_paused = f"state.textContent.includes('Paused') == {str(not turn % 2).lower()}"
            while not page.evaluate(is_paused):
                time.sleep(0.02)
            lags.append(time.perf_counter() - began)
    return lags


def _copy_runs(redis, done, failed, count):
    redis.config_set("appendonly", "no")  # only to fill it quickly
    pipeline = redis.pipeline(transaction=False)
    for serial in range(3, count + 1):
        source, state = (done, "succeeded") if serial % 100 else (failed, "failed")
        copy, subject = f"copy{serial}", f"cluster-{serial % 1000}"
        for name in ("run:{}", "events:{}", "op:{}:0"):
            pipeline.copy(key(name.format(source)), key(name.format(copy)))
        pipeline.hset(key("run", copy), mapping={"serial": serial, "subject": subject})
        for index in ("runs", f"runs-in:{state}", f"runs-of:{subject}"):
            pipeline.zadd(key(index), {copy: serial})
        if serial % 1000 == 0:
            pipeline.execute()
    pipeline.set(key("serial"), count).execute()


def _copy_operations(redis, run_id, count):
    events = [e for e in redis.lrange(key("events", run_id), 0, -1) if '"operation":"0"' in e]
    definition = redis.hget(key("op", run_id, 0), "definition")
    pipeline = redis.pipeline(transaction=False)
    for number in range(2, count):
        name = key("op", run_id, number)
        pipeline.copy(key("op", run_id, 0), name)
        renamed = definition.replace('"edge"', f'"pool-{number}"')
        pipeline.hset(name, mapping={"resource": f"pool-{number}", "definition": renamed})
        own = (each.replace('"operation":"0"', f'"operation":"{number}"') for each in events)
        pipeline.rpush(key("events", run_id), *own)
    pipeline.hset(key("run", run_id), mapping={"operations": count, "count_succeeded": count})
    pipeline.execute()

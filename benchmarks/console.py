"""The console's pages on a long history and on a large run, and how soon a change shows."""

import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from rig import cpu_seconds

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
        fleet.api_process, api = spawn_api(fleet)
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
        figures = _costs(fleet, api, pages)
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
        figures = _costs(fleet, api, {name: ("ana", path + q) for name, q in queries.items()})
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


def _costs(fleet, api, pages):
    """Each page's time, and the CPU that the API and Redis spent on it."""
    figures, servers = {}, (fleet.api_process, fleet.redis.process)
    for name, (who, path) in pages.items():
        api.get(path, headers=bearer(who))
        times, cpu = [], cpu_seconds(*servers)
        for _ in range(REQUESTS):
            began = time.perf_counter()
            api.get(path, headers=bearer(who)).raise_for_status()
            times.append(time.perf_counter() - began)
        figures[f"ms: {name}"] = median(times) * 1000
        figures[f"CPU ms: {name}"] = (cpu_seconds(*servers) - cpu) / REQUESTS * 1000
    return figures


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


_COPY_RUNS = """
for serial = tonumber(ARGV[3]), tonumber(ARGV[4]) do
  local fails = serial % 100 == 0
  local source, copy = ARGV[fails and 2 or 1], 'copy' .. serial
  local subject = 'cluster-' .. serial % 1000
  for _, name in ipairs({'moorage:run:%s', 'moorage:events:%s', 'moorage:op:%s:0'}) do
    redis.call('COPY', name:format(source), name:format(copy))
  end
  redis.call('HSET', 'moorage:run:' .. copy, 'serial', serial, 'subject', subject)
  local state = fails and 'failed' or 'succeeded'
  for _, index in ipairs({'runs', 'runs-in:' .. state, 'runs-of:' .. subject}) do
    redis.call('ZADD', 'moorage:' .. index, serial, copy)
  end
end
"""


def _copy_runs(redis, done, failed, count):
    for first in range(3, count + 1, 2000):
        redis.eval(_COPY_RUNS, 0, done, failed, first, min(first + 1999, count))
    redis.set(key("serial"), count)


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

"""Reading runs, their history and the workers. Nothing here changes the ledger."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from pydantic import BaseModel

from .keys import key
from .leases import PLAN, StoredOperation, WorkerInfo
from .states import ENDED, RunState
from .store import Store
from .target import Target


class StoredRun(BaseModel):
    """A run's own fields, but for the large ones: its request, its plan and its locks."""

    id: str
    busy: bool  # something of it is still due
    state: str  # a `RunState`
    action: str
    subject: str
    lane: str
    account: str = ""  # empty until it is known
    region: str | None = None
    cloud_label: str
    dry_run: bool = False
    serial: int | None = None  # a dry run has none
    requested_by: str
    requested_via: str
    created_at: float
    stopped_at: float | None = None
    detail: str = ""
    error: str = ""  # as JSON
    pause_reason: str | None = None  # a `PauseReason`
    planned: bool = False  # it has begun to carry out a plan
    operations: int = 0
    count_succeeded: int = 0
    plan_hash: str = ""
    hash_format: int = 1
    confirmed_plan: str = ""
    amended: str = ""  # how the plan has grown since the run started
    approved_by: str | None = None
    approved_hash: str = ""
    approval_until: float | None = None
    needs: str = ""  # as JSON; see `needs.py`
    parent: str | None = None  # the rollout that started it
    waits_until: float | None = None  # when the window that it waits for opens


_STORED_FIELDS = tuple(name for name in StoredRun.model_fields if name not in ("id", "busy"))


def runs(store: Store, run_ids: Sequence[str]) -> list[StoredRun]:
    """Those that exist."""
    pipeline = store.redis.pipeline()
    for run_id in run_ids:
        pipeline.hmget(key("run", run_id), _STORED_FIELDS).exists(key("timers", run_id))
    replies = pipeline.execute()
    return [
        StoredRun(id=run_id, busy=busy, **_present(_STORED_FIELDS, values))
        for run_id, values, busy in zip(run_ids, replies[::2], replies[1::2], strict=True)
        if values[0]
    ]


def run(store: Store, run_id: str) -> StoredRun | None:
    return next(iter(runs(store, [run_id])), None)


def _present(names: Sequence[str], values: Sequence[str | None]) -> dict[str, Any]:
    return {name: value for name, value in zip(names, values, strict=True) if value}


def request_of(store: Store, run_id: str) -> str | None:
    return _field(store, run_id, "request")


def plan_summary_of(store: Store, run_id: str) -> str:
    return _field(store, run_id, "plan") or "{}"


def account_of(store: Store, run_id: str) -> str:
    """Empty until it is known."""
    return _field(store, run_id, "account") or ""


def lane_of(store: Store, run_id: str) -> str:
    return _field(store, run_id, "lane") or ""


def locks_of(store: Store, run_id: str) -> dict[str, str] | None:
    """The mode of each lock that the run's plan needs. None until it has a plan."""
    return json.loads(_field(store, run_id, "locks") or "null")


def _field(store: Store, run_id: str, name: str) -> str | None:
    return store.redis.hget(key("run", run_id), name)


def requested_region(store: Store, run_id: str) -> str | None:
    """For a run from before `region` was a field of its own."""
    return json.loads(_field(store, run_id, "request") or "{}").get("region")


def account_of_request_key(store: Store, request_key: str) -> str | None:
    """That of the run which an idempotency key started. None if it started none."""
    run_id = store.redis.get(key("request", request_key))
    return (_field(store, run_id, "account") or "") if run_id else None


def operations(store: Store, run_id: str, count: int) -> list[StoredOperation]:
    return [*some_operations(store, run_id, range(count)).values()]


def some_operations(
    store: Store, run_id: str, numbers: Sequence[int]
) -> dict[int, StoredOperation]:
    pipeline = store.redis.pipeline(transaction=False)
    for number in numbers:
        pipeline.hgetall(key("op", run_id, number))
    found = zip(numbers, pipeline.execute(), strict=True)
    # Some are missing if a new plan has just replaced them.
    return {number: StoredOperation.of(each) for number, each in found if each}


def definition_of(store: Store, run_id: str, number: int) -> str:
    return store.redis.hget(key("op", run_id, number), "definition")


def progress_of(store: Store, run_id: str) -> str:
    """Of a rollout, or of a child that has listed clusters for one."""
    return store.redis.hget(key("op", run_id, PLAN), "progress") or "{}"


def operation_labels(store: Store, run_id: str, numbers: Sequence[str]) -> dict[str, str]:
    """The resource that each of these operations is for."""
    pipeline = store.redis.pipeline(transaction=False)
    for number in numbers:
        pipeline.hget(key("op", run_id, number), "resource")
    return dict(zip(numbers, pipeline.execute(), strict=True))


def run_ids(
    store: Store, *, subject: str | None = None, state: str | None = None, before: int | None = None
) -> Iterator[str]:
    """Newest first, from the narrowest index. The caller applies the filter that it left out."""
    index = key("runs-of", subject) if subject else key("runs-in", state) if state else key("runs")
    newest = f"({before}" if before else "+inf"
    while page := store.redis.zrevrangebyscore(index, newest, "-inf", 0, 100, withscores=True):
        yield from (run_id for run_id, _ in page)
        newest = f"({int(page[-1][1])}"


def oldest_runs(store: Store, state: str) -> Iterator[StoredRun]:
    """The runs in a state, oldest first."""
    index, after = key("runs-in", state), "-inf"
    while page := store.redis.zrangebyscore(index, after, "+inf", 0, 100, withscores=True):
        yield from runs(store, [run_id for run_id, _ in page])
        after = f"({int(page[-1][1])}"


def runs_by_state(store: Store, states: Sequence[str]) -> dict[str, int]:
    pipeline = store.redis.pipeline()
    for state in states:
        pipeline.zcard(key("runs-in", state))
    return dict(zip(states, pipeline.execute(), strict=True))


def dry_runs_before(store: Store, moment: float, limit: int) -> list[str]:
    return store.redis.zrangebyscore(key("dry-runs"), "-inf", moment, 0, limit)


def newest_and_unfinished(store: Store, newest: int) -> list[str]:
    """The ids of that many of the newest runs, and of all that have not ended. Newest first."""
    pipeline = store.redis.pipeline().zrevrange(key("runs"), 0, newest - 1, withscores=True)
    for state in RunState:
        if state not in ENDED:
            pipeline.zrange(key("runs-in", state), 0, -1, withscores=True)
    serials = {run_id: serial for page in pipeline.execute() for run_id, serial in page}
    return sorted(serials, key=serials.__getitem__, reverse=True)


def changed_runs(store: Store, after: str | None) -> tuple[set[str], str]:
    """Those among the latest changes of state, and the `after` that gives only later ones."""
    changes = store.redis.xrevrange(key("changes"), min=f"({after}" if after else "-", count=1000)
    changed = {change["run"] for _, change in changes if "run" in change}
    return changed, changes[0][0] if changes else after or ""


class Standing(NamedTuple):
    """Where an operation stands, without its large fields. What it lacks is None."""

    state: str | None
    phase: str | None
    chain: str | None
    label: str | None
    resource: str | None
    detail: str | None
    started_at: str | None
    ended_at: str | None


def standings(store: Store, of: Sequence[StoredRun]) -> dict[str, list[Standing]]:
    """Of each operation of these runs, by the run's id."""
    pipeline = store.redis.pipeline(transaction=False)
    for each in of:
        for number in range(each.operations):
            pipeline.hmget(key("op", each.id, number), Standing._fields)
    replies = map(Standing._make, pipeline.execute())
    return {each.id: list(islice(replies, each.operations)) for each in of}


def timer_lag(store: Store) -> float:
    """From the timers themselves, so that it keeps rising when every worker is dead."""
    redis, now = store.redis, store.now()
    due = [
        # A new run's timer is 0, to put it first.
        timer or float(_field(store, run_id, "created_at") or now)
        for lane in redis.smembers(key("lanes"))
        for run_id in redis.zrange(key("due", lane), 0, 0)
        for _, timer in redis.zrange(key("timers", run_id), 0, 0, withscores=True)
    ]
    return now - min([now, *due])


def events(store: Store, run_id: str, after: int = 0) -> list[dict[str, Any]]:
    """A run's history. Ids count from 1."""
    stored = store.redis.lrange(key("events", run_id), after, -1)
    return [json.loads(event) | {"id": number} for number, event in enumerate(stored, after + 1)]


def live_workers(store: Store) -> list[WorkerInfo]:
    """A worker comes once for each account that it serves."""
    return [each for each in _alive_until(store) if not Target.of_lane(each.lane).guard]


def live_guards(store: Store) -> dict[str, float]:
    """Until when the last heartbeat of each `moorage guard` counts."""
    alive = _alive_until(store).items()
    return {each.name: until for each, until in alive if Target.of_lane(each.lane).guard}


def last_heartbeats(store: Store) -> dict[str, float]:
    """Until when the last heartbeat of each worker counts, or counted."""
    stored = map(json.loads, store.redis.hvals(key("workers")))
    return {each["name"]: each["alive_until"] for each in stored}


def _alive_until(store: Store) -> dict[WorkerInfo, float]:
    now = store.now()
    stored = [json.loads(text) for _, text in sorted(store.redis.hgetall(key("workers")).items())]
    ends = [worker.pop("alive_until") for worker in stored]
    return {WorkerInfo(**each): end for each, end in zip(stored, ends, strict=True) if end >= now}


def recent_accounts(store: Store, lane: str) -> set[str]:
    """Those that workers knew at the same time, in the last day. `lane` has no account."""
    return set(store.redis.zrangebyscore(key("recent-accounts", lane), store.now(), "+inf"))


def busy_lanes(store: Store) -> list[str]:
    """But for those of guards, which no worker serves."""
    lanes = sorted(n for n in store.redis.smembers(key("lanes")) if not Target.of_lane(n).guard)
    return [lane for lane in lanes if store.redis.exists(key("due", lane))]

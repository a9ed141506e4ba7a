"""What Flower remembers: one row for each run, and one for each step.

A run's row comes from the ledger alone. A step's follows Celery's events, and the ledger corrects
it. Celery assumes that a task runs once, so it would keep a failure for good and show every poll
start anew. A step keeps its id through polls and resumes, and here its latest outcome wins.
"""

import ast
import heapq
import re
import time
from collections import defaultdict
from contextlib import suppress
from typing import Any

from flower.events import EventsState

from ...tasks.rows import Row
from .flower_readings import RUN_MARK, Reading

_UNDER_WAY = ("PENDING", "RECEIVED", "STARTED")
_FINAL = ("SUCCESS", "EXPIRED")


class _NoMetrics:
    """Flower's own keep a series for every row's name, for ever."""

    def observe_task(self, *_: object) -> None: ...

    def observe_worker(self, *_: object) -> None: ...


class Rows(EventsState):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.metrics = _NoMetrics()
        self.keep_at_most(self.max_tasks_in_memory)
        self.horizon = 0.0  # steps that last changed up to then have been let go
        self._runs: set[str] = set()
        self._steps: dict[str, dict[str, Row]] = defaultdict(dict)  # by run, then by id
        self._heard: set[str] = set()  # the rows with an event since the ledger was last asked
        for row in list(self.tasks.data.values()):  # of a saved history
            if step := Row.from_id(row.uuid):
                self._steps[step.due.run][row.uuid] = step
                self._heard.add(row.uuid)
            elif (row.kwargs or "").startswith(RUN_MARK):
                self._remove(row.uuid)

    def keep_at_most(self, steps: int) -> None:
        """By `trim`, since Celery's own limit would let steps push runs out."""
        self.max_tasks_in_memory, self.tasks.limit = steps, None

    def event(self, event: dict[str, Any]) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        group, _, what = event["type"].partition("-")
        if group == "task":
            row_id = event["uuid"]
            if row_id in self._runs:
                return
            if step := Row.from_id(row_id):
                self._steps[step.due.run][row_id] = step
                self._heard.add(row_id)
            row = self.tasks.data.get(row_id)
            if row and not _is_news(row, what, event):
                if what == "received":  # its name, if Flower was not there at its start
                    row.name, row.args = event["name"], event["args"]
                    row.received = row.received or event["timestamp"]
                    self.search_engine.upsert(row)
                elif what == "started":  # the ledger may have told of its end first
                    row.started = row.started or event["timestamp"]
                return
            if what not in ("received", "started"):
                event = event | {"result": _text(what, event), "exception": None, "traceback": None}
                if row:
                    row.state, row.failed = "PENDING", None
                else:  # a link that ran inside another's task is first heard of as it ends
                    began = event["timestamp"] - (event.get("runtime") or 0)
                    event |= {"received": began, "started": began, "kwargs": "{}"}
        super().event(event)

    def take_runs_heard_of(self) -> set[str]:
        """Since the last call. An event from now on may be newer than what is read next."""
        heard, self._heard = self._heard, set()
        return {row_id.partition(".")[0] for row_id in heard}

    def correct(self, reading: Reading) -> None:
        if reading.row:
            self._runs.add(reading.id)
            self._set(reading.id, **reading.row)
        elif reading.id in self._runs:
            self._remove(reading.id)
        latest = set()
        for step, at in reading.latest_steps():
            latest.add(step.id)
            if step.id not in self.tasks.data and at > self.horizon:
                self._steps[reading.id][step.id] = step
                # The ledger has no time for a step. This one sorts it after those before it.
                seen = (reading.run and reading.run.stopped_at) or time.time()
                times = {"received": seen, "started": seen, "timestamp": at}
                self._set(step.id, name=step.name, args=step.args, kwargs="{}", **times)
        for row_id, step in self._steps.get(reading.id, {}).items():
            row = self.tasks.data[row_id]
            if row_id in self._heard or (row.state in _FINAL and row_id not in latest):
                continue
            state, text = reading.outcome_of(step)
            first_turn = (row.state, state) == ("STARTED", "WAITING") and not reading.stranded
            if not first_turn and not (state == row.state and state in _FINAL):
                row.failed = row.failed if state == "FAILURE" else None
                self._set(row_id, state=state, result=text, exception=None, traceback=None)

    def trim(self) -> None:
        """The steps that changed longest ago go. Celery would never trim its indexes either."""
        rows = self.tasks.data
        if (extra := len(rows) - len(self._runs) - self.max_tasks_in_memory) > 0:
            steps = (row for row in rows.values() if row.uuid not in self._runs)
            for row in heapq.nsmallest(extra, steps, key=lambda row: row.timestamp or 0):
                self.horizon = max(self.horizon, min(row.timestamp or 0, time.time()))
                self._remove(row.uuid)
        self._seen_types.intersection_update(row.name for row in rows.values())
        for index, kept in (
            (self.tasks_by_type, self._seen_types),
            (self.tasks_by_worker, self.workers.data.keys()),
            (self.counter, self.workers.data.keys()),
        ):
            for name in index.keys() - kept:
                del index[name]  # pyright: ignore[reportIndexIssue]

    def _set(self, row_id: str, **fields: Any) -> None:
        row, _ = self.get_or_create_task(row_id)
        if any(getattr(row, name) != value for name, value in fields.items()):
            vars(row).update(fields)
            self.search_engine.upsert(row)

    def _remove(self, row_id: str) -> None:
        del self.tasks.data[row_id]
        self.search_engine.remove(row_id)
        self._runs.discard(row_id)
        run_id = row_id.partition(".")[0]
        self._steps[run_id].pop(row_id, None)
        if not self._steps[run_id]:
            del self._steps[run_id]


def _is_news(row: Any, what: str, event: dict[str, Any]) -> bool:
    if what == "received":
        return False
    if what in ("started", "skipped"):
        return row.state in _UNDER_WAY
    # Two workers' events can overtake each other.
    return what != "waiting" or row.state in _UNDER_WAY or event["timestamp"] >= row.timestamp


def _text(what: str, event: dict[str, Any]) -> str:
    """Celery sends a result or an exception as its repr."""
    text = event.get("result") or event.get("exception") or ""
    if what in ("succeeded", "failed"):
        quoted = re.fullmatch(r"StepFailed\((.*)\)", text, re.DOTALL)
        with suppress(ValueError, SyntaxError):
            return str(ast.literal_eval(quoted[1] if quoted else text))
    return text

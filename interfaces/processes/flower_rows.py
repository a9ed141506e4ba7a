"""What Flower remembers: one row per step, which says what last happened to it.

Celery assumes that a task runs once, so it would keep a failure for good and show every poll
start anew. A step keeps its id through polls and resumes, and here its latest outcome wins.
"""

import ast
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from flower.events import EventsState

from ...ledger import reading
from ...ledger.leases import PLAN
from ...ledger.states import OperationState, RunState
from ...ledger.store import Store

RowEnding = tuple[str, str]  # the end of an event's type, and the row's text

_STEP_ID = re.compile(r"(?P<run>[^.]+)\.(?P<op>\w+)\.(?P<chain>\d+)\.(?P<link>\w+)")
_UNDER_WAY = ("PENDING", "RECEIVED", "STARTED")
_FINAL = ("SUCCESS", "CANCELLED", "EXPIRED")


class _NoMetrics:
    """Flower's own keep a series for every row's name, for ever."""

    def observe_task(self, *_: object) -> None: ...

    def observe_worker(self, *_: object) -> None: ...


class Rows(EventsState):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.metrics = _NoMetrics()

    def event(self, event: dict[str, Any]) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        group, _, what = event["type"].partition("-")
        if group == "task":
            row = self.tasks.data.get(event["uuid"])
            if row and not _is_news(row, what, event):
                if what == "received":  # its name, if Flower was not there at its start
                    row.name, row.args = event["name"], event["args"]
                    row.received = row.received or event["timestamp"]
                    self.search_engine.upsert(row)
                return
            if what not in ("received", "started"):
                event = event | {"result": _text(what, event), "exception": None, "traceback": None}
                if row:
                    row.state, row.failed = "PENDING", None
                else:  # a link that ran inside another's task is first heard of as it ends
                    began = event["timestamp"] - (event.get("runtime") or 0)
                    event |= {"received": began, "started": began, "kwargs": "{}"}
        super().event(event)

    def open_steps(self) -> dict[str, float]:
        """The rows that may yet change, and when each last did."""
        return {
            row.uuid: row.timestamp
            for row in self.tasks.data.values()
            if row.state not in _FINAL and _STEP_ID.fullmatch(row.uuid)
        }

    def correct(self, row_id: str, as_of: float, outcome: RowEnding) -> None:
        what, text = outcome
        row = self.tasks.data.get(row_id)
        state = {"succeeded": "SUCCESS", "failed": "FAILURE"}.get(what, what.upper())
        if row and row.timestamp == as_of and row.state != state:
            row.state, row.result, row.timestamp = state, text, time.time()
            self.search_engine.upsert(row)

    def trim(self) -> None:
        """Celery caps its rows and workers, but not its indexes of them."""
        self._seen_types.intersection_update(row.name for row in self.tasks.data.values())
        for index, kept in (
            (self.tasks_by_type, self._seen_types),
            (self.tasks_by_worker, self.workers.data.keys()),
            (self.counter, self.workers.data.keys()),
        ):
            for name in index.keys() - kept:
                del index[name]  # pyright: ignore[reportIndexIssue]


def recorded_outcomes(store: Store, row_ids: Sequence[str]) -> dict[str, RowEnding]:
    """What the ledger knows of steps that have stopped. An event may have been lost, or sent
    while Flower was down, and a step that is passed over sends none."""
    steps = [step for row_id in row_ids if (step := _STEP_ID.fullmatch(row_id))]
    standings = reading.standings(store, [(step["run"], step["op"]) for step in steps])
    return {
        step.string: outcome
        for step, standing in zip(steps, standings, strict=True)
        if (outcome := _recorded(step, standing))
    }


def _recorded(step: re.Match[str], standing: reading.Standing) -> RowEnding | None:
    run_state, state, detail = standing.run_state, standing.state, standing.detail
    if run_state is None:
        return "expired", "its run is no longer in the ledger"
    if step["link"] == PLAN:
        if run_state in (RunState.PLANNING, RunState.QUEUED, RunState.AWAITING_APPROVAL):
            return None
        if standing.planned or run_state == RunState.SUCCEEDED:
            return "succeeded", "planned"
        return run_state, standing.error or f"the run is {run_state}"
    if int(standing.chain or 0) > int(step["chain"]):
        return "succeeded", "done"
    if state == OperationState.SUCCEEDED:
        return state, (detail or "") if step["link"] == "verify" else "done"
    if state and state in (OperationState.FAILED, OperationState.PAUSED, OperationState.CANCELLED):
        return (state, detail or state) if standing.phase == step["link"] else None
    return None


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

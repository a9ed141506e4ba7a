"""Fires schedules. Every worker tries, and the ledger takes the first decision about each slot."""

import logging
from collections.abc import Callable
from itertools import takewhile
from typing import Any

from ..errors import Conflict, InvalidInput, NotFound
from ..ledger.schedules import ScheduleState, Turn
from ..ledger.store import Fenced, Store
from ..ledger.target import Target
from ..workflows.plan import Request
from .configuration import SCHEDULED_STACK_ACTIONS, Configuration
from .configuration_models import Schedule, StackParams
from .models import Run
from .moorage import Moorage, backend_of
from .notices import Notice
from .requests import action_request, stack_request
from .schedule_times import local_time, slots_after

log = logging.getLogger(__name__)

# A slot is still on time this long after it fell, so that restarting the workers misses none.
GRACE_SECONDS = 300
_MOST_DRIFT_LINES = 20
_NOTICES = {
    "missed": "schedule.missed",
    "skipped": "schedule.skipped",
    "failed": "schedule.failed",
    "drift": "schedule.drift",
}


class Scheduler:
    def __init__(
        self,
        moorage: Moorage,
        store: Store,
        configuration: Configuration,
        target: Callable[[], Target],
    ) -> None:
        self._moorage, self._store, self._configuration = moorage, store, configuration
        self._target = target

    def tick(self) -> None:
        target = self._target()
        if not target.account:
            return  # not signed in: it would only use up slots that another worker could run
        failures = []
        for schedule in self._configuration.schedules:
            state = ScheduleState.read(self._store, target.lane, schedule.name)
            try:
                self._attend(schedule, state)
            except Fenced:
                continue
            except Exception as error:  # one schedule's trouble must not stop those after it
                failures.append(error)
        if failures:
            raise failures[0]

    def _attend(self, schedule: Schedule, state: ScheduleState) -> None:
        now = self._store.now()
        if not state.version:
            return self._pass(Turn(state, now))  # a new schedule has no past
        if state.checking is not None and (verdict := self._verdict(state.run)):
            turn = Turn(state, state.handled_to)
            turn.verdict = _outcome(turn, schedule, state.checking, *verdict, run=state.run)
            return self._pass(turn)
        due = list(takewhile(lambda slot: slot <= now, slots_after(schedule, state.handled_to)))
        if due:
            self._fire(schedule, Turn(state, due[-1]), due, now)
        elif state.handled_to < now - 2 * GRACE_SECONDS:
            # Otherwise a changed expression would find missed slots in a past it never had.
            self._pass(Turn(state, now - GRACE_SECONDS))
        return None

    def _fire(self, schedule: Schedule, turn: Turn, due: list[float], now: float) -> None:
        slot = due[-1]
        fires = now - slot <= GRACE_SECONDS or schedule.missed == "run-once"
        if missed := (due[:-1] if fires else due):
            first = _spelled(schedule, missed[0])
            others = f" or for the {len(missed) - 1} before, since {first}" if missed[1:] else ""
            detail = f"No worker was there for this slot{others}."
            turn.slots.append(_outcome(turn, schedule, missed[-1], "missed", detail))
        if not fires:
            return self._pass(turn)
        earlier = self._run(turn.state.run)
        if turn.state.checking is not None or (earlier and not _has_ended(earlier)):
            detail = f"Run {turn.state.run}, of an earlier slot, has not ended."
            turn.slots.append(_outcome(turn, schedule, slot, "skipped", detail))
            return self._pass(turn)
        checks = schedule.action == "check"
        turn.slots.append(_outcome(turn, schedule, slot, "checking" if checks else "started"))
        backend = backend_of(self._moorage.acting_as(f"schedule {schedule.name}", "schedule"))
        try:
            run = backend.start(self._request(schedule), dry_run=checks, turn=turn)
        except InvalidInput as error:
            outcome = "skipped" if isinstance(error, Conflict) else "failed"
            turn.slots[-1] = _outcome(turn, schedule, slot, outcome, str(error))
            return self._pass(turn)
        log.info("Schedule %s started run %s", schedule.name, run.id, extra={"run": run.id})
        return _log_notices(turn)

    def _request(self, schedule: Schedule) -> Request:
        region = schedule.region or backend_of(self._moorage).settings.region
        if schedule.action not in SCHEDULED_STACK_ACTIONS:
            return action_request(schedule.action, schedule.params, region)
        params = StackParams.model_validate(schedule.params)
        stack = self._configuration.load_stack(params)
        if schedule.action == "destroy":
            return stack_request("destroy", stack, region)
        return stack_request("apply", stack, region, params.prune)

    def _verdict(self, run_id: str) -> tuple[str, str] | None:
        """A drift check's outcome and detail, once it has one."""
        run = self._run(run_id)
        if run is None:
            return "failed", "The check's result expired before a worker read it."
        if not run.stopped:
            return None
        if run.state != "succeeded":
            return "failed", run.error or run.detail
        lines = [
            f"{op.action} {op.resource}: {op.detail or ', '.join(c.attribute for c in op.changes)}"
            for op in run.operations
        ]
        if (more := len(lines) - _MOST_DRIFT_LINES) > 0:
            lines[_MOST_DRIFT_LINES:] = [f"and {more} more"]
        return ("drift", "\n".join(lines)) if lines else ("no_drift", "")

    def _run(self, run_id: str) -> Run | None:
        try:
            return self._moorage.run(run_id) if run_id else None
        except NotFound:
            return None

    def _pass(self, turn: Turn) -> None:
        self._store.call("pass_turn", turn=turn.script_argument())
        _log_notices(turn)


def _has_ended(run: Run) -> bool:
    return run.state in ("succeeded", "failed", "cancelled") and not run.settling


def _outcome(
    turn: Turn, schedule: Schedule, slot: float, outcome: str, detail: str = "", **more: str
) -> dict[str, Any]:
    """A slot's record. If people should hear of it, the turn gains a notice."""
    if outcome in _NOTICES:
        what = "found drift" if outcome == "drift" else outcome
        notice = Notice(
            type=_NOTICES[outcome],
            text=f"Schedule {schedule.name}, {_spelled(schedule, slot)}: {what}\n{detail}",
            data={"schedule": schedule.name, "slot": local_time(schedule, slot), "detail": detail},
        )
        turn.notices.append(notice.model_dump_json())
    return {"at": slot, "outcome": outcome, "detail": detail, **more}


def _spelled(schedule: Schedule, slot: float) -> str:
    return f"{local_time(schedule, slot):%Y-%m-%d %H:%M %Z}"


def _log_notices(turn: Turn) -> None:
    for notice in turn.notices:
        log.warning("%s", Notice.model_validate_json(notice).text.replace("\n", ". ", 1))

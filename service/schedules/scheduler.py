"""Fires schedules. Every worker tries, and the ledger takes the first decision about each slot.

A slot is one time at which a schedule is due. A turn is one decision about a schedule's slots.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from ...digests import digest
from ...errors import Conflict, InvalidInput, NotFound
from ...ledger.schedules import Edition, ScheduleState, Turn, names_in, pass_turn
from ...ledger.states import ENDED, RunState
from ...ledger.store import Fenced
from ...ledger.target import Target
from ...workflows.model.plan import ASLEEP
from ...workflows.model.request import Request
from ..configuration.loading import Configuration
from ..configuration.sections import Schedule
from ..notifications.notices import Notice
from ..runs.models import Run
from ..runs.run_service import RunService
from ..runs.starting import Start
from .editions import Editions, edition_id, in_force, slots_begin
from .requests import accounts_that_shared, scheduled_request, stated_account, which_account
from .times import GRACE_SECONDS, local_time, slots_after

log = logging.getLogger(__name__)

_MOST_DRIFT_LINES = 20
_NOTICES = {
    "missed": "schedule.missed",
    "skipped": "schedule.skipped",
    "failed": "schedule.failed",
    "drift": "schedule.drift",
}


@dataclass
class _Decision:
    """A turn in the making, and where its slots would run."""

    schedule: Schedule
    turn: Turn
    region: str | None
    account: str | None = None  # its name; None if the schedule could be for any of several

    def outcome(self, slot: float, outcome: str, detail: str = "", **more: str) -> dict[str, Any]:
        """A slot's record. If people should hear of it, the turn gains a notice."""
        if outcome in _NOTICES:
            self._notify(slot, outcome, detail)
        return {"at": slot, "outcome": outcome, "detail": detail, **more}

    def record(self, slot: float, outcome: str, detail: str = "") -> None:
        self.turn.slots.append(self.outcome(slot, outcome, detail))

    def _notify(self, slot: float, outcome: str, detail: str) -> None:
        schedule = self.schedule
        what = "found drift" if outcome == "drift" else outcome
        place = {"account": self.account, "region": self.region}
        where = "".join(f", {label} {name}" for label, name in place.items() if name)
        notice = Notice(
            type=_NOTICES[outcome],
            text=f"Schedule {schedule.name}{where}, {_spelled(schedule, slot)}: {what}\n{detail}",
            data={
                "schedule": schedule.name,
                **place,
                "slot": local_time(schedule, slot),
                "detail": detail,
            },
        )
        here = Target.of_lane(self.turn.state.lane)
        once = digest([here.cloud, here.read_only, self.account, schedule.name, slot, outcome])
        self.turn.notices.append({"notice": notice.model_dump_json(), "once": once})


class Scheduler:
    def __init__(
        self, service: RunService, configuration: Configuration, targets: Callable[[], list[Target]]
    ) -> None:
        self._service, self._store = service.for_others(configuration), service.store
        self._configuration, self._targets = configuration, targets
        self._editions = Editions(service.store, configuration)

    def tick(self) -> None:
        schedules = {each.name: each for each in self._configuration.schedules}
        failures = []
        # A worker that has not signed in would only use up slots that another could run.
        lanes = [target.lane for target in self._targets() if target.account]
        for lane in [*lanes, self._service.targeting.any_account.without_key().lane]:
            for name in dict.fromkeys([*schedules, *names_in(self._store, lane)]):
                state = ScheduleState.read(self._store, lane, name)
                try:
                    if name in schedules:
                        self._attend(schedules[name], state)
                    else:
                        self._editions.leave_out(state, self._store.now())
                except Fenced:
                    continue
                except Exception as error:  # one schedule's trouble must not stop those after it
                    failures.append(error)
        if failures:
            raise failures[0]

    def _attend(self, schedule: Schedule, state: ScheduleState) -> None:
        now = self._store.now()
        state = self._editions.hold(schedule, state, now)
        if not state.version:
            return self._pass(Turn(state, now))  # a new schedule has no past
        edition = in_force(state, now)
        if not edition or edition.id != edition_id(schedule, self._configuration):
            return None
        if state.checking is not None and (verdict := self._verdict(state.run)):
            checked, account = self._run(state.run), Target.of_lane(state.lane).account
            region = checked.region if checked else schedule.region
            turn, name = (
                Turn(state, state.handled_to),
                self._service.targeting.account_name(account),
            )
            decision = _Decision(schedule, turn, region, name or None)
            turn.verdict = decision.outcome(state.checking, *verdict, run=state.run)
            return self._pass(turn)
        coming = slots_after(schedule, slots_begin(state, edition))
        if due := list(takewhile(lambda slot: slot <= now, coming)):
            self._decide(schedule, Turn(state, due[-1]), edition, due, now)
        elif state.handled_to < now - 2 * GRACE_SECONDS:
            # Otherwise a worker that notes no editions would find missed slots after an edit.
            self._pass(Turn(state, now - GRACE_SECONDS))
        return None

    def _decide(
        self, schedule: Schedule, turn: Turn, edition: Edition, due: list[float], now: float
    ) -> None:
        """Every account's workers come here, since a stack's file may name any of them."""
        here = Target.of_lane(turn.state.lane)
        decision = _Decision(schedule, turn, schedule.region)
        request, trouble = None, ""
        try:
            request = self._request(schedule)
            decision.region = request.region
        except InvalidInput as error:
            trouble = str(error)
        if here.keyless != self._is_keyless(schedule, request):
            return self._pass(turn)
        try:
            if not here.keyless:
                if self._account(schedule, turn.state, edition, request) != here.account:
                    return self._pass(turn)
                decision.account = self._configuration.account_name(here.account)
        except InvalidInput as error:
            trouble = trouble or str(error)
        if _is_to_fire(decision, edition, due, now):
            if trouble or not request:
                decision.record(due[-1], "failed", trouble)
            elif self._start(decision, request, due[-1]):
                return _log_notices(turn)
        return self._pass(turn)

    def _is_keyless(self, schedule: Schedule, request: Request | None) -> bool:
        """Whether its slots belong to the lane that every worker serves."""
        targeting = self._service.targeting
        if request is None:  # someone must tell of the trouble
            return not (targeting.accounts() or any(each.account for each in self._targets()))
        return bool(request.rollout) or not request.needs_account

    def _account(
        self, schedule: Schedule, state: ScheduleState, edition: Edition, request: Request | None
    ) -> str:
        """Raises InvalidInput if no account's workers will fire the slot, or tell of it."""
        here = Target.of_lane(state.lane)
        if not (account := stated_account(schedule, self._configuration, request)):
            accounts = self._service.targeting.accounts()
            accounts |= accounts_that_shared(self._store, state, edition.id)
            if len(accounts) > 1:
                raise InvalidInput(which_account(schedule, self._configuration, accounts))
            return here.account
        there = ScheduleState.read(self._store, replace(here, account=account).lane, state.name)
        if not there.version:
            raise InvalidInput(
                f"No worker for account {self._configuration.account_name(account)} has this "
                "schedule. Correct the account, or start a worker with its key and this file."
            )
        return account

    def _start(self, decision: _Decision, request: Request, slot: float) -> bool:
        """Whether a run was started, which stores the turn too."""
        schedule, turn = decision.schedule, decision.turn
        earlier = self._run(turn.state.run)
        if turn.state.checking is not None or (earlier and not _lets_next_start(earlier)):
            detail = f"Run {turn.state.run}, of an earlier slot, has not ended."
            decision.record(slot, "skipped", detail)
            return False
        checks, here = schedule.action == "check", Target.of_lane(turn.state.lane)
        account = schedule.account if here.keyless else here.account
        decision.record(slot, "checking" if checks else "started")
        service = self._service.acting_as(f"schedule {schedule.name}", "schedule")
        try:
            run = service.start(request, Start(account, dry_run=checks), turn=turn)
        except InvalidInput as error:
            outcome = "skipped" if isinstance(error, Conflict) else "failed"
            turn.slots[-1] = decision.outcome(slot, outcome, str(error))
            return False
        log.info("Schedule %s started run %s", schedule.name, run.id, extra={"run": run.id})
        return True

    def _request(self, schedule: Schedule) -> Request:
        return scheduled_request(schedule, self._configuration, self._service.settings.region)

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
        if lines:
            return "drift", "\n".join(lines)
        asleep = [note for note in run.notes if ASLEEP in note][:_MOST_DRIFT_LINES]
        return ("asleep", "\n".join(asleep)) if asleep else ("no_drift", "")

    def _run(self, run_id: str) -> Run | None:
        try:
            return self._service.run(run_id) if run_id else None
        except NotFound:
            return None

    def _pass(self, turn: Turn) -> None:
        pass_turn(self._store, turn)
        _log_notices(turn)


def _lets_next_start(run: Run) -> bool:
    return run.state in (*ENDED, RunState.FAILED) and not run.settling


def _is_to_fire(decision: _Decision, edition: Edition, due: list[float], now: float) -> bool:
    """Whether the latest of these slots is. It records the others as missed."""
    schedule, slot = decision.schedule, due[-1]
    on_time = now - slot <= GRACE_SECONDS or schedule.missed == "run-once"
    fires = on_time and slot > edition.since
    if missed := (due[:-1] if fires else due):
        first = _spelled(schedule, missed[0])
        others = f" or for the {len(missed) - 1} before, since {first}" if missed[1:] else ""
        edited = " The schedule has been edited since." if on_time and not fires else ""
        decision.record(missed[-1], "missed", f"No worker was there for this slot{others}.{edited}")
    return fires


def _spelled(schedule: Schedule, slot: float) -> str:
    return f"{local_time(schedule, slot):%Y-%m-%d %H:%M %Z}"


def _log_notices(turn: Turn) -> None:
    for each in turn.notices:
        log.warning("%s", Notice.model_validate_json(each["notice"]).text.replace("\n", ". ", 1))

"""Holds a disruptive write back until its run's window is open and its health checks pass."""

from ...ledger.states import OperationState, PauseReason
from ...sdk.steps import Step, Waiting
from ..health import readings
from ..model import pacing
from ..model.results import Result
from . import waits
from .attempt import Attempt, OperationFailed


def hold_back(attempt: Attempt, step: Step) -> Result | None:
    """None if the write may go out. Tidying up after a cancel always may."""
    conditions, calendar = attempt.operation.conditions, attempt.calendar
    if not (conditions and calendar and step.disrupts) or attempt.progress.undoing:
        return None
    begins = attempt.progress.disrupting != _mark(attempt, step)
    usual = step.disruption.seconds if step.disruption and begins else 0
    now = attempt.now()
    needed = pacing.room_for(usual, attempt.time_scale)
    opening = calendar.opening(now, needed, pacing.time_to_start(attempt.time_scale))
    if opening is None:
        raise OperationFailed(calendar.too_short(step.name, usual * attempt.time_scale))
    if opening.opens > now:
        in_flight = step.disruption and step.disruption.in_flight
        if in_flight and isinstance(seen := in_flight(), Waiting):
            return waits.wait(attempt, step, f"its window is closed; {seen.text}")
        return attempt.wait_for_window(opening.opens, calendar.waiting_for(now, opening))
    # A worker that stalls from here on must not send what no longer fits.
    attempt.closes_at = opening.closes - needed + pacing.room_for(0, attempt.time_scale)
    return _pause_if_unhealthy(attempt, f"before '{step.name}'") if begins else None


def note_done(attempt: Attempt, step: Step) -> None:
    """Once a disruption has begun, the rest of it needs only an open window."""
    if attempt.operation.conditions and step.disruption and attempt.progress.wrote_at:
        attempt.progress.disrupting = _mark(attempt, step) or ""


def soak(attempt: Attempt, step: Step) -> Result | None:
    """None once the step has seen enough healthy time."""
    progress, now = attempt.progress, attempt.lease.now
    since = progress.read_well_at if progress.read_well_at > attempt.lease.run.resumed_at else None
    if paused := _pause_if_unhealthy(attempt, f"during '{step.name}'"):
        return paused
    progress.soaked += readings.watched_seconds(since, now, attempt.time_scale)
    progress.read_well_at, progress.counted_to = now, None
    if (left := step.soak_seconds - progress.soaked) <= 0:
        progress.soaked = progress.read_well_at = 0
        return None
    text = f"{step.name}: {pacing.in_words(left)} left"
    return attempt.retry_at(text, now + min(left, readings.INTERVAL_SECONDS) * attempt.time_scale)


def _mark(attempt: Attempt, step: Step) -> str | None:
    """A run that has stood still since a disruption began asks everything again."""
    return step.disruption and f"{step.disruption.name} since {attempt.lease.run.resumed_at}"


def _pause_if_unhealthy(attempt: Attempt, when: str) -> Result | None:
    conditions = attempt.operation.conditions
    if not conditions or attempt.lease.run.target.read_only:
        return None
    if not (bad := readings.bad_reading(conditions.healthy, attempt.cloud)):
        return None
    attempt.progress.disrupting = ""
    text = f"{bad} It stopped {when}."
    return attempt.finish(OperationState.PAUSED, text, PauseReason.UNHEALTHY)

"""An operation whose run is paused, failed or cancelled. It sends nothing new, but watches its
open write until the outcome is known, so that what appears is owned."""

from ...sdk.kind import ParentMissing
from ...sdk.steps import Seen, Send, Step, Waiting
from ...transport.calls import CallFailed
from ..model import pacing
from ..model.ownership_errors import ACTIONS_HOLDER
from . import writes
from .attempt import Attempt, OperationFailed, Result
from .driver import OperationDriver
from .links import enter_step


def wind_down(driver: OperationDriver) -> Result:
    attempt = driver.attempt
    if attempt.intent and (step := enter_step(driver)) and (watching := _watch(driver, step)):
        return watching
    if not attempt.cancelled:
        return attempt.suspend()
    if attempt.lease.op["state"] == "cancelled":
        return attempt.suspend()
    left = _left_behind(attempt)
    progress = attempt.progress
    if progress.begun and not attempt.intent and next(driver.undo_steps(), None):
        progress.undoing, progress.step, attempt.fields["left"] = True, "", left
        return attempt.next_chain("tidying up after the cancel")
    stored = attempt.lease.op
    if stored["state"] != "failed":
        return attempt.finish("cancelled", left)
    if "left" in stored or not attempt.objects:
        return attempt.suspend()
    # A failure stays one, with its cause; but what it made goes on costing money.
    attempt.fields["left"] = left
    return attempt.suspend(f"{left}; it had failed: {stored['detail']}")


def _watch(driver: OperationDriver, step: Step) -> Result | None:
    """None once watching can teach no more."""
    attempt, intent = driver.attempt, driver.attempt.intent
    assert intent
    look = writes.look(driver, step)
    if isinstance(look, Seen):
        attempt.phase = "poll"
        try:
            writes.acknowledge(driver, step, look)
        except OperationFailed as foreign:
            attempt.log("write.absent", str(foreign))
        return None
    waited = attempt.seconds_since(attempt.progress.wrote_at)
    undecided = isinstance(look, Waiting) and waited < step.timeout_seconds
    if not writes.window_has_passed(attempt) or undecided:
        text = f"stopped; still looking for the outcome of '{step.name}'"
        return attempt.retry_in(text, pacing.retry_gap(waited))
    if not attempt.cancelled and (intent.accepted or not isinstance(look, Send)):
        return None  # a resume goes on waiting for it
    if step.repeatable:
        attempt.intent, attempt.phase = None, "submit"
        attempt.log("write.absent", f"{step.name}: no trace after {intent.answer}")
    else:
        intent.in_doubt = True
    return None


def stop_watching(attempt: Attempt, cause: Exception) -> None:
    """A cancelled operation cannot look for its open write, on which the next run waits."""
    if attempt.intent is None or isinstance(cause, CallFailed):
        return  # access may come back, and the run that waits has it look again
    if isinstance(cause, ParentMissing):
        attempt.log("write.absent", f"{attempt.intent.step}: what it was sent to is gone")
        attempt.intent, attempt.phase = None, "submit"
    else:
        attempt.intent.in_doubt = True


def _left_behind(attempt: Attempt) -> str:
    progress, operation = attempt.progress, attempt.operation
    parts = [f"stopped at '{progress.name_of(progress.step)}'" if progress.step else "stopped"]
    if progress.done:
        parts.append(f"last finished: '{progress.name_of(progress.done[-1][0])}'")
    if attempt.intent:
        parts.append("whether that write took effect is unknown, and nothing was tidied up")
    if attempt.objects:
        owned = "" if operation.stack == ACTIONS_HOLDER else f", and owned by {operation.stack}"
        parts.append(f"still there{owned}: {', '.join(attempt.objects)}")
    return "; ".join(parts)

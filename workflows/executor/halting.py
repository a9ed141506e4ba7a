"""An operation whose run is paused, failed or cancelled. It sends nothing new, but watches its
open write until the outcome is known, so that what appears is owned."""

from ...ledger.states import OperationState, Phase
from ...sdk.kind import ParentMissing
from ...sdk.steps import Seen, Send, Step, Waiting
from ...transport.calls import CallFailed
from ..model import pacing
from ..model.ownership_errors import ACTIONS_OWNER
from ..model.results import Result
from . import batches, writes
from .attempt import Attempt, OperationFailed
from .driver import OperationDriver
from .links import enter_step


def wind_down(driver: OperationDriver) -> Result:
    attempt = driver.attempt
    if attempt.intent and (step := enter_step(driver)) and (watching := _watch(driver, step)):
        return watching
    stored = attempt.lease.op
    if not attempt.cancelled or stored.state == OperationState.CANCELLED:
        return attempt.suspend()
    left = _left_behind(attempt)
    progress = attempt.progress
    if progress.begun and not attempt.intent and next(driver.series(undoing=True), None):
        progress.undoing, progress.step, attempt.fields["left"] = True, "", left
        return attempt.next_chain("tidying up after the cancel")
    if stored.state != OperationState.FAILED:
        return attempt.finish(OperationState.CANCELLED, left)
    if stored.left or not attempt.objects:
        return attempt.suspend()
    # It stays failed and keeps its error, but people must hear of what it left: that costs money.
    attempt.fields["left"] = left
    return attempt.suspend(f"{left}; it had failed: {stored.detail}")


def _watch(driver: OperationDriver, step: Step) -> Result | None:
    """None once there is nothing more to learn by looking."""
    attempt, intent = driver.attempt, driver.attempt.intent
    assert intent
    if step.parts:
        return batches.watch(driver, step)
    look = writes.look(driver, step)
    if isinstance(look, Seen):
        attempt.write.phase = Phase.POLL
        try:
            writes.acknowledge(driver, step, look)
        except OperationFailed as foreign:
            attempt.log("write.absent", str(foreign))
        return None
    waited = attempt.seconds_since(attempt.progress.wrote_at)
    undecided = isinstance(look, Waiting) and waited < step.timeout_seconds
    if not attempt.write.window_has_passed(attempt.reads_began) or undecided:
        text = f"stopped; still looking for the outcome of '{step.name}'"
        return attempt.retry_in(text, pacing.retry_gap(waited))
    if not attempt.cancelled and (intent.accepted or not isinstance(look, Send)):
        return None  # a resume goes on waiting for it
    if step.repeatable:
        attempt.write.lost(keep_count=True)
        attempt.log("write.absent", f"{step.name}: no trace after {intent.answer}")
    else:
        attempt.write.doubt()
    return None


def stop_watching(attempt: Attempt, cause: Exception) -> None:
    """A cancelled operation has failed to look for its open write. The next run waits on that."""
    if attempt.intent is None or isinstance(cause, CallFailed):
        return  # access may come back, and the run that waits has it look again
    if isinstance(cause, ParentMissing):
        attempt.log("write.absent", f"{attempt.intent.step}: what it was sent to is gone")
        attempt.write.lost(keep_count=True)
    else:
        attempt.write.doubt()


def _left_behind(attempt: Attempt) -> str:
    progress, operation = attempt.progress, attempt.operation
    parts = [f"stopped at '{progress.name_of(progress.step)}'" if progress.step else "stopped"]
    if progress.done:
        parts.append(f"last finished: '{progress.name_of(progress.done[-1][0])}'")
    if attempt.intent:
        parts.append("whether that write took effect is unknown, and nothing was tidied up")
    if attempt.objects:
        owned = "" if operation.stack == ACTIONS_OWNER else f", and owned by {operation.stack}"
        parts.append(f"still there{owned}: {', '.join(attempt.objects)}")
    return "; ".join(parts)

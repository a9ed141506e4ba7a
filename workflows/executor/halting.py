"""An operation whose run is paused, failed or cancelled. It sends nothing new, but watches its
open write until the outcome is known, so that what appears is owned."""

from ...sdk.kind import ParentMissing
from ...sdk.steps import Seen, Send, Step, Waiting
from ...transport.calls import CallFailed
from ..model import pacing
from ..model.ownership_errors import ACTIONS_HOLDER
from . import writes
from .attempt import Result, Stop, Visit
from .driver import Work
from .links import enter_step


def wind_down(work: Work) -> Result:
    visit = work.visit
    if visit.intent and (step := enter_step(work)) and (watching := _watch(work, step)):
        return watching
    if not visit.cancelled:
        return visit.rest()
    if visit.lease.op["state"] == "cancelled":
        return visit.rest()
    left = _left_behind(visit)
    progress = visit.progress
    if progress.begun and not visit.intent and next(work.undo_steps(), None):
        progress.undoing, progress.step, visit.fields["left"] = True, "", left
        return visit.next_chain("tidying up after the cancel")
    stored = visit.lease.op
    if stored["state"] != "failed":
        return visit.end("cancelled", left)
    if "left" in stored or not visit.objects:
        return visit.rest()
    # A failure stays one, with its cause; but what it made goes on costing money.
    visit.fields["left"] = left
    return visit.rest(f"{left}; it had failed: {stored['detail']}")


def _watch(work: Work, step: Step) -> Result | None:
    """None once watching can teach no more."""
    visit, intent = work.visit, work.visit.intent
    assert intent
    look = writes.look(work, step)
    if isinstance(look, Seen):
        visit.phase = "poll"
        try:
            writes.acknowledge(work, step, look)
        except Stop as foreign:
            visit.log("write.absent", str(foreign))
        return None
    waited = visit.seconds_since(visit.progress.wrote_at)
    undecided = isinstance(look, Waiting) and waited < step.timeout_seconds
    if not writes.window_has_passed(visit) or undecided:
        text = f"stopped; still looking for the outcome of '{step.name}'"
        return visit.park_for(text, pacing.retry_gap(waited))
    if not visit.cancelled and (intent.accepted or not isinstance(look, Send)):
        return None  # a resume goes on waiting for it
    if step.repeatable:
        visit.intent, visit.phase = None, "submit"
        visit.log("write.absent", f"{step.name}: no trace after {intent.answer}")
    else:
        intent.in_doubt = True
    return None


def stop_watching(visit: Visit, cause: Exception) -> None:
    """A cancelled operation cannot look for its open write, on which the next run waits."""
    if visit.intent is None or isinstance(cause, CallFailed):
        return  # access may come back, and the run that waits has it look again
    if isinstance(cause, ParentMissing):
        visit.log("write.absent", f"{visit.intent.step}: what it was sent to is gone")
        visit.intent, visit.phase = None, "submit"
    else:
        visit.intent.in_doubt = True


def _left_behind(visit: Visit) -> str:
    progress, operation = visit.progress, visit.operation
    parts = [f"stopped at '{progress.name_of(progress.step)}'" if progress.step else "stopped"]
    if progress.done:
        parts.append(f"last finished: '{progress.name_of(progress.done[-1][0])}'")
    if visit.intent:
        parts.append("whether that write took effect is unknown, and nothing was tidied up")
    if visit.objects:
        owned = "" if operation.stack == ACTIONS_HOLDER else f", and owned by {operation.stack}"
        parts.append(f"still there{owned}: {', '.join(visit.objects)}")
    return "; ".join(parts)

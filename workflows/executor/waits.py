"""Parking an operation until its next look, or pausing it when its deadline has passed."""

from ...sdk.steps import Step
from ...transport.calls import Answer
from ..model import pacing
from .attempt import Result, Visit

DEFAULT_TIMEOUT_SECONDS = Step.timeout_seconds


def wait(visit: Visit, step: Step, text: str, *, soon: bool = False) -> Result:
    """Wait for the cloud to get on with something."""
    waited = visit.seconds_since(visit.progress.waiting_since)
    gap = pacing.retry_gap(waited) if soon else pacing.poll_gap(waited, step.typical_seconds)
    return _past_deadline(visit, step, text) or visit.park_for(text, gap)


def retry(visit: Visit, step: Step | None, text: str, answer: Answer | None = None) -> Result:
    """Try again after a call that did not get through."""
    gap = pacing.retry_gap(visit.seconds_since(visit.progress.step_began or visit.lease.now))
    pause = answer.retry_after if answer else 0
    return _past_deadline(visit, step, text) or visit.park_for(text, gap, at_least=pause)


def _done_so_far(visit: Visit) -> str:
    if not (sent := visit.progress.irreversible):
        # A plan of format 1 kept no such list.
        unknown = visit.operation.losses is None and visit.operation.risk
        return "What it has done stays done." if unknown else "This operation has deleted nothing."
    more = f" and {len(sent) - 3} more" if len(sent) > 3 else ""
    return f"Already sent, and not to be undone: {', '.join(sent[:3])}{more}."


def _past_deadline(visit: Visit, step: Step | None, text: str) -> Result | None:
    progress, intent = visit.progress, visit.intent
    if visit.operation.timeout and not progress.undoing:
        spent, limit = progress.spent, visit.operation.timeout
    else:
        spent, limit = (
            progress.step_spent,
            step.timeout_seconds if step else DEFAULT_TIMEOUT_SECONDS,
        )
    # An unknown write is watched to the end of its window, whatever the deadline.
    settling = intent and not intent.accepted and visit.reads_began < intent.settled_at
    if spent < limit or (settling and not (step and step.idempotent)):
        return None
    progress.spent = progress.step_spent = 0
    if progress.undoing:
        return visit.end("cancelled", f"gave up tidying after the cancel: {text}")
    duration = f"{limit / 60:g} min" if limit >= 60 else f"{limit:g} s"
    return visit.end(
        "paused",
        f"Still waiting after {duration}: {text}. {_done_so_far(visit)} "
        f"`moorage resume {visit.lease.run_id}` keeps waiting.",
        "deadline",
    )

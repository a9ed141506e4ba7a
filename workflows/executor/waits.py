"""Putting an operation aside until its next look, or pausing it when its deadline has passed."""

from ...ledger.states import OperationState, PauseReason
from ...ledger.transitions import durations
from ...sdk.steps import Step
from ...transport.calls import Answer
from ..model import pacing
from ..model.results import Result
from .attempt import Attempt

DEFAULT_TIMEOUT_SECONDS = Step.timeout_seconds
# Shorter waits take so few polls that there is nothing to learn.
LEARNED_FROM_SECONDS = 60


def wait(attempt: Attempt, step: Step, text: str, *, soon: bool = False) -> Result:
    """Wait for the cloud to get on with something."""
    waited = attempt.seconds_since(attempt.progress.waiting_since)
    gap = pacing.retry_gap(waited) if soon else pacing.poll_gap(waited, step.typical_seconds)
    return _past_deadline(attempt, step, text) or attempt.retry_in(text, gap)


def wait_for_result(attempt: Attempt, step: Step, text: str) -> Result:
    """The same, for a step's `progress`, by how long such waits have taken before."""
    lease, waited = attempt.lease, attempt.seconds_since(attempt.progress.waiting_since)
    name = _name_of_wait(attempt, step)
    seen = durations.recent(lease.store, lease.run.account_key, name) if name else ()
    gap = pacing.learned_gap(waited, step.typical_seconds, seen)
    return _past_deadline(attempt, step, text) or attempt.retry_in(text, gap)


def note_result(attempt: Attempt, step: Step) -> None:
    """Learns the time of the last look that came too early, which a late look cannot inflate."""
    lease, since = attempt.lease, attempt.progress.waiting_since
    name = _name_of_wait(attempt, step)
    if name and attempt.parked_at > since >= lease.run.resumed_at:
        seconds = (attempt.parked_at - since) / attempt.time_scale
        durations.note(lease.store, lease.run.account_key, name, lease.run_id, seconds)


def _name_of_wait(attempt: Attempt, step: Step) -> str | None:
    """A step's id names its object. What it expects tells it from the operation's other steps."""
    if step.typical_seconds < LEARNED_FROM_SECONDS or not step.progress:
        return None
    return f"{attempt.operation.kind}/{attempt.operation.action}/{step.typical_seconds:g}"


def retry(
    attempt: Attempt,
    step: Step | None,
    text: str,
    answer: Answer | None = None,
    waited: float | None = None,
) -> Result:
    """Try again after a call that did not get through. The gap follows `waited`."""
    if waited is None:
        waited = attempt.seconds_since(attempt.progress.step_began or attempt.lease.now)
    gap = pacing.retry_gap(waited)
    pause = answer.retry_after if answer else 0
    return _past_deadline(attempt, step, text) or attempt.retry_in(text, gap, at_least=pause)


def _done_so_far(attempt: Attempt) -> str:
    if not (sent := attempt.progress.irreversible):
        # A plan of format 1 kept no such list.
        unknown = attempt.operation.losses is None and attempt.operation.risk
        return "What it has done stays done." if unknown else "This operation has deleted nothing."
    more = f" and {len(sent) - 3} more" if len(sent) > 3 else ""
    return f"Already sent, and not to be undone: {', '.join(sent[:3])}{more}."


def _past_deadline(attempt: Attempt, step: Step | None, text: str) -> Result | None:
    progress, intent = attempt.progress, attempt.intent
    if attempt.operation.timeout and not progress.undoing:
        spent, limit = progress.spent, attempt.operation.timeout
    else:
        spent, limit = (
            progress.step_spent,
            step.timeout_seconds if step else DEFAULT_TIMEOUT_SECONDS,
        )
    # An unknown write is watched to the end of its window, whatever the deadline.
    settling = intent and not intent.accepted and attempt.reads_began < intent.settled_at
    if spent < limit or (settling and not (step and step.idempotent)):
        return None
    progress.spent = progress.step_spent = 0
    if progress.undoing:
        return attempt.finish(OperationState.CANCELLED, f"gave up tidying after the cancel: {text}")
    duration = f"{limit / 60:g} min" if limit >= 60 else f"{limit:g} s"
    text = f"Still waiting after {duration}: {text}. {_done_so_far(attempt)}"
    text = attempt.advise_resume(text, "keeps waiting")
    return attempt.finish(OperationState.PAUSED, text, PauseReason.DEADLINE)

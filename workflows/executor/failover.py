"""A write that waits for Redis: for a replica to have its intent, or for a failover to settle."""

from ...ledger.transitions.operations import NewPrimary, Unreplicated
from ...sdk.steps import Step
from ..model import pacing
from ..model.results import Result
from .attempt import Attempt

# In real seconds, since it is Redis that is awaited, whatever the cloud's time scale.
SHORTEST_GAP = 0.25


def hold_back(attempt: Attempt, step: Step, reply: Unreplicated | NewPrimary) -> Result:
    attempt.progress.counted_to = None  # it is no fault of the cloud's, so no deadline runs
    if isinstance(reply, NewPrimary):
        text = f"{step.name}: Redis has a new primary; letting writes from before that show"
        return attempt.retry_at(text, reply.until)
    gap = pacing.retry_gap(attempt.seconds_since(attempt.progress.step_began))
    until = attempt.now() + max(gap * attempt.time_scale, SHORTEST_GAP)
    return attempt.retry_at(f"{step.name} is not sent yet: {reply.why}", until)

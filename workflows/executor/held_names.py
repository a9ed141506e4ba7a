"""A create is refused because its name is taken, though no read showed what holds it.

Reads can lag, so the operation looks again for a while. What then shows is foreign, like anything
that was there before the write.
"""

from ...sdk.steps import Broken, Effect, Look, Send, Step, Waiting
from ...transport.calls import Answer
from .attempt import Attempt

LOOK_SECONDS = 120


def begin_search(attempt: Attempt, step: Step, answer: Answer) -> bool:
    """Whether this refusal is of that sort."""
    holder = answer.call.api.name_taken_codes.get(answer.code)
    if not holder or step.effect is not Effect.CREATE:
        return False
    attempt.progress.name_held_at = attempt.now()
    attempt.progress.name_held = (
        f"The cloud refused to {step.name}: {answer}. The name is held by {holder} that this key "
        f"cannot see: no read showed it in {LOOK_SECONDS // 60} minutes. It may be in a resource "
        "group that the key has no access to, or still being deleted. Choose another name, or "
        "resume once the key can see it or it is gone."
    )
    return True


def review(attempt: Attempt, verdict: Look) -> Look:
    progress = attempt.progress
    if not (error := progress.name_held):
        return verdict
    searching = attempt.reads_began < progress.name_held_at + LOOK_SECONDS * attempt.time_scale
    if isinstance(verdict, Send) and searching:
        return Waiting("its name is taken; looking for what holds it")
    progress.name_held, progress.name_held_at = "", 0
    return Broken(error) if isinstance(verdict, Send) else verdict

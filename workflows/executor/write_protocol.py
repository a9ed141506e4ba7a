"""Why a write takes effect once, even if its answer is lost or its worker dies.

1. An intent is stored in the ledger before the write is sent (`open`), and if Redis has replicas,
   on one of those. From then on, every worker assumes that the write may have happened.
2. Only a clear refusal proves that it did not (`answered`). After any other answer, or none, the
   operation looks at the cloud until it sees the effect (`seen`).
3. A look that finds nothing proves nothing until the settle window has passed. Even then, only a
   write that is safe to repeat is sent again. Any other is in doubt, and waits for a person
   (`not_seen`).

    none --open--> unknown --answered--> accepted --seen--> none, and the step goes on
                    |  |  +------------------seen---------> none, and the step goes on
                    |  +--lost--> none, and the step starts again or fails
                    +--doubt--> in doubt --a person's verdict--> accepted, seen or lost

`Intent` is frozen, so these transitions are the only way to change one. The ledger does its part
in `intend.lua`: only the lease's holder can store an intent, and an object has one at a time.
"""

import json
from collections.abc import Callable, Mapping
from enum import Enum, auto

from ...ledger.states import Phase
from ...ledger.store import encode
from ...ledger.transitions.operations import Intended, Recorded
from ...sdk.steps import Effect, Step
from ...transport.calls import Answer, Outcome
from ..model.pacing import MAX_SENDS, STALE_SECONDS
from ..model.progress import Intent, Progress


class Absence(Enum):
    """What it means that a look found no trace of the open write."""

    HARMLESS = auto()  # a second copy would change nothing, so it is sent again at once
    NOT_SHOWN = auto()  # the cloud accepted it, so it is never taken for lost
    TOO_EARLY = auto()  # it may still land
    REFUSED = auto()  # it was lost, and the cloud has refused a second copy
    LOST = auto()  # it was lost, and is sent again
    IN_DOUBT = auto()


class Write:
    """An operation's write, of which at most one is open. The attempt's commit stores it."""

    def __init__(self, intent: str | None, phase: str, progress: Progress) -> None:
        self._intent = Intent.model_validate_json(intent) if intent else None
        self._earlier: Intent | None = None  # the open intent that a resend took the place of
        self.stale_seconds = self._intent.stale_seconds if self._intent else STALE_SECONDS
        self._progress = progress
        self.phase = phase

    @property
    def intent(self) -> Intent | None:
        return self._intent

    def open(self, record: Callable[[], Intended], sends: int = 1) -> Intended:
        """The write may be sent only if this answers `Recorded`, and not `inherited`."""
        self._progress.sends += sends  # first, so that the count is stored with the intent
        reply = record()
        if isinstance(reply, Recorded):
            self._earlier, self._intent = self._intent, Intent.model_validate_json(reply.intent)
            self.phase, self.stale_seconds = Phase.POLL, self._intent.stale_seconds
        if not isinstance(reply, Recorded) or reply.inherited:
            self._progress.sends -= sends
        return reply

    def answered(self, outcome: Outcome, answer: Answer, settled_at: float) -> None:
        assert self._intent
        if outcome is Outcome.NOT_TAKEN:  # as if this copy had never been sent
            self._intent, self.phase = self._earlier, Phase.SUBMIT
            self._progress.sends -= 1
        elif outcome is Outcome.REFUSED and self._earlier is None:
            self.lost()
        else:  # once one copy may have worked, a refusal of the next proves nothing
            self._change(
                accepted=outcome is Outcome.ACCEPTED,
                settled_at=max(self._intent.settled_at, settled_at),
                answer=answer.brief,
                answer_in_full=str(answer),
            )

    def parts_answered(self, outcomes: Mapping[str, Outcome], settled_at: float) -> None:
        """`answered`, for one round of a batch. The outcomes are by object key."""
        assert self._intent
        parts, earlier = dict(self._intent.parts), self._earlier.parts if self._earlier else {}
        for object_key, outcome in outcomes.items():
            if outcome in (Outcome.ACCEPTED, Outcome.UNKNOWN):
                parts[object_key] = outcome is Outcome.ACCEPTED
            elif object_key in earlier:
                parts[object_key] = earlier[object_key]
            else:
                del parts[object_key]
        settled_at = max(self._intent.settled_at, settled_at)
        self._change(parts=parts, accepted=all(parts.values()), settled_at=settled_at)
        if not parts:
            self.lost()

    def resend_refused(self, error: str) -> None:
        """No more copies are sent. If the first proves lost, the operation fails with `error`."""
        self._change(refusal=error)

    def seen(self) -> None:
        self._intent = None

    def window_has_passed(self, reads_began: float) -> bool:
        """Whether reads began late enough for the effect's absence to mean something."""
        assert self._intent
        return reads_began >= self._intent.settled_at

    def not_seen(self, step: Step, reads_began: float, waited: float) -> Absence:
        """The only way in which a write that may have happened is sent again unasked."""
        intent = self._intent
        assert intent
        overdue = not intent.accepted or waited > step.typical_seconds
        if step.idempotent and overdue and not intent.refusal:
            self.phase = Phase.SUBMIT
            return Absence.HARMLESS
        if intent.accepted:
            return Absence.NOT_SHOWN
        if not self.window_has_passed(reads_began):
            return Absence.TOO_EARLY
        if intent.refusal:
            self.lost()
            return Absence.REFUSED
        if step.repeatable and self._progress.sends < MAX_SENDS:
            self.phase = Phase.SUBMIT
            return Absence.LOST
        self.doubt()
        self._progress.sends = 0
        return Absence.IN_DOUBT

    def lost(self, *, keep_count: bool = False) -> None:
        """It had no effect. `keep_count` lets the copies so far count towards `MAX_SENDS`."""
        self._intent, self.phase = None, Phase.SUBMIT
        if not keep_count:
            self._progress.sends = 0

    def doubt(self) -> None:
        """Looking can tell no more. The intent stays, so no other run writes to the object."""
        self._change(in_doubt=True)

    def doubt_after_restore(self) -> None:
        """The ledger that was lost may have sent it. Its settle window has been waited out."""
        self._change(in_doubt=True, settled_at=0)
        self.phase = Phase.POLL

    def taken_as_done(self, step: Step) -> None:
        """A person's verdict. Only a look can give a new object's id, so a create stays open."""
        if step.effect is Effect.CREATE:
            self._change(accepted=True, in_doubt=False)
        else:
            self.seen()
        self.phase = Phase.POLL

    def carry_over(self, discarded: "Write") -> None:
        """What became of a write is kept even when the rest of its attempt is rolled back."""
        self._intent, self.phase = discarded.intent, Phase.SUBMIT

    def _change(self, **fields: object) -> None:
        assert self._intent
        self._intent = self._intent.model_copy(update=fields)


def doubt_unread(intent: str) -> str:
    """`Write.doubt`, for a stored intent that a newer release may have written."""
    return encode(json.loads(intent) | {"in_doubt": True})

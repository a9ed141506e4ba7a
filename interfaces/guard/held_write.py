"""A guarded write, from the provider's first try until one of its tries is answered."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ...digests import digest
from ...providers.ibm.guard.subjects import Subject
from .callers import Caller
from .messages import REFUSED, Incoming, Reply
from .surroundings import Signal

# The provider tries again within 5 s. In real seconds, as the provider's own times are.
COMES_BACK_SECONDS = 30.0


@dataclass(frozen=True)
class Try:
    call: Incoming
    caller: Caller
    connected: Callable[[], bool]

    @property
    def signature(self) -> tuple[object, ...]:
        """The same for a retry, which may bring a newer token."""
        call = self.call
        return call.upstream, self.caller.identity, call.method, call.target, call.body


@dataclass(eq=False)
class HeldWrite:
    run_id: str
    subject: Subject
    latest: Try
    settled: Signal  # set once it has a reply
    started: bool = False  # whether the ledger has been asked for its run
    sent: int = 0  # how many copies may have gone out
    left_at: float | None = None  # since when no try has waited for it
    reply: Reply | None = None
    object_id: str = ""  # of the new object that the reply hands over
    foreign_id: str = ""  # of a namesake that is not this command's to have
    clouds_answer: Reply | None = None  # to its latest send
    accepted_id: str = ""  # the new object's, in that answer
    # What to tell people once it is answered, each as the end of a sentence.
    rescues: dict[str, None] = field(default_factory=dict)

    @property
    def fingerprint(self) -> str:
        """Without the query, in which a newer provider names a newer version of the API."""
        call = self.latest.call
        return digest([call.method, call.segments, call.document])

    @property
    def is_awaited(self) -> bool:
        # Its caller's connection outlives the answer, to carry other calls.
        return self.reply is None and self.left_at is None and self.latest.connected()

    def is_given_up(self, now: float) -> bool:
        return self.left_at is not None and now > self.left_at + COMES_BACK_SECONDS

    def answer(self, reply: Reply, object_id: str = "") -> None:
        if self.reply is None:
            self.object_id, self.reply = object_id, reply
            self.settled.set()

    def refuse(self, text: str) -> None:
        self.answer(Reply.own(self.latest.call.upstream, REFUSED, text))

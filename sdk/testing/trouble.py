"""What a proof does to each write, and what it learns from that."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import StrEnum

from ...transport.calls import Answer, Outcome
from ...transport.sending import Prepared


class ProofFailed(AssertionError):
    """Says what was done to which write, and what went wrong."""


class Death(BaseException):
    """Kills a worker where it stands, as `kill -9` would: no handler of `Exception` sees it."""


class Mishap(StrEnum):
    NONE = "with nothing disturbed"
    LOST_ANSWER = "with each write's answer lost"
    DEATH_AFTER = "with the worker killed just after each write"
    DEATH_BEFORE = "with the worker killed just before each write"


@dataclass
class Trouble:
    """Strikes each write once. An operation has at most one open write, so they go by operation."""

    mishap: Mishap = Mishap.NONE
    writes: list[str] = field(default_factory=list)  # the steps whose write the service accepted
    answers: dict[str, Answer] = field(default_factory=dict)  # the true one to the last write
    withheld: dict[str, str] = field(default_factory=dict)  # the step whose write has yet to go out
    _struck: set[Hashable] = field(default_factory=set)

    @property
    def strikes(self) -> int:
        return len(self._struck)

    def send(
        self, operation: str, step: str, prepared: Prepared, in_time: Callable[[], bool]
    ) -> Answer:
        write = (operation, step, prepared.call.method, prepared.call.path)
        mishap = Mishap.NONE if write in self._struck else self.mishap
        if mishap is Mishap.DEATH_BEFORE:
            self._struck.add(write)
            self.answers.pop(operation, None)
            self.withheld.setdefault(operation, step)
            raise Death
        if self.withheld.get(operation) == step:
            del self.withheld[operation]
        answer = self.answers[operation] = prepared.send(in_time)
        if answer.outcome is not Outcome.ACCEPTED:
            return answer  # its turn comes when it is sent again
        self._struck.add(write)
        self.writes.append(step)
        if mishap is Mishap.DEATH_AFTER:
            raise Death
        if mishap is Mishap.LOST_ANSWER:
            return Answer(prepared.call, Outcome.UNKNOWN, code="lost by the proof")
        return answer

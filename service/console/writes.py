"""An operation's writes, from its events: what was sent, the answer, and how it was settled."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from ..runs.models import Event, Operation

# As the executor logs an answer: the step's name, then `Answer.__str__`.
_ANSWER = re.compile(
    r"(?P<step>.*?): (?P<call>[A-Z]+ .*?) (?P<answer>(?:answered|got no answer:|was not sent).*)",
    re.DOTALL,
)
_MEANINGS = {
    "accepted": "Accepted.",
    "refused": "Refused, so this call had no effect.",
    "not_taken": "Not taken, so it had no effect and may be sent again.",
    "unknown": "The answer does not say whether it took effect.",
}


@dataclass
class Write:
    step: str
    at: datetime
    call: str = ""  # its method and path. Empty if no answer is on record
    answer: str = ""
    outcome: str = ""  # a key of `_MEANINGS`; then found, absent, done or not-done
    settled: list[str] = field(default_factory=list)
    times: int = 1  # of a call that was not taken, and was answered alike


def writes_of(operation: Operation, events: Sequence[Event]) -> list[Write]:
    """`events` are this operation's, in order."""
    writes: list[Write] = []
    for event in events:
        what = event.type.removeprefix("write.")
        if what == "intended":
            writes.append(Write(event.text, event.at))
        elif writes and what in _MEANINGS:
            _take_answer(writes, what, event)
        elif writes and what in ("found", "absent", "operation.assumed"):
            _settle(writes, what, event)
    ends = {step.name: step.ended_at for step in operation.steps}
    for write in writes:
        if not write.answer:
            is_out = write is writes[-1] and operation.state == "running" and not write.outcome
            write.answer = "none yet" if is_out else "none on record: its worker stopped mid-call"
        if write.outcome == "accepted" and (end := ends.get(write.step)):
            write.settled.append(f"Its step was done {_later(write, end)}.")
    return writes


def _take_answer(writes: list[Write], outcome: str, event: Event) -> None:
    if writes[-1].answer:  # a batch has one intent, and an event for each outcome
        writes.append(Write(writes[-1].step, writes[-1].at))
    write = writes[-1]
    write.outcome, write.answer, write.settled = outcome, event.text, [_MEANINGS[outcome]]
    if parts := _ANSWER.fullmatch(event.text):
        write.step, write.call = parts["step"], parts["call"]
        write.answer = parts["answer"].removeprefix("answered ").removeprefix("got ")
    earlier = writes[-2] if len(writes) > 1 else None
    if earlier and earlier.outcome == outcome == "not_taken" and _alike(earlier, write):
        earlier.times += writes.pop().times


def _alike(one: Write, other: Write) -> bool:
    """By status and code: the rest of an answer may hold an id that is new each time."""
    return (one.call, one.answer.partition(":")[0]) == (other.call, other.answer.partition(":")[0])


def _settle(writes: list[Write], what: str, event: Event) -> None:
    """It is about the last write that may have had an effect."""
    possible = (each for each in reversed(writes) if each.outcome not in ("refused", "not_taken"))
    write = next(possible, writes[-1])
    if what == "found":
        again = "" if write is not writes[-1] else ", and not sent again"
        write.outcome, text = what, f"Found in the cloud {_later(write, event.at)}{again}."
    elif what == "absent":
        write.outcome, text = what, f"No trace of it {_later(write, event.at)}."
    else:
        verdict = "took effect" if event.text == "done" else "did not take effect"
        write.outcome, text = event.text, f"{event.by} said that it {verdict}."
    write.settled.append(text)


def _later(write: Write, moment: datetime) -> str:
    return f"{length((moment - write.at).total_seconds())} later"


def length(seconds: float) -> str:
    minutes, rest = divmod(round(max(seconds, 0)), 60)
    hours, minutes = divmod(minutes, 60)
    if hours or minutes:
        return f"{hours}h {minutes:02}m" if hours else f"{minutes}m {rest:02}s"
    return f"{rest}s" if seconds >= 10 else f"{max(seconds, 0):.1f}s"

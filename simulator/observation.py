"""What happened, seen from the cloud's side: calls, effects and live objects."""

from collections import Counter, deque
from dataclasses import dataclass
from typing import NamedTuple

CALLS_KEPT = 100_000


@dataclass(eq=False, kw_only=True)
class Thing:
    """Any object in the cloud. Services subclass it and hand it to `World.add`."""

    type: str
    id: str
    name: str
    parent: str = ""
    account: str = ""
    usable: bool = False
    usable_at: float | None = None
    hidden_until: float = float("-inf")


class Item(NamedTuple):
    type: str
    id: str
    name: str
    parent: str
    account: str
    usable: bool
    usable_at: float | None


class CallRecord(NamedTuple):
    time: float
    method: str
    route: str
    target: str
    status: int  # 0 if no answer was given
    write: bool
    caller: str
    fault: str


class Effect(NamedTuple):
    time: float
    verb: str
    type: str
    id: str
    name: str
    parent: str
    caller: str
    route: str


class Observed:
    def __init__(self) -> None:
        self.calls: deque[CallRecord] = deque(maxlen=CALLS_KEPT)
        self.counts: Counter[tuple[str, str, int, bool]] = Counter()
        self.effects: list[Effect] = []

    def record_call(self, call: CallRecord) -> None:
        self.calls.append(call)
        self.counts[call.method, call.route, call.status, call.write] += 1

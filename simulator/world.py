"""What every service shares: time, random numbers, the live objects and the faults."""

import heapq
import itertools
import random
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeVar

from .faults import Faults
from .observation import Observed, Thing

T = TypeVar("T")
ThingT = TypeVar("ThingT", bound=Thing)


@dataclass(eq=False, repr=False, kw_only=True)
class World:
    """Nothing runs in the background. Each call first plays the events that have fallen due, each
    at its own moment, so the history is the same however seldom anybody looks."""

    now: float
    epoch: float  # the Unix time at the start
    time_scale: float
    seed: int
    base_url: str
    durations: Mapping[str, float]
    quotas: Mapping[str, int]
    faults: Faults

    def __post_init__(self) -> None:
        self.random = random.Random(self.seed)
        self.observed = Observed()
        self.things: dict[str, Thing] = {}
        self.hide_new_for = 0.0
        self._unix_offset = self.epoch - self.now
        self._events: list[tuple[float, int, Callable[[], object]]] = []
        self._order = itertools.count()
        self._services: dict[Any, Any] = {}

    def service(self, kind: Callable[["World"], T]) -> T:
        """This world's one instance of a service's state, made on first use."""
        if kind not in self._services:
            self._services[kind] = kind(self)
        return self._services[kind]

    def scaled(self, duration: str | float) -> float:
        """Clock seconds for a name in the table of durations, or for real-world seconds."""
        seconds = self.durations[duration] if isinstance(duration, str) else duration
        return seconds * self.time_scale

    def after(self, duration: str | float, event: Callable[[], object]) -> None:
        heapq.heappush(self._events, (self.now + self.scaled(duration), next(self._order), event))

    def advance(self, now: float) -> None:
        while self._events and self._events[0][0] <= now:
            self.now, _, event = heapq.heappop(self._events)
            event()
        self.now = max(self.now, now)

    def unix_time(self) -> float:
        return self.now + self._unix_offset

    def timestamp(self, layout: str = "%Y-%m-%dT%H:%M:%SZ", ahead: float = 0) -> str:
        return datetime.fromtimestamp(self.unix_time() + ahead, UTC).strftime(layout)

    def hex(self, digits: int) -> str:
        return f"{self.random.getrandbits(4 * digits):0{digits}x}"

    def uuid(self) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def add(self, thing: ThingT) -> ThingT:
        """Enter an object in the inventory. Its id must be unique in the whole cloud."""
        if self.hide_new_for:
            thing.hidden_until = self.now + self.scaled(self.hide_new_for)
        if thing.usable:
            thing.usable_at = self.now
        self.things[thing.id] = thing
        return thing

    def remove(self, thing: Thing) -> None:
        thing.usable = False
        if self.exists(thing):
            del self.things[thing.id]

    def exists(self, thing: Thing) -> bool:
        return self.things.get(thing.id) is thing

    def visible(self, thing: Thing) -> bool:
        """Reads must leave out what is not visible yet. Its name is taken all the same."""
        return thing.hidden_until <= self.now

    def set_usable(self, thing: Thing, usable: bool) -> None:
        if usable and not thing.usable:
            thing.usable_at = self.now
        thing.usable = usable

"""Where each schedule of each target stands, and what became of its latest slots."""

import json
from dataclasses import dataclass, field
from typing import Any

from .keys import key
from .store import Store


@dataclass(frozen=True)
class ScheduleState:
    lane: str
    name: str
    version: str = ""  # empty until a worker has seen the schedule
    handled_to: float = 0  # no slot at or before this time fires any more
    run: str = ""  # the latest that it started
    checking: float | None = None  # the slot whose drift check has no verdict yet

    @classmethod
    def read(cls, store: Store, lane: str, name: str) -> "ScheduleState":
        stored = store.redis.hgetall(key("schedule", lane, name))
        return cls(
            lane,
            name,
            stored.get("version", ""),
            float(stored.get("handled_to", 0)),
            stored.get("run", ""),
            float(stored["checking"]) if "checking" in stored else None,
        )


@dataclass
class Turn:
    """One worker's decision. A script raises `Fenced` if another's was stored since `state`."""

    state: ScheduleState
    handled_to: float
    slots: list[dict[str, Any]] = field(default_factory=list)
    verdict: dict[str, Any] | None = None  # takes the place of the slot that is being checked
    notices: list[str] = field(default_factory=list)

    def script_argument(self) -> dict[str, Any]:
        return {
            "schedule": f"{self.state.lane}:{self.state.name}",
            "lane": self.state.lane,
            "version": self.state.version,
            "handled_to": repr(self.handled_to),
            "slots": self.slots,
            "notices": self.notices,
        } | ({"verdict": self.verdict} if self.verdict else {})


def lanes_of(store: Store, name: str) -> list[str]:
    """The targets for which a worker has seen this schedule."""
    known = (each.rpartition(":") for each in store.redis.smembers(key("schedules")))
    return sorted(lane for lane, _, schedule in known if schedule == name)


def slots(store: Store, lane: str, name: str) -> list[dict[str, Any]]:
    """Newest first."""
    return [json.loads(each) for each in store.redis.lrange(key("slots", lane, name), 0, -1)]

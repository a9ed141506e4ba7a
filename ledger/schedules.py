"""Where each schedule of each target stands, and what became of its latest slots.

A slot is a time at which a schedule is due. A turn is one worker's decision about due slots.
"""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from .keys import key
from .store import Store

_EDITION = "edition:"  # starts the name of a field in the schedule's hash
_MOST_EDITIONS = 10


@dataclass(frozen=True)
class Edition:
    """A schedule as one version of the file has it, and when workers held that version."""

    id: str
    rank: int  # higher for one that the ledger saw first at a later time
    first_seen: float
    taken_up: float  # when a worker last started with it
    seen: float  # when a worker last said that it has it
    since: float = 0  # only later slots fire
    timing: str = ""  # stands for the expression and the time zone
    timed_since: float = 0  # earlier than `since` if an edit left those two alone

    @property
    def age_order(self) -> tuple[int, str]:
        return self.rank, self.id


@dataclass(frozen=True)
class ScheduleState:
    lane: str
    name: str
    version: str = ""  # empty until a worker has seen the schedule
    handled_to: float = 0  # no slot at or before this time fires any more
    run: str = ""  # the latest that it started
    checking: float | None = None  # the slot whose drift check has no verdict yet
    editions: dict[str, Edition] = field(default_factory=dict)

    @classmethod
    def read(cls, store: Store, lane: str, name: str) -> "ScheduleState":
        stored = store.redis.hgetall(key("schedule", lane, name))
        noted = (json.loads(text) for each, text in stored.items() if each.startswith(_EDITION))
        return cls(
            lane,
            name,
            stored.get("version", ""),
            float(stored.get("handled_to", 0)),
            stored.get("run", ""),
            float(stored["checking"]) if "checking" in stored else None,
            {each["id"]: Edition(**each) for each in noted},
        )


@dataclass
class Turn:
    """One worker's decision. A script raises `Fenced` if another's was stored since `state`."""

    state: ScheduleState
    handled_to: float
    slots: list[dict[str, Any]] = field(default_factory=list)
    verdict: dict[str, Any] | None = None  # takes the place of the slot that is being checked
    # Each has `notice`, and a name in `once`: several accounts' workers may give the same one.
    notices: list[dict[str, str]] = field(default_factory=list)

    def script_argument(self) -> dict[str, Any]:
        return {
            "schedule": f"{self.state.lane}:{self.state.name}",
            "lane": self.state.lane,
            "version": self.state.version,
            "handled_to": repr(self.handled_to),
            "slots": self.slots,
            "notices": self.notices,
        } | ({"verdict": self.verdict} if self.verdict else {})


def pass_turn(store: Store, turn: Turn) -> None:
    """Store a decision that starts no run."""
    store.call("pass_turn", turn=turn.script_argument())


def note_edition(store: Store, state: ScheduleState, edition: Edition) -> ScheduleState:
    """This leaves `version` alone, so it does not make another worker's decision stale."""
    name, editions = key("schedule", state.lane, state.name), state.editions | {edition.id: edition}
    store.redis.hset(name, _EDITION + edition.id, json.dumps(asdict(edition)))
    others = sorted(editions.keys() - {edition.id}, key=lambda each: editions[each].seen)
    for oldest in others[:-_MOST_EDITIONS]:
        store.redis.hdel(name, _EDITION + oldest)
    return replace(state, editions=editions)


def names_in(store: Store, lane: str) -> list[str]:
    """The schedules that a worker for this target has ever seen."""
    known = store.redis.smembers(key("schedules"))
    return sorted(each.removeprefix(f"{lane}:") for each in known if each.startswith(f"{lane}:"))


def lanes_of(store: Store, name: str) -> list[str]:
    """The targets for which a worker has seen this schedule."""
    known = (each.partition(":") for each in store.redis.smembers(key("schedules")))
    return sorted(lane for lane, _, schedule in known if schedule == name)


def slots(store: Store, lane: str, name: str) -> list[dict[str, Any]]:
    """Newest first."""
    return [json.loads(each) for each in store.redis.lrange(key("slots", lane, name), 0, -1)]

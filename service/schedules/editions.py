"""Which edition of a schedule fires, and from when.

Each edit makes a new edition, and workers note in the ledger the one that their file holds. While
their files differ, as in a rolling restart, the newest edition that is still held fires.
"""

from dataclasses import replace

from ...digests import digest
from ...ledger import schedules
from ...ledger.schedules import Edition, ScheduleState
from ...ledger.store import Store
from ..configuration.loading import Configuration
from ..configuration.sections import Schedule
from .times import GRACE_SECONDS, slots_after

NOTE_SECONDS = 5
HELD_SECONDS = 4 * NOTE_SECONDS
LEFT_OUT = "none"  # the edition of a worker whose file lacks the schedule


def edition_id(schedule: Schedule, configuration: Configuration) -> str:
    # Without defaults, so that a field that a later release adds is no edit.
    meaning = schedule.model_dump(mode="json", exclude_defaults=True)
    if schedule.account:
        meaning["account"] = configuration.account_id(schedule.account)
    if named := configuration.stacks.get(str(schedule.params.get("stack"))):
        meaning["stack"] = named.model_dump(mode="json", exclude_defaults=True)
    return digest(meaning)[:16]


def in_force(state: ScheduleState, now: float) -> Edition | None:
    """None if no live worker has the schedule."""
    held = (each for each in _written(state) if now - each.seen < HELD_SECONDS)
    return max(held, key=lambda each: each.age_order, default=None)


def slots_begin(state: ScheduleState, edition: Edition) -> float:
    """An edition has no slots from before its times were set, or while a newer one was held."""
    newer = (each.seen for each in _written(state) if each.age_order > edition.age_order)
    return max(state.handled_to, edition.timed_since, *newer)


class Editions:
    """Those that one worker holds."""

    def __init__(self, store: Store, configuration: Configuration) -> None:
        self._store, self._configuration = store, configuration
        self._taken_up: set[tuple[str, str]] = set()

    def hold(self, schedule: Schedule, state: ScheduleState, now: float) -> ScheduleState:
        own_id = edition_id(schedule, self._configuration)
        own = state.editions.get(own_id)
        if not own or (self._is_first(state) and _was_withdrawn(state, own)):
            timing = digest([schedule.cron, schedule.timezone])[:16]
            since = 0 if self._carries_on(schedule, state) else now
            last = max(state.editions.values(), key=lambda e: (e.seen, e.rank), default=None)
            timed_since = last.timed_since if last and last.timing == timing else since
            own = own or _new(state, own_id, now)
            own = replace(own, timing=timing, since=since, timed_since=timed_since)
        return self._note(state, own, now)

    def leave_out(self, state: ScheduleState, now: float) -> None:
        """So that a schedule which is removed, and later put back, has no slots in between."""
        own = state.editions.get(LEFT_OUT) or _new(state, LEFT_OUT, now)
        says_enough = LEFT_OUT in state.editions and all(
            own.seen > each.seen + GRACE_SECONDS for each in _written(state)
        )
        if not says_enough:
            self._note(state, own, now)

    def _is_first(self, state: ScheduleState) -> bool:
        return (state.lane, state.name) not in self._taken_up

    def _note(self, state: ScheduleState, own: Edition, now: float) -> ScheduleState:
        if self._is_first(state):
            own = replace(own, taken_up=now)
        if own != state.editions.get(own.id) or abs(now - own.seen) >= NOTE_SECONDS:
            state = schedules.note_edition(self._store, state, replace(own, seen=now))
        self._taken_up.add((state.lane, state.name))
        return state

    def _carries_on(self, schedule: Schedule, state: ScheduleState) -> bool:
        """The first edition begins where the state stands.

        State from before editions were noted can show an edit only by its latest slot.
        """
        if state.editions:
            return False
        latest = (each["at"] for each in schedules.slots(self._store, state.lane, state.name)[:1])
        return all(next(slots_after(schedule, at - 1), None) == at for at in latest)


def _written(state: ScheduleState) -> list[Edition]:
    return [each for each in state.editions.values() if each.id != LEFT_OUT]


def _new(state: ScheduleState, edition: str, now: float) -> Edition:
    rank = max((each.rank for each in state.editions.values()), default=0) + 1
    return Edition(edition, rank, first_seen=now, taken_up=now, seen=now)


def _was_withdrawn(state: ScheduleState, own: Edition) -> bool:
    """Whether workers ran another file in its place, as opposed to restarting or being down."""
    return any(
        (other.taken_up, other.rank) > (own.seen, own.rank) or other.seen > own.seen + GRACE_SECONDS
        for other in state.editions.values()
    )

"""The last and next runs of each schedule."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from ..ledger import reading, schedules
from ..ledger.store import Store
from ..ledger.target import Target
from .configuration import Configuration
from .configuration_models import Schedule
from .models import RunState
from .schedule_times import local_time, slots_after


class Slot(BaseModel):
    at: datetime
    outcome: Literal["started", "skipped", "missed", "failed", "checking", "drift", "no_drift"]
    detail: str = ""
    run: str | None = None
    state: RunState | None = None  # of a run that was started, until it expires


class ScheduleStatus(BaseModel):
    name: str
    cron: str
    timezone: str
    action: str
    account: str | None  # None until a worker that has signed in has seen the schedule
    next: datetime | None
    last: Slot | None
    history: list[Slot]  # newest first


def schedule_statuses(
    store: Store, configuration: Configuration, any_account: Target
) -> list[ScheduleStatus]:
    """One for each schedule and each account of this cloud that it has been seen in."""
    return [
        _status(store, schedule, lane)
        for schedule in configuration.schedules
        for lane in _lanes(store, schedule, any_account.lane)
    ]


def _lanes(store: Store, schedule: Schedule, any_account: str) -> list[str]:
    seen = schedules.lanes_of(store, schedule.name)
    return [lane for lane in seen if lane.startswith(any_account)] or [any_account]


def _status(store: Store, schedule: Schedule, lane: str) -> ScheduleStatus:
    history = [
        Slot.model_validate(each | {"at": local_time(schedule, each["at"])})
        for each in schedules.slots(store, lane, schedule.name)
    ]
    for slot in history:
        if slot.outcome == "started" and slot.run:
            slot.state = reading.run_field(store, slot.run, "state")  # pyright: ignore[reportAttributeAccessIssue]
    coming = next(slots_after(schedule, store.now()), None)
    return ScheduleStatus(
        **schedule.model_dump(include={"name", "cron", "timezone", "action"}),
        account=Target.of_lane(lane).account or None,
        next=local_time(schedule, coming) if coming else None,
        last=history[0] if history else None,
        history=history,
    )

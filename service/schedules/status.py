"""The last and next runs of each schedule."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from ...errors import InvalidInput
from ...ledger import reading, schedules
from ...ledger.schedules import ScheduleState
from ...ledger.store import Store
from ...ledger.target import NO_ACCOUNT, Target
from ..configuration.sections import Schedule
from ..runs.models import RunState
from ..runs.run_service import RunService
from .editions import edition_id, in_force
from .requests import accounts_that_shared, scheduled_request, stated_account, which_account
from .times import local_time, slots_after


class Slot(BaseModel):
    at: datetime
    outcome: Literal[
        "started", "skipped", "missed", "failed", "checking", "drift", "no_drift", "asleep"
    ]
    detail: str = ""
    run: str | None = None
    state: RunState | None = None  # of a run that was started, until it expires


class ScheduleStatus(BaseModel):
    name: str
    cron: str
    timezone: str
    action: str
    account: str | None  # its name, or else its id; None until it is stated or a worker has it
    region: str | None  # None if the stack's file cannot be read here
    problem: str | None  # why it would not fire as it is written, and what to do
    next: datetime | None
    last: Slot | None
    history: list[Slot]  # newest first


def schedule_statuses(service: RunService, account: str | None = None) -> list[ScheduleStatus]:
    """One for each schedule. If it names no account, one for each that it has been seen in."""
    wanted = None if account is None else service.targeting.account_id(account)
    return [
        status
        for schedule in service.configuration.schedules
        for account_id, status in _statuses(service, schedule)
        if wanted in (None, account_id)
    ]


def _statuses(service: RunService, schedule: Schedule) -> Iterator[tuple[str, ScheduleStatus]]:
    store, configuration = service.store, service.configuration
    any_account, request = service.targeting.any_account, None
    with suppress(InvalidInput):  # the stack's file need only be where the workers are
        request = scheduled_request(schedule, configuration, service.settings.region)
    stated = stated_account(schedule, configuration, request)
    lanes = schedules.lanes_of(store, schedule.name)
    seen = [Target.of_lane(lane).account for lane in lanes if lane.startswith(any_account.lane)]
    keyless = bool(request and (request.rollout or not request.needs_account))
    seen = [NO_ACCOUNT] if keyless else [account for account in seen if account != NO_ACCOUNT]
    own_edition, now = edition_id(schedule, configuration), store.now()
    for account in [stated] if stated and not keyless else seen or [""]:
        state = ScheduleState.read(store, replace(any_account, account=account).lane, schedule.name)
        accounts = service.targeting.accounts()
        if account:
            accounts |= accounts_that_shared(store, state, own_edition)
        coming, problem = next(slots_after(schedule, now), None), None
        if request and not (stated or keyless) and len(accounts) > 1:
            coming, problem = None, which_account(schedule, configuration, accounts)
        elif not state.version:
            problem = (
                f"No worker has taken up {schedule.name}. Start `moorage up` or `moorage worker` "
                "with this MOORAGE_CONFIG and the account's key, or restart those that run."
            )
        elif (held := in_force(state, now)) and held.id != own_edition:
            problem = (
                f"Workers fire {schedule.name} as another version of the file has it. "
                "Restart them all with this one."
            )
        history = _history(store, schedule, state.lane)
        status = ScheduleStatus(
            **schedule.model_dump(include={"name", "cron", "timezone", "action"}),
            account=configuration.account_name(stated or "" if keyless else account) or None,
            region=request.region if request else schedule.region,
            problem=problem,
            next=local_time(schedule, coming) if coming else None,
            last=history[0] if history else None,
            history=history,
        )
        yield account, status


def _history(store: Store, schedule: Schedule, lane: str) -> list[Slot]:
    history = [
        Slot.model_validate(each | {"at": local_time(schedule, each["at"])})
        for each in schedules.slots(store, lane, schedule.name)
    ]
    for slot in history:
        if slot.outcome == "started" and slot.run and (run := reading.run(store, slot.run)):
            slot.state = run.state  # pyright: ignore[reportAttributeAccessIssue]
    return history

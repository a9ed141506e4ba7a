"""One run, with one page of its operations, however many it has."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass

from ...ledger import reading
from ...ledger.console import browsing
from ...ledger.console.browsing import Outlined
from ...ledger.leases import StoredOperation
from ...ledger.states import RunState
from ..runs import views
from ..runs.models import Event, Operation, Run
from ..runs.run_service import RunService
from .writes import Write, writes_of

ROWS_ON_A_PAGE = 50
MOST_STUCK = 5
_LATEST_EVENTS = 100


@dataclass(frozen=True)
class Wanted:
    """Which operations to show."""

    state: str = ""  # or `begun`, for any but pending
    text: str = ""
    page: int = 1
    size: int = ROWS_ON_A_PAGE


@dataclass(frozen=True)
class Row:
    number: int
    operation: Operation
    writes: list[Write]
    remarks: list[Event]  # warnings, and the deaths of its workers
    in_doubt: bool


@dataclass(frozen=True)
class Sheet:
    run: Run  # its `operations` may be only some
    is_plan: bool  # it only plans
    rows: list[Row]  # destructive ones first
    stuck: list[Row]  # the first that have failed or are in doubt, whatever the page
    matching: int
    page: int
    counts: Counter[str]  # of all its operations, by state
    destructive: int
    history: list[Event]  # the latest of the run as a whole
    moment: int  # how many events it had before any of this was read


def sheet_of(service: RunService, run_id: str, wanted: Wanted) -> Sheet:
    store = service.store
    moment = browsing.event_count(store, run_id)
    stored = service.stored(run_id)
    outline = browsing.outline(store, run_id, stored.operations)
    stuck = [n for n, each in enumerate(outline) if each.state in ("failed", "paused")]
    stuck = sorted(stuck, key=lambda n: outline[n].state != "paused")[:MOST_STUCK]
    if stored.state == RunState.PAUSED:
        outline = [e._replace(state="paused") if e.state == "running" else e for e in outline]
    matching = _matching(outline, wanted)
    page = max(1, min(wanted.page, -(-len(matching) // wanted.size)))
    shown = matching[(page - 1) * wanted.size :][: wanted.size]

    summary = service.summary_of(stored)
    is_whole = len(outline) <= ROWS_ON_A_PAGE or summary.rollout is not None
    numbers = range(len(outline)) if is_whole else sorted({*shown, *stuck})
    read = reading.some_operations(store, run_id, numbers)
    run = views.run_from(store, stored, summary, [*read.values()], whole=is_whole)
    operations = dict(zip(read, run.operations, strict=True))

    events: dict[int | None, list[Event]] = defaultdict(list)
    for event in browsing.some_events(store, run_id, [*shown, *stuck]):
        number = event.get("operation", "")
        events[int(number) if number.isdecimal() else None].append(Event.model_validate(event))

    def rows(numbers: list[int]) -> list[Row]:
        return [_row(n, operations[n], read[n], events[n]) for n in numbers if n in read]

    latest = service.stored(run_id)
    if (latest.plan_hash, latest.operations) != (stored.plan_hash, stored.operations):
        return sheet_of(service, run_id, wanted)  # or one plan's rows would carry another's hash
    return Sheet(
        run=run,
        is_plan=stored.dry_run,
        rows=rows(shown),
        stuck=rows(stuck),
        matching=len(matching),
        page=page,
        counts=Counter(each.state for each in outline),
        destructive=sum(each.destructive for each in outline),
        history=events[None][-_LATEST_EVENTS:],
        moment=moment,
    )


def _matching(outline: list[Outlined], wanted: Wanted) -> list[int]:
    text = wanted.text.strip().lower()
    numbers = (
        number
        for number, each in enumerate(outline)
        if wanted.state in ("", each.state, "" if each.state == "pending" else "begun")
        if text in each.resource.lower()
    )
    return sorted(numbers, key=lambda number: not outline[number].destructive)


def _row(number: int, operation: Operation, stored: StoredOperation, events: list[Event]) -> Row:
    remarks = [e for e in events if e.type in ("operation.warning", "operation.recovered")]
    in_doubt = json.loads(stored.intent or "{}").get("in_doubt", False) and not stored.assume
    return Row(number, operation, writes_of(operation, events), remarks, in_doubt)

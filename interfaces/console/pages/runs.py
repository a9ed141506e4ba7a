"""What needs a person, the list of runs, and one run."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Literal, get_args

from fastapi import Query, Request, Response
from fastapi.responses import PlainTextResponse

from ....errors import NotFound
from ....sdk.registry import ACTIONS
from ....service.console.access import GUARD, ConsoleAccess, Search
from ....service.console.sheets import Sheet, Wanted
from ....service.runs.models import STACK_ACTIONS, RunState, RunSummary
from ....workflows.model.rollouts.progress import ROLLOUT
from ..rendering import MOST_WAITING, POLL_HEADER, page
from ..routing import page_router
from ..site import site_of
from ..visitors import SignedIn

router = page_router("")

RUNS_ON_A_PAGE = 50
ROWS_ON_A_CARD = 4

Text = Annotated[str, Query(max_length=300)]


@dataclass(frozen=True)
class Shown:
    """A run as it stands for one visitor."""

    sheet: Sheet
    buttons: set[str]
    gives_verdicts: bool
    is_requester: bool
    plan_changed: bool  # since this page was opened
    stranded: str | None
    parent: str | None  # its rollout, if they may see that

    def bar(self, start: datetime | None, end: datetime | None) -> tuple[float, float]:
        """Where it lies on the page's timeline, and its width, in percent."""
        first, last = self.span
        if not (start and first and last):
            return 0, 0
        total = max((last - first).total_seconds(), 0.001)
        left = min(max((start - first).total_seconds() / total * 100, 0), 99)
        width = ((end or last) - start).total_seconds() / total * 100
        return round(left, 1), round(min(max(width, 1), 100 - left), 1)

    @property
    def span(self) -> tuple[datetime | None, datetime | None]:
        """From the first operation's start: a long wait for approval would squeeze the bars."""
        begun = [row.operation for row in self.sheet.rows if row.operation.started_at]
        now = self.sheet.run.stopped_at or datetime.now(UTC)
        first = min((op.started_at or now for op in begun), default=None)
        return first, max((op.ended_at or now for op in begun), default=None)


def shown(request: Request, access: ConsoleAccess, run_id: str, wanted: Wanted) -> Shown:
    sheet = access.sheet(run_id, wanted)
    run = sheet.run
    seen = dict(re.findall(r"(\w+):(\w+)", request.headers.get(POLL_HEADER, "")))
    return Shown(
        sheet,
        buttons=set() if sheet.is_plan else access.buttons(run),
        gives_verdicts=bool(sheet.stuck) and access.may_give_verdict(run),
        is_requester=run.state == "awaiting_approval" and access.is_requester(run),
        plan_changed=seen.get(run.id, run.plan_hash) != run.plan_hash,
        stranded=None if run.stopped else access.why_no_worker(run.id),
        parent=run.parent if access.can_open(run.parent) else None,
    )


@router.get("/")
def needs_you(request: Request, visitor: SignedIn) -> Response:
    access, catalog = visitor.access, site_of(request).catalog
    waiting = access.waiting_for_people(catalog, MOST_WAITING + 1)
    groups: dict[str, list[Shown]] = {
        name: [] for name in ("Approvals", "Doubts", "Paused", "Failures", "Stranded")
    }
    for sort, runs in waiting.items():
        for run in runs[:MOST_WAITING]:
            try:
                card = shown(request, access, run.id, Wanted(size=ROWS_ON_A_CARD))
            except NotFound:  # it has just expired
                continue
            groups[_group_of(sort, run)].append(card)
    running = access.search(catalog, Search(state="running"), 10)
    return page(request, "needs_you", waiting=waiting, groups=groups, running=running)


def _group_of(sort: str, run: RunSummary) -> str:
    if sort == "paused":
        return "Doubts" if run.pause_reason == "doubt" else "Paused"
    return {"awaiting_approval": "Approvals", "failed": "Failures", "stranded": "Stranded"}[sort]


@router.get("/console/runs")
def run_list(
    request: Request,
    visitor: SignedIn,
    q: Text = "",
    state: Literal[RunState, ""] = "",
    action: Text = "",
    account: Text = "",
    name: Text = "",
    before: Text = "",
) -> Response:
    access, search = visitor.access, Search(q, state, action, account, name, before)
    found = access.search(site_of(request).catalog, search, RUNS_ON_A_PAGE + 1)
    return page(
        request,
        "runs",
        runs=found[:RUNS_ON_A_PAGE],
        has_more=len(found) > RUNS_ON_A_PAGE,
        filters={"q": q, "state": state, "action": action, "account": account, "name": name},
        states=get_args(RunState),
        actions=[*STACK_ACTIONS, ROLLOUT, GUARD, *ACTIONS],
        accounts=access.account_names(),
    )


@router.get("/console/runs/{run_id}")
def run_page(
    request: Request,
    visitor: SignedIn,
    run_id: str,
    state: Text = "",
    q: Text = "",
    number: Annotated[int, Query(alias="page")] = 1,
) -> Response:
    access, wanted = visitor.access, Wanted(state, q, number)
    it = shown(request, access, run_id, wanted)
    run = it.sheet.run
    is_own = run.requested_by == access.grant.name and access.has_role("operator")
    may_start = it.sheet.is_plan and is_own and not run.parent
    return page(request, "run", it=it, wanted=wanted, may_start=may_start)


@router.get("/console/runs/{run_id}/report")
def rollout_report(visitor: SignedIn, run_id: str) -> Response:
    return PlainTextResponse(visitor.access.report(run_id))

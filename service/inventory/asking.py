"""The caller's half of `moorage clusters`: it asks one worker for each account, and gathers."""

import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ...errors import NotFound, Unavailable
from ...ledger import reading, surveys
from ...ledger.states import RunState
from ...ledger.store import LEDGER_FAILURES, Store
from ...ledger.target import Target
from ...sdk.clusters import locked_clusters
from ...suggestions import quoted
from ...transport.calls import CallFailed
from ...workflows.model.access_scope import OR_OUT_OF_REACH, AccessScope
from ..runs.models import RunSummary
from .models import ClusterStatus, Question, Reply, RunInCluster, Selection

if TYPE_CHECKING:
    from ..runs.run_service import RunService

LOOK_SECONDS = 0.03
STARTING_SECONDS = 60.0  # for a worker that is starting, or signing in
SILENCE_SECONDS = 10.0  # then the worker is taken for dead, and the question is put again
MOST_TRIES = 3
_AT_WORK = (RunState.RUNNING, RunState.PAUSED, RunState.QUEUED, RunState.AWAITING_APPROVAL)

Progress = Callable[[int, int], None]  # how many clusters are read, of those known so far


@dataclass(frozen=True)
class Viewer:
    """What a caller may see. By default, everything."""

    accounts: Collection[str] | None = None
    reach: AccessScope | None = None
    sees_run: Callable[[RunSummary], bool] = lambda _: True


def clusters(
    service: "RunService",
    selection: Selection,
    viewer: Viewer,
    progress: Progress | None = None,
    starting: Collection[str] = (),
) -> list[ClusterStatus]:
    """`starting` has the accounts for which the caller has just started a worker."""
    question = Question(selection=selection, region=service.settings.region, reach=viewer.reach)
    report = progress or (lambda read, total: None)
    accounts, rows = _accounts(service, selection, viewer)
    served = _served(service, accounts, starting, report)
    if not served and not rows and not reading.live_workers(service.store):
        raise Unavailable(
            "No worker is running, and only workers read the cloud. Start `moorage worker`."
        )
    if selection.account is None and viewer.accounts is None:
        accounts |= served
    lanes = {each: replace(service.targeting.any_account, account=each).lane for each in accounts}
    asked = {each: _Asked(service.store, lanes[each], question) for each in accounts & served}
    _gather(list(asked.values()), report)
    if not accounts and not rows and viewer.accounts is None:
        lanes[""] = service.targeting.any_account.lane  # so that a row says why there is none
    for account, lane in lanes.items():
        found = asked[account].rows if account in asked else [_unserved(service, lane, viewer)]
        name = service.targeting.account_name(account)
        rows += (row.model_copy(update={"account": name, "account_id": account}) for row in found)
    if selection.names_one and not rows and not _narrowed(selection):
        limited = viewer.reach or viewer.accounts is not None
        raise NotFound(
            f"There is no cluster {quoted(selection.name or '')}. `moorage clusters` lists them."
            + (f" {OR_OUT_OF_REACH}" if limited else "")
        )
    add_runs(service, rows, viewer)
    return sorted(rows, key=lambda row: (row.account, row.name, row.region))


def _narrowed(selection: Selection) -> bool:
    """Whether a cluster of that name may exist, and have been left out."""
    return bool(selection.outdated or selection.tags or selection.version)


def _accounts(
    service: "RunService", selection: Selection, viewer: Viewer
) -> tuple[set[str], list[ClusterStatus]]:
    """The ids of those to list, and a marked row if the caller's own key does not sign in."""
    targeting = service.targeting
    if selection.account is not None:
        return {targeting.account_id(selection.account, viewer.accounts)}, []
    if viewer.accounts is not None:
        return {*viewer.accounts}, []
    accounts = targeting.accounts()
    if targeting.has_own_key and not targeting.serves_others:
        try:
            accounts.add(targeting.own_account())
        except CallFailed as error:
            return accounts, [ClusterStatus(error=str(error))]
    return accounts, []


def _served(
    service: "RunService", accounts: set[str], starting: Collection[str], report: Progress
) -> set[str]:
    """The accounts that workers serve, once those that are about to have had time to."""
    nowhere, deadline = service.targeting.any_account.lane, time.monotonic() + STARTING_SECONDS
    while True:
        served = service.targeting.served()
        # A worker is in the lane without an account while one of its keys has not signed in.
        unsigned = [each for each in reading.live_workers(service.store) if each.lane == nowhere]
        if unsigned:
            awaited = not all(each.problem for each in unsigned)
        else:
            awaited = bool({*starting} & (accounts - served))
        if not awaited or (accounts and accounts <= served) or time.monotonic() > deadline:
            return served
        report(0, 0)
        time.sleep(LOOK_SECONDS)


def _unserved(service: "RunService", lane: str, viewer: Viewer) -> ClusterStatus:
    text = "No worker has a key for this account. Start `moorage worker` with one."
    if viewer.accounts is None:  # a worker's problem may name another account
        nowhere = replace(Target.of_lane(lane), account="").lane
        workers = (each for each in reading.live_workers(service.store) if each.lane == nowhere)
        problems = {f"A worker cannot sign in: {each.problem}" for each in workers if each.problem}
        text = " ".join([text, *sorted(problems)])
    return ClusterStatus(error=text)


@dataclass
class _Asked:
    """The question for one account, and what has come back."""

    store: Store
    lane: str
    question: Question
    rows: list[ClusterStatus] = field(default_factory=list)
    read: int = 0
    total: int = 0
    answered: bool = False
    _survey: str = ""
    _tries: int = 0
    _heard_at: float = 0

    def look(self) -> None:
        if self._survey:
            for reply in map(Reply.model_validate_json, surveys.replies(self.store, self._survey)):
                self.rows += reply.rows
                self.read += reply.read
                self.total = self.total if reply.total is None else reply.total
                self.answered, self._heard_at = reply.last, time.monotonic()
            if self.answered or time.monotonic() - self._heard_at < SILENCE_SECONDS:
                return
            self.withdraw()
        if self._tries == MOST_TRIES:
            text = "The workers for this account do not answer. See their logs, and upgrade them."
            self.rows.append(ClusterStatus(error=text))
            self.answered = True
            return
        self.rows, self.read, self._tries = [], 0, self._tries + 1
        self._survey, self._heard_at = secrets.token_hex(8), time.monotonic()
        surveys.ask(self.store, self.lane, self._survey, self.question.model_dump_json())

    def withdraw(self) -> None:
        with suppress(*LEDGER_FAILURES):  # it would expire anyway
            surveys.withdraw(self.store, self._survey)


def _gather(asked: list[_Asked], report: Progress) -> None:
    try:
        while waiting := [each for each in asked if not each.answered]:
            for each in waiting:
                each.look()
            report(sum(each.read for each in asked), sum(each.total for each in asked))
            if not all(each.answered for each in waiting):
                time.sleep(LOOK_SECONDS)
    finally:
        for each in asked:
            each.withdraw()


def add_runs(service: "RunService", rows: list[ClusterStatus], viewer: Viewer) -> None:
    """A run works in the clusters that its plan locks."""
    at_work: dict[tuple[str, str, str], list[RunInCluster]] = defaultdict(list)
    for state in _AT_WORK:
        for run in reading.oldest_runs(service.store, state):
            target = Target.of_lane(run.lane)
            locked = locked_clusters(reading.locks_of(service.store, run.id) or {})
            ours = target.cloud == service.settings.cloud_id
            if locked and ours and viewer.sees_run(service.summary_of(run)):
                shown = RunInCluster(id=run.id, action=run.action, state=run.state)
                for region, name in locked:
                    at_work[target.account, region, name].append(shown)
    for row in rows:
        row.runs = at_work.get((row.account_id, row.region, row.name), [])

"""What one signed-in person may see and press. Each read is limited as the API's are."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from heapq import merge
from itertools import dropwhile, groupby, islice

from ...errors import Conflict, Forbidden, InvalidInput, MoorageError, NotFound
from ...ledger import reading
from ...ledger.console import browsing
from ...ledger.console.browsing import Label
from ...ledger.states import ENDED, PauseReason, RunState
from ...ledger.target import NO_ACCOUNT
from ...sdk.clusters import CLUSTER_ID
from ...sdk.registry import ACTIONS, action_named
from ...workflows.model.request import Request
from ...workflows.model.rollouts.progress import ROLLOUT
from ..access.permissions import ROLES, GrantedService
from ..configuration.loading import SCHEDULED_STACK_ACTIONS
from ..configuration.sections import Schedule
from ..inventory import asking
from ..inventory.models import ClusterStatus, Selection
from ..runs.models import STACK_ACTIONS, Run, RunSummary
from ..runs.run_service import explained
from ..runs.starting import Start
from ..runs.stranding import stranded_runs
from ..schedules.requests import scheduled_request
from ..schedules.status import ScheduleStatus, Slot, schedule_statuses
from .catalog import Catalog, Listing
from .sheets import Sheet, Wanted, sheet_of

GUARD = "guard"  # the action of a write that `moorage guard` saw through
_RUNS_IN_A_READ = 60
# After any of these, what a person read before pressing Resume may no longer hold.
_TURNS = ("run.running", "run.planning", "run.amended", "run.paused", "run.failed")


@dataclass(frozen=True)
class Search:
    text: str = ""  # words, each part of a name, an action or a requester; or a run's id
    state: str = ""
    action: str = ""
    account: str = ""
    name: str = ""  # the whole name of a stack or a cluster
    before: str = ""  # a run's id


class ConsoleAccess(GrantedService):
    @property
    def is_limited(self) -> bool:
        return self._limited or self._accounts is not None

    def has_role(self, role: str) -> bool:
        return ROLES.index(self.grant.role) >= ROLES.index(role)

    def account_names(self) -> list[str]:
        known = self._accounts
        if known is None:
            known = explained(self._service.targeting.accounts)()
        return sorted(map(self._configuration.account_name, known))

    def actions(self) -> list[str]:
        """Those that this person may start."""
        if not self.has_role("operator") or (self._limited and not self.grant.clusters):
            return []
        return [name for name in ACTIONS if not self._limited or action_named(name).scope]

    def may_act_on(self, cluster: ClusterStatus) -> str | None:
        """The name or id by which this person may name it in an action."""
        return next((n for n in (cluster.name, cluster.id) if self._lists("cluster", n)), None)

    @explained
    def search(self, catalog: Catalog, search: Search, limit: int) -> list[RunSummary]:
        """Newest first."""
        return self._search(catalog.current(), search, limit)

    def _search(self, listing: Listing, search: Search, limit: int) -> list[RunSummary]:
        store, words = self._service.store, search.text.lower().split()
        account = None
        if search.account:
            account = self._service.targeting.account_id(search.account, self._accounts)

        def fits(label: Label) -> bool:
            said = f"{label.action} {label.subject} {label.requested_by}".lower()
            return (
                all(word in said for word in words)
                and search.action in ("", label.action)
                and (account is None or label.account in ("", account))
                and self._may_see(label)
            )

        # Most runs have succeeded, so that state's index would narrow nothing.
        is_narrow = search.state not in ("", RunState.SUCCEEDED)
        among = browsing.serials_in(store, search.state) if is_narrow else None
        serials = iter(()) if search.name else listing.find(fits, among)
        if exact := search.name or search.text.strip():
            _, of_that_id = browsing.count_and_serial(store, exact.lower())
            named = browsing.serials_listed_as(store, exact)
            merged = merge(serials, named, [int(of_that_id)] if of_that_id else [], reverse=True)
            serials = (serial for serial, _ in groupby(merged))
        if search.before:
            serials = dropwhile(self._serial_of(search.before).__le__, serials)
        ids = listing.ids_of(serials)
        found = (
            self._service.summary_of(run)
            for page in iter(lambda: list(islice(ids, min(limit, _RUNS_IN_A_READ))), [])
            for run in reading.runs(store, page)
            if search.state in ("", run.state) and search.action in ("", run.action)
            if account in (None, run.account)
        )
        return list(islice(filter(self._sees, found), limit))

    def _serial_of(self, run_id: str) -> int:
        return self._service.stored(self.summary(run_id).id).serial or 0

    def _may_see(self, label: Label) -> bool:
        """False only where `_sees` is certain to be, which costs a few reads for each run."""
        if label.action == ROLLOUT:
            return True
        if label.account and not self._reaches(label.account):
            return False
        if label.action in STACK_ACTIONS:
            return self._lists("stack", label.subject) or bool(label.parent)
        is_id = self.grant.clusters and CLUSTER_ID.fullmatch(label.subject.lower())
        return self._lists("cluster", label.subject) or bool(is_id)

    @explained
    def waiting_for_people(self, catalog: Catalog, limit: int) -> dict[str, list[RunSummary]]:
        """Up to `limit` in each state, and as many under `stranded`."""
        states = (RunState.AWAITING_APPROVAL, RunState.PAUSED, RunState.FAILED)
        listing = catalog.current()
        found = {str(each): self._search(listing, Search(state=each), limit) for each in states}
        # Its rollout is listed, and resuming that is the cure.
        found["paused"] = [r for r in found["paused"] if r.pause_reason != PauseReason.ROLLOUT]
        stranded = (self._service.summary_of(run) for run, _ in stranded_runs(self._service))
        return found | {"stranded": list(islice(filter(self._sees, stranded), limit))}

    @explained
    def sheet(self, run_id: str, wanted: Wanted) -> Sheet:
        return sheet_of(self._service, self.summary(run_id).id, wanted)

    def can_open(self, run_id: str | None) -> bool:
        with suppress(NotFound):
            return bool(run_id and self.summary(run_id))
        return False

    @explained
    def buttons(self, run: Run) -> set[str]:
        """What this person may do to the run as it stands."""
        if not self.has_role("operator") or run.state in ENDED:
            return set()
        if run.action == GUARD:  # only its own command can go on with it
            return {"cancel"}
        allowed = {"cancel"}
        if run.state in ("planning", "queued", "running"):
            allowed.add("pause")
        may_approve = self.has_role("approver") and not self.is_requester(run)
        if run.state == "awaiting_approval" and may_approve:
            allowed.add("approve")
        is_held = run.pause_reason in (PauseReason.ROLLOUT, PauseReason.CHILD)
        if run.state in ("paused", "failed") and not (run.refused or is_held):
            allowed.add("resume")
        if run.rollout:
            allowed |= {"skip", "retry"}
        return allowed if self._may_use_connections(run) else allowed - {"resume", "skip", "retry"}

    def may_give_verdict(self, run: Run) -> bool:
        """Also on a cancelled run, whose write in doubt holds up other runs."""
        return self.has_role("operator") and run.action != GUARD and self._may_use_connections(run)

    @explained
    def is_requester(self, run: RunSummary) -> bool:
        asked_for = filter(None, (run.id, run.parent))
        return browsing.is_requester(self._service.store, asked_for, self.grant.name)

    def _may_use_connections(self, run: Run) -> bool:
        with suppress(Forbidden, InvalidInput):
            if not self.has_role("admin"):
                self._require_connections_of(self._request_of(run.id))
            return True
        return False

    def require_as_seen(self, run_id: str, moment: int, operation: str | None) -> None:
        """Resuming agrees to the plan as it is now, and a verdict falls on the write now open."""
        for event in self.events(run_id, after=moment):
            settled = event.type in ("write.intended", "operation.assumed")
            if (settled and event.resource == operation) if operation else event.type in _TURNS:
                raise Conflict(
                    f"Run {run_id} has changed since you saw it, so nothing was done. "
                    "Read it again first."
                )

    @explained
    def start_planned(self, plan_id: str, plan_hash: str) -> Run:
        """Ask for what one's own plan showed. A second call gives the same run."""
        plan = self.dry_run(plan_id)
        if plan.requested_by != self.grant.name:
            raise Forbidden(f"That plan is {plan.requested_by}'s. Make your own from the form.")
        if plan.parent:  # alone, it would skip the stages before it and their approvals
            raise Conflict(f"That plan is part of rollout {plan.parent}. Start the whole rollout.")
        if plan.state != "succeeded" or plan.plan_hash != plan_hash:
            raise Conflict("That is not the plan that you saw. Read it again first.")
        account = reading.account_of(self._service.store, plan.id)
        how = Start(
            account=None if account in ("", NO_ACCOUNT) else account,
            idempotency_key=f"console/{plan.id}",
            confirmed_plan=plan_hash,
        )
        return self._start(self._request_of(plan.id), how)

    @explained
    def read_clusters(self, selection: Selection, progress: asking.Progress) -> list[ClusterStatus]:
        return asking.clusters(self._service, selection, self._viewer(), progress)

    @explained
    def with_runs(self, rows: list[ClusterStatus]) -> list[ClusterStatus]:
        """Copies, with the runs that work in each at this moment."""
        rows = [row.model_copy() for row in rows]
        asking.add_runs(self._service, rows, self._viewer())
        return rows

    def _viewer(self) -> asking.Viewer:
        return asking.Viewer(self._accounts, self._reach(), self._sees)

    @explained
    def schedules(self) -> list[ScheduleStatus]:
        statuses = schedule_statuses(self._service)
        if not self.is_limited:
            return statuses
        within = {each.name for each in self._configuration.schedules if self._is_within(each)}
        return [*self._narrowed(each for each in statuses if each.name in within)]

    def _is_within(self, schedule: Schedule) -> bool:
        if not self._limited:
            return True
        try:
            request: Request = scheduled_request(schedule, self._configuration, self._region)
        except MoorageError:
            return False
        if request.rollout:  # only its plan knows its clusters
            return False
        if schedule.action in SCHEDULED_STACK_ACTIONS:
            return self._lists("stack", request.subject())
        has_scope = action_named(schedule.action).scope
        return bool(has_scope) and self._lists("cluster", request.subject())

    def _narrowed(self, statuses: Iterator[ScheduleStatus]) -> Iterator[ScheduleStatus]:
        """The text of a slot or a problem may name what is out of this person's reach."""
        for status in statuses:
            if not self._reaches(self._configuration.account_id(status.account or "")):
                continue
            history = [
                slot if self.can_open(slot.run) else Slot(at=slot.at, outcome=slot.outcome)
                for slot in status.history
            ]
            problem = status.problem and "It would not fire as written. Ask an administrator."
            last = history[0] if history else None
            yield status.model_copy(update={"history": history, "last": last, "problem": problem})

"""A guard's runs: starting one for each write, giving its links to the engine, and ending it."""

from functools import partial

from ...digests import digest
from ...ledger import reading
from ...ledger.leases import Leases, WorkerInfo
from ...ledger.states import STOPPED, RunState
from ...ledger.target import Target
from ...ledger.transitions import guard, runs
from ...sdk.clusters import locked_clusters
from ...service.guard.abandoned import ABANDONED, end_abandoned_runs
from ...service.guard.handovers import Handovers
from ...service.runs import starting, views
from ...workflows.engine import Engine
from ...workflows.executor.attempt import Attempt
from ...workflows.model.pacing import STALE_SECONDS
from ...workflows.model.plan import Operation, Plan
from ...workflows.model.request import Request
from ...workflows.model.results import Result
from ...workflows.planner.given_plan import GivenPlan
from .driver import CALLER_GONE, GuardDriver
from .held_write import HeldWrite, Try
from .report import Report
from .surroundings import Surroundings
from .young import Young

ACTION = "guard"


class GuardedRuns:
    """To its private worker, this is both who the worker is and its engines."""

    signing_in = False

    def __init__(
        self,
        around: Surroundings,
        leases: Leases,
        handovers: Handovers,
        young: Young,
        report: Report,
    ) -> None:
        self._around, self._store, self.leases = around, around.store, leases
        self._handovers, self._young, self._report = handovers, young, report
        self.queue = f"moorage.guard.{handovers.guard}"
        self._writes: dict[str, HeldWrite] = {}  # by run, until that has ended

    @property
    def info(self) -> WorkerInfo:
        label = self._around.settings.cloud_label
        return WorkerInfo(self._handovers.guard, self._target("").lane, self.queue, label)

    def lanes(self) -> list[str]:
        accounts = {write.latest.caller.account for write in self._writes.copy().values()}
        return [self._target(account).lane for account in sorted(accounts)]

    def start(self, write: HeldWrite) -> bool:
        """False while a paused write to the same object has yet to be ended."""
        write.run_id, write.started = starting.new_run_id(), False
        run_id, subject, target = (
            write.run_id,
            write.subject,
            self._target(write.latest.caller.account),
        )
        requester, request = starting.Caller.local(ACTION), _request(write)
        clusters = (name for _, name in locked_clusters(subject.place.run_locks))
        new_run = runs.NewRun(
            action=ACTION,
            subject=next(clusters, subject.label),
            request=request.stored(),
            region=request.region,
            cloud_label=self._around.settings.cloud_label,
            requested_by=requester.name,
            requested_via=requester.via,
            confirmed_plan="",
        )
        self._writes[run_id] = write
        try:
            guard.enlist(self._store, run_id, target.guard)
            reply = runs.start(
                self._store,
                target,
                new_run,
                run_id=run_id,
                # So the writes to one object form a line, whichever guards they come from.
                scope=f"{target.cloud}/guard/{subject.place.key}",
                fingerprint=digest(run_id),  # a second block with the same request joins nothing
                label=f"{ACTION} {subject.verb} {subject.label}",
                by=str(requester),
                region_stated=False,
                revive=False,
                dry_run=False,
                peek=False,
                error=None,
                turn=None,
                request_key=None,
            )
        finally:
            write.started = True
        if reply.refusal:
            self._end(run_id, RunState.CANCELLED, "")
            return False
        self._report.runs.append(run_id)
        return True

    def run(self, run_id: str, number: str, link: str) -> Result:
        write = self._writes.get(run_id)
        if write is None or write.run_id != run_id:
            return Result("skipped")
        tried, around, scale = write.latest, self._around, self._around.settings.time_scale
        engine = Engine(self.leases, tried.caller.client, time_scale=scale, clock=around.clock)
        engine.admission = partial(GivenPlan, plan=self._plan(write), request=_request(write))
        engine.driver = lambda attempt: self._driver(attempt, write, tried)
        return engine.run(run_id, number, link)

    def _driver(self, attempt: Attempt, write: HeldWrite, tried: Try) -> GuardDriver:
        return GuardDriver(attempt, write, tried, self._handovers, self._young)

    def waits_for(self, write: HeldWrite) -> str:
        if not (run := reading.run(self._store, write.run_id)):
            return ""
        details = (each.detail for each in reading.operations(self._store, run.id, run.operations))
        return run.detail or next(details, "")

    def sweep(self) -> None:
        """Ends each run that has stopped: nobody could resume it once the guard has gone."""
        writes = {run_id: w for run_id, w in self._writes.copy().items() if w.started}
        stored = {run.id: run for run in reading.runs(self._store, list(writes))}
        for run_id, write in writes.items():
            run = stored.get(run_id)
            unplanned = run and not run.operations and write.is_given_up(self._around.clock())
            if run is None or unplanned or write.run_id != run_id:
                self._end(run_id, RunState.CANCELLED, CALLER_GONE)
                if run is None and write.run_id == run_id:
                    self._make_up_for_loss(write)
            elif run.state in STOPPED and not run.busy:
                self._conclude(write, run)

    def _make_up_for_loss(self, write: HeldWrite) -> None:
        """A failover can lose a run before its write is sent, and a Redis with no disk after."""
        if write.clouds_answer and write.accepted_id:
            write.answer(write.clouds_answer, write.accepted_id)
        elif write.sent and write.reply is None:
            text = (
                f"Redis lost its data while {write.subject.label} was being written, so that may "
                "have taken effect. If the next apply finds it taken, import it."
            )
            self._report.warn(text)
            write.refuse(text)
        elif write.sent or write.is_given_up(self._around.clock()) or not self.start(write):
            write.refuse("Redis has lost this write's run. Run the command again.")

    def _conclude(self, write: HeldWrite, run: reading.StoredRun) -> None:
        why = views.run_of(self._store, run, views.summary_of(run)).error or run.detail
        by_a_person = run.state == RunState.CANCELLED and not run.detail
        label = write.subject.label
        why = why.removeprefix(f"{label}: ") or f"A person cancelled run {run.id}."
        self._end(run.id, RunState.CANCELLED, why)
        if write.reply or write.is_given_up(self._around.clock()):
            return
        # A guard that was only suspended, as by Ctrl-Z, finds that it was taken for dead.
        may_begin_again = write.subject.verb == "create" or not write.sent
        if run.detail == ABANDONED and may_begin_again and self.start(write):
            return
        self._report.warn(f"The guard gave up on {label}. {why}", about=write.subject.place.key)
        # Given the cloud's 500, the provider would send again what was just cancelled.
        if write.clouds_answer and (write.accepted_id or not by_a_person):
            write.answer(write.clouds_answer, write.accepted_id)
        else:
            write.refuse(why)

    def has_answered_runs(self) -> bool:
        return any(write.reply for write in self._writes.copy().values())

    def reap(self) -> None:
        end_abandoned_runs(self._store, self._around.settings.time_scale)

    def end_all(self) -> None:
        """What may have been sent, and was not seen, leaves a receipt."""
        for run_id, write in self._writes.copy().items():
            done = write.reply and 200 <= write.reply.status < 300
            state, text = (RunState.SUCCEEDED, "") if done else (RunState.CANCELLED, CALLER_GONE)
            self._end(run_id, state, text)

    def _end(self, run_id: str, state: RunState, text: str) -> None:
        stale = STALE_SECONDS * self._around.settings.time_scale
        guard.end_run(self._store, run_id, state, text, stale)
        self._writes.pop(run_id, None)

    def _target(self, account: str) -> Target:
        return Target(self._around.settings.cloud_id, False, account, guard=self._handovers.guard)

    def _plan(self, write: HeldWrite) -> Plan:
        subject, plan = write.subject, Plan()
        operation = Operation(
            resource=subject.label,
            action=subject.verb,
            stack=self._handovers.stack,
            address=subject.place.key,
            region=write.latest.call.upstream.region,
            place=subject.place,
            losses=[],
        )
        plan.add(operation, subject.place.run_locks)
        return plan


def _request(write: HeldWrite) -> Request:
    """The body stays in memory, as it may hold a secret."""
    return Request(action=ACTION, region=write.latest.call.upstream.region)

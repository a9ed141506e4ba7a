"""A rollout's way from request to start: its place in line, its plan and the gate."""

from collections.abc import Iterable
from functools import cached_property

from ...ledger import reading
from ...ledger.states import PauseReason, RunState
from ...ledger.transitions import planning, rollouts
from ...ledger.transitions.rollouts import Decisions
from ...transport.session import Cloud
from ..health import readings
from ..model import pacing
from ..model.approvals import ApprovalRule, publish
from ..model.findings import Finding
from ..model.request import Request
from ..model.results import Result, run_error
from ..model.rollouts.progress import RolloutProgress
from ..planner import gate
from ..planner.admission import Admission
from .children import Children
from .planning import ChildFailed, Planning, RolloutPlan
from .turn import RECHECK_SECONDS, Turn


class RolloutAdmission(Admission):
    """Takes every turn of a rollout. Those after its start are left to `Turn`."""

    def attempt(self) -> Result:
        lease = self.lease
        if lease.run.planned and lease.op.crashes >= pacing.MAX_CRASHES:
            return self._fail("Workers keep dying at this rollout. See their logs.", refused=False)
        if lease.run.planned:
            return self._guarded(self._take_turn)
        if lease.run.state in (RunState.PAUSED, RunState.FAILED, RunState.CANCELLED):
            rollouts.advance(lease, lease.op.progress, Decisions())  # a child's plan woke it
            return Result("waiting", "the run is not running")
        return super().attempt()

    @cached_property
    def _children(self) -> Children:
        store, run_id = self.lease.store, self.lease.run_id
        request = Request.model_validate_json(reading.request_of(store, run_id) or "")
        assert request.rollout
        return Children(self._run(), request, request.rollout, Decisions())

    def _cloud(self) -> Cloud:
        """For health checks alone."""
        request = self._children.request
        lookup = self.connections.lookup(request.connection_access(self._run().requested_via))
        return self.client.session(request.region, self.began, patient=True, connections=lookup)

    def _rules(self) -> ApprovalRule:
        store, cloud = self.lease.store, self.lease.run.target.cloud
        return publish(store, cloud, self.approvals, f"{self.worker} via worker", "add_once")

    def _take_turn(self) -> Result:
        return Turn(self.lease, self._children, self.time_scale, self._cloud, self._rules).take()

    def _fail(self, message: str, *, refused: bool, findings: Iterable[Finding] = ()) -> Result:
        """One that has started is paused instead, which stops its children too."""
        if not self.lease.run.planned:
            return super()._fail(message, refused=refused, findings=findings)
        fields = {"error": run_error(message, refused=False)}
        if self.lease.run.state not in (RunState.CANCELLED, RunState.FAILED, RunState.PAUSED):
            fields["pause_reason"] = PauseReason.CRASHES
        rollouts.advance(self.lease, self.lease.op.progress, Decisions(fields))
        return Result("failed", message)

    def _admit(self) -> Result:
        lease, children = self.lease, self._children
        ahead = planning.check_line(lease, lease.run.target).blocker
        if ahead and not lease.run.dry_run:
            return self._wait_for(ahead)
        progress = RolloutProgress.model_validate_json(lease.op.progress)
        if progress.resumed_at != lease.run.resumed_at:
            progress = RolloutProgress(resumed_at=lease.run.resumed_at)
        if progress.plan_hash:
            return self._begin_approved(progress)
        for check in children.rollout.healthy:
            readings.connection_of(check, self._cloud())
        work = Planning(lease.store, children, progress, lease.now, self.time_scale)
        try:
            plan = work.plan()
        except ChildFailed as failure:
            return self._fail(str(failure), refused=failure.refused, findings=failure.findings)
        if plan is None:
            children.decisions.fields["detail"] = work.waiting_for
            return self._store(progress, RunState.PLANNING, work.waiting_for, RECHECK_SECONDS)
        if ahead and plan.operations:
            plan.summary.warnings.append(f"Run {ahead.run} is at work on this just now.")
        return self._pass_gate(plan, progress)

    def _pass_gate(self, plan: RolloutPlan, progress: RolloutProgress) -> Result:
        lease, decisions = self.lease, self._children.decisions
        progress.plan_hash = plan.hash_in(lease.run.target.account_key)
        decisions.fields |= {
            "plan": plan.summary.stored(),
            "plan_hash": progress.plan_hash,
            "locks": "{}",
            "operations": len(plan.operations),
        }
        for number, each in enumerate(plan.operations):
            decisions.set(number, definition=each.stored(), resource=each.resource)
        text = f"plan {progress.plan_hash}"
        if lease.run.dry_run:
            return self._store(progress, RunState.SUCCEEDED, text)
        rules = self._rules()
        match gate.objection_to(lease, lease.run.target, plan, rules):
            case gate.Refused(why):
                return self._fail(why, refused=True)
            case gate.Withdrawn(why):
                return self._hold(RunState.CANCELLED, why)
            case gate.NeedsApproval(why):
                return self._ask(progress, rules, why)
        return self._start(progress, rules)

    def _begin_approved(self, progress: RolloutProgress) -> Result:
        """With the plan that was approved. Each child holds its own against that one."""
        run, rules = self._children.parent, self._rules()
        if run.approved_hash != progress.plan_hash or (run.approval_until or 0) < self.lease.now:
            return self._ask(progress, rules, "")
        return self._start(progress, rules)

    def _ask(self, progress: RolloutProgress, rules: ApprovalRule, why: str) -> Result:
        self._children.decisions.fields |= {
            "approval_until": self.lease.now + rules.expires_seconds,
            "approved_hash": "",
            "approved_by": "",
            "detail": why,
        }
        text = f"plan {progress.plan_hash}"
        return self._store(progress, RunState.AWAITING_APPROVAL, text, rules.expires_seconds)

    def _start(self, progress: RolloutProgress, rules: ApprovalRule) -> Result:
        lease, run, decisions = self.lease, self._children.parent, self._children.decisions
        if run.approved_hash == progress.plan_hash:
            progress.approved_by = run.approved_by or ""
        decisions.fields |= {"approval_until": "", "approved_by": progress.approved_by}
        how = {"state": RunState.RUNNING, "due": lease.now, "rules_version": rules.version}
        ahead, stale = rollouts.advance(lease, progress.stored(), decisions, **how)
        if stale:
            return self._hold(RunState.PLANNING, "the approval rules have changed", after=0)
        return self._wait_for(ahead) if ahead else Result("done", "started")

    def _store(
        self, progress: RolloutProgress, state: RunState, text: str, after: float | None = None
    ) -> Result:
        lease, decisions = self.lease, self._children.decisions
        due = None if after is None else lease.now + after
        rollouts.advance(lease, progress.stored(), decisions, state=state, text=text, due=due)
        return Result("waiting" if due else "done", text)

"""A run's way from request to start: its place in line, its plan, the gate and its locks."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...errors import InvalidInput
from ...ledger import needs, reading
from ...ledger.leases import Lease
from ...ledger.ownership import Ownership
from ...ledger.states import PauseReason, RunState
from ...ledger.store import LEDGER_FAILURES, encode
from ...ledger.target import NO_ACCOUNT, Target
from ...ledger.transitions import planning
from ...ledger.transitions.runs import Blocker
from ...sdk.clusters import locked_clusters
from ...sdk.kind import ParentMissing
from ...sdk.registry import NotInstalled
from ...transport.calls import CallFailed, Outcome
from ...transport.session import Client
from ..health.attaching import attach_conditions
from ..model import pacing
from ..model.approvals import ApprovalRule, publish
from ..model.connections import Connections
from ..model.findings import Finding, RefusedAhead
from ..model.hooks import Hook
from ..model.plan import Plan
from ..model.record import Record, StackRecord
from ..model.request import Request
from ..model.results import Result, run_error, unexpected
from ..model.rollouts.consent import Consent
from ..model.stored import Unstorable
from . import gate
from .action_planner import plan_action
from .freshness import StaleRead
from .hooks import attach_hooks
from .stack_planner import plan_stack

log = logging.getLogger(__name__)

MAX_FAILED_READS = 6
_INSTALL = (
    "Install its plug-in and restart the workers. Or do without: `moorage forget` gives up a "
    "stack's resource, and a hook is removed from the service's file."
)


@dataclass
class Admission:
    lease: Lease
    client: Client
    began: float  # on the client's clock
    time_scale: float
    approvals: ApprovalRule  # of this worker's own file
    worker: str
    connections: Connections
    hooks: Sequence[Hook] = ()  # of this worker's own file

    def attempt(self) -> Result:
        if self.lease.run.state == RunState.AWAITING_APPROVAL:
            return self._await_approval()
        if self.lease.op.crashes >= pacing.MAX_CRASHES:
            text = "Workers keep dying while they plan this run. See their logs, then resume it."
            return self._pause(text, PauseReason.CRASHES)
        return self._guarded(self._admit)

    def _guarded(self, work: Callable[[], Result]) -> Result:
        try:
            return work()
        except NotInstalled as lack:
            return self._leave_to_another(lack)
        except RefusedAhead as error:
            return self._fail(str(error), refused=True, findings=error.findings)
        except (InvalidInput, ParentMissing) as error:
            return self._fail(str(error), refused=True)
        except CallFailed as error:
            answer = error.answer
            throttled = answer.outcome is Outcome.NOT_TAKEN and answer.retry_after > 0
            most = 2 if error.permanent else MAX_FAILED_READS
            return self._read_failed(error, str(answer), most, throttled, answer.retry_after)
        except Unstorable as error:
            return self._read_failed(error, str(error), MAX_FAILED_READS)
        except StaleRead as soon:
            return self._hold(RunState.PLANNING, str(soon), after=soon.until - self.lease.now)
        except LEDGER_FAILURES:
            raise
        except Exception as error:
            log.exception("Unexpected error while planning run %s", self.lease.run_id)
            return self._fail(unexpected(error), refused=False)

    def _admit(self) -> Result:
        lease = self.lease
        keyless = lease.run.target.keyless
        account = self._run().account if keyless else self.client.account_id()
        target = replace(lease.run.target, account=account)
        if not keyless and lease.run.target.account not in ("", account):
            return self._hold(RunState.PLANNING, "waits for a worker with its account", after=5)
        request = Request.model_validate_json(reading.request_of(lease.store, lease.run_id) or "")
        if request.stack and request.stack.account_id not in (None, target.account):
            raise InvalidInput(
                f"Stack {request.stack.name} is for account {request.stack.account_id}, but the "
                f"API key belongs to {target.account}. Use that account's key."
            )
        ahead = planning.check_line(lease, target).blocker
        if lease.run.dry_run:
            return self._only_plan(request, target, ahead)
        if ahead:
            return self._wait_for(ahead)

        plan = None if lease.run.planned else self._plan(request, target)
        stored = plan and stored_plan(plan, request, target, read_at=lease.now)
        rules = publish(
            lease.store, target.cloud, self.approvals, f"{self.worker} via worker", "add_once"
        )
        match gate.objection_to(lease, target, plan, rules, request.consent):
            case gate.Refused(text):
                raise InvalidInput(text)
            case gate.Withdrawn(text):
                return self._hold(RunState.CANCELLED, text)
            case gate.NeedsResume(text) if stored:
                planning.begin(lease, stored, hold=RunState.PAUSED, detail=text)
                return Result("paused", text)
            case gate.NeedsResume(text):
                return self._pause(text, PauseReason.CHANGED)
            case gate.NeedsApproval(text):
                state, seconds = RunState.AWAITING_APPROVAL, rules.expires_seconds
                planning.begin(lease, stored, hold=state, expires_in=seconds, detail=text)
                return Result("waiting", f"{_count(plan)}; waits for approval")
        if stored and request.consent:
            stored["consent"] = self._inherited(request.consent, stored["hash"])
        return self._begin(stored, rules, _count(plan))

    def _inherited(self, consent: Consent, plan_hash: str) -> dict[str, str]:
        """A child's plan is agreed to as its rollout's was, so that an amendment asks again."""
        fields = {"confirmed_plan": plan_hash}
        if consent.approved_by and self._run().approved_hash != plan_hash:
            fields |= {"approved_hash": plan_hash, "approved_by": consent.approved_by}
        return fields

    def _only_plan(self, request: Request, target: Target, ahead: Blocker | None) -> Result:
        """A scheduled drift check waits for a run of its stack, whose work is not drift."""
        run = self._run()
        checks = run.requested_via == "schedule" and not run.parent
        if checks and ahead:
            return self._wait_for(ahead)
        plan = self._plan(request, target)
        if (
            checks
            and plan.operations
            and any(planning.check_line(self.lease, target, self.lease.now))
        ):
            text = "planning again, as another run has been at work"
            return self._hold(RunState.PLANNING, text, after=0)
        if plan.operations and ahead:
            plan.summary.warnings.append(f"Run {ahead.run} is at work on this just now.")
        stored = stored_plan(plan, request, target, read_at=self.lease.now)
        planning.begin(self.lease, stored, hold=RunState.SUCCEEDED)
        return Result("done", _count(plan))

    def _plan(self, request: Request, target: Target) -> Plan:
        owners = Ownership(self.lease.store, target.account_key)
        if target.keyless and request.stack:
            _require_keyless(request.stack.name, owners)
        access = request.connection_access(self._run().requested_via)
        # A plan that gave up at the rate limit would start again from nothing, perhaps for ever.
        cloud = self.client.session(
            request.region,
            self.began,
            region_stated=request.names_region,
            patient=True,
            connections=self.connections.lookup(access),
        )
        planner = plan_stack if request.stack else plan_action
        plan = planner(request, cloud, owners)
        attach_hooks(plan, self.hooks)
        attach_conditions(plan, request, cloud, self.lease.now, self.time_scale)
        if access.declared or access.may_use is not None:
            for operation in plan.operations:
                operation.connections = access
        if target.read_only and not self.lease.run.dry_run:
            _mind_read_only(plan)
        return plan

    def _leave_to_another(self, lack: NotInstalled) -> Result:
        """The request did not show this need: a removed resource or a hook has it."""
        store = self.lease.store
        workers = needs.of_workers(store, (each.name for each in reading.live_workers(store)))
        if all(needs.unmet(lack.needs, has) for has in workers.values()):
            text = f"No worker has {needs.in_words(lack.needs)}, which this needs. {lack}"
            return self._fail(f"{text} {_INSTALL}", refused=True)
        needs.raise_to(store, self.lease.run_id, lack.needs)
        text = f"waits for a worker with {needs.in_words(lack.needs)}"
        return self._hold(RunState.PLANNING, text, after=0)

    def _wait_for(self, ahead: Blocker) -> Result:
        settling = f" to settle a write: {ahead.label}" if ahead.label else ""
        text = f"waits for run {ahead.run} ({ahead.state}){settling}"
        return self._hold(RunState.QUEUED, text, after=pacing.LOCK_RECHECK_SECONDS)

    def _begin(self, stored: dict[str, Any] | None, rules: ApprovalRule, text: str) -> Result:
        blocker, stale = planning.begin(self.lease, stored, rules_version=rules.version)
        if stale:
            text = "planning again, as another run has just ended"
            return self._hold(RunState.PLANNING, text, after=0)
        if blocker is None:
            return Result("done", text)
        if not blocker.label:  # no lock is in the way, but a run of its own stack
            return self._wait_for(blocker)
        has = "is ahead of it for" if blocker.waits else "holds"
        text = f"waits for run {blocker.run} ({blocker.state}), which {has} {blocker.label}"
        return self._hold(RunState.QUEUED, text, after=pacing.LOCK_RECHECK_SECONDS)

    def _await_approval(self) -> Result:
        run = self._run()
        left = (run.approval_until or 0) - self.lease.now
        if left > 0:
            return self._hold(RunState.AWAITING_APPROVAL, run.detail, after=left)
        return self._hold(RunState.CANCELLED, "nobody approved it in time")

    def _read_failed(
        self, error: Exception, brief: str, most: int, throttled: bool = False, at_least: float = 0
    ) -> Result:
        failures = self.lease.op.failures + (not throttled)
        if failures >= most:
            return self._fail(f"While planning: {error}", refused=False)
        after = max(2**failures / 2 * self.time_scale, at_least)
        return self._hold(
            RunState.PLANNING, f"trying again: {brief}", after=after, failures=failures
        )

    def _pause(self, text: str, reason: PauseReason) -> Result:
        return self._hold(
            RunState.PAUSED, text, pause_reason=reason, error=run_error(text, refused=False)
        )

    def _fail(self, message: str, *, refused: bool, findings: Iterable[Finding] = ()) -> Result:
        error = run_error(message, refused=refused, findings=findings)
        self._hold(RunState.FAILED, "", error=error)
        return Result("failed", message)

    def _hold(self, state: RunState, text: str, **how: Any) -> Result:
        planning.hold_plan(self.lease, state, text, **how)
        return Result("waiting", text)

    def _run(self) -> reading.StoredRun:
        return reading.runs(self.lease.store, [self.lease.run_id])[0]


def _require_keyless(stack: str, owners: Ownership) -> None:
    """A run that was ahead of this one may have given the stack something that needs a key."""
    records = (Record.parse(held.record) for held in owners.holdings(stack).values())
    moved = owners.account == NO_ACCOUNT and any(each.holdings(stack) for each in owners.others())
    if moved or any(record.needs_account for record in records if record):
        raise InvalidInput(
            f"Since this request was made, stack {stack} has come to own something in an account. "
            "Ask again."
        )


def _mind_read_only(plan: Plan) -> None:
    if any(change["type"] == "move" for change in plan.bookkeeping):
        raise InvalidInput(
            "Moorage is read-only, so it cannot record what `moved_from` says. Use `moorage plan`, "
            "or unset MOORAGE_READ_ONLY."
        )
    if plan.bookkeeping and plan.summary.notes:
        plan.summary.warnings.append("Moorage is read-only, so it records none of this.")


def _count(plan: Plan | None) -> str:
    if plan is None:
        return "resumed"
    return f"{len(plan.operations)} operation{'' if len(plan.operations) == 1 else 's'}"


def _region_of(plan: Plan) -> str | None:
    """Where its clusters turned out to be, which need not be the default region."""
    regions = {region for region, _ in locked_clusters(plan.locks)}
    return regions.pop() if len(regions) == 1 else None


def stored_plan(plan: Plan, request: Request, target: Target, read_at: float) -> dict[str, Any]:
    dependants: dict[int, list[str]] = defaultdict(list)
    for number, operation in enumerate(plan.operations):
        for needed in operation.needs:
            dependants[needed].append(str(number))
    stack = request.stack
    stored = {
        "hash": plan.hash_in(target.account_key),
        "region": _region_of(plan) or request.region,
        "summary": plan.summary.stored(),
        "locks": plan.locks,
        "read_at": read_at,
        "operations": [
            {
                "definition": operation.stored(),
                "stack": operation.stack,
                "address": operation.address,
                "resource": operation.resource,
                "label": f"{stack.name if stack else request.action} {operation.resource}",
                "blockers": len(operation.needs),
                "dependants": encode(dependants[number]) if number in dependants else "",
            }
            for number, operation in enumerate(plan.operations)
        ],
    }
    if stack:
        record = StackRecord(region=request.region, outputs=plan.summary.outputs)
        stored |= {
            "stack": stack.name,
            "changes": plan.bookkeeping,
            "stack_record": record.stored(),
        }
    elif names := {name for operation in plan.operations for name in operation.clusters}:
        stored["listed_as"] = sorted(names)
    return stored

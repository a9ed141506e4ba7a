"""A run's way from request to start: its turn, its plan, approval, and its locks."""

import logging
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from ...errors import InvalidInput
from ...ledger import reading
from ...ledger.leases import Lease
from ...ledger.ownership import Ownership
from ...ledger.store import LEDGER_FAILURES, encode
from ...ledger.target import Target
from ...sdk.clusters import locked_clusters
from ...sdk.kind import ParentMissing
from ...transport.calls import CallFailed, Outcome
from ...transport.session import Client
from ..executor import consent
from ..executor.attempt import Result, unexpected
from ..model import pacing
from ..model.approvals import ApprovalRule as ApprovalRule
from ..model.approvals import publish
from ..model.plan import Plan, Request, StackRecord, Unstorable
from .action_planner import plan_action
from .freshness import StaleRead
from .stack_planner import plan_stack

log = logging.getLogger(__name__)

MAX_FAILED_READS = 6


def run_error(message: str, *, refused: bool) -> str:
    return encode({"message": message, "refused": refused})


@dataclass
class Admission:
    lease: Lease
    client: Client
    began: float  # on the client's clock
    time_scale: float
    approvals: ApprovalRule  # of this worker's own file
    worker: str

    def attempt(self) -> Result:
        if self.lease.run["state"] == "awaiting_approval":
            return self._await_approval()
        if int(self.lease.op.get("crashes", 0)) >= pacing.MAX_CRASHES:
            text = "Workers keep dying while they plan this run. See their logs, then resume it."
            return self._pause(text, "crashes")
        try:
            return self._admit()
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
            return self._hold("planning", str(soon), after=soon.until - self.lease.now)
        except LEDGER_FAILURES:
            raise
        except Exception as error:
            log.exception("Unexpected error while planning run %s", self.lease.run_id)
            return self._fail(unexpected(error), refused=False)

    def _admit(self) -> Result:
        lease = self.lease
        target = replace(lease.target, account=self.client.account_id())
        if lease.target.account not in ("", target.account):
            return self._hold("planning", "waits for a worker with its account", after=5)
        request = Request.model_validate_json(self._field("request"))
        if request.stack and request.stack.account_id not in (None, target.account):
            raise InvalidInput(
                f"Stack {request.stack.name} is for account {request.stack.account_id}, but the "
                f"API key belongs to {target.account}. Use that account's key."
            )
        turn = self._take_turn(target)
        if lease.run.get("dry_run"):
            return self._only_plan(request, target, turn)
        if "holder" in turn:
            return self._wait_for(turn)

        plan = None if lease.run.get("planned") else self._plan(request, target)
        stored = plan and _stored(plan, request, target, read_at=lease.now)
        rules = publish(
            lease.store, target.cloud, self.approvals, f"{self.worker} via worker", "add_once"
        )
        match consent.gate(lease, target, plan, rules):
            case consent.Refused(text):
                raise InvalidInput(text)
            case consent.Withdrawn(text):
                return self._hold("cancelled", text)
            case consent.NeedsResume(text):
                return self._pause(text, "changed")
            case consent.NeedsApproval(text):
                terms = {"expires_in": rules.expires_seconds, "detail": text}
                lease.call("begin", plan=stored, hold="awaiting_approval", **terms)
                return Result("waiting", f"{_count(plan)}; waits for approval")
        return self._begin(stored, rules, _count(plan))

    def _only_plan(self, request: Request, target: Target, turn: dict[str, Any]) -> Result:
        """A scheduled drift check waits for a run of its stack, whose work is not drift."""
        checks = self._field("requested_via") == "schedule"
        if checks and "holder" in turn:
            return self._wait_for(turn)
        plan = self._plan(request, target)
        if checks and plan.operations and self._take_turn(target, read_at=self.lease.now):
            return self._hold(
                "planning", "planning again, as another run has been at work", after=0
            )
        if plan.operations and "holder" in turn:
            plan.summary.warnings.append(f"Run {turn['holder']} is at work on this just now.")
        stored = _stored(plan, request, target, read_at=self.lease.now)
        self.lease.call("begin", plan=stored, hold="succeeded")
        return Result("done", _count(plan))

    def _plan(self, request: Request, target: Target) -> Plan:
        # A plan that gave up at the rate limit would start again from nothing, perhaps for ever.
        cloud = self.client.session(
            request.region, self.began, region_stated=request.names_region, patient=True
        )
        planner = plan_stack if request.stack else plan_action
        plan = planner(request, cloud, Ownership(self.lease.store, target.account_key))
        if target.read_only and not self.lease.run.get("dry_run"):
            _mind_read_only(plan)
        return plan

    def _take_turn(self, target: Target, **how: Any) -> dict[str, Any]:
        return self.lease.call("take_turn", **target.script_arguments(), **how)

    def _wait_for(self, ahead: dict[str, Any]) -> Result:
        settling = f" to settle a write: {ahead['label']}" if "label" in ahead else ""
        text = f"waits for run {ahead['holder']} ({ahead['state']}){settling}"
        return self._hold("queued", text, after=pacing.LOCK_RECHECK_SECONDS)

    def _begin(self, stored: dict[str, Any] | None, rules: ApprovalRule, text: str) -> Result:
        reply = self.lease.call("begin", plan=stored, rules_version=rules.version)
        if "stale" in reply:
            return self._hold("planning", "planning again, as another run has just ended", after=0)
        if reply and "label" not in reply:  # no lock is in the way, but a run of its own stack
            return self._wait_for(reply)
        if reply:
            has = "is ahead of it for" if "waits" in reply else "holds"
            text = (
                f"waits for run {reply['holder']} ({reply['state']}), which {has} {reply['label']}"
            )
            return self._hold("queued", text, after=pacing.LOCK_RECHECK_SECONDS)
        return Result("done", text)

    def _await_approval(self) -> Result:
        left = float(self._field("approval_until")) - self.lease.now
        if left > 0:
            return self._hold("awaiting_approval", self._field("detail"), after=left)
        return self._hold("cancelled", "nobody approved it in time")

    def _read_failed(
        self, error: Exception, brief: str, most: int, throttled: bool = False, at_least: float = 0
    ) -> Result:
        failures = int(self.lease.op.get("failures", 0)) + (not throttled)
        if failures >= most:
            return self._fail(f"While planning: {error}", refused=False)
        after = max(2**failures / 2 * self.time_scale, at_least)
        return self._hold("planning", f"trying again: {brief}", after=after, failures=failures)

    def _pause(self, text: str, reason: str) -> Result:
        return self._hold("paused", text, pause_reason=reason, error=run_error(text, refused=False))

    def _fail(self, message: str, *, refused: bool) -> Result:
        self._hold("failed", "", error=run_error(message, refused=refused))
        return Result("failed", message)

    def _hold(
        self, state: str, text: str, after: float | None = None, failures: int = 0, **fields: str
    ) -> Result:
        self.lease.call(
            "hold_plan",
            state=state,
            text=text,
            due=None if after is None else self.lease.now + after,
            failures=failures,
            fields={"detail": text, **fields},
        )
        return Result("waiting", text)

    def _field(self, name: str) -> str:
        return reading.run_field(self.lease.store, self.lease.run_id, name) or ""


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


def _stored(plan: Plan, request: Request, target: Target, read_at: float) -> dict[str, Any]:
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
    return stored

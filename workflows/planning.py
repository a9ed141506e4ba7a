"""A run's way from request to start: its turn, its plan, approval, and its locks."""

import logging
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from ..cloud.calls import CallFailed, Outcome
from ..cloud.session import Client
from ..errors import InvalidInput
from ..ledger import reading
from ..ledger.leases import Lease
from ..ledger.ownership import Estate
from ..ledger.store import LEDGER_FAILURES, encode
from ..resources.kind import ParentMissing
from . import pacing
from .action_planner import plan_action
from .approvals import ApprovalRule
from .freshness import TooSoon
from .plan import Plan, Request, StackRecord
from .restored import NEVER_PLANNED
from .stack_planner import plan_stack
from .visit import Result, unexpected

log = logging.getLogger(__name__)

MAX_FAILED_READS = 6


def run_error(message: str, *, refused: bool) -> str:
    return encode({"message": message, "refused": refused})


@dataclass
class Planning:
    lease: Lease
    client: Client
    began: float  # on the client's clock
    time_scale: float
    approvals: ApprovalRule

    def visit(self) -> Result:
        if self.lease.run["state"] == "awaiting_approval":
            return self._await_approval()
        if int(self.lease.op.get("crashes", 0)) >= pacing.MAX_CRASHES:
            text = "Workers keep dying while they plan this run. See their logs, then resume it."
            return self._hold("paused", text, pause_reason="crashes")
        try:
            return self._admit()
        except (InvalidInput, ParentMissing) as error:
            return self._fail(str(error), refused=True)
        except CallFailed as error:
            return self._read_failed(error)
        except TooSoon as soon:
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
        if ahead := lease.call(
            "take_turn", read_only=target.read_only, **target.script_arguments()
        ):
            settling = f" to settle a write: {ahead['label']}" if "label" in ahead else ""
            text = f"waits for run {ahead['holder']} ({ahead['state']}){settling}"
            return self._hold("queued", text, after=pacing.LOCK_RECHECK_SECONDS)
        if lease.run.get("planned"):
            return self._begin(None)

        # A plan that gave up at the rate limit would start again from nothing, perhaps for ever.
        cloud = self.client.session(
            request.region, self.began, region_stated=request.names_region, patient=True
        )
        planner = plan_stack if request.stack else plan_action
        plan = planner(request, cloud, Estate(lease.store, target.estate))
        stored = _stored(plan, request, read_at=lease.now)
        if lease.run.get("dry_run"):
            lease.call("begin", plan=stored, hold="succeeded")
            return Result("done", _count(plan))
        if plan.operations and self._field("confirmed_plan") not in ("", plan.hash):
            raise InvalidInput(
                "The cloud changed after the plan was shown, and the plan would now differ. "
                "Nothing was written. Run the command again to see the new plan."
            )
        destructive = any(operation.risk for operation in plan.operations)
        if "restored_at" in lease.run and destructive and self._field("plan_hash") != plan.hash:
            return self._hold("cancelled", NEVER_PLANNED)
        if self.approvals.covers(plan.operations, target.account) and not self._is_approved(plan):
            expires_in = self.approvals.expires_seconds
            lease.call("begin", plan=stored, hold="awaiting_approval", expires_in=expires_in)
            return Result("waiting", f"{_count(plan)}; waits for approval")
        return self._begin(stored, _count(plan))

    def _begin(self, stored: dict[str, Any] | None, text: str = "resumed") -> Result:
        reply = self.lease.call("begin", plan=stored)
        if "stale" in reply:
            return self._hold("planning", "planning again, as another run has just ended", after=0)
        if reply:
            text = (
                f"waits for run {reply['holder']} ({reply['state']}), which holds {reply['label']}"
            )
            return self._hold("queued", text, after=pacing.LOCK_RECHECK_SECONDS)
        return Result("done", text)

    def _is_approved(self, plan: Plan) -> bool:
        return (
            self._field("approved_hash") == plan.hash
            and float(self._field("approval_until")) >= self.lease.now
        )

    def _await_approval(self) -> Result:
        left = float(self._field("approval_until")) - self.lease.now
        if left > 0:
            return self._hold("awaiting_approval", "", after=left)
        return self._hold("cancelled", "nobody approved it in time")

    def _read_failed(self, error: CallFailed) -> Result:
        answer = error.answer
        throttled = answer.outcome is Outcome.NOT_TAKEN and answer.retry_after > 0
        failures = int(self.lease.op.get("failures", 0)) + (not throttled)
        if failures >= (2 if error.lasting else MAX_FAILED_READS):
            return self._fail(f"While planning: {error}", refused=False)
        after = max(2**failures / 2 * self.time_scale, answer.retry_after)
        return self._hold("planning", f"trying again: {answer}", after=after, failures=failures)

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


def _count(plan: Plan) -> str:
    return f"{len(plan.operations)} operation{'' if len(plan.operations) == 1 else 's'}"


def _stored(plan: Plan, request: Request, read_at: float) -> dict[str, Any]:
    dependants: dict[int, list[str]] = defaultdict(list)
    for number, operation in enumerate(plan.operations):
        for needed in operation.needs:
            dependants[needed].append(str(number))
    stack = request.stack
    stored = {
        "hash": plan.hash,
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

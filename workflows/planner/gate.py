"""The first of the two checks on consent; `executor/consent.py` is the second.

The gate lies on every way into `running`: a first start, an approval, a resume, a failed run's
request being sent again, a restore and a schedule.
"""

from dataclasses import dataclass

from ...ledger import reading
from ...ledger.leases import Lease
from ...ledger.states import OperationState
from ...ledger.target import Target
from ..model.approvals import ApprovalRule
from ..model.plan import Operation, Plan
from ..model.rollouts.consent import Consent


@dataclass(frozen=True)
class Objection:
    text: str


class Refused(Objection):
    """The requester confirmed another plan, and nothing has been written."""


class Withdrawn(Objection):
    """Nobody can be taken to want this plan any more."""


class NeedsApproval(Objection):
    """A rule covers the plan, and it has not been approved as it now is."""


class NeedsResume(Objection):
    """The plan has been amended since the requester confirmed it."""


def objection_to(
    lease: Lease,
    target: Target,
    plan: Plan | None,
    rules: ApprovalRule,
    consent: Consent | None = None,
) -> Objection | None:
    """None if the run may go ahead. `plan` is None for one that goes on with its stored plan."""
    (run,) = reading.runs(lease.store, [lease.run_id])
    if plan is None:
        plan_hash = run.plan_hash
        left = _unfinished(lease) if rules.requirements else []
        by_rule = rules.covers(left, target.account) or (consent and consent.approved_by)
        # Once a run has started, its approval does not expire.
        if by_rule and run.approved_hash != plan_hash:
            return NeedsApproval(run.amended)
        if run.confirmed_plan not in ("", plan_hash):
            return NeedsResume(
                f"{run.amended} `moorage resume {lease.run_id}` agrees to that, and "
                f"`moorage cancel {lease.run_id}` ends the run."
            )
        return None

    if not plan.operations:
        return None
    plan_hash = plan.hash_in(target.account_key)
    if consent:
        by_rule = rules.covers(plan.operations, target.account)
        return _objection_to_child(run, plan, plan_hash, consent, by_rule, lease.now)
    spellings = [plan_hash] if run.hash_format > 1 else [plan_hash, plan.hash_in_format_1()]
    if run.confirmed_plan not in ("", *spellings):
        return Refused(
            "The cloud changed after the plan was shown, and the plan would now differ. "
            "Nothing was written. Run the command again to see the new plan."
        )
    destructive = any(operation.risks for operation in plan.operations)
    if destructive and lease.run.restored_at and run.plan_hash not in spellings:
        return Withdrawn(
            "It came out of a backup without this plan, and may have been carried out since. The "
            "plan would delete or replace something, so nothing was written. Ask again if you "
            "still want it."
        )
    approved = run.approved_hash
    in_time = approved == plan_hash and (run.approval_until or 0) >= lease.now
    if rules.covers(plan.operations, target.account) and not in_time:
        changed = approved not in ("", plan_hash)
        return NeedsApproval("The plan has changed since it was approved." if changed else "")
    return None


def _unfinished(lease: Lease) -> list[Operation]:
    stored = reading.operations(lease.store, lease.run_id, lease.run.operations)
    left = (each.definition for each in stored if each.state != OperationState.SUCCEEDED)
    return [Operation.model_validate_json(definition) for definition in left]


def _objection_to_child(
    run: reading.StoredRun, plan: Plan, plan_hash: str, consent: Consent, by_rule: bool, now: float
) -> Objection | None:
    """What the rollout's plan covered needs nothing more. Anything else asks again."""
    beyond = ", ".join(consent.not_covered(plan.operations))
    text = beyond and f"The cloud has changed, and {beyond} would now go beyond the rollout's plan."
    if beyond and not (by_rule or consent.approved_by):
        agrees = f"`moorage resume {run.id}` agrees to the plan that `moorage show {run.id}` has."
        return None if run.confirmed_plan == plan_hash else NeedsResume(f"{text} {agrees}")
    if beyond or (by_rule and not consent.approved_by):
        in_time = run.approved_hash == plan_hash and (run.approval_until or 0) >= now
        return None if in_time else NeedsApproval(text)
    return None

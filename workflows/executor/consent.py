"""A run does only what was agreed to. Two checks hold that, and there is no way round either.

`gate` lies on every way into `running`: a first start, an approval, a resume, a revival by the same
request, a restore and a schedule. `check_write` lies before every write. A write that would take
away more than the plan says is not sent: the plan is amended, and goes through the gate again.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from ...digests import digest
from ...ledger import reading
from ...ledger.leases import Lease
from ...ledger.target import Target
from ...sdk.attributes import Difference
from ...sdk.kind import Place
from ...sdk.losses import Loss, deletion
from ...sdk.steps import Effect, Step
from ..model.approvals import ApprovalRule
from ..model.plan import Operation, Plan
from .attempt import Attempt, OperationFailed, Result
from .driver import OperationDriver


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


def gate(lease: Lease, target: Target, plan: Plan | None, rules: ApprovalRule) -> Objection | None:
    """None if the run may go ahead. `plan` is None for one that goes on with its stored plan."""

    def field(name: str) -> str:
        return reading.run_field(lease.store, lease.run_id, name) or ""

    if plan is None:
        plan_hash = field("plan_hash")
        left = _unfinished(lease) if rules.requirements else []
        # Once a run has started, its approval does not expire.
        if rules.covers(left, target.account) and field("approved_hash") != plan_hash:
            return NeedsApproval(field("amended"))
        if field("confirmed_plan") not in ("", plan_hash):
            return NeedsResume(
                f"{field('amended')} `moorage resume {lease.run_id}` agrees to that, and "
                f"`moorage cancel {lease.run_id}` ends the run."
            )
        return None

    if not plan.operations:
        return None
    plan_hash = plan.hash_in(target.account_key)
    spellings = [plan_hash] if field("hash_format") else [plan_hash, plan.hash_in_format_1()]
    if field("confirmed_plan") not in ("", *spellings):
        return Refused(
            "The cloud changed after the plan was shown, and the plan would now differ. "
            "Nothing was written. Run the command again to see the new plan."
        )
    destructive = any(operation.risks for operation in plan.operations)
    if destructive and "restored_at" in lease.run and field("plan_hash") not in spellings:
        return Withdrawn(
            "It came out of a backup without this plan, and may have been carried out since. The "
            "plan would delete or replace something, so nothing was written. Ask again if you "
            "still want it."
        )
    approved = field("approved_hash")
    in_time = approved == plan_hash and float(field("approval_until")) >= lease.now
    if rules.covers(plan.operations, target.account) and not in_time:
        changed = approved not in ("", plan_hash)
        return NeedsApproval("The plan has changed since it was approved." if changed else "")
    return None


def _unfinished(lease: Lease) -> list[Operation]:
    stored = reading.operations(lease.store, lease.run_id, int(lease.run["operations"]))
    left = (each["definition"] for each in stored if each["state"] != "succeeded")
    return [Operation.model_validate_json(definition) for definition in left]


class Unforeseen(Exception):
    """An operation would go beyond its plan: it would lose more, or needs more locks."""

    def __init__(self, losses: Sequence[Loss] = (), place: Place | None = None) -> None:
        self.losses, self.place = losses, place


def check_write(driver: OperationDriver, step: Step) -> Result | None:
    """None if the step's write may go out. It rests on the same reads as the step's look."""
    attempt = driver.attempt
    if step.losses:
        losses = list(step.losses())
    elif step.effect is Effect.DELETE:
        object_key = driver.key_of(step)
        losses = [deletion(object_key, attempt.objects.get(object_key, ""))]
    else:
        return None
    if not (more := [loss for loss in losses if not _is_agreed(attempt.operation, loss)]):
        return None
    keys = {key for loss in more for key in (loss.key, loss.size_of) if key}
    if attempt.reads_began < (shown_by := max(map(attempt.owners.stale_until, keys))):
        return attempt.retry_at(f"{step.name}: letting an earlier change show", shown_by)
    own = [loss for loss in more if loss.verb == "delete" and loss.key in attempt.objects]
    if own and attempt.operation.protect:
        raise OperationFailed(
            f"It is protected, and this would delete {own[0].text}. Declare it with "
            "`protect: false` to allow that."
        )
    raise Unforeseen(more)


def check_place(attempt: Attempt, place: Place) -> None:
    """For a resource that the plan could not locate, since it refers to a new one."""
    held: Mapping[str, str] = json.loads(
        reading.run_field(attempt.lease.store, attempt.lease.run_id, "locks") or "{}"
    )
    # A run that has a cluster to itself, as when it creates one, needs no lock within it.
    alone = any(held.get(name) == "exclusive" for name in place.run_locks)
    if not alone and place.run_locks.keys() - held.keys():
        raise Unforeseen(place=place)


def ask_again(attempt: Attempt, more: Unforeseen) -> Result:
    operation = attempt.operation
    if place := more.place:
        operation.add_clusters(place.run_locks, place)
        text = f"{operation.resource} turns out to be in {', '.join(operation.clusters)}."
        return attempt.amend(text, place.run_locks, None)
    for loss in more.losses:
        _show(operation, loss)
    operation.add_losses(more.losses)
    lost = "; ".join(loss.text for loss in more.losses)
    text = f"The cloud has changed, and {operation.resource} would now take away {lost}."
    return attempt.amend(text, {}, digest([asdict(loss) for loss in more.losses]))


def _show(operation: Operation, loss: Loss) -> None:
    """Put the loss where people read the plan."""
    if not loss.attribute:
        operation.takes.append(loss.text)
        return
    others = [each for each in operation.differences if each.attribute != loss.attribute]
    change = Difference(attribute=loss.attribute, before=loss.size, after=loss.new_size, drift=True)
    operation.differences = [*others, change]


def _is_agreed(operation: Operation, loss: Loss) -> bool:
    if operation.losses is not None:
        return any(agreed.covers(loss) for agreed in operation.losses)
    # A plan of format 1 tells only the size that it shrinks from, and that it is destructive.
    if loss.verb != "shrink":
        return bool(operation.risk)
    shown = (each.before for each in operation.differences if each.attribute == loss.attribute)
    return any(isinstance(size, int) and size >= (loss.size or 0) for size in shown)

"""Pausing, resuming, cancelling and approving, and what to say when a run's state forbids it."""

from typing import Any

from ...errors import Conflict, Forbidden, InvalidInput, NotFound
from ...ledger import reading
from ...ledger.store import Store
from ...ledger.target import Target
from ...ledger.transitions import runs
from ...suggestions import suggestion
from .models import Run
from .starting import Caller
from .targeting import Targeting


def no_such_run(run_id: str) -> NotFound:
    return NotFound(f"There is no run {run_id[:40]!r}. `moorage runs` lists them.")


def steer(
    store: Store, run_id: str, verb: runs.SteeringVerb, caller: Caller, **details: Any
) -> None:
    reply = runs.steer(store, run_id, verb, by=str(caller), name=caller.name, **details)
    match reply.refusal:
        case "missing":
            raise no_such_run(run_id)
        case "state":
            state = reply.state.replace("_", " ")
            approver = verb == "approve" and (run := reading.run(store, run_id)) and run.approved_by
            already = f"{approver} has already approved it, and " if approver else ""
            raise Conflict(
                f"Cannot {verb} run {run_id}: {already}its state is {state}. "
                f"`moorage show {run_id}` has its history."
            )
        case "no_doubt":
            raise Conflict("That operation has no write in doubt. Resume without --assume.")
        case "own_run":
            raise Forbidden(
                f"{caller.name} asked for run {run_id}, or joined or resumed it. "
                "Someone else must approve it."
            )
        case "by_rollout":
            parent = (run := reading.run(store, run_id)) and run.parent
            raise Conflict(
                f"Run {run_id} is part of rollout {parent}, which holds it back. Go on with "
                f"`moorage resume {parent}`, or `moorage retry {parent} CLUSTER`."
            )
        case "expired":
            raise Conflict(f"The time to approve run {run_id} has passed. Ask for it again.")
        case "other_plan":
            raise Conflict(
                f"The plan of run {run_id} has changed since you saw it. Read it again first."
            )


def refuse_if_guarded(run: reading.StoredRun, verb: runs.SteeringVerb) -> None:
    """A guarded write lasts only while its command waits for the answer."""
    if not Target.of_lane(run.lane).guard or verb not in ("pause", "resume"):
        return
    instead = {
        "pause": f"Interrupt its command, or end this one write with `moorage cancel {run.id}`.",
        "resume": "If it has stopped, run its command again.",
    }
    raise Conflict(f"Cannot {verb} run {run.id}: it is a write of `moorage guard`. {instead[verb]}")


def operation_in_doubt(run: Run, assume: str | None, resource: str | None) -> str | None:
    """The number of the operation that a verdict is about."""
    if assume is None and resource is None:
        return None
    if assume not in ("done", "not-done") or resource is None:
        raise InvalidInput(
            "A verdict is `done` or `not-done`, and names the operation it is about."
        )
    begun = {
        operation.resource: str(number)
        for number, operation in enumerate(run.operations)
        if operation.started_at and operation.state != "succeeded"
    }
    if resource not in begun:
        raise NotFound(
            f"Run {run.id} has no unfinished operation {resource[:80]!r}. "
            f"{suggestion(resource, begun)}"
        )
    return begun[resource]


def target_on_resume(targeting: Targeting, run: reading.StoredRun) -> Target:
    """A run that failed to sign in has no account yet, and gets that of whoever resumes it."""
    target = Target.of_lane(run.lane)
    if not target.account and len(targeting.accounts()) > 1:
        raise Conflict(
            f"Run {run.id} never learned its account, and there are several. "
            f"End it with `moorage cancel {run.id}`, and ask again, naming the account."
        )
    return targeting.target() if target == targeting.any_account else target

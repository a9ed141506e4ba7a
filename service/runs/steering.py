"""Pausing, resuming, cancelling and approving, and what to say when a run's state forbids it."""

from collections.abc import Mapping
from typing import Any

from ...errors import Conflict, Forbidden, InvalidInput, NotFound
from ...ledger import reading
from ...ledger.store import Store
from ...ledger.target import Target
from ...suggestions import suggestion
from .models import Run
from .starting import Caller
from .targeting import Targeting


def steer(
    store: Store, run_id: str, verb: str, caller: Caller, arguments: Mapping[str, Any]
) -> None:
    reply = store.call(
        "steer", run=run_id, verb=verb, by=str(caller), name=caller.name, **arguments
    )
    match reply.get("refusal"):
        case "missing":
            raise NotFound(f"There is no run {run_id!r}. `moorage runs` lists them.")
        case "state":
            state = reply["state"].replace("_", " ")
            approver = verb == "approve" and reading.run_field(store, run_id, "approved_by")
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
        case "expired":
            raise Conflict(f"The time to approve run {run_id} has passed. Ask for it again.")
        case "other_plan":
            raise Conflict(
                f"The plan of run {run_id} has changed since you saw it. Read it again first."
            )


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


def target_on_resume(targeting: Targeting, fields: Mapping[str, Any]) -> Target:
    """A run that failed to sign in has no account yet, and gets that of whoever resumes it."""
    target = Target.of_lane(fields["lane"])
    return targeting.target() if target == targeting.any_account else target

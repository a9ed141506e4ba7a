"""What people ask of one cluster of a rollout, and overriding a run's window."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from ...durations import DURATION_FORM, duration_seconds
from ...errors import Conflict, InvalidInput, NotFound
from ...ledger import reading
from ...ledger.transitions import rollouts
from ...ledger.transitions.rollouts import OrderVerb
from ...suggestions import quoted, suggestion
from ...workflows.model.request import Request
from ..notifications.notices import Notice
from ..runs.models import ClusterView, Run
from ..runs.wording import headline
from .views import progress_of

if TYPE_CHECKING:
    from ..runs.run_service import RunService

LONGEST_OVERRIDE_SECONDS = 7 * 24 * 3600
LONGEST_REASON = 500


def order(service: "RunService", run_id: str, verb: OrderVerb, cluster: str) -> None:
    run = service.run(run_id)
    number, cell = _cluster_of(run, cluster)
    if verb == "retry" and cell.state not in ("failed", "skipped"):
        raise Conflict(
            f"Only a cluster that failed or was skipped can be retried, and {cell.label} is "
            f"{cell.state.replace('_', ' ')}. `moorage resume {run.id}` lifts a pause."
        )
    if state := rollouts.order(service.store, run.id, number, verb, str(service.caller)):
        what = "ended" if state in ("succeeded", "cancelled") else "not started"
        raise Conflict(
            f"Cannot {verb} {cell.label}: rollout {run.id} has {what}. Edit its file, where "
            "`exclude` leaves a cluster out, and apply that."
        )


def child_in_doubt(service: "RunService", run: Run, cluster: str) -> tuple[str, str]:
    """The run and the operation that a verdict on this cluster is about."""
    number, cell = _cluster_of(run, cluster)
    if visit := progress_of(service.store, run.id).visits.get(number):
        for operation in service.run(visit.run).operations:
            if operation.state == "paused":
                return visit.run, operation.resource
    raise Conflict(f"{cell.label} has no write in doubt. Resume without --assume.")


def override(service: "RunService", run_id: str, lasts: str, reason: str) -> None:
    run, reason = service.summary(run_id), " ".join(reason.split())
    if not (seconds := duration_seconds(lasts)):
        raise InvalidInput(f"{quoted(lasts)} is not a duration. {DURATION_FORM}")
    if seconds > LONGEST_OVERRIDE_SECONDS:
        raise InvalidInput("An override lasts a week at most. For longer, change the window.")
    if not 0 < len(reason) <= LONGEST_REASON:
        raise InvalidInput(f"Give a reason for the record, of up to {LONGEST_REASON} characters.")
    if service.stored(run_id).dry_run or not _has_calendar(service, run.id):
        raise Conflict(f"Run {run.id} has no window and no freeze, so there is nothing to lift.")
    ends_at, by = service.store.now() + seconds, str(service.caller)
    until = datetime.fromtimestamp(ends_at, UTC)
    text = f"its window and freezes are lifted until {until:%Y-%m-%d %H:%M} UTC: {reason}"
    notice = Notice(
        type="run.overridden",
        text=f"Overridden by {by}: {headline(run)}\n{text}",
        data=run.model_dump() | {"by": by, "until": until, "reason": reason},
    )
    if state := rollouts.override(
        service.store, run.id, ends_at, text, by, notice.model_dump_json()
    ):
        raise Conflict(f"Cannot override run {run.id}: its state is {state}.")


def _has_calendar(service: "RunService", run_id: str) -> bool:
    request = Request.model_validate_json(reading.request_of(service.store, run_id) or "")
    if rollout := request.rollout:
        return bool(rollout.freeze or any(stage.window for stage in rollout.stages))
    conditions = request.conditions_of_writes()
    return bool(conditions and (conditions.window or conditions.freeze))


def _cluster_of(run: Run, wanted: str) -> tuple[int, ClusterView]:
    if not run.rollout:
        hint = f" It is part of rollout {run.parent}." if run.parent else ""
        raise InvalidInput(f"Run {run.id} is not a rollout.{hint}")
    cells = [each for stage in run.stages for each in stage.clusters]
    spelled = wanted.strip().lower()
    found = [c for c in cells if spelled in (c.label.lower(), c.name.lower(), c.id.lower())]
    if len(found) > 1:
        labels = ", ".join(each.label for each in found)
        raise InvalidInput(f"Several clusters are named {quoted(wanted)}. Give one of {labels}.")
    if not found:
        hint = (
            suggestion(wanted, [each.label for each in cells]) if cells else "It has no plan yet."
        )
        raise NotFound(f"Rollout {run.id} has no cluster {quoted(wanted)}. {hint}")
    if found[0].state == "current":
        raise Conflict(f"{found[0].label} had nothing to do when rollout {run.id} was planned.")
    return [each.resource for each in run.operations].index(found[0].label), found[0]

"""Gives each operation of a plan its request's window, freezes and health checks."""

from ...errors import InvalidInput
from ...sdk.clusters import locked_clusters
from ...stacks.conditions.calendar import Calendar
from ...stacks.conditions.model import Conditions
from ...transport.session import Cloud
from ..model import pacing
from ..model.plan import Operation, Plan
from ..model.request import Request
from . import readings


def attach_conditions(
    plan: Plan, request: Request, cloud: Cloud, now: float, time_scale: float
) -> None:
    """Raises InvalidInput for a check that could never be read, or a window that is too short."""
    conditions = request.conditions_of_writes()
    if conditions is None or not plan.operations:
        return
    for check in conditions.healthy:
        readings.connection_of(check, cloud)
    if request.conditions is None:  # a rollout has filled in its children's, and shows them itself
        conditions = conditions.about(_facts(plan.operations[0]))
        plan.summary.notes += [
            *conditions.in_words(),
            *_first_wait(plan, conditions, now, time_scale),
        ]
    for operation in plan.operations:
        operation.conditions = conditions


def _facts(operation: Operation) -> dict[str, str]:
    assert operation.place
    [(region, name), *_] = locked_clusters(operation.place.run_locks)
    return {"name": name, "region": region, "id": operation.place.facts.get("cluster_id", "")}


def _first_wait(plan: Plan, conditions: Conditions, now: float, time_scale: float) -> list[str]:
    calendar = Calendar(conditions)
    usual = [seconds for each in plan.operations for seconds in each.usual_seconds] or [0]
    longest = pacing.room_for(max(usual), time_scale)
    to_start = pacing.time_to_start(time_scale)
    first = calendar.opening(now, pacing.room_for(usual[0], time_scale), to_start)
    if not (first and calendar.opening(now, longest + to_start)):
        raise InvalidInput(calendar.too_short("one step", longest))
    return [f"It {calendar.waiting_for(now, first)}."] if first.opens > now else []

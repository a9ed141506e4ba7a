"""Plans the create of a resource that is new, has vanished, or is to be made again."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...sdk.described import DescribesItsCalls
from ...sdk.kind import StepContext
from ...sdk.losses import is_disruptive
from ...stacks.templates.references import UNKNOWN
from ..model.specs import acting_attributes
from .resource_planner import ResourcePlanner

GONE = "it is gone from the cloud"
PARENT_REPLACED = "its parent is replaced"


def plan_create(planner: ResourcePlanner, context: StepContext[Any] | None, why: str) -> None:
    """Without a context, its place is known only once what it refers to exists."""
    kind, locator = planner.kind, planner.builder.locator
    if context:
        context = replace(
            context, action="create", changes=frozenset(acting_attributes(context.spec))
        )
        kind.check(context, None)
    wanted = context.spec.declared() if context else planner.attributes
    differences = planner.differences(dict.fromkeys(wanted), wanted, wanted if why == GONE else ())
    if context:
        locks, cluster_id = kind.locks(context), ""
    else:
        locks, cluster_id = locator.early_locks(kind, planner.known, planner.cluster_id)
        _warn_of_taken_name(planner, locks)
    locator.expect(kind, planner.known)
    planner.look_ahead("create", context, cluster_id=cluster_id)
    losses = [*kind.losses(context)] if context and kind.grouped else []
    if earlier := _left_to_clear(planner):
        left = ", ".join(sorted(earlier.objects.keys() - {earlier.place.key}))
        why = f"takes over from {left}, which is then deleted"
        losses += kind.losses(earlier)
        locks = {**locks, **kind.locks(earlier)}
    place = context and context.place
    planner.add_operation(
        "create", locks, differences, losses, summary=why, place=place, cluster_id=cluster_id
    )
    # What the cloud fills in is unknown too, as is an output named like an attribute.
    unknown = dict.fromkeys([*kind.spec.model_fields, *kind.outputs], UNKNOWN)
    given = {name: value for name, value in wanted.items() if name != "id"}
    if isinstance(kind, DescribesItsCalls):
        given |= dict.fromkeys(kind.named_outputs(wanted), UNKNOWN)
    planner.builder.values[planner.address] = unknown | given


def plan_recreate(planner: ResourcePlanner, why: str) -> None:
    planner.builder.to_delete.add(planner.address)
    planner.builder.doomed.update(planner.objects, planner.objects.values())
    plan_create(planner, None, why)


def _warn_of_taken_name(planner: ResourcePlanner, locks: Mapping[str, str]) -> None:
    """Only a warning, as the other cluster may be on its way out."""
    builder = planner.builder
    if planner.record or planner.resource.adopt:
        return
    if other := builder.locator.holder_of_name(planner.kind, locks):
        builder.plan.summary.warnings.append(
            f"{planner.address}: a cluster named {other.name} already exists, with id {other.id}. "
            "Unless that is gone by then, this create fails, after what it refers to has been "
            "made. Choose another name."
        )


def _left_to_clear(planner: ResourcePlanner) -> StepContext[Any] | None:
    """The resource as recorded, if it still owns a temporary object of an unfinished replace."""
    builder, record = planner.builder, planner.record
    if not record or record.kind != planner.resource.kind or planner.address in builder.to_delete:
        return None
    recorded = builder.recorded_context(planner.address)
    return recorded if is_disruptive(planner.kind.losses(recorded)) else None

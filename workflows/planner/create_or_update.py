"""Decides which way one resource goes: it is created, adopted, kept up to date or made again."""

from dataclasses import replace

from ...errors import InvalidInput
from ...sdk.kind import Found, ParentMissing
from ...stacks.model import Resource
from ..model.locating import region_of, stays_in
from ..model.record import Record
from ..model.specs import build_spec
from .creations import GONE, PARENT_REPLACED, plan_create, plan_recreate
from .plan_builder import PlanBuilder
from .resource_planner import ResourcePlanner
from .updates import plan_update


def plan_resource(builder: PlanBuilder, resource: Resource) -> None:
    planner = ResourcePlanner(builder, resource)
    record = planner.record
    if record is None:
        return _plan_new(planner)
    if builder.doomed.intersection(record.place.within):
        return plan_recreate(planner, PARENT_REPLACED)
    moved = _changed_identity(planner, record)
    context = builder.recorded_context(resource.address)
    try:
        found = None if moved else planner.kind.read(context)
    except ParentMissing:
        if "create" not in map(builder.action_on, resource.needs):
            raise
        found = None  # it went with its parent, which this plan makes again
    exists = found and not found.deleting and planner.owns(found)
    if not moved and (record.delete_sent or not exists):
        # Believing a list that lags would give up an object that exists, or keep one that is gone.
        keys = {record.place.key, *planner.objects}
        builder.freshness.require(resource.address, keys, record.shows_by)
    if resource.address in builder.to_replace and (exists or moved):
        _refuse_if_taken(planner)
        return plan_recreate(planner, "asked for with --replace")
    if moved:
        where = f"It is in {region_of(record)}. " if "region" in moved else ""
        raise InvalidInput(f"{where}{planner.needs_replace(moved)}")
    if found and exists:
        return plan_update(planner, context, found)
    return _plan_new(planner, GONE if record.complete else "")


def _changed_identity(planner: ResourcePlanner, record: Record) -> str:
    """What has changed, if anything, that makes the declared resource another object."""
    group, recorded_group = planner.group, record.resource_group_id
    pairs = {
        "kind": (record.kind, planner.resource.kind),
        "region": (True, stays_in(record, planner.builder.cloud)),
        planner.kind.group_noun: (recorded_group or group, group or recorded_group),
    }
    return " and ".join(what for what, (before, after) in pairs.items() if before != after)


def _refuse_if_taken(planner: ResourcePlanner) -> None:
    """Otherwise the old object would be deleted before the new one's name proved to be taken."""
    builder, kind = planner.builder, planner.kind
    if planner.unknown or planner.resource.adopt or kind.grouped or kind.preexists:
        return
    spec = build_spec(kind, planner.attributes)
    try:
        place = builder.locator.place(kind, spec, planner.cluster_id)
        owner = builder.owners.owner(place.key)
        if (owner and builder.address_of(owner)) or builder.doomed.intersection(place.within):
            return  # this stack's own, which may be on its way out
        found = kind.read(replace(planner.context(spec, place), objects={}))
    except (InvalidInput, ParentMissing):
        return  # its parent may be yet to come
    if found and not found.deleting and not planner.owns(found):
        builder.freshness.require(planner.address, [place.key])
        raise _taken(found)


def _taken(found: Found) -> InvalidInput:
    return InvalidInput(
        f"It already exists, with id {found.id}, and this stack did not create it. "
        "Choose another name, or take it over with `adopt: true`."
    )


def _plan_new(planner: ResourcePlanner, why: str = "") -> None:
    if planner.unknown:
        return plan_create(planner, None, why)
    builder, kind, resource = planner.builder, planner.kind, planner.resource
    spec = build_spec(kind, planner.attributes)
    try:
        context = planner.context(spec, planner.locate(spec))
        found = None if context.place.key in builder.vacated else kind.read(context)
    except ParentMissing:
        if not any(map(builder.action_on, resource.needs)):
            raise
        return plan_create(planner, None, why)
    if found is None and resource.adopt and not planner.record:
        builder.locator.refuse_if_elsewhere(kind, spec)
    if found is None or found.deleting or (planner.owns(found) and planner.objects):
        return plan_create(planner, context, why)
    # It may be the namesake that has just been deleted.
    builder.freshness.require(resource.address, [context.place.key])
    planner.take_over(context.place, found)
    if resource.adopt:
        return plan_update(planner, context, found)
    if kind.preexists:
        return plan_create(planner, context, why)
    raise _taken(found)

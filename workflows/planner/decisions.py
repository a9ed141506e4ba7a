"""Decides which way one resource goes: it is created, adopted, kept up to date or made again."""

from ...errors import InvalidInput
from ...sdk.kind import ParentMissing
from ...stacks.model import Resource
from ..model.locating import region_of, stays_in
from ..model.plan import Record
from ..model.specs import build_spec
from .creations import GONE, PARENT_REPLACED, plan_create, plan_recreate
from .plan_builder import Draft
from .resource_planner import Declared
from .updates import plan_update


def plan_resource(draft: Draft, resource: Resource) -> None:
    declared = Declared(draft, resource)
    record = declared.record
    if record is None:
        return _plan_new(declared)
    if draft.doomed.intersection(record.place.within):
        return plan_recreate(declared, PARENT_REPLACED)
    moved = _moved_wholesale(declared, record)
    job = draft.recorded_job(resource.address)
    found = None if moved else declared.kind.read(job)
    exists = found and not found.going and declared.owns(found)
    if not (exists or moved):
        # Believing a list that lags would give up an object that exists.
        keys = {record.place.key, *declared.objects}
        draft.freshness.require(resource.address, keys, record.shows_by)
    if resource.address in draft.to_replace and (exists or moved):
        return plan_recreate(declared, "asked for with --replace")
    if moved:
        where = f"It is in {region_of(record)}. " if "region" in moved else ""
        raise InvalidInput(f"{where}{declared.needs_replace(moved)}")
    if found and exists:
        return plan_update(declared, job, found)
    return _plan_new(declared, GONE if record.complete else "")


def _moved_wholesale(declared: Declared, record: Record) -> str:
    group, cloud = declared.group, declared.draft.cloud
    pairs = {
        "kind": (record.kind, declared.resource.kind),
        "region": (True, stays_in(record, cloud)),
        "resource group": (record.resource_group_id or group, group or record.resource_group_id),
    }
    return " and ".join(what for what, (before, after) in pairs.items() if before != after)


def _plan_new(declared: Declared, why: str = "") -> None:
    if declared.unknown:
        return plan_create(declared, None, why)
    draft, kind, resource = declared.draft, declared.kind, declared.resource
    spec = build_spec(kind, declared.attributes)
    try:
        job = declared.job(spec, declared.locate(spec))
    except ParentMissing:
        if not any(map(draft.action_on, resource.needs)):
            raise
        return plan_create(declared, None, why)
    found = kind.read(job)
    if found is None and resource.adopt and not declared.record:
        draft.locator.refuse_if_elsewhere(kind, spec)
    if found is None or found.going or (declared.owns(found) and declared.objects):
        return plan_create(declared, job, why)
    # It may be the namesake that has just been deleted.
    draft.freshness.require(resource.address, [job.place.key])
    declared.take_over(job.place, found)
    if resource.adopt:
        return plan_update(declared, job, found)
    if kind.preexists:
        return plan_create(declared, job, why)
    raise InvalidInput(
        f"It already exists, with id {found.id}, and this stack did not create it. "
        "Choose another name, or take it over with `adopt: true`."
    )

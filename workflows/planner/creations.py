"""Plans the create of a resource that is new, has vanished, or is to be made again."""

from dataclasses import replace
from typing import Any

from ...sdk.kind import Job
from ...sdk.losses import takes_workers_down
from ...stacks.templates.references import UNKNOWN
from ..model.specs import acting_attributes
from .resource_planner import Declared

GONE = "it is gone from the cloud"
PARENT_REPLACED = "its parent is replaced"


def plan_create(declared: Declared, job: Job[Any] | None, why: str) -> None:
    """Without a job, its place is known only once what it refers to exists."""
    kind, locator = declared.kind, declared.draft.locator
    if job:
        job = replace(job, action="create", changes=frozenset(acting_attributes(job.spec)))
        kind.check(job, None)
    wanted = job.spec.declared() if job else declared.attributes
    differences = declared.differences(dict.fromkeys(wanted), wanted, wanted if why == GONE else ())
    if job:
        locks, cluster_id = kind.locks(job), ""
    else:
        locks, cluster_id = locator.early_locks(kind, declared.known, declared.cluster_id)
    locator.expect(kind, declared.known)
    losses = [*kind.losses(job)] if job and kind.grouped else []
    if earlier := _left_to_clear(declared):
        left = ", ".join(sorted(earlier.objects.keys() - {earlier.place.key}))
        why = f"takes over from {left}, which is then deleted"
        losses += kind.losses(earlier)
        locks = {**locks, **kind.locks(earlier)}
    place = job and job.place
    declared.add_operation(
        "create", locks, differences, losses, summary=why, place=place, cluster_id=cluster_id
    )
    # What the cloud fills in is unknown too, as is an output named like an attribute.
    unknown = dict.fromkeys([*kind.spec.model_fields, *kind.outputs], UNKNOWN)
    given = {name: value for name, value in wanted.items() if name != "id"}
    declared.draft.values[declared.address] = unknown | given


def plan_recreate(declared: Declared, why: str) -> None:
    declared.draft.to_delete.add(declared.address)
    declared.draft.doomed.update(declared.objects, declared.objects.values())
    plan_create(declared, None, why)


def _left_to_clear(declared: Declared) -> Job[Any] | None:
    """The resource as recorded, if it holds something like the spare pool of a replacement."""
    draft, record = declared.draft, declared.record
    if not record or record.kind != declared.resource.kind or declared.address in draft.to_delete:
        return None
    recorded = draft.recorded_job(declared.address)
    return recorded if takes_workers_down(declared.kind.losses(recorded)) else None

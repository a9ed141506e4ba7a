"""Plans deletes: what each takes with it, whether it may, and which the cloud does for us."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from ...errors import InvalidInput
from ...ledger.ownership import Estate
from ...sdk.losses import Loss, deletion
from ...sdk.registry import kind_named
from ..model.access_scope import Reach, hides
from ..model.ownership_errors import rebuilt_under_another, taken_from_another
from ..model.plan import Operation
from .plan_builder import Draft
from .sole_owner import leave_to_other_owners

_LIFT = "Declare it with `protect: false` to allow that, or give it up with `moorage forget`."


def plan_deletions(draft: Draft) -> None:
    leave_to_other_owners(draft)
    contents = {a: _contents(draft, a, draft.objects[a]) for a in sorted(draft.to_delete)}
    for address, inside in contents.items():
        if draft.is_protected(address):
            draft.refuse(address, f"It is protected, and this would delete it. {_LIFT}")
        _check(draft, address, inside, "it")
    for address, position in draft.applying.items():
        _check_dropped(draft, address, draft.plan.operations[position])
    if draft.problems:
        return
    _fold(draft, contents)
    for address, inside in contents.items():
        if address not in draft.taken_by:
            _add(draft, address, inside)
    for operation in draft.plan.operations:
        operation.losses = [_after_growth(loss, draft.sizes) for loss in operation.losses or ()]


def check_rebuild(
    estate: Estate,
    keys: Collection[str],
    stack: str,
    is_protected: Callable[[str], bool],
    reach: Reach | None,
) -> None:
    """A pool's successor gets the same zones, but their workers go: their owners must allow it."""
    for object_key, owner in estate.contents(keys).items():
        if owner.stack != stack or (hides(reach, stack) and is_protected(owner.address)):
            raise InvalidInput(rebuilt_under_another(object_key, owner.stack, owner.address, reach))
        if is_protected(owner.address):
            raise InvalidInput(
                f"Replacing the pool would replace the workers of {owner.address}, which stack "
                f"{stack} protects. {_LIFT}"
            )


def _check_dropped(draft: Draft, address: str, operation: Operation) -> None:
    """An update deletes those of a set's objects that are no longer declared."""
    owned = draft.objects.get(address, {})
    dropped = [x for x in operation.losses or () if x.verb == "delete" and x.key in owned]
    if dropped and draft.is_protected(address):
        draft.refuse(address, f"It is protected, and this would delete {dropped[0].text}. {_LIFT}")
    inside = _contents(draft, address, [loss.key for loss in dropped])
    _check(draft, address, inside, "what has left its manifest")


def _after_growth(loss: Loss, sizes: Mapping[str, int]) -> Loss:
    """A pool may grow before one of its zones goes, and the same plan says so."""
    if loss.size is None or loss.size_of not in sizes:
        return loss
    return replace(loss, size=max(loss.size, sizes[loss.size_of]))


def _contents(draft: Draft, address: str, keys: Collection[str]) -> dict[str, str]:
    """The addresses of this stack's objects inside these objects of the resource, by key."""
    inside: dict[str, str] = {}
    containers = [*keys, *(draft.objects[address][object_key] for object_key in keys)]
    while containers:
        found, containers = draft.estate.contents(containers), []
        for object_key, owner in found.items():
            child = draft.address_of(owner)
            if child is None:
                whose = (owner.stack, owner.address, draft.request.reach)
                draft.refuse(address, taken_from_another(object_key, *whose))
            elif object_key not in inside and child != address:
                inside[object_key] = child
                # A plan on its own may meet a resource that a run has made since it began.
                containers += [object_key, draft.objects.get(child, {}).get(object_key, "")]
    return inside


def _check(draft: Draft, address: str, inside: dict[str, str], what: str) -> None:
    for child in sorted(set(inside.values()) - draft.to_delete):
        if draft.is_protected(child):
            draft.refuse(
                address, f"Deleting {what} would take {child}, which is protected. {_LIFT}"
            )
        elif child in draft.stack.resources and draft.request.action != "destroy":
            draft.refuse(
                address,
                f"Deleting {what} would take {child} with it. Remove that from the file too.",
            )


def _fold(draft: Draft, contents: dict[str, dict[str, str]]) -> None:
    """Leave what is inside a deleted resource to the cloud: one call, and no half-empty cluster."""
    # Not what is in a Namespace or of a CRD: its manifest may hold other objects too.
    contents = {
        address: {} if kind_named(draft.records[address].kind).grouped else inside
        for address, inside in contents.items()
    }
    inner = {child for inside in contents.values() for child in inside.values()}
    for address, inside in contents.items():
        if address not in inner:
            for child in inside.values():
                draft.taken_by.setdefault(child, address)
    # Two groups whose rules refer to each other can only go once those rules have.
    while cycle := _cycle(deletion_order(draft)):
        unfolded = {
            c: by for c, by in draft.taken_by.items() if by not in cycle or c not in contents
        }
        if unfolded == draft.taken_by:
            return
        draft.taken_by = unfolded


def deletion_order(draft: Draft) -> dict[str, set[str]]:
    """For each delete, the deletes that must come first: those of whatever depended on it."""
    first: dict[str, set[str]] = defaultdict(set)
    for address in draft.to_delete:
        user = draft.taken_by.get(address, address)
        for needed in draft.records[address].depends_on:
            needed = draft.moved.get(needed, needed)
            if needed in draft.to_delete and (used := draft.taken_by.get(needed, needed)) != user:
                first[used].add(user)
    return first


def _cycle(graph: dict[str, set[str]]) -> set[str]:
    try:
        TopologicalSorter({node: sorted(graph[node]) for node in sorted(graph)}).prepare()
    except CycleError as error:
        return set(error.args[1])
    return set()


def _add(draft: Draft, address: str, inside: dict[str, str]) -> None:
    record = draft.records[address]
    kind = kind_named(record.kind)
    job = replace(draft.recorded_job(address), action="delete")
    found = kind.read(job)
    kind.check(job, found)
    there = found is not None and (kind.grouped or job.id in (None, found.id))
    unowned = (
        {key: text for key, text in kind.takes(job).items() if key not in inside} if there else {}
    )
    resource = draft.stack.resources.get(address)
    recreated = address in draft.applying
    operation = Operation(
        resource=address,
        action="delete",
        kind=record.kind,
        summary="to be created again" if recreated else "" if there else "it seems to be gone",
        takes=[*sorted(set(inside.values())), *sorted(unowned.values())],
        stack=draft.stack.name,
        address=address,
        region=record.region,
        resource_group_id=record.resource_group_id,
        attributes=record.spec,
        place=record.place,
        destroys=sorted(job.objects.values()),
        timeouts=resource.timeouts if resource else record.timeouts,
    )
    owned = job.objects or {record.place.key: ""}
    losses = {object_key: deletion(object_key, id, address) for object_key, id in owned.items()}
    operation.add_losses((losses | {loss.key: loss for loss in kind.losses(job)}).values())
    draft.deleting[address] = draft.plan.add(operation, kind.locks(job))
    if recreated:
        successor = draft.plan.operations[draft.applying[address]]
        successor.add_losses([Loss("replace", record.place.key, f"the present {address}")])
        successor.clusters = sorted({*successor.clusters, *operation.clusters})

"""Plans deletes: what each takes with it, whether it may, and which the cloud does for us."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from ...errors import InvalidInput
from ...ledger.ownership import Ownership
from ...sdk.checks import Planned
from ...sdk.losses import Loss, ReplacementWords, deletion
from ...sdk.registry import kind_named
from ..model.access_scope import AccessScope, hides
from ..model.ownership_errors import rebuilt_under_another, taken_from_another
from ..model.plan import Operation
from .interplay.blocked_deletes import refuse_blocked_deletes
from .interplay.duplicate_owners import leave_to_other_owners
from .interplay.still_declared import leave_to_other_finders, refuse_blind_moves
from .plan_builder import PlanBuilder

_ALLOW_IT = "Declare it with `protect: false` to allow that, or give it up with `moorage forget`."


def plan_deletions(builder: PlanBuilder) -> None:
    leave_to_other_owners(builder)
    leave_to_other_finders(builder)
    contents = {a: _contents(builder, a, builder.objects[a]) for a in sorted(builder.to_delete)}
    for address, inside in contents.items():
        if builder.is_protected(address):
            builder.refuse(address, f"It is protected, and this would delete it. {_ALLOW_IT}")
        _check(builder, address, inside, "it")
    refuse_blocked_deletes(builder)
    for address, position in builder.applying.items():
        _check_dropped(builder, address, builder.plan.operations[position])
    if builder.problems:
        return
    _leave_to_parents(builder, contents)
    for address, inside in contents.items():
        if address not in builder.taken_by:
            _add(builder, address, inside)
    refuse_blind_moves(builder)
    for operation in builder.plan.operations:
        operation.losses = [_after_growth(loss, builder.sizes) for loss in operation.losses or ()]


def check_rebuild(
    words: ReplacementWords,
    owners: Ownership,
    keys: Collection[str],
    stack: str,
    is_protected: Callable[[str], bool],
    reach: AccessScope | None,
) -> None:
    """Replacing an object takes down what is inside it, so the owners of that must allow it."""
    for object_key, owner in owners.contents(keys).items():
        if owner.stack != stack or (hides(reach, stack) and is_protected(owner.address)):
            whose = (owner.stack, owner.address, reach)
            raise InvalidInput(rebuilt_under_another(words.takes_down, object_key, *whose))
        if is_protected(owner.address):
            raise InvalidInput(
                f"{words.takes_down} {owner.address}, which stack {stack} protects. {_ALLOW_IT}"
            )


def _check_dropped(builder: PlanBuilder, address: str, operation: Operation) -> None:
    """An update deletes those of a set's objects that are no longer declared."""
    owned = builder.objects.get(address, {})
    dropped = [x for x in operation.losses or () if x.verb == "delete" and x.key in owned]
    if dropped and builder.is_protected(address):
        builder.refuse(
            address, f"It is protected, and this would delete {dropped[0].text}. {_ALLOW_IT}"
        )
    inside = _contents(builder, address, [loss.key for loss in dropped])
    _check(builder, address, inside, "what has left its manifest")


def _after_growth(loss: Loss, sizes: Mapping[str, int]) -> Loss:
    """The same plan may enlarge an object before it deletes a part of it, which then loses more."""
    if loss.size is None or loss.size_of not in sizes:
        return loss
    return replace(loss, size=max(loss.size, sizes[loss.size_of]))


def _contents(builder: PlanBuilder, address: str, keys: Collection[str]) -> dict[str, str]:
    """The addresses of this stack's objects inside these objects of the resource, by key."""
    inside: dict[str, str] = {}
    containers = [*keys, *(builder.objects[address][object_key] for object_key in keys)]
    while containers:
        found, containers = builder.owners.contents(containers), []
        for object_key, owner in found.items():
            child = builder.handed_over.get(object_key) or builder.address_of(owner)
            if child is None:
                whose = (owner.stack, owner.address, builder.request.reach)
                builder.refuse(address, taken_from_another(object_key, *whose))
            elif object_key not in inside and child != address:
                inside[object_key] = child
                # A plan on its own may meet a resource that a run has made since it began.
                containers += [object_key, builder.objects.get(child, {}).get(object_key, "")]
    return inside


def _check(builder: PlanBuilder, address: str, inside: dict[str, str], what: str) -> None:
    for child in sorted(set(inside.values()) - builder.to_delete):
        if builder.is_protected(child):
            builder.refuse(
                address, f"Deleting {what} would take {child}, which is protected. {_ALLOW_IT}"
            )
        elif child in builder.stack.resources and builder.request.action != "destroy":
            builder.refuse(
                address,
                f"Deleting {what} would take {child} with it. Remove that from the file too.",
            )


def _leave_to_parents(builder: PlanBuilder, contents: dict[str, dict[str, str]]) -> None:
    """The cloud deletes what is inside a deleted resource, so that needs no call of its own."""
    # But not what is inside a set of objects, such as a manifest: it may have other objects too.
    contents = {
        address: {} if kind_named(builder.records[address].kind).grouped else inside
        for address, inside in contents.items()
    }
    inner = {child for inside in contents.values() for child in inside.values()}
    for address, inside in contents.items():
        if address not in inner:
            for child in inside.values():
                builder.taken_by.setdefault(child, address)
    # Two groups whose rules refer to each other can only go once those rules have.
    while cycle := _cycle(deletion_order(builder)):
        remaining = {
            c: by for c, by in builder.taken_by.items() if by not in cycle or c not in contents
        }
        if remaining == builder.taken_by:
            return
        builder.taken_by = remaining


def deletion_order(builder: PlanBuilder) -> dict[str, set[str]]:
    """For each delete, the deletes that must come first: those of whatever depended on it."""
    first: dict[str, set[str]] = defaultdict(set)
    for address in builder.to_delete:
        user = builder.taken_by.get(address, address)
        for needed in builder.records[address].depends_on:
            needed = builder.moved.get(needed, needed)
            if (
                needed in builder.to_delete
                and (used := builder.taken_by.get(needed, needed)) != user
            ):
                first[used].add(user)
    return first


def _cycle(graph: dict[str, set[str]]) -> set[str]:
    try:
        TopologicalSorter({node: sorted(graph[node]) for node in sorted(graph)}).prepare()
    except CycleError as error:
        return set(error.args[1])
    return set()


def _add(builder: PlanBuilder, address: str, inside: dict[str, str]) -> None:
    record = builder.records[address]
    kind = kind_named(record.kind)
    context = replace(builder.recorded_context(address), action="delete")
    found = kind.read(context)
    kind.check(context, found)
    cluster_id = record.place.facts.get("cluster_id", "")
    attributes = context.spec.model_dump(mode="json")
    planned = Planned(context.cloud, "delete", attributes, context, found, cluster_id, address)
    builder.look_ahead(address, kind, planned)
    there = found is not None and (kind.grouped or context.id in (None, found.id))
    unowned = (
        {key: text for key, text in kind.cascade_deletes(context).items() if key not in inside}
        if there
        else {}
    )
    resource = builder.stack.resources.get(address)
    recreated = address in builder.applying
    operation = Operation(
        resource=address,
        action="delete",
        kind=record.kind,
        summary="to be created again" if recreated else "" if there else "it seems to be gone",
        takes=[*sorted(set(inside.values())), *sorted(unowned.values())],
        stack=builder.stack.name,
        address=address,
        region=record.region,
        resource_group_id=record.resource_group_id,
        attributes=record.spec,
        place=record.place,
        destroys=sorted(context.objects.values()),
        timeouts=resource.timeouts if resource else record.timeouts,
    )
    owned = context.objects or {record.place.key: ""}
    losses = {object_key: deletion(object_key, id, address) for object_key, id in owned.items()}
    operation.add_losses((losses | {loss.key: loss for loss in kind.losses(context)}).values())
    builder.deleting[address] = builder.plan.add(operation, kind.locks(context))
    if recreated:
        successor = builder.plan.operations[builder.applying[address]]
        successor.add_losses([Loss("replace", record.place.key, f"the present {address}")])
        successor.clusters = sorted({*successor.clusters, *operation.clusters})

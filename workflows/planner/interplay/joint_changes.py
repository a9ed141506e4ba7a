"""Lets a parent change all its children in one call, where each would cost a slow one.

The children keep their own operations, which run afterwards. Each checks and records its object,
and makes its own call if the parent's has not done the work.
"""

from dataclasses import dataclass
from typing import Any

from ....ledger import ownership
from ....sdk.hooks import Sibling
from ....sdk.registry import kind_named
from ....stacks.templates.references import references, resolve
from ...model.plan import Operation
from ...model.record import Record
from ...model.specs import build_spec, keep_ignored
from ..plan_builder import PlanBuilder


@dataclass(frozen=True)
class JointChange:
    memo: dict[str, Any]  # for the parent's operation
    children: list[str]


def find_joint_changes(builder: PlanBuilder) -> dict[str, JointChange]:
    """By the parent's address."""
    changes: dict[str, JointChange] = {}
    for address, record in builder.records.items():
        kind = kind_named(record.kind)
        if not kind.joint_children or address not in builder.stack.resources:
            continue
        context = builder.recorded_context(address)
        if not context.id or builder.action_on(address) not in (None, "update"):
            continue
        children = _inside(builder, context.id, kind.joint_children)
        busy = any(child in builder.applying or child in builder.to_delete for child in children)
        if busy and _may_be_made_anew(builder, address, children):
            siblings = [_sibling(builder, child) for child in children]
            if memo := kind.joint_change(context, siblings):
                changes[address] = JointChange(memo, children)
    return changes


def reasons_to_run(builder: PlanBuilder, changes: dict[str, JointChange]) -> dict[str, str]:
    """What the plan says of each resource that needs an operation only for a joint change."""
    return dict.fromkeys(changes, "changes what is in it in one call") | {
        child: f"gets a new id from the change to {parent}"
        for parent, change in changes.items()
        for child in change.children
        if child not in builder.applying
    }


def hand_to_parents(
    builder: PlanBuilder, changes: dict[str, JointChange], needs: dict[int, set[int]]
) -> None:
    for parent, change in changes.items():
        number = builder.applying[parent]
        builder.plan.operations[number].memo = change.memo
        for child in change.children:
            if (own := builder.applying.get(child, builder.deleting.get(child))) is not None:
                needs[own].add(number)
            if child in builder.applying and child not in builder.records:
                _record_early(builder, builder.plan.operations[builder.applying[child]])


def _record_early(builder: PlanBuilder, operation: Operation) -> None:
    """If the run stops after the parent's call, a later plan can then prune the new child."""
    if not (operation.place and (spec := _sibling(builder, operation.address).spec)):
        return
    record = Record(
        kind=operation.kind,
        version=kind_named(operation.kind).version,
        spec=spec.declared(),
        place=operation.place,
        region=operation.region,
        region_stated=operation.region_stated,
        depends_on=operation.depends_on,
        source=operation.source,
        complete=False,
    )
    builder.plan.bookkeeping.append(ownership.put_record(operation.address, record.stored()))


def _inside(builder: PlanBuilder, parent_id: str, kinds: frozenset[str]) -> list[str]:
    held = (builder.address_of(owner) for owner in builder.owners.contents([parent_id]).values())
    planned = (
        operation.address
        for operation in builder.plan.operations
        if operation.kind in kinds and operation.place and parent_id in operation.place.within
    )
    return sorted({*filter(None, held), *planned})


def _may_be_made_anew(builder: PlanBuilder, parent: str, children: list[str]) -> bool:
    """Not if one is protected, adopted, replaced, named elsewhere, or must wait for anything."""
    resources = builder.stack.resources
    declared = [resources[child] for child in children if child in resources]
    named = references([each.attributes for each in resources.values()])
    awaited = {needed for each in declared for needed in each.needs}
    return not (
        any(map(builder.is_protected, builder.records.keys() & children))
        or any(builder.action_on(child) == "adopt" for child in children)
        or builder.to_delete.intersection(each.address for each in declared)
        or any(child in named and child in builder.records for child in children)
        or any(map(builder.action_on, awaited - {parent} - set(resources[parent].needs)))
    )


def _sibling(builder: PlanBuilder, address: str) -> Sibling:
    held, leaving = tuple(builder.objects.get(address, ())), address in builder.to_delete
    number = builder.applying.get(address)
    if number is None or not builder.plan.operations[number].place:
        return Sibling(address, held, leaving=leaving)
    resource = builder.stack.resources[address]
    attributes = resolve(resource.attributes, builder.values.__getitem__)
    kept = keep_ignored(attributes, builder.records.get(address), resource.ignore_changes)
    return Sibling(address, held, build_spec(builder.kind_of(address), kept))

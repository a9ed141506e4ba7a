"""The order of a stack's operations, and which children their parent's create call makes."""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter

from ....errors import InvalidInput
from ....sdk.registry import kind_named
from ....stacks.templates.references import references, sole_reference
from ...model.plan import Carried
from ..deletions import deletion_order
from ..plan_builder import PlanBuilder
from .joint_changes import JointChange, hand_to_parents
from .making_way import make_way


def inline_children(builder: PlanBuilder) -> None:
    """Offer each new child to its new parent, unless it must wait for something else."""
    parent_of: dict[str, str] = {}
    for address, resource in builder.stack.resources.items():
        if builder.action_on(address) != "create":
            continue
        for attribute in builder.kind_of(address).inline_parents:
            parent = sole_reference(resource.attributes.get(attribute))
            if parent and _can_inline(builder, parent, address, parent_of):
                parent_of[address] = parent
                builder.plan.operations[builder.applying[parent]].carries.append(
                    Carried(address=address, kind=resource.kind, attributes=resource.attributes)
                )
                break


def _can_inline(builder: PlanBuilder, parent: str, child: str, parent_of: dict[str, str]) -> bool:
    resource = builder.stack.resources[child]
    if builder.action_on(parent) != "create" or parent in parent_of:
        return False
    if resource.kind not in builder.kind_of(parent).inline_children:
        return False
    # The delete of a child's former self must come first, or it would disown the new one too.
    if child in builder.to_delete and not (
        parent in builder.to_delete and parent in builder.records[child].depends_on
    ):
        return False
    family = {needed for needed in resource.needs if parent in (needed, parent_of.get(needed))}
    others = set(resource.needs) - family - set(builder.stack.resources[parent].needs)
    # A relative has no id yet, so it can only be named whole, not inside a longer text.
    return not any(map(builder.action_on, others)) and all(
        (sole_reference(value) and value.endswith("id}")) or not references(value) & family
        for value in resource.attributes.values()
    )


def order_operations(builder: PlanBuilder, joint: dict[str, JointChange]) -> None:
    needs: dict[int, set[int]] = defaultdict(set)
    _after_what_they_refer_to(builder, needs)
    _deletes_in_reverse(builder, needs)
    hand_to_parents(builder, joint, needs)
    make_way(builder, needs)
    operations = builder.plan.operations
    graph = TopologicalSorter({number: sorted(needs[number]) for number in range(len(operations))})
    try:
        order = list(graph.static_order())
    except CycleError as error:
        names = ", ".join(dict.fromkeys(operations[number].resource for number in error.args[1]))
        raise InvalidInput(
            f"These changes each wait for another: {names}. Apply them in two steps, for "
            "instance first without --prune."
        ) from None
    position = {number: place for place, number in enumerate(order)}
    for number, operation in enumerate(operations):
        operation.needs = sorted(position[needed] for needed in needs[number])
    builder.plan.operations = [operations[number] for number in order]


def _after_what_they_refer_to(builder: PlanBuilder, needs: dict[int, set[int]]) -> None:
    # An unchanged resource passes the wait on to whatever it needs itself.
    awaited: dict[str, set[int]] = {}
    for address, resource in builder.stack.resources.items():
        earlier = set[int]().union(*(awaited[needed] for needed in resource.needs))
        if (number := builder.applying.get(address)) is None:
            awaited[address] = earlier
            continue
        awaited[address] = {number}
        needs[number] |= earlier
        if (delete := builder.deleting.get(builder.taken_by.get(address, address))) is not None:
            needs[number].add(delete)


def _deletes_in_reverse(builder: PlanBuilder, needs: dict[int, set[int]]) -> None:
    for address, users in deletion_order(builder).items():
        needs[builder.deleting[address]] |= {builder.deleting[user] for user in users}
    pruned = {a: number for a, number in builder.deleting.items() if a not in builder.applying}
    arrivals: dict[str, list[str]] = defaultdict(list)
    for address, number in builder.applying.items():
        arrivals[builder.stack.resources[address].kind].append(address)
        # What used a pruned resource lets go of it first.
        if address in builder.records and address not in builder.to_delete:
            before = {builder.moved.get(each, each) for each in builder.records[address].depends_on}
            for used in pruned.keys() & before:
                needs[pruned[used]].add(number)
    for number in pruned.values():
        operation = builder.plan.operations[number]
        if kind_named(operation.kind).add_before_remove:
            operation.successors = arrivals[operation.kind]
            needs[number] |= {builder.applying[address] for address in operation.successors}

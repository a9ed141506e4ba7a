"""A change waits for whatever holds its name, port or pool to let go.

Where the two would wait for each other, the holder first steps aside, in an operation of its own.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ....digests import digest
from ....sdk.attributes import Difference
from ....sdk.registry import kind_named
from ...model.plan import Operation
from ...model.specs import build_spec, values_of
from ..plan_builder import PlanBuilder


def make_way(builder: PlanBuilder, needs: dict[int, set[int]]) -> None:
    aside: dict[str, dict[str, Any]] = defaultdict(dict)
    held_up: dict[str, set[int]] = defaultdict(set)
    for waiter, holder, values in _conflicts(builder):
        mine, theirs = builder.applying[waiter], _letting_go(builder, holder)
        if theirs is None:
            continue
        if values and holder not in builder.taken_by and _waits_for(needs, theirs, mine):
            aside[holder] |= values
            held_up[holder] |= {mine, theirs}
        else:
            needs[mine].add(theirs)
    for holder, values in aside.items():
        first = _step_aside(builder, holder, values)
        for number in held_up[holder]:
            needs[number].add(first)


def _conflicts(builder: PlanBuilder) -> Iterator[tuple[str, str, Mapping[str, Any]]]:
    """Who waits, for whom, and the attributes with which that one would be out of the way."""
    for object_key, holder in builder.vacated.items():
        if (waiter := builder.claimed.get(object_key)) in builder.applying:
            spare = f"moving-{digest([object_key, builder.objects[holder]])[:10]}"
            yield waiter, holder, {builder.kind_of(waiter).renamed_by: spare}
    arrivals: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    for address in builder.applying:
        if (kind := builder.kind_of(address)).known_by or kind.renamed_by:
            arrivals[kind.name][address] = builder.planned_values(address)
    for holder, record in builder.records.items():
        kind = kind_named(record.kind)
        if not kind.may_be_in_the_way_of or _letting_go(builder, holder) is None:
            continue
        mine = values_of(record)
        for other_kind in sorted(kind.may_be_in_the_way_of):
            for waiter, other in arrivals[other_kind].items():
                if waiter != holder and (values := kind.in_the_way(mine, other)) is not None:
                    yield waiter, holder, values


def _letting_go(builder: PlanBuilder, address: str) -> int | None:
    deleted = builder.deleting.get(builder.taken_by.get(address, address))
    return builder.applying.get(address) if deleted is None else deleted


def _waits_for(needs: dict[int, set[int]], number: int, other: int) -> bool:
    reached, edge = set[int](), {number}
    while edge:
        reached |= edge
        edge = set[int]().union(*(needs[each] for each in edge)) - reached
    return other in reached


def _step_aside(builder: PlanBuilder, address: str, values: dict[str, Any]) -> int:
    record, context = builder.records[address], builder.recorded_context(address)
    kind = kind_named(record.kind)
    spec = build_spec(kind, record.spec | values)
    place, found = builder.locator.place(kind, spec), kind.read(context)
    before = context.spec.model_dump(mode="json")
    changes = sorted(name for name in values if values[name] not in (None, before[name]))
    final = builder.plan.operations[builder.deleting.get(address, builder.applying.get(address, 0))]
    if final.action == "delete":
        final.losses = [
            replace(loss, key=place.key) if loss.key == record.place.key else loss
            for loss in final.losses or ()
        ]
        final.place, final.attributes = place, spec.declared()
    else:
        again = {name for name in changes if final.attributes.get(name) is not None}
        final.changes = sorted(again.union(final.changes))
    operation = Operation(
        resource=address,
        action="update",
        kind=record.kind,
        summary="steps aside first, for another that takes its place",
        differences=[Difference(attribute=n, before=before[n], after=values[n]) for n in changes],
        losses=[],
        stack=builder.stack.name,
        address=address,
        region=record.region,
        region_stated=bool(record.region_stated),
        resource_group_id=record.resource_group_id,
        attributes=spec.declared(),
        place=place,
        found_id=found.id if found else "",
        changes=changes,
        protect=builder.is_protected(address),
        depends_on=record.depends_on,
        timeouts=record.timeouts,
        source=record.source,
    )
    return builder.plan.add(operation, place.run_locks)

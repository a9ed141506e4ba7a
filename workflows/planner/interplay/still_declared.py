"""An object that the stack still declares is not deleted, even where its keys do not show that."""

from collections.abc import Iterator
from contextlib import suppress

from ....errors import InvalidInput
from ....ledger import ownership
from ....sdk.described import DescribesItsCalls
from ....sdk.kind import ParentMissing, key_parts
from ....sdk.registry import kind_named
from ....stacks.templates.references import UNKNOWN, contains_unknown, resolve
from ...model.record import Record
from ..plan_builder import PlanBuilder
from ..resource_planner import spelled_out
from .moved_objects import place_of


def leave_to_other_finders(builder: PlanBuilder) -> None:
    """Two ways of finding one object give it two keys, and so may give it two owners."""
    for address in sorted(builder.to_delete):
        if not (keeper := next(_other_finders(builder, address), None)):
            continue
        if address in builder.applying:
            builder.refuse(
                address,
                f"Replacing it would delete the object that {keeper} declares too. Keep one of "
                "the two, and apply that first.",
            )
        elif builder.is_protected(keeper) or not builder.is_protected(address):
            builder.to_delete.remove(address)
            builder.plan.bookkeeping.append(ownership.drop(address))
            builder.plan.summary.notes.append(
                f"{address} is given up and not deleted, since {keeper} declares the same object."
            )


def _other_finders(builder: PlanBuilder, address: str) -> Iterator[str]:
    record = builder.records[address]
    kind = kind_named(record.kind)
    if not isinstance(kind, DescribesItsCalls):
        return
    going = builder.recorded_context(address)
    for other, planned in builder.planned.items():
        same_id = planned.found and planned.found.id == going.id
        stays = other not in builder.to_delete and builder.kind_of(other).name == record.kind
        if same_id and stays and planned.context:
            with suppress(ParentMissing):  # its list is gone, and so is the object
                if kind.is_same_object(going, planned.context):
                    yield other


def refuse_blind_moves(builder: PlanBuilder) -> None:
    """An object can be handed to another set only if that one's name for it is known."""
    unsure = {}
    for address in builder.applying:
        if builder.kind_of(address).grouped:
            written = builder.stack.resources[address].attributes
            if contains_unknown(attributes := resolve(written, builder.values.__getitem__)):
                unsure[address] = attributes
    for source, record, doomed in _leaving(builder) if unsure else ():
        kind = kind_named(record.kind)
        for target, attributes in unsure.items():
            if target == source or builder.kind_of(target).name != record.kind:
                continue
            try:
                place = place_of(builder, target, record, attributes)
            except InvalidInput:
                continue  # its own operation says so
            patterns = kind.declared_objects(place, spelled_out(attributes)) if place else ()
            vague = [pattern for pattern in patterns if UNKNOWN.value in key_parts(pattern)]
            if key := next((k for k in doomed if any(_may_be(k, each) for each in vague)), None):
                builder.refuse(
                    target,
                    f"It may declare {kind.describe_object(key)}, which this plan deletes from "
                    f"{source}: a name or namespace in it is not known yet. Write that out, or "
                    "first apply what it refers to, and make this change afterwards.",
                )


def _leaving(builder: PlanBuilder) -> Iterator[tuple[str, Record, list[str]]]:
    """Each set with the keys of the objects that it deletes for good."""
    for address, record in builder.records.items():
        is_made_again = address in builder.to_delete and address in builder.applying
        position = builder.deleting.get(address, builder.applying.get(address))
        if position is None or is_made_again or not kind_named(record.kind).grouped:
            continue
        losses = builder.plan.operations[position].losses or ()
        owned = builder.objects.get(address, {})
        if keys := [loss.key for loss in losses if loss.verb == "delete" and loss.key in owned]:
            yield address, record, keys


def _may_be(object_key: str, pattern: str) -> bool:
    parts, wanted = key_parts(object_key), key_parts(pattern)
    return len(parts) == len(wanted) and all(
        each in (part, UNKNOWN.value) for part, each in zip(parts, wanted, strict=True)
    )

"""One resource now asks for the name, port or content that another of the stack gives up."""

from contextlib import suppress
from typing import Any

from ....errors import InvalidInput
from ....ledger import ownership
from ....sdk.kind import ParentMissing
from ....stacks.templates.references import UNKNOWN, Unknown, contains_unknown, resolve
from ...model.specs import build_spec, keep_ignored, values_of
from ..plan_builder import PlanBuilder


def follow_keys(builder: PlanBuilder) -> None:
    """An object that is known by its content goes to the resource that now describes it. One that
    is known by a name stays with its resource, and the name is free once that has changed."""
    resources = builder.stack.resources
    holders = {
        record.place.key: address
        for address, record in builder.records.items()
        if list(builder.objects[address]) == [record.place.key]
    }
    wanted = {a: key for a in resources if holders and (key := _new_key(builder, a))}
    takes_from: dict[str, str] = {}
    for address, object_key in wanted.items():
        holder = holders.get(object_key, address)
        if holder == address or holder in takes_from.values():
            continue
        kind, is_new = builder.kind_of(address), address not in builder.records
        if holder in resources:
            gives_up = wanted.get(holder, object_key) != object_key
        elif kind.known_by:
            # Under a new address alone, it may be a rename, for which there is `moved_from`.
            gives_up = builder.request.prune or not is_new or len(wanted) > 1
        else:
            gives_up = builder.request.prune and not is_new
        if gives_up and kind.known_by:
            takes_from[address] = holder
        elif gives_up:
            builder.vacated[object_key] = holder
    _pass_on(builder, _closed(takes_from))


def _new_key(builder: PlanBuilder, address: str) -> str:
    """Its key as declared, if it is new or edited and the key can be known already."""

    def recorded(other: str) -> dict[str, Any] | Unknown:
        return values_of(builder.records[other]) if other in builder.records else UNKNOWN

    resource, record = builder.stack.resources[address], builder.records.get(address)
    kind = builder.kind_of(address)
    if not (kind.known_by or kind.renamed_by):
        return ""
    if record and (record.kind != resource.kind or len(builder.objects[address]) != 1):
        return ""
    with suppress(InvalidInput, ParentMissing):  # the resource's own plan reports these
        attributes = resolve(resource.attributes, recorded)
        known = {name: value for name, value in attributes.items() if not contains_unknown(value)}
        spec = build_spec(kind, keep_ignored(known, record, resource.ignore_changes))
        edited = not record or spec.declared() != record.spec
        if edited and kind.known_by.isdisjoint(attributes.keys() - known.keys()):
            return builder.locator.place(kind, spec).key
    return ""


def _closed(takes_from: dict[str, str]) -> dict[str, str]:
    """The last of each chain is left with nothing, and gets what the first has no more use for."""
    closed = dict(takes_from)
    for first in sorted(takes_from.keys() - takes_from.values()):
        last = first
        while last in takes_from:
            last = takes_from[last]
        closed[last] = first
    return closed


def _pass_on(builder: PlanBuilder, takes_from: dict[str, str]) -> None:
    moves = {old: new for new, old in takes_from.items() if old in builder.records}
    held = {old: (builder.records.pop(old), builder.objects.pop(old)) for old in moves}
    for old, new in moves.items():
        builder.records[new], builder.objects[new] = held[old]
        builder.plan.summary.notes.append(f"What was {old} is now {new}.")
    builder.moved = moves | {old: moves.get(new, new) for old, new in builder.moved.items()}
    # By way of an address that no resource can have, since the moves may form a circle.
    builder.plan.bookkeeping += [ownership.move(old, f" {old}") for old in moves]
    builder.plan.bookkeeping += [ownership.move(f" {old}", new) for old, new in moves.items()]

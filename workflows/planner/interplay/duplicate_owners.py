"""One object has one owner, even where two keys name it.

A kind gives each object one key. Two can still arise: the object was renamed behind its
stack's back, or an earlier release keyed it by what the file said.
"""

from collections.abc import Iterator

from ....ledger import ownership
from ....ledger.ownership import Owner
from ....sdk.registry import kind_named
from ...model.ownership_errors import let_go, owned_by_another
from ..plan_builder import PlanBuilder


def correct_key(builder: PlanBuilder, address: str) -> None:
    """Move what is owned under a key that misnames it to its true one, with that one's locks."""
    record, context = builder.records[address], builder.recorded_context(address)
    if not context.id:
        return
    place = kind_named(record.kind).true_place(context)
    if place.key == record.place.key:
        return
    if owner := builder.owners.owner(place.key) or builder.corrected.get(place.key):
        whose = (owner.stack, owner.address, builder.request.reach)
        builder.second_owners[address] = owned_by_another(place.key, *whose)
    elif len(context.objects) == 1:  # or else a replacement is under way, which goes by the old key
        builder.corrected[place.key] = Owner(builder.stack.name, address)
        builder.records[address] = record = record.model_copy(update={"place": place})
        builder.objects[address] = {place.key: context.id}
        builder.plan.bookkeeping += [
            ownership.disown(context.place.key, gone=False),
            ownership.own(address, place.key, context.id, place.within),
            ownership.put_record(address, record.stored()),
        ]


def leave_to_other_owners(builder: PlanBuilder) -> None:
    """What another resource owns too is given up and not deleted. Its last owner deletes it."""
    left: set[str] = set()
    for address in sorted(builder.to_delete):
        for object_key, owner in _other_owners(builder, address):
            if builder.address_of(owner) in left:
                continue
            whose = (owner.stack, owner.address, builder.request.reach)
            if address in builder.applying:
                builder.refuse(address, owned_by_another(object_key, *whose))
            elif not builder.is_protected(address):
                left.add(address)
                builder.plan.bookkeeping.append(ownership.drop(address))
                builder.plan.summary.notes.append(let_go(address, *whose))
            break
    builder.to_delete -= left


def _other_owners(builder: PlanBuilder, address: str) -> Iterator[tuple[str, Owner]]:
    record = builder.records[address]
    if not kind_named(record.kind).grouped:
        object_id = builder.objects[address].get(record.place.key, "")
        for object_key, owner in builder.owners.namings(record.place.key, object_id).items():
            if builder.address_of(owner) != address:
                yield object_key, owner

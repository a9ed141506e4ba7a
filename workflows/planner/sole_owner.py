"""One object has one owner, even where two keys name it.

A kind gives each object one key. Two can still arise: the object was renamed behind its
stack's back, or an earlier release keyed it by what the file said.
"""

from collections.abc import Iterator

from ...errors import InvalidInput
from ...ledger import ownership
from ...ledger.ownership import Estate, Owner
from ...sdk.registry import kind_named
from ..model.access_scope import Reach
from ..model.ownership_errors import let_go, owned_by_another
from .plan_builder import Draft


def refuse_second_owner(
    estate: Estate, object_key: str, object_id: str, claimant: Owner, reach: Reach | None
) -> None:
    for other_key, owner in estate.namings(object_key, object_id).items():
        if owner != claimant:
            raise InvalidInput(owned_by_another(other_key, owner.stack, owner.address, reach))


def correct_key(draft: Draft, address: str) -> None:
    """Move what is owned under a key that misnames it to its true one, with that one's locks."""
    record, job = draft.records[address], draft.recorded_job(address)
    if not job.id:
        return
    place = kind_named(record.kind).true_place(job)
    if place.key == record.place.key:
        return
    if owner := draft.estate.owner(place.key) or draft.corrected.get(place.key):
        reach = draft.request.reach
        draft.seconds[address] = owned_by_another(place.key, owner.stack, owner.address, reach)
    elif len(job.objects) == 1:  # or else a replacement is under way, which goes by the old key
        draft.corrected[place.key] = Owner(draft.stack.name, address)
        draft.records[address] = record = record.model_copy(update={"place": place})
        draft.objects[address] = {place.key: job.id}
        draft.plan.bookkeeping += [
            ownership.disown(job.place.key, gone=False),
            ownership.own(address, place.key, job.id, place.within),
            ownership.put_record(address, record.stored()),
        ]


def leave_to_other_owners(draft: Draft) -> None:
    """What another resource owns too is given up and not deleted. Its last owner deletes it."""
    left: set[str] = set()
    for address in sorted(draft.to_delete):
        for object_key, owner in _other_owners(draft, address):
            if draft.address_of(owner) in left:
                continue
            whose = (owner.stack, owner.address, draft.request.reach)
            if address in draft.applying:
                draft.refuse(address, owned_by_another(object_key, *whose))
            elif not draft.is_protected(address):
                left.add(address)
                draft.plan.bookkeeping.append(ownership.drop(address))
                draft.plan.summary.notes.append(let_go(address, *whose))
            break
    draft.to_delete -= left


def _other_owners(draft: Draft, address: str) -> Iterator[tuple[str, Owner]]:
    record = draft.records[address]
    if not kind_named(record.kind).grouped:
        object_id = draft.objects[address].get(record.place.key, "")
        for object_key, owner in draft.estate.namings(record.place.key, object_id).items():
            if draft.address_of(owner) != address:
                yield object_key, owner

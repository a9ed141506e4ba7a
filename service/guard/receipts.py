"""Receipts: the objects that a guard made, and that no Terraform state is known to hold.

A receipt is an ownership record under a stand-in for a stack, so an object cannot have both.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from pydantic import BaseModel

from ...ledger.ownership import Owner, Ownership
from ...ledger.store import Store
from ...ledger.transitions import guard
from ...workflows.model.ownership_errors import GUARD_OWNER
from ...workflows.model.record import Record
from ...workflows.model.stored import Stored

Words = frozenset[str]


class Terms(Stored):
    """What a receipt's record holds as its `spec`."""

    label: str
    resource_type: str
    spellings: list[str]  # with `{id}` for the id that the cloud gave
    fingerprint: str  # of the request
    guard: str  # the last one that made it or handed it over


class OpenReceipt(BaseModel):
    """A receipt as people and `--json` are told of it."""

    name: str
    account: str
    object: str
    key: str
    resource_type: str
    import_id: str | None  # None if its create may or may not have taken effect
    opened_at: datetime


@dataclass(frozen=True)
class Receipt:
    owners: Ownership
    owner: Owner
    stored: str
    record: Record
    terms: Terms
    id: str  # empty if no answer or look has given it

    @property
    def scope(self) -> str:
        return self.owner.stack.removeprefix(GUARD_OWNER)

    def is_among(self, state_ids: Collection[Words]) -> bool:
        return any(each in state_ids for each in spelled(self.terms.spellings, self.id))

    def is_called(self, name: str) -> bool:
        return name == self.owner.address or self.is_among([words_of(name)])

    def close(self, store: Store) -> bool:
        return guard.close_receipt(store, self.owners, self.owner, self.stored)

    def shown(self) -> OpenReceipt:
        return OpenReceipt(
            name=self.scope,
            account=self.owners.account,
            object=self.terms.label,
            key=self.owner.address,
            resource_type=self.terms.resource_type,
            import_id=import_id(self.terms.spellings, self.id) if self.id else None,
            opened_at=datetime.fromtimestamp(self.record.born_at, UTC),
        )


def words_of(terraform_id: str) -> Words:
    return frozenset(terraform_id.split("/"))


def spelled(spellings: Iterable[str], object_id: str) -> list[Words]:
    return [words_of(each.replace("{id}", object_id)) for each in spellings]


def import_id(spellings: Iterable[str], object_id: str) -> str:
    return next(iter(spellings)).replace("{id}", object_id)


def receipt_of(owners: Ownership, owner: Owner) -> Receipt | None:
    if not owner.stack.startswith(GUARD_OWNER):
        return None
    held = owners.holding(owner)
    if not held.record or owner.address not in held.objects:
        return None
    record = Record.model_validate_json(held.record)
    terms = Terms.model_validate(record.spec)
    return Receipt(owners, owner, held.record, record, terms, held.objects[owner.address])


def open_receipts(store: Store, cloud: str, scope: str | None = None) -> list[Receipt]:
    return [
        receipt
        for owners in Ownership.all_in(store, cloud)
        for stack in owners.stacks()
        if stack.startswith(GUARD_OWNER) and scope in (None, stack.removeprefix(GUARD_OWNER))
        for address in owners.holdings(stack)
        if (receipt := receipt_of(owners, Owner(stack, address)))
    ]

"""Whether a stack protects what a guarded write would delete."""

from collections.abc import Collection, Iterator

from ...ledger.ownership import Holding, Owner, Ownership
from ...workflows.model.record import Record


def refusal_to_delete(
    owners: Ownership, objects: Collection[str], containers: Collection[str]
) -> str | None:
    """If one of these objects, or one within these containers, is protected. By key or id."""
    names = {*objects, *owners.contents(containers)} - {""}
    for owner, held in _protected(owners):
        if not names.isdisjoint([*held.objects, *held.objects.values()]):
            return (
                f"stack {owner.stack} protects {owner.address}. Apply that stack without its "
                "`protect: true` first."
            )
    return None


def protects_anything(owners: Ownership) -> bool:
    return any(_protected(owners))


def _protected(owners: Ownership) -> Iterator[tuple[Owner, Holding]]:
    for stack in owners.stacks():
        for address, held in owners.holdings(stack).items():
            if (record := Record.parse(held.record)) and record.protect:
                yield Owner(stack, address), held

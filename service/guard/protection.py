"""Whether a stack protects what a guarded write would delete."""

from collections.abc import Collection

from ...ledger.ownership import Owner, Ownership
from ...workflows.model.record import Record


def protector(
    owners: Ownership, objects: Collection[str], containers: Collection[str]
) -> Owner | None:
    """The protected resource among these objects, or within these containers. By key or id."""
    names = {*objects, *owners.contents(containers)}
    for stack in owners.stacks():
        for address, held in owners.holdings(stack).items():
            touched = not names.isdisjoint([*held.objects, *held.objects.values()])
            if touched and (record := Record.parse(held.record)) and record.protect:
                return Owner(stack, address)
    return None

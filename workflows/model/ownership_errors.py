"""What to tell someone who is refused because an object has another owner."""

from ...errors import InvalidInput
from ...ledger.ownership import Owner, Ownership
from .access_scope import AccessScope, hides

# Stands in for a stack: it owns what an action makes outside any stack, until the action ends.
ACTIONS_OWNER = "@actions"
# With a guard's scope after it, this owns what Terraform's state is not yet known to hold.
GUARD_OWNER = "@guard:"
_RECEIPT = "which `moorage guard` made for Terraform. See `moorage receipts`."
_FINISH_IT = (
    "Finish that action first: resume its run, or run it again. `moorage runs` lists the runs."
)
UNSEEN = "a stack that the requester may not see"
ASK = "Ask an administrator."


def owned_by_another(
    object_key: str, stack: str, address: str, reach: AccessScope | None = None
) -> str:
    if stack == ACTIONS_OWNER:
        return f"An unfinished action left {object_key}, and still holds it. {_FINISH_IT}"
    if hides(reach, stack):
        return f"It belongs to {UNSEEN}. {ASK}"
    if stack.startswith(GUARD_OWNER):
        return f"A receipt is open for {object_key}, {_RECEIPT}"
    return (
        f"{object_key} belongs to {address} of stack {stack}. Remove it from one of the two, or "
        f"give it up with `moorage forget {stack} '{address}'`."
    )


def refuse_second_owner(
    owners: Ownership, object_key: str, object_id: str, claimant: Owner, reach: AccessScope | None
) -> None:
    """Refuse an object that someone else owns, under this key or under another."""
    for other_key, owner in owners.namings(object_key, object_id).items():
        if owner != claimant:
            raise InvalidInput(owned_by_another(other_key, owner.stack, owner.address, reach))


def taken_from_another(object_key: str, stack: str, address: str, reach: AccessScope | None) -> str:
    if stack == ACTIONS_OWNER:
        return (
            f"Deleting it would take {object_key} with it, which an unfinished action left. "
            f"{_FINISH_IT}"
        )
    if hides(reach, stack):
        return f"Deleting it would take along something of {UNSEEN}. {ASK}"
    if stack.startswith(GUARD_OWNER):
        return f"Deleting it would take along {object_key}, {_RECEIPT}"
    return (
        f"Deleting it would take {address} of stack {stack} with it. "
        f"Destroy that first, or give it up with `moorage forget {stack}`."
    )


def rebuilt_under_another(
    start: str, object_key: str, stack: str, address: str, reach: AccessScope | None
) -> str:
    """`start` is the kind's `ReplacementWords.takes_down`."""
    if stack == ACTIONS_OWNER:
        return f"{start} {object_key}, which an unfinished action left. {_FINISH_IT}"
    if hides(reach, stack):
        return f"{start} {UNSEEN}. {ASK}"
    if stack.startswith(GUARD_OWNER):
        return f"{start} {object_key}, {_RECEIPT}"
    return (
        f"{start} {address} of stack {stack}. Destroy that first, or give it up with "
        f"`moorage forget {stack} '{address}'`."
    )


def let_go(mine: str, stack: str, address: str, reach: AccessScope | None) -> str:
    other = UNSEEN if hides(reach, stack) else f"{address} of stack {stack}"
    return f"{mine} is given up and not deleted, since {other} owns it too."

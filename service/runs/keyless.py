"""Requests that need no account's key, and under which account their stack is kept."""

from collections.abc import Iterator

from ...ledger.ownership import Ownership
from ...ledger.store import Store
from ...ledger.target import NO_ACCOUNT
from ...workflows.model.record import Record
from ...workflows.model.request import Request


def records_of(store: Store, cloud: str, stack: str) -> Iterator[tuple[str, list[Record]]]:
    """Each account in which a stack of this name owns something, with its records."""
    for owners in Ownership.all_in(store, cloud):
        held = (Record.parse(each.record) for each in owners.holdings(stack).values())
        if records := [record for record in held if record]:
            yield owners.account, records


def keyless_account(store: Store, cloud: str, request: Request, named: str | None) -> str | None:
    """None if the request needs a key, for what it declares or for what its stack still owns.

    A stack that is in an account stays there, and so does one whose request names an account.
    """
    if request.needs_account:
        return None
    if not request.stack:
        return named or NO_ACCOUNT
    held = dict(records_of(store, cloud, request.stack.name))
    accounts = [named] if named else sorted(held.keys() - {NO_ACCOUNT})
    if len(accounts) > 1 or any(r.needs_account for a in accounts for r in held.get(a, ())):
        return None
    if not (request.stack.resources or held):
        return None  # it may be meant to prune what a run ahead of it is about to make
    return next(iter(accounts), NO_ACCOUNT)

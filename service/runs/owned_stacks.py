"""What stacks own, and giving it up."""

from typing import TYPE_CHECKING

from ...errors import Conflict, InvalidInput, NotFound
from ...ledger.ownership import Ownership
from ...ledger.target import NO_ACCOUNT
from ...ledger.transitions import runs
from ...suggestions import suggestion
from ...workflows.model.ownership_errors import GUARD_OWNER
from ...workflows.model.request import stack_scope
from . import views
from .models import OwnedStack

if TYPE_CHECKING:
    from .run_service import RunService


def owned_stacks(service: "RunService", name: str | None, account: str | None) -> list[OwnedStack]:
    account_id = None if account is None else service.targeting.account_id(account)
    stacks = [
        views.stack_of(owners, stack, stored)
        for owners in Ownership.all_in(service.store, service.settings.cloud_id)
        if account_id in (None, owners.account)
        for stack, stored in owners.stacks().items()
        if name in (None, stack) and not stack.startswith(GUARD_OWNER)
    ]
    if name is not None and not stacks:
        raise _no_such_stack(name, account)
    return stacks


def forget(
    service: "RunService", stack: str, resource: str | None, account: str | None
) -> list[str]:
    store, targeting, cloud = service.store, service.targeting, service.settings.cloud_id
    accounts = [owners for owners in Ownership.all_in(store, cloud) if stack in owners.stacks()]
    could_be_in = targeting.accounts() | {owners.account for owners in accounts}
    in_none = [owners.account for owners in accounts] == [NO_ACCOUNT]
    in_doubt = targeting.has_own_key or (accounts and len(could_be_in) > 1)
    if not in_none and (account is not None or in_doubt):
        if account is None and not targeting.has_own_key:
            names = ", ".join(targeting.account_name(owners.account) for owners in accounts)
            raise InvalidInput(
                f"There are several accounts, and stack {stack} is in {names}. "
                "Say which is meant: give --account, or set IBMCLOUD_API_KEY."
            )
        meant = targeting.target(account).account
        account = targeting.account_name(meant) if len(could_be_in | {meant}) > 1 else None
        accounts = [owners for owners in accounts if owners.account == meant]
    if not accounts:
        raise _no_such_stack(stack, account)
    owners = accounts[0]
    owned = owners.holdings(stack)
    # A name covers its `for_each` instances, and the resources declared inside it.
    addresses = [
        address
        for address in owned
        if resource in (None, address) or address.startswith((f"{resource}[", f"{resource}."))
    ]
    if resource is not None and not addresses:
        raise NotFound(
            f"Stack {stack} does not own {resource[:80]!r}. {suggestion(resource, owned)}"
        )
    scope = stack_scope(cloud, stack)
    if busy := runs.forget(store, owners, stack, addresses, scope=scope, by=str(service.caller)):
        raise Conflict(
            f"Run {busy.run}, which works on stack {stack}, is unfinished ({busy.state}). "
            f"Let it finish, or end it with `moorage cancel {busy.run}`."
        )
    return addresses


def _no_such_stack(name: str, account: str | None) -> NotFound:
    where = f"account {account}" if account else "this cloud"
    return NotFound(f"No stack {name[:80]!r} owns anything in {where}. See `moorage stacks`.")

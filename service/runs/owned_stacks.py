"""What stacks own, and giving it up."""

from ...errors import Conflict, InvalidInput, NotFound
from ...ledger.ownership import Ownership
from ...ledger.store import Store
from ...suggestions import suggestion
from . import views
from .models import OwnedStack
from .requests import stack_scope
from .starting import Caller
from .targeting import Targeting


def owned_stacks(
    store: Store, targeting: Targeting, name: str | None, account: str | None
) -> list[OwnedStack]:
    account_id = None if account is None else targeting.account_id(account)
    stacks = [
        views.stack_of(owners, stack, stored)
        for owners in Ownership.all_in(store, targeting.any_account.cloud)
        if account_id in (None, owners.account)
        for stack, stored in owners.stacks().items()
        if name in (None, stack)
    ]
    if name is not None and not stacks:
        raise _no_such_stack(name, account)
    return stacks


def forget(
    store: Store,
    targeting: Targeting,
    caller: Caller,
    stack: str,
    resource: str | None,
    account: str | None,
) -> list[str]:
    cloud = targeting.any_account.cloud
    accounts = [owners for owners in Ownership.all_in(store, cloud) if stack in owners.stacks()]
    could_be_in = targeting.accounts() | {owners.account for owners in accounts}
    if account is not None or targeting.has_own_key or (accounts and len(could_be_in) > 1):
        if account is None and not targeting.has_own_key:
            holders = ", ".join(targeting.account_name(owners.account) for owners in accounts)
            raise InvalidInput(
                f"There are several accounts, and stack {stack} is in {holders}. "
                "Say which is meant: give --account, or set IBMCLOUD_API_KEY."
            )
        meant = targeting.target(account).account
        account = targeting.account_name(meant) if len(could_be_in | {meant}) > 1 else None
        accounts = [owners for owners in accounts if owners.account == meant]
    if not accounts:
        raise _no_such_stack(stack, account)
    owners = accounts[0]
    owned = owners.holdings(stack)
    # A name covers its `for_each` instances, and a pool the zones declared within it.
    addresses = [
        address
        for address in owned
        if resource in (None, address) or address.startswith((f"{resource}[", f"{resource}."))
    ]
    if resource is not None and not addresses:
        raise NotFound(
            f"Stack {stack} does not own {resource[:80]!r}. {suggestion(resource, owned)}"
        )
    busy = store.call(
        "forget",
        estate=owners.name,
        account=owners.account,
        stack=stack,
        scope=stack_scope(cloud, stack),
        addresses=addresses,
        by=str(caller),
    )
    if busy:
        raise Conflict(
            f"Run {busy['holder']}, which works on stack {stack}, is unfinished "
            f"({busy['state']}). "
            f"Let it finish, or end it with `moorage cancel {busy['holder']}`."
        )
    return addresses


def _no_such_stack(name: str, account: str | None) -> NotFound:
    where = f"account {account}" if account else "this cloud"
    return NotFound(f"No stack {name[:80]!r} owns anything in {where}. See `moorage stacks`.")

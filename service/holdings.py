"""What stacks own, and giving it up."""

from ..errors import Conflict, NotFound
from ..ledger.ownership import Estate
from ..ledger.store import Store
from ..stacks.suggestions import suggestion
from . import views
from .models import OwnedStack
from .requests import stack_scope
from .starting import Caller
from .targeting import Targeting


def owned_stacks(store: Store, cloud: str, name: str | None) -> list[OwnedStack]:
    stacks = [
        views.stack_of(estate, stack, stored)
        for estate in Estate.all_in(store, cloud)
        for stack, stored in estate.stacks().items()
        if name in (None, stack)
    ]
    if name is not None and not stacks:
        raise _no_such_stack(name)
    return stacks


def forget(
    store: Store, targeting: Targeting, caller: Caller, stack: str, resource: str | None
) -> list[str]:
    cloud = targeting.any_account.cloud
    estates = [estate for estate in Estate.all_in(store, cloud) if stack in estate.stacks()]
    if len(estates) > 1 or targeting.has_own_key:
        account = targeting.target().account
        estates = [estate for estate in estates if estate.account == account]
    if not estates:
        raise _no_such_stack(stack)
    estate = estates[0]
    owned = estate.holdings(stack)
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
        estate=estate.name,
        account=estate.account,
        stack=stack,
        scope=stack_scope(cloud, stack),
        addresses=addresses,
        by=str(caller),
    )
    if busy:
        raise Conflict(
            f"Run {busy['holder']} of stack {stack} is unfinished ({busy['state']}). "
            f"Let it finish, or end it with `moorage cancel {busy['holder']}`."
        )
    return addresses


def _no_such_stack(name: str) -> NotFound:
    return NotFound(f"No stack {name[:80]!r} owns anything in this cloud. See `moorage stacks`.")

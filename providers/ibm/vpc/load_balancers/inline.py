"""Pools, members and listeners that go in the create of their load balancer.

Each would otherwise cost a provisioning cycle of its own, one after another.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .....sdk.kind import Child
from ..api import Item
from .listener import LbListener, ListenerSpec, listener_key
from .pool import LbPool, LbPoolSpec, members_of, pool_key
from .pool_member import member_key

if TYPE_CHECKING:
    from .....transport.session import Cloud


def inline(children: tuple[Child, ...]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The children's part of the body, and a note from which `keys` later names them."""
    body: dict[str, Any] = {}
    note: dict[str, Any] = {"pools": {}, "members": {}, "listeners": {}}
    for child in children:
        if isinstance(child.spec, LbPoolSpec):
            members = members_of(child.address, children)
            pool = LbPool().prototype_with(child.spec, members.values())
            body.setdefault("pools", []).append(pool)
            note["pools"][child.address] = child.spec.name
            for address, member in members.items():
                note["members"][address] = [child.spec.name, member.endpoint]
    for child in children:
        # A redirect names another listener by an id that does not exist yet.
        if isinstance(child.spec, ListenerSpec) and not child.spec.https_redirect:
            listener = LbListener().prototype(child.spec)
            if child.spec.default_pool:
                if not (name := note["pools"].get(child.spec.default_pool.removeprefix("@"))):
                    continue
                listener["default_pool"] = {"name": name}
            body.setdefault("listeners", []).append(listener)
            note["listeners"][child.address] = child.spec.ports
    return body, note


def keys(cloud: "Cloud", balancer: Item, note: Mapping[str, Any]) -> dict[str, str]:
    """The key of each noted child by address, less the members of pools that do not show yet."""
    lb_id, pool_ids = balancer["id"], {pool["name"]: pool["id"] for pool in balancer["pools"]}
    return (
        {address: pool_key(cloud, lb_id, name) for address, name in note["pools"].items()}
        | {address: listener_key(cloud, lb_id, p) for address, p in note["listeners"].items()}
        | {
            address: member_key(cloud, lb_id, pool_ids[pool], endpoint)
            for address, (pool, endpoint) in note["members"].items()
            if pool in pool_ids
        }
    )

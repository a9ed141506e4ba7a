"""What hands a pool that `replace-pool` made to the Terraform resources that held the old one.

A `removed` block takes no instance key, and Terraform ignores an import to an address that is in
its state. So the old entries leave the state by a command, and the addresses stay as they are.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

from ....errors import InvalidInput
from ..iks.reads.calls import given
from . import hcl
from .exporting import ImportBlocks
from .instances import Instance, Inventory

_FLAVOR_OF = {
    "ibm_container_worker_pool": "machine_type",
    "ibm_container_vpc_worker_pool": "flavor",
}
_ATTACHMENT = "ibm_container_worker_pool_zone_attachment"


@dataclass(frozen=True)
class NewPool:
    cluster_id: str
    cluster_name: str
    old_name: str
    old_ids: Collection[str]
    name: str
    id: str
    flavor: str | None  # these two are None if they are as before
    operating_system: str | None = None


def hand_over(pool: NewPool, state: Inventory) -> tuple[ImportBlocks, str]:
    """The import blocks, and the whole text to paste."""
    held = [each for each in state.of_type(*_FLAVOR_OF, _ATTACHMENT) if _is_of_old(pool, each)]
    if not held:
        raise InvalidInput(
            f"This state holds no resource for the earlier pool {pool.old_name} of cluster "
            f"{pool.cluster_name}. Give the state that manages it, from before any refresh. If "
            "only the cluster's resource describes the pool, Terraform needs no change."
        )
    blocks = ImportBlocks({_new_address(pool, each): _new_id(pool, each) for each in held})
    lines: list[str] = []
    for each in (each for each in held if each.type in _FLAVOR_OF):
        values = given(
            **{_FLAVOR_OF[each.type]: pool.flavor}, operating_system=pool.operating_system
        )
        values |= {} if pool.name == pool.old_name else {"worker_pool_name": pool.name}
        lines.append(hcl.comment(f"Have {_new_address(pool, each)} come out as:"))
        lines += [f"#   {line}" for line in hcl.assignments(values).splitlines()]
    lines += [
        hcl.comment("Have Terraform forget the old pool, which deletes nothing:"),
        hcl.command("terraform", "state", "rm", *(each.written_address for each in held)),
        hcl.comment("Then add these blocks to the root module, and apply:"),
    ]
    return blocks, "\n".join([*lines, blocks.text])


def _is_of_old(pool: NewPool, instance: Instance) -> bool:
    cluster, _, rest = instance.text("id").partition("/")
    named = {rest.partition("/")[0], instance.text("worker_pool_name")}
    is_new = rest.partition("/")[0] == pool.id
    in_cluster = cluster in (pool.cluster_id, pool.cluster_name)
    return in_cluster and not is_new and bool(named & {pool.old_name, *pool.old_ids})


def _new_id(pool: NewPool, instance: Instance) -> str:
    """By name where the old one was, since Terraform reads its attributes from the id."""
    cluster, old, *zone = instance.text("id").split("/")
    return "/".join([cluster, pool.name if old == pool.old_name else pool.id, *zone])


def _new_address(pool: NewPool, instance: Instance) -> str:
    """A `for_each` key that is the pool's name follows it."""
    renamed = instance.index == pool.old_name
    return (replace(instance, index=pool.name) if renamed else instance).written_address

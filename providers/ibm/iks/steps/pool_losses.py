"""What is lost when a pool shrinks, loses a zone, is replaced or is deleted.

Stacks, actions and the steps that write all ask here, so they cannot disagree.
"""

from collections.abc import Iterable

from .....sdk.losses import Loss
from ..reads.clusters import Cluster
from ..reads.pools import Pool


def shrinkage(
    cluster: Cluster, pool: Pool, size: int, attribute: str, new_zones: Iterable[str] = ()
) -> list[Loss]:
    """Nothing if the pool grows. `new_zones` are added first, and so shrink too."""
    if size >= pool.size or pool.autoscaled:
        return []
    zones = tuple(sorted({*_zones(pool), *new_zones}))
    text = f"workers of pool {pool.name}, from {pool.size} to {size} per zone"
    key = cluster.pool_key(pool.name)
    return [Loss("shrink", key, text, "", pool.size, zones, attribute=attribute, new_size=size)]


def zone_removal(cluster: Cluster, pool: Pool, zone: str) -> Loss:
    text = f"zone {zone} of pool {pool.name}, with {_nodes(pool)}"
    key, pool_key = cluster.zone_key(pool.name, zone), cluster.pool_key(pool.name)
    return Loss("delete", key, text, size=_size(pool), size_of=pool_key)


def pool_deletion(cluster: Cluster, pool: Pool) -> Loss:
    key = cluster.pool_key(pool.name)
    return Loss("delete", key, _described(pool), pool.id, _size(pool), _zones(pool))


def pool_replacement(cluster: Cluster, name: str, pool: Pool | None) -> Loss:
    """The nodes that go. `pool` is the one that has them now, perhaps a temporary one."""
    if pool is None:
        return Loss("replace", cluster.pool_key(name), f"what is left of pool {name}")
    text = f"the {pool.flavor} workers of {_described(pool)}"
    return Loss("replace", cluster.pool_key(name), text, size=_size(pool))


def _size(pool: Pool) -> int | None:
    """An autoscaled pool's size changes all day, so nobody could agree to one."""
    return None if pool.autoscaled else pool.size


def _zones(pool: Pool) -> tuple[str, ...]:
    return tuple(zone.name for zone in pool.zones)


def _nodes(pool: Pool) -> str:
    if pool.autoscaled:
        return "its autoscaled workers"
    return f"{pool.size} worker{'' if pool.size == 1 else 's'}"


def _described(pool: Pool) -> str:
    zones = _zones(pool)
    if not zones:
        return f"pool {pool.name}, which has no zones"
    each = "each of " if len(zones) > 1 else ""
    return f"pool {pool.name}, with {_nodes(pool)} in {each}{', '.join(zones)}"

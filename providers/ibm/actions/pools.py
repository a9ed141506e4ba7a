"""What the actions on one pool have in common."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ....errors import InvalidInput
from ....sdk.action import OwnerInfo, PlanContext
from ....sdk.kind import Place
from ....suggestions import suggestion
from ....transport.session import Cloud
from ..iks.reads.clusters import Cluster
from ..iks.reads.pools import DEFAULT_POOL, Pool, find_pool, list_pools
from .base import ClusterAction

SIZE_SPELLINGS: list[str] = ["size_per_zone", "worker_count", "default_pool_size"]


def _is_no_difference(size: Any) -> Any:
    # Read as numbers, `+1` would shrink a pool to one node, and `-0` or `false` to none.
    if isinstance(size, bool) or (isinstance(size, str) and size.strip()[:1] in ("+", "-")):
        raise ValueError("give the number of workers to end up with in each zone, such as 3")
    return size


PoolSize = Annotated[int, Field(ge=0, le=1000), BeforeValidator(_is_no_difference)]


class PoolAction(ClusterAction):
    pool: str = Field(
        description="The pool's name or id.", min_length=1, max_length=100, examples=["default"]
    )

    def queue(self) -> str:
        """A request for one pool must not supersede the failed run of another."""
        return f"{self.cluster}/pool/{self.pool}"


def require_pool(cloud: Cloud, cluster: Cluster, name_or_id: str) -> Pool:
    if (pool := find_pool(cloud, cluster, name_or_id)) and not pool.deleting:
        return pool
    names = sorted(pool.name for pool in list_pools(cloud, cluster) if not pool.deleting)
    raise InvalidInput(
        f"Cluster {cluster.name} has no pool {name_or_id!r}. {suggestion(name_or_id, names)}"
    )


def pool_place(cluster: Cluster, name: str, *, exclusive: bool) -> Place:
    facts, locks = cluster.facts() | {"pool_name": name}, cluster.locks(name, exclusive=exclusive)
    return Place(cluster.pool_key(name), facts, cluster.within, locks)


def declared_by(cluster: Cluster, name: str, edits: Mapping[str, Any]) -> dict[str, Any]:
    return {cluster.key: edits} if name == DEFAULT_POOL else {}


def owner_of(context: PlanContext, cluster: Cluster, name: str) -> OwnerInfo:
    return context.owner([cluster.pool_key(name), *declared_by(cluster, name, {})])

"""What the actions on one pool have in common."""

from collections.abc import Mapping
from typing import Any

from ....sdk.action import Action, OwnerInfo, PlanContext, PoolName
from ....sdk.kind import Place
from ..iks.reads.clusters import Cluster
from ..iks.reads.pools import DEFAULT_POOL


class PoolAction(Action):
    pool: PoolName

    def scope(self) -> str:
        """A request for one pool must not supersede the failed run of another."""
        return f"{self.cluster}/pool/{self.pool}"


def pool_place(cluster: Cluster, name: str, *, exclusive: bool) -> Place:
    return Place(
        key=cluster.pool_key(name),
        facts=cluster.facts() | {"pool_name": name},
        within=cluster.within,
        run_locks=cluster.locks(name, exclusive=exclusive),
    )


def declared_by(cluster: Cluster, name: str, edits: Mapping[str, Any]) -> dict[str, Any]:
    return {cluster.key: edits} if name == DEFAULT_POOL else {}


def holder_of(context: PlanContext, cluster: Cluster, name: str) -> OwnerInfo:
    return context.held([cluster.pool_key(name), *declared_by(cluster, name, {})])

"""Which clusters a limited caller's plan may touch, and which stacks it may hear of.

Only the cloud knows which cluster an id or a reference stands for, so this is judged
once the cluster is resolved.
"""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from ...errors import InvalidInput
from ...ledger.ownership import Ownership
from ...sdk.clusters import ClusterRef, cluster_key, locked_clusters
from ...sdk.kind import Kind
from ...sdk.scope import ClusterScope
from .patterns import is_pattern, matches_cluster

if TYPE_CHECKING:
    from ...transport.session import Cloud

# Follows every "there is no cluster" that a limited caller gets, so that it tells nothing.
OR_OUT_OF_REACH = "The answer is the same for a cluster that the requester may not reach."


def closed_to_limited(name: str) -> str:
    return (
        f"{name} does not say which stack or cluster it acts within, so a requester who is limited "
        "to some stacks or clusters may not use it. Ask an administrator to run this."
    )


class AccessScope(BaseModel):
    """The limits of the token that made a request. It is stored as `reach`."""

    stacks: list[str] = []
    # Ids, names, or patterns of names. None for any that no other stack owns.
    clusters: list[str] | None = None

    @property
    def has_patterns(self) -> bool:
        return any(map(is_pattern, self.clusters or ()))

    def includes(self, cluster: ClusterRef, owners: Ownership) -> bool:
        if self.clusters is not None:
            return cluster.id in self.clusters or self._lists(cluster.name)
        owner = owners.owner(cluster.key)
        named = [owner] if owner else owners.namings(cluster.key, cluster.id).values()
        return all(each.stack in self.stacks for each in named)

    def check(
        self,
        kind: Kind[Any],
        locks: Iterable[str],
        cloud: "Cloud",
        owners: Ownership,
        ids: Collection[str] = (),
    ) -> None:
        """Judge a resource by its run locks, which name its cluster even if that does not exist.

        `ids` are those that the ledger has for the resource and its cluster.
        """
        scope, locked = kind.scope, locked_clusters(locks)
        if scope is None or (isinstance(scope, ClusterScope) and not locked):
            raise InvalidInput(closed_to_limited(kind.name))
        if any(listed in ids for listed in self.clusters or ()):
            return
        for region, name in locked:
            if not self._covers(kind, region, name, cloud, owners):
                # Without its name, which an id would otherwise reveal.
                raise InvalidInput(
                    "It is in a cluster that the requester may not reach. An administrator can "
                    "add that cluster to the requester's `clusters` in the service's configuration."
                )

    def _lists(self, name: str) -> bool:
        return any(matches_cluster(listed, [name]) for listed in self.clusters or ())

    def _covers(
        self, kind: Kind[Any], region: str, name: str, cloud: "Cloud", owners: Ownership
    ) -> bool:
        wanted = cluster_key(region, name)
        if self.clusters is None:
            owner = owners.owner(wanted)
            return owner is None or owner.stack in self.stacks
        if not isinstance(kind.scope, ClusterScope):
            return self._lists(name)
        by_id = (kind.scope.with_id(cloud, listed) for listed in self.clusters)
        return self._lists(name) or any(each and each.key == wanted for each in by_id)


def hides(reach: AccessScope | None, stack: str) -> bool:
    """Whether a message to this caller must leave out the stack's name and addresses."""
    return reach is not None and stack not in reach.stacks

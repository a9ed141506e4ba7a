"""Which clusters a limited caller's plan may touch, and which stacks it may hear of.

Only the cloud knows which cluster an id, an ALB or a reference stands for, so this is judged
once the cluster is resolved.
"""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from pydantic import BaseModel

from ...errors import InvalidInput
from ...ledger.ownership import Ownership
from ...providers.ibm.iks.reads.clusters import (
    Cluster,
    cluster_with_id,
)
from ...sdk.clusters import cluster_key, locked_clusters
from .patterns import is_pattern, matches_cluster

if TYPE_CHECKING:
    from ...transport.session import Cloud

# Follows every "there is no cluster" that a limited caller gets, so that it tells nothing.
OR_OUT_OF_REACH = "The answer is the same for a cluster that the requester may not reach."


class AccessScope(BaseModel):
    stacks: list[str] = []
    # Ids, names, or patterns of names. None for any that no other stack owns.
    clusters: list[str] | None = None

    @property
    def has_patterns(self) -> bool:
        return any(map(is_pattern, self.clusters or ()))

    def includes(self, cluster: Cluster, owners: Ownership) -> bool:
        if self.clusters is not None:
            return cluster.id in self.clusters or self._lists(cluster.name)
        owner = owners.owner(cluster.key)
        named = [owner] if owner else owners.namings(cluster.key, cluster.id).values()
        return all(each.stack in self.stacks for each in named)

    def check(
        self, locks: Iterable[str], cloud: "Cloud", owners: Ownership, ids: Collection[str] = ()
    ) -> None:
        """By run locks, which also name a cluster that is yet to be made, or is gone.

        `ids` are those that the ledger has for the resource and its cluster.
        """
        if any(listed in ids for listed in self.clusters or ()):
            return
        for region, name in locked_clusters(locks):
            if not self._covers(region, name, cloud, owners):
                # Without its name, which an id would otherwise reveal.
                raise InvalidInput(
                    "It is in a cluster that the requester may not reach. An administrator can "
                    "add that cluster to the requester's `clusters` in the service's configuration."
                )

    def _lists(self, name: str) -> bool:
        return any(matches_cluster(listed, [name]) for listed in self.clusters or ())

    def _covers(self, region: str, name: str, cloud: "Cloud", owners: Ownership) -> bool:
        wanted = cluster_key(region, name)
        if self.clusters is None:
            owner = owners.owner(wanted)
            return owner is None or owner.stack in self.stacks
        by_id = (cluster_with_id(cloud, listed) for listed in self.clusters)
        return self._lists(name) or any(each and each.key == wanted for each in by_id)


def hides(reach: AccessScope | None, stack: str) -> bool:
    """Whether a message to this caller must leave out the stack's name and addresses."""
    return reach is not None and stack not in reach.stacks

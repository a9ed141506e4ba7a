"""Which clusters a limited caller's plan may touch.

Only the cloud knows which cluster an id, an ALB or a reference stands for, so this is checked
wherever a resource is located: by its run locks, which name a cluster in one way.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from pydantic import BaseModel

from ..errors import InvalidInput
from ..ledger.ownership import Estate
from ..resources.iks.clusters import cluster_key, find_cluster, locked_clusters

if TYPE_CHECKING:
    from ..cloud.session import Cloud


class Reach(BaseModel):
    stacks: list[str] = []
    clusters: list[str] | None = None  # names or ids; None for any that no other stack owns

    def check(self, locks: Iterable[str], cloud: "Cloud", estate: Estate) -> None:
        for region, name in locked_clusters(locks):
            if not self._covers(region, name, cloud, estate):
                # Without its name, which an id would otherwise reveal.
                raise InvalidInput(
                    "It is in a cluster that the requester may not reach. An administrator can "
                    "add that cluster to the requester's `clusters` in the service's configuration."
                )

    def _covers(self, region: str, name: str, cloud: "Cloud", estate: Estate) -> bool:
        if self.clusters is None:
            owner = estate.owner(cluster_key(region, name))
            return owner is None or owner.stack in self.stacks
        by_id = (find_cluster(cloud, listed) for listed in self.clusters)
        return name in self.clusters or any(each and each.name == name for each in by_id)

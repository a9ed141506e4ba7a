"""What is amiss in a pool as it stands: its balance, its autoscaler's entry, its licence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from .....sdk.checks import Check, Concern, refuse, warn
from ....kubernetes.autoscaler import CONFIG_MAP, enabled_entry
from ..reads.calls import get, listing, text
from ..reads.clusters import Cluster
from ..reads.nodes import WorkerNode
from ..reads.pools import find_pool, list_pools
from ..reads.refusals import no_successor, rebalancing
from .kubernetes_access import api_server

if TYPE_CHECKING:
    from .....transport.session import Cloud

_WITHOUT_ENTITLEMENT = ("", "worker_plan_ocp")


@dataclass(frozen=True)
class Balance(Check):
    name = "balance"
    cluster: Cluster
    pool: str | None = None  # None for each of the cluster's

    def question(self) -> str:
        return f"whether the pools of {self.cluster.name} are balanced"

    def concerns(self, cloud: "Cloud", together: Sequence[Self]) -> Iterator[Concern]:
        for pool in list_pools(cloud, self.cluster):
            if self.pool in (None, pool.name) and pool.unbalanced and not pool.deleting:
                yield warn(
                    f"Pool {pool.name} of cluster {self.cluster.name} is unbalanced: not every "
                    f"zone is kept at its {pool.size} workers. Unless some are on their way, "
                    "whatever waits for the whole pool will stop there.",
                    rebalancing(self.cluster, pool),
                )


@dataclass(frozen=True)
class Successors(Check):
    name = "balance"
    cluster: Cluster
    nodes: Sequence[WorkerNode] = field(compare=False)

    def question(self) -> str:
        return f"whether {self.cluster.name} gives a replaced worker a successor"

    def concerns(self, cloud: "Cloud", together: Sequence[Self]) -> Iterator[Concern]:
        nodes = [node for each in together for node in each.nodes]
        for pool in list_pools(cloud, self.cluster):
            zones = {node.zone for node in nodes if node.belongs_to(pool.id, pool.name)}
            if off := [z.name for z in pool.zones if z.name in zones and not z.autobalance]:
                yield refuse(no_successor(pool, off), rebalancing(self.cluster, pool))


@dataclass(frozen=True)
class AutoscalerEntry(Check):
    """For an autoscaled pool that is replaced, whose entry must pass to the new pool."""

    name = "autoscaler"
    cluster: Cluster
    pool: str
    pool_id: str

    def question(self) -> str:
        return f"whether the autoscaler has an entry for pool {self.pool}"

    def concerns(self, cloud: "Cloud", together: Sequence[Self]) -> Iterator[Concern]:
        if not enabled_entry(api_server(cloud, self.cluster), self.pool, self.pool_id):
            yield warn(
                f"Pool {self.pool} is autoscaled, but ConfigMap {CONFIG_MAP} has no enabled entry "
                "with its name or id. The run would make the new pool, and then wait in vain for "
                "the autoscaler to let go of the old one.",
                "Add the entry, or enable the cluster-autoscaler add-on again.",
            )


@dataclass(frozen=True)
class NotAutoscaled(Check):
    """For a pool that is deleted. Only a warning, as the same plan may turn autoscaling off."""

    name = "autoscaler"
    cluster: Cluster
    pool: str

    def question(self) -> str:
        return f"whether pool {self.pool} is autoscaled"

    def concerns(self, cloud: "Cloud", together: Sequence[Self]) -> Iterator[Concern]:
        pool = find_pool(cloud, self.cluster, self.pool)
        if pool and pool.autoscaled:
            yield warn(
                f"Pool {pool.name} is autoscaled, and the cloud refuses to delete such a pool.",
                f'Set "enabled": false in its entry, by name or id, of ConfigMap {CONFIG_MAP}.',
            )


@dataclass(frozen=True)
class Licence(Check):
    """For an OpenShift pool that is replaced by one for which no entitlement was given."""

    name = "entitlement"
    cluster: Cluster
    pool: str
    pool_id: str

    def question(self) -> str:
        return f"whether pool {self.pool} has an entitlement"

    def concerns(self, cloud: "Cloud", together: Sequence[Self]) -> Iterator[Concern]:
        # A classic cluster's usual list of pools does not name licences.
        route = "/v2/vpc/getWorkerPools" if self.cluster.vpc else "/v2/getWorkerPools"
        pools = listing(cloud, get(route, cluster=self.cluster.id))
        for body in pools or ():
            licence = text(body, "openshiftLicense")
            if text(body, "id") == self.pool_id and licence not in _WITHOUT_ENTITLEMENT:
                yield refuse(
                    f"Pool {self.pool} has the OpenShift licence {licence}. Its successor would "
                    "lose that, and be billed for OpenShift.",
                    "Replace it with `moorage run replace-pool`, giving `--entitlement cloud_pak` "
                    "or whichever it has, or `--entitlement none` to give it up.",
                )

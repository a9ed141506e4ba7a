"""The checks of any plan that takes workers down: a roll, a repair or a pool's replacement."""

from collections.abc import Iterator, Sequence

from .....sdk.checks import Check
from ....kubernetes.drain import Draining
from ..reads.clusters import Cluster
from ..reads.nodes import WorkerNode, list_nodes
from ..steps.replacement import Replacement
from .budgets import Budgets
from .capacity import Growth
from .kubernetes_access import KubernetesAccess
from .pod_losses import PodLosses
from .pools import AutoscalerEntry, Licence, Successors
from .storage import DataFoundation, Portworx


def before_taking_down(
    cluster: Cluster,
    nodes: Sequence[WorkerNode],
    *,
    drain: Draining,
    replaces: bool,
    ignore_storage: bool = False,
) -> list[Check]:
    """`replaces` is for nodes that the cloud is to make anew, as against reboot or reload."""
    if not nodes:
        return []
    checks: list[Check] = []
    if drain:
        checks += [KubernetesAccess(cluster), Budgets(cluster, nodes)]
        checks.append(PodLosses(cluster, drain, nodes))
    if replaces and cluster.vpc:
        checks.append(Successors(cluster, nodes))
    if cluster.openshift:
        checks.append(DataFoundation(cluster, bool(drain), ignore_storage, nodes))
    return [*checks, Portworx(cluster, bool(drain), ignore_storage, nodes)]


def before_replacing(
    replacement: Replacement, ignore_storage: bool, entitlement_given: bool
) -> Iterator[Check]:
    cluster, pools, route = replacement.cluster, replacement.pools(), replacement.route()
    moves = route.get("moves", [])
    sources = [pools[name] for name in dict.fromkeys(s for s, _ in moves) if name in pools]
    if not sources:
        return
    nodes = [
        node
        for node in list_nodes(replacement.cloud, cluster)
        if not node.deleting and any(node.belongs_to(pool.id, pool.name) for pool in sources)
    ]
    drain = replacement.drain
    yield from before_taking_down(
        cluster, nodes, drain=drain, replaces=False, ignore_storage=ignore_storage
    )
    for pool in sources:
        if pool.autoscaled and drain:
            yield KubernetesAccess(cluster)
            yield AutoscalerEntry(cluster, pool.name, pool.id)
        if cluster.openshift and not entitlement_given:
            yield Licence(cluster, pool.name, pool.id)
    if any(target not in pools for _, target in moves):
        # The old pool and one new pool exist side by side.
        wanted = sources[0].model_copy(update=replacement.settings(route))
        yield from Growth.of(cluster, wanted).checks()

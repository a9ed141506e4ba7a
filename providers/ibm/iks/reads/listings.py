"""A cluster's lists of pools and nodes, in which `null` may mean "none" or a spoiled answer.

Go encodes an empty list as `null`, so it cannot be refused. It is believed only when what else
the service says agrees with it. Otherwise the read has failed, and is made again later.
"""

from typing import TYPE_CHECKING, Any

from .....sdk.bodies import dig
from .....transport.calls import Call, path
from .calls import doubt, get, says_nothing, text
from .clusters import Cluster, cluster_body, cluster_list

if TYPE_CHECKING:
    from .....transport.session import Cloud

# In these states, a cluster's count may include nodes that it does not have.
_COMING_OR_GOING = frozenset(
    {"requested", "deploying", "deploy_failed", "create_failed"}
    | {"aborted", "deleting", "delete_failed", "deleted"}
)


def node_bodies(cloud: "Cloud", cluster: Cluster) -> list[Any]:
    if cluster.vpc:
        call = get("/v2/vpc/getWorkers", cluster=cluster.id, showDeleted="false")
    else:
        call = get(path("/v1/clusters/{}/workers", cluster.id), showDeleted="false")
    return _entries(cloud, cluster, call)


def pool_bodies(cloud: "Cloud", cluster: Cluster) -> list[Any]:
    call = _pools_call(cluster)
    pools = _entries(cloud, cluster, call)
    for pool in pools:
        if dig(pool, "zones") is None and not _leaving(pool) and _has_zones(cloud, cluster, pool):
            name = text(pool, "poolName", "name")
            raise doubt(cloud, call, f"pool {name} has zones, but is listed without them")
    return pools


def confirm_no_pool(cloud: "Cloud", cluster: Cluster, name_or_id: str) -> None:
    """For a pool that the list lacks. A pool without nodes is in no count, so ask for it."""
    call = _pools_call(cluster)
    if says_nothing(cloud, call):
        pool = cloud.get(_pool_call(cluster, name_or_id))
        if pool and text(pool, "lifecycle.actualState", "state").lower() != "deleted":
            raise doubt(cloud, call, f"the list is null, but pool {name_or_id} exists")


def _entries(cloud: "Cloud", cluster: Cluster, call: Call) -> list[Any]:
    entries = cluster_list(cloud, cluster, call)
    # A 404 is believed if the list of clusters lacks this one, and that list may be null too.
    if entries is None or says_nothing(cloud, call):
        live = cluster_body(cloud, cluster.id, cluster.vpc)
        settled = live and text(live, "state").lower() not in _COMING_OR_GOING
        if settled and dig(live, "workerCount") != 0:
            raise doubt(cloud, call, f"it lists nothing, but cluster {cluster.name} has workers")
    return entries or []


def _has_zones(cloud: "Cloud", cluster: Cluster, pool: Any) -> bool:
    pool_id = text(pool, "id")
    return bool(dig(cloud.get(_pool_call(cluster, pool_id)), "zones")) or any(
        text(node, "poolID") == pool_id and not _leaving(node)
        for node in node_bodies(cloud, cluster)
    )


def _leaving(body: Any) -> bool:
    states = (text(body, "lifecycle.actualState", "state"), text(body, "lifecycle.desiredState"))
    return any(state.lower().startswith("delet") for state in states)


def _pools_call(cluster: Cluster) -> Call:
    if cluster.vpc:
        return get("/v2/vpc/getWorkerPools", cluster=cluster.id)
    return get(path("/v1/clusters/{}/workerpools", cluster.id))


def _pool_call(cluster: Cluster, name_or_id: str) -> Call:
    if cluster.vpc:
        return get("/v2/vpc/getWorkerPool", cluster=cluster.id, workerpool=name_or_id)
    return get(path("/v1/clusters/{}/workerpools/{}", cluster.id, name_or_id))

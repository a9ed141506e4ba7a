"""Worker nodes of either flavour, and whether a pool has all that it should."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .....sdk.bodies import dig
from .....sdk.steps import Broken, Readiness, Ready, Step, Waiting
from .calls import doubt, get, listing, text
from .clusters import Cluster
from .listings import node_bodies
from .pools import PoolRef

if TYPE_CHECKING:
    from .....transport.session import Cloud


@dataclass(frozen=True)
class WorkerNode:
    id: str
    pool_id: str
    pool_name: str
    zone: str
    ip: str  # private; also the node's name
    state: str
    health: str  # on a classic cluster, the same as `state`
    ready: bool
    cordoned: bool  # and nothing else is wrong with it
    deleting: bool
    message: str
    version: str  # until it has joined, the one that it is being given, if the cloud says
    joined: bool
    target_version: str
    operating_system: str
    pending_operation: str

    @property
    def failed(self) -> bool:
        return self.state.endswith("_failed") and not self.deleting

    @property
    def arriving(self) -> bool:
        return not (self.joined or self.failed)

    @property
    def healthy(self) -> bool:
        """The service may report a cordon as a warning, and a roll cordons its nodes itself."""
        return self.ready or self.cordoned

    def belongs_to(self, pool_id: str | None, pool_name: str) -> bool:
        """By id where both sides have one, since a name passes to a pool's successor."""
        return self.pool_id == pool_id if pool_id and self.pool_id else self.pool_name == pool_name


def list_nodes(cloud: "Cloud", cluster: Cluster) -> list[WorkerNode]:
    """Every pool's nodes: one read then serves all the operations that wait on a cluster."""
    nodes = map(_node, node_bodies(cloud, cluster))
    return [node for node in nodes if node.state != "deleted"]


def classic_systems(cloud: "Cloud", cluster: Cluster, ids: Collection[str]) -> dict[str, str]:
    """The operating system of each of these classic nodes, which their usual list leaves out."""
    call = get("/v2/classic/getWorkers", cluster=cluster.id)
    bodies = listing(cloud, call) or ()
    systems = {text(body, "id"): text(body, "lifecycle.actualOperatingSystem") for body in bodies}
    if ids and not any(map(systems.get, ids)):
        raise doubt(cloud, call, "it does not give the operating system of any worker")
    return {id: systems.get(id, "") for id in ids}


def pool_nodes(ref: PoolRef, zones: Collection[str] = ()) -> list[WorkerNode]:
    """A pool's nodes, in the given zones or in all."""
    return [
        node
        for node in list_nodes(ref.cloud, ref.cluster)
        if node.belongs_to(ref.id, ref.name) and (not zones or node.zone in zones)
    ]


def failure(cluster: Cluster, failed: Sequence[WorkerNode]) -> Broken:
    first = failed[0]
    more = f" (and {len(failed) - 1} more)" if len(failed) > 1 else ""
    return Broken(
        f"worker {first.id} is {first.state}{more}: "
        f"{first.message.rstrip('.') or 'the cloud gives no reason'}. Remove the cause, replace "
        f"it with `moorage run replace-worker --cluster {cluster.id} --worker {first.id}`, "
        "then resume"
    )


def wait_for_nodes(
    ref: PoolRef,
    memo: dict[str, int],
    zones: Collection[str] = (),
    name: str = "",
    size: int | None = None,
) -> Step:
    """Until the pool has its live size of healthy nodes in `zones`, or in all its zones.

    With `size`, a reading from before a resize cannot pass for its result. The memo keeps the
    number of nodes that are wanted, under the step's name.
    """
    name = name or f"wait for the workers of pool {ref.name}"

    def progress() -> Readiness:
        if name in memo:
            # While a node is on its way the pool cannot be ready, so it need not be read.
            nodes = pool_nodes(ref, zones)
            troubled = any(node.failed or node.deleting for node in nodes)
            if not troubled and not all(node.ready for node in nodes):
                return Waiting(_tally(nodes, memo[name]))
        if isinstance(pool := ref.live(), Broken):
            return pool
        if size not in (None, pool.size) and not pool.autoscaled:
            return Waiting(f"the pool's size reads {pool.size}, not {size}")
        wanted = dict.fromkeys(zones or [zone.name for zone in pool.zones], pool.size)
        if not wanted:
            if any(not node.deleting for node in pool_nodes(ref)):
                return Waiting("the pool has workers, but lists no zones")
            return Ready("no zones yet")
        nodes = pool_nodes(ref, wanted)
        if pool.autoscaled:
            # The autoscaler sizes each zone by itself, so the pool's size may fit none of them.
            wanted |= Counter(node.zone for node in nodes if not node.deleting)
        memo[name] = sum(wanted.values())
        return _judge(ref.cluster, nodes, Counter(wanted))

    return Step(name=name, progress=progress, typical_seconds=480 if ref.cluster.vpc else 900)


def _judge(cluster: Cluster, nodes: list[WorkerNode], wanted: Counter[str]) -> Readiness:
    # In a pool that is shrinking, the failed node may be the one about to go.
    surplus = Counter(node.zone for node in nodes if not node.deleting) - wanted
    if failed := [node for node in nodes if node.failed and node.zone not in surplus]:
        return failure(cluster, failed)
    done = all(n.ready for n in nodes) and Counter(n.zone for n in nodes) == wanted
    return (Ready if done else Waiting)(_tally(nodes, wanted.total()))


def _tally(nodes: list[WorkerNode], wanted: int) -> str:
    ready = min(sum(node.ready for node in nodes), wanted)
    leaving = f", {len(nodes) - wanted} still to go" if len(nodes) > wanted else ""
    return f"{ready} of {wanted} workers ready{leaving}"


def _node(body: Any) -> WorkerNode:
    state = text(body, "lifecycle.actualState", "state").lower()
    health = text(body, "health.state", "state").lower()
    version = text(body, "kubeVersion.actual", "kubeVersion")
    desired = text(body, "lifecycle.desiredState").lower()
    deleting = state in ("deleting", "delete_pending") or desired == "deleted"
    conditions = text(body, "health.message", "status").lower().replace(" ", "").split(",")
    cordoned = {*conditions} - {"ready"} == {"schedulingdisabled"}
    if dig(body, "lifecycle") is None:
        up = (conditions[0].startswith("ready") or cordoned) and "pending" not in version
    else:
        up = state == "deployed"
    interfaces = sorted(dig(body, "networkInterfaces") or (), key=lambda n: not dig(n, "primary"))
    return WorkerNode(
        id=text(body, "id"),
        pool_id=text(body, "poolID"),
        pool_name=text(body, "poolName"),
        zone=text(body, "location"),
        ip=text(interfaces[0], "ipAddress") if interfaces else text(body, "privateIP"),
        state=state,
        health=health,
        ready=up and health == "normal" and not deleting,
        cordoned=up and cordoned and health in ("normal", "warning") and not deleting,
        deleting=deleting,
        message=text(body, "errorMessage", "lifecycle.message", "health.message", "status"),
        version=version or text(body, "kubeVersion.desired"),
        joined=bool(version) or up,
        target_version=text(body, "kubeVersion.target", "targetVersion"),
        operating_system=text(body, "lifecycle.actualOperatingSystem"),
        pending_operation=text(body, "lifecycle.pendingOperation", "pendingOperation"),
    )

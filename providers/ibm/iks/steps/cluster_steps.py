"""Waiting for a cluster, changing its settings and deleting it, for either flavour."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from .....sdk.bodies import dig
from .....sdk.losses import Loss, deletion
from .....sdk.steps import Broken, Effect, Look, Readiness, Ready, Seen, Send, Sent, Step, Waiting
from .....transport.calls import Call, path
from ..kinds.values import KmsConfig
from ..reads.calls import given, write
from ..reads.clusters import Cluster
from ..reads.master import LiveCluster, live_cluster, read_cluster
from ..reads.nodes import failure, pool_nodes
from ..reads.pools import PoolRef, list_pools
from .pool_losses import pool_deletion

if TYPE_CHECKING:
    from .....transport.session import Cloud


def once_master_serves(
    cloud: "Cloud", cluster: Cluster, judge: Callable[[LiveCluster], Readiness]
) -> Callable[[], Readiness]:
    """A step's `progress`, which stops for a cluster that has failed or is being deleted."""

    def progress() -> Readiness:
        if isinstance(live := live_cluster(cloud, cluster), Broken):
            return live
        master = live.master_progress()
        return judge(live) if isinstance(master, Ready) else master

    return progress


def wait_until_normal(cloud: "Cloud", cluster: Cluster) -> Step:
    def judge(live: LiveCluster) -> Readiness:
        return Ready() if live.state == "normal" else Waiting(f"the cluster is {live.state}")

    progress = once_master_serves(cloud, cluster, judge)
    return Step(name="wait until the cluster is normal", progress=progress, typical_seconds=120)


def wait_for_one_node(ref: PoolRef) -> Step:
    def progress() -> Readiness:
        if not (nodes := pool_nodes(ref)) and isinstance(pool := ref.live(), Broken):
            return pool
        if any(node.ready for node in nodes):
            return Ready("a worker is ready")
        if nodes and all(node.failed for node in nodes):
            return failure(ref.cluster, nodes)
        return Waiting("no worker is ready yet")

    return Step(name="wait for one worker", progress=progress, typical_seconds=600)


def enable_kms(cloud: "Cloud", cluster: Cluster, kms: KmsConfig, new_key: bool) -> Step:
    """The cloud shows that a key is in use, but not which: `new_key` sends the call anyway."""
    body = given(
        cluster=cluster.id,
        instance_id=kms.instance_id,
        crk_id=kms.crk_id,
        private_endpoint=kms.private_endpoint,
        account_id=kms.account_id,
    )

    def enabled() -> bool:
        live = read_cluster(cloud, cluster.id, cluster.vpc)
        return bool(live and live.kms_enabled and not new_key)

    def judge(live: LiveCluster) -> Readiness:
        applied = live.kms_enabled and live.master_status.lower() == "ready"
        return Ready() if applied else Waiting("the master is taking up the key")

    step = _until_accepted("enable KMS", write("POST", "/v2/enableKMS", body), enabled)
    return replace(
        step,
        progress=once_master_serves(cloud, cluster, judge),
        typical_seconds=600,
        quiet_seconds=60 if new_key else 0,
    )


def set_outbound_protection(cloud: "Cloud", cluster: Cluster, protect: bool) -> Step:
    def protected() -> bool | None:
        live = read_cluster(cloud, cluster.id, cluster.vpc)
        return live.outbound_protection if live else None

    def progress() -> Readiness:
        return Ready() if protected() in (None, protect) else Waiting("it does not show yet")

    verb = "enable" if protect else "disable"
    body = {"cluster": cluster.id, "operation": f"{verb}-outbound-protection"}
    call = write("POST", "/network/v2/outbound-traffic-protection", body)
    name = f"{verb} outbound traffic protection"
    return replace(_until_accepted(name, call, lambda: protected() is protect), progress=progress)


def set_image_security(cloud: "Cloud", cluster: Cluster, enforce: bool) -> Step:
    verb = "enable" if enforce else "disable"

    def look(_: Sent | None) -> Look:
        if isinstance(live := live_cluster(cloud, cluster), Broken):
            return live
        if bool(dig(live.body, "imageSecurityEnabled")) == enforce:
            return Seen()
        return Send(write("POST", f"/v2/{verb}ImageSecurity", {"cluster": cluster.id}))

    return Step(name=f"{verb} image security", look=look)


def cluster_losses(cloud: "Cloud", cluster: Cluster) -> list[Loss]:
    """Deleting a cluster deletes each of its pools, whoever made them."""
    live = read_cluster(cloud, cluster.id, cluster.vpc)
    pools = list_pools(cloud, live.cluster) if live and not live.deleting else ()
    itself = deletion(cluster.key, cluster.id, f"cluster {cluster.name}")
    return [itself, *(pool_deletion(cluster, pool) for pool in pools if not pool.deleting)]


def delete_cluster(cloud: "Cloud", cluster: Cluster, with_storage: bool) -> Step:
    def look(_: Sent | None) -> Look:
        live = read_cluster(cloud, cluster.id, cluster.vpc)
        # Sending it again does not cure `delete_failed`; `progress` reports that.
        if live is None or live.deleting or _delete_failed(live):
            return Seen()
        target = path("/v1/clusters/{}", cluster.id)
        return Send(write("DELETE", target, deleteResources=str(with_storage).lower()))

    def progress() -> Readiness:
        if (live := read_cluster(cloud, cluster.id, cluster.vpc)) is None:
            return Ready()
        if _delete_failed(live):
            return Broken(
                f"cluster {cluster.name} ({cluster.id}) is delete_failed. Ask IBM Cloud support "
                "to finish deleting it, then resume"
            )
        return Waiting(f"the cluster is {live.state or 'still there'}")

    return Step(
        name=f"delete cluster {cluster.name}",
        look=look,
        progress=progress,
        effect=Effect.DELETE,
        losses=lambda: cluster_losses(cloud, cluster),
        typical_seconds=300,
    )


def _delete_failed(live: LiveCluster) -> bool:
    return "delete_failed" in (live.state, live.master_state)


def _until_accepted(name: str, call: Call, shows: Callable[[], bool]) -> Step:
    """For a setting that may never show in a read, the cloud's 2xx is the only evidence."""

    def look(sent: Sent | None) -> Look:
        return Seen() if (sent and sent.accepted) or shows() else Send(call)

    return Step(name=name, look=look)

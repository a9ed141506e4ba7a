"""The writes that make, change and delete a pool of either flavour."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from .....sdk.losses import Loss
from .....sdk.steps import Broken, Effect, Look, Readiness, Ready, Seen, Send, Sent, Step, Waiting
from .....transport.calls import Call, path
from ..reads.calls import given, text, write
from ..reads.clusters import Cluster
from ..reads.nodes import WorkerNode, pool_nodes
from ..reads.pools import ISOLATION, Pool, PoolRef
from ..reads.refusals import advise, advise_on_capacity
from .pool_losses import pool_deletion, shrinkage


def create_pool(ref: PoolRef, wanted: Pool) -> Step:
    """Make a pool like `wanted` under `ref.name`. `ref.id` is the id that we own, if any.

    Taints, and a classic pool's zones, need steps of their own.
    """

    def look(_: Sent | None) -> Look:
        pool = ref.find_or_namesake()
        if pool is None:
            return Send(_create_call(ref.cluster, ref.name, wanted))
        if pool.deleting:
            return Waiting(f"an earlier pool {ref.name} is still being deleted")
        return Seen(pool.id, "" if pool.id == ref.id else _unlike(pool, wanted))

    return Step(
        name=f"create pool {ref.name}",
        look=look,
        key=ref.cluster.pool_key(ref.name),
        effect=Effect.CREATE,
        within=ref.cluster.within,  # a cluster's own resource makes pools too
        id_from=lambda body: text(body, "workerPoolID", "id") or None,
        advise=advise,
        typical_seconds=60,
    )


def change_pool(
    ref: PoolRef,
    name: str,
    call_for: Callable[[Pool], Call | None],
    unreported: Callable[[Pool], bool] = lambda _: False,
) -> Step:
    """A step around the call that the live pool still needs; None means that it needs none.

    For a setting that the pool does not report, the cloud's 2xx is the only evidence.
    """

    def look(sent: Sent | None) -> Look:
        if isinstance(pool := ref.live(), Broken):
            return pool
        if sent and sent.accepted and unreported(pool):
            return Seen()
        return Send(call) if (call := call_for(pool)) else Seen()

    return Step(name=name, look=look, advise=advise, typical_seconds=15)


def resize_pool(ref: PoolRef, size: int, attribute: str) -> Step:
    """Leaves an autoscaled pool alone. Follow it with `wait_for_nodes`."""

    def call_for(pool: Pool) -> Call | None:
        if pool.size == size or pool.autoscaled:
            return None
        return resize_call(ref, pool, size)

    def losses() -> list[Loss]:
        return shrinkage(ref.cluster, pool, size, attribute) if (pool := ref.find()) else []

    step = change_pool(ref, f"resize pool {ref.name} to {size} per zone", call_for)
    return replace(step, advise=advise_on_capacity, losses=losses)


def resize_call(ref: PoolRef, pool: Pool, size: int) -> Call:
    return write("PATCH", pool_path(ref, pool), {"state": "resizing", "sizePerZone": size})


def set_labels(ref: PoolRef, labels: Mapping[str, str]) -> Step:
    def call_for(pool: Pool) -> Call | None:
        if pool.labels == labels:
            return None
        return write("PATCH", pool_path(ref, pool), {"state": "labels", "labels": dict(labels)})

    return change_pool(ref, f"set the labels of pool {ref.name}", call_for)


def set_taints(ref: PoolRef, taints: Mapping[str, str]) -> Step:
    def call_for(pool: Pool) -> Call | None:
        if ref.taints(pool) == taints:
            return None
        body = {"cluster": ref.cluster.id, "workerpool": pool.id, "taints": dict(taints)}
        return write("POST", "/v2/setWorkerPoolTaints", body)

    return change_pool(ref, f"set the taints of pool {ref.name}", call_for)


def set_operating_system(ref: PoolRef, system: str) -> Step:
    def call_for(pool: Pool) -> Call | None:
        if pool.operating_system == system:
            return None
        body = {"cluster": ref.cluster.id, "workerPool": pool.id, "operatingSystem": system}
        return write("POST", "/v2/setWorkerPoolOperatingSystem", body)

    name = f"set the operating system of pool {ref.name}"
    return change_pool(ref, name, call_for, lambda pool: not pool.operating_system)


def delete_pool(ref: PoolRef) -> Step:
    """Give `ref.id`, or a pool that has since taken the name may go."""
    step = removal(ref, f"delete pool {ref.name}", lambda pool: pool_deletion(ref.cluster, pool))
    return replace(step, key=ref.cluster.pool_key(ref.name), effect=Effect.DELETE)


def removal(ref: PoolRef, name: str, loss: Callable[[Pool], Loss], zone: str | None = None) -> Step:
    """Remove a pool, or only one `zone` of it. Done when it and its nodes are gone."""
    zones = [] if zone is None else [zone]

    def listed() -> Pool | None:
        return pool if (pool := ref.find()) and all(map(pool.zone, zones)) else None

    def look(sent: Sent | None) -> Look:
        if (pool := listed()) is None or pool.deleting:
            return Seen()
        if sent and (sent.accepted or _all_deleting(pool_nodes(ref, zones))):
            return Seen()
        return Send(write("DELETE", pool_path(ref, pool, zone)))

    def progress() -> Readiness:
        if left := pool_nodes(ref, zones):
            return _still_there(left)
        what = "the zone" if zones else f"pool {ref.name}"
        return Waiting(f"{what} is still listed") if listed() else Ready()

    return Step(
        name=name,
        look=look,
        progress=progress,
        losses=lambda: [loss(pool)] if (pool := ref.find()) else [],
        advise=advise_on_capacity,
        typical_seconds=300,
    )


def _all_deleting(nodes: list[WorkerNode]) -> bool:
    """A pool or zone that is being removed may show it only through its nodes."""
    return bool(nodes) and all(node.deleting for node in nodes)


def _still_there(nodes: list[WorkerNode]) -> Waiting | Broken:
    if stuck := next((node for node in nodes if node.state == "delete_failed"), None):
        return Broken(
            f"worker {stuck.id} is delete_failed: {stuck.message.rstrip('.')}. "
            "Ask IBM Cloud support to remove it, then resume"
        )
    return Waiting(f"{len(nodes)} of its workers still to go")


def pool_path(ref: PoolRef, pool: Pool, zone: str | None = None) -> str:
    tail = "" if zone is None else path("/zones/{}", zone)
    return path("/v1/clusters/{}/workerpools/{}", ref.cluster.id, pool.id) + tail


def vpc_pool_body(name: str, pool: Pool) -> dict[str, Any]:
    """What a new VPC pool and a new VPC cluster's first pool have in common."""
    return given(
        name=name,
        flavor=pool.flavor,
        vpcID=pool.vpc_id,
        workerCount=pool.size,
        zones=[{"id": zone.name, "subnetID": zone.subnet_id} for zone in pool.zones],
        labels=pool.labels,
        operatingSystem=pool.operating_system,
        secondaryStorageOption=pool.secondary_storage,
        workerVolumeEncryption=given(
            kmsInstanceID=pool.kms_instance_id,
            workerVolumeCRKID=pool.crk,
            kmsAccountID=pool.kms_account_id,
        ),
    )


def _create_call(cluster: Cluster, name: str, pool: Pool) -> Call:
    if cluster.vpc:
        body = vpc_pool_body(name, pool) | given(
            cluster=cluster.id,
            entitlement=pool.entitlement,
            hostPool=pool.host_pool_id,
            securityGroupIDs=list(pool.security_groups),
        )
        return write("POST", "/v2/vpc/createWorkerPool", body)
    body = given(
        name=name,
        machineType=pool.flavor,
        sizePerZone=pool.size,
        isolation=ISOLATION[pool.hardware or "shared"],
        diskEncryption=pool.disk_encryption,
        labels=pool.labels,
        operatingSystem=pool.operating_system,
        entitlement=pool.entitlement,
    )
    return write("POST", path("/v1/clusters/{}/workerpools", cluster.id), body)


def _unlike(pool: Pool, wanted: Pool) -> str:
    pairs: dict[str, tuple[Any, Any]] = {
        "machine type": (pool.flavor, wanted.flavor),
        "labels": (pool.labels, wanted.labels),
    }
    if not pool.autoscaled:
        pairs["size"] = (pool.size, wanted.size)
    if pool.hardware and wanted.hardware:
        pairs["hardware"] = (pool.hardware, wanted.hardware)
    if pool.vpc_id and pool.zones:
        pairs["zones"] = ([z.name for z in pool.zones], sorted(z.name for z in wanted.zones))
    return differences(pairs)


def differences(pairs: Mapping[str, tuple[Any, Any]]) -> str:
    """For `Seen.mismatch`, from (live, wanted) by name."""
    return "; ".join(
        f"it has {name} {live!r}, not {wanted!r}"
        for name, (live, wanted) in pairs.items()
        if live != wanted
    )

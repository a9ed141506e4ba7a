"""The checks of what a stack declares: clusters, pools and their zones."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from .....sdk.checks import Check, Planned
from .....sdk.kind import key_parts
from ..kinds.managed_pool import PoolAttributes
from ..reads.clusters import Cluster, cluster_with_id
from ..reads.pools import DEFAULT_POOL, Pool, PoolRef, Zone, find_pool
from ..reads.regions import region_of
from ..steps.upgrade import Upgrade
from .capacity import ClassicAllowed, Growth, Quota
from .kubernetes_access import Administrator
from .pools import Balance, NotAutoscaled
from .taking_down import before_replacing
from .upgrades import before_upgrading


def of_new_cluster(planned: Planned, names: PoolAttributes, vpc: bool) -> Iterator[Check]:
    growth = _in_new_cluster(planned, _wanted(planned.attributes, names, DEFAULT_POOL), vpc)
    yield Quota(growth.region, vpc, "cluster", 1)
    if not vpc:
        yield ClassicAllowed(growth.region)
    yield from growth.checks()


def of_cluster(
    planned: Planned, names: PoolAttributes, cluster: Cluster, upgrade: Upgrade | None
) -> Iterator[Check]:
    assert planned.context
    if planned.action == "delete":
        yield Administrator(cluster, "deleting a cluster")
        return
    if "kms_config" in planned.context.changes:
        yield Administrator(cluster, "enabling KMS")
    if upgrade:
        upgrade = replace(upgrade, cluster=cluster)  # which knows whether it is OpenShift
        for number, stage in enumerate(upgrade.route()):
            yield from before_upgrading(upgrade, stage, first=not number)
    if find_pool(planned.cloud, cluster, DEFAULT_POOL):
        yield from of_pool(planned, names, cluster, DEFAULT_POOL)


def of_pool(
    planned: Planned, names: PoolAttributes, cluster: Cluster, name: str
) -> Iterator[Check]:
    """For a pool of a cluster that exists, or for that cluster's default pool."""
    context, values = planned.context, planned.attributes
    if planned.action == "delete":
        yield NotAutoscaled(cluster, name)
        return
    wanted = _wanted(values, names, name)
    if context is None:
        yield from Growth.of(cluster, wanted).checks()
        return
    # The stack may give the pool's id for its name.
    if context.place.key.startswith(cluster.pool_key("")):
        name = key_parts(context.place.key)[-1]
    ref = PoolRef(planned.cloud, cluster, name)
    present = ref.find() if planned.found else None
    if replacement := names.replacement(context, ref):
        yield from before_replacing(
            replacement,
            ignore_storage=values["ignore_storage"],
            entitlement_given=bool(values["entitlement"]),
        )
    elif present and names.size not in context.changes:
        yield Balance(cluster, present.name)
    if present:
        kept = {"flavor": wanted.flavor, "operating_system": present.operating_system}
        if names.size not in context.changes:
            kept |= {"size": present.size}
        if "zones" not in context.changes:
            kept |= {"zones": present.zones}
        wanted = wanted.model_copy(update=kept)
    yield from Growth.of(cluster, wanted, present).checks()


def of_pool_resource(planned: Planned, names: PoolAttributes, vpc: bool) -> Iterator[Check]:
    name = planned.attributes["worker_pool_name"] or ""
    if cluster := _cluster_of(planned):
        yield from of_pool(planned, names, cluster, name)
    elif parent := planned.refers_to.get("cluster"):
        wanted = _wanted(planned.attributes, names, name)
        yield from _in_new_cluster(parent, wanted, vpc).checks()


def of_new_zone(planned: Planned) -> Iterator[Check]:
    """A classic pool's zone, which gets as many workers as the pool's size."""
    values, cluster = planned.attributes, _cluster_of(planned)
    parent = planned.refers_to.get("worker_pool")
    if parent and "size_per_zone" in parent.attributes:
        pool = _wanted(parent.attributes, PoolAttributes("machine_type", "size_per_zone"), "")
    elif cluster and values["worker_pool"]:
        pool = find_pool(planned.cloud, cluster, values["worker_pool"])
    else:
        return
    if pool and (zone := values["zone"]):
        wanted = pool.model_copy(update={"zones": (Zone(name=zone),)})
        region = region_of(zone) or planned.cloud.region
        openshift = bool(cluster and cluster.openshift)
        yield from Growth(region, False, openshift, cluster or "", wanted).checks()


def _cluster_of(planned: Planned) -> Cluster | None:
    if planned.context:
        return Cluster.from_facts(planned.context.place.facts)
    return cluster_with_id(planned.cloud, planned.cluster_id) if planned.cluster_id else None


def _in_new_cluster(cluster: Planned, wanted: Pool, vpc: bool) -> Growth:
    zone = wanted.zones[0].name if wanted.zones else ""
    openshift = "openshift" in str(cluster.attributes.get("kube_version"))
    region = region_of(zone) or cluster.cloud.region
    return Growth(region, vpc, openshift, cluster.address, wanted)


def _wanted(values: Mapping[str, Any], names: PoolAttributes, name: str) -> Pool:
    """As much of the pool as is known. What is not adds nothing to any check."""
    zones = values.get("zones") or [{"name": values.get("datacenter")}]
    size = values[names.size]
    return Pool(
        name=name,
        flavor=values[names.flavor] or "",
        size=size if isinstance(size, int) else 0,
        zones=tuple(
            Zone(name=str(zone["name"]), subnet_id=zone.get("subnet_id") or "")
            for zone in (zones if isinstance(zones, list) else [zones])
            if zone and zone.get("name")
        ),
        operating_system=values.get("operating_system") or "",
        vpc_id=values.get("vpc_id") or "",
        host_pool_id=values.get("host_pool_id") or "",
    )

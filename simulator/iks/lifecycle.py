"""How clusters, pools and zones are made, changed and removed once a request is accepted."""

from typing import Any

from ..world import World
from . import fleet, ingress
from .model import CLASSIC, TIME_LAYOUT, Cluster, Clusters, Pool, Zone
from .versions import Version

Networks = dict[str, dict[str, str]]  # by zone

CLASSIC_REGIONS = {
    "us-south": ("dal", "hou", "mex", "sjc"),
    "us-east": ("wdc", "mon"),
    "eu-gb": ("lon",),
    "eu-de": ("fra", "ams", "par", "mil"),
    "eu-es": ("mad",),
    "jp-tok": ("tok", "sng", "che"),
    "jp-osa": ("osa",),
    "au-syd": ("syd",),
    "ca-tor": ("tor",),
    "br-sao": ("sao",),
}


def region_of(provider: str, zone: str) -> str:
    """Empty for a zone that does not exist."""
    if provider == CLASSIC:
        return next((r for r, cities in CLASSIC_REGIONS.items() if zone.startswith(cities)), "")
    region, _, number = zone.rpartition("-")
    return region if number in ("1", "2", "3") else ""


def create_cluster(world: World, *, provider: str, location: str, **attributes: Any) -> Cluster:
    def deployed() -> None:
        if fails:
            cluster.master_state = "deploy_failed"
            return
        cluster.master_state, cluster.master_ready = "deployed", True
        world.after("iks.master_health", lambda: setattr(cluster, "master_health", "normal"))
        for worker in cluster.workers.values():
            if not worker.leaving:
                fleet.provision(world, worker)

    cluster = Cluster(
        id=f"c{world.hex(19)}",
        provider=provider,
        location=location,
        region=region_of(provider, location),
        created=world.timestamp(TIME_LAYOUT),
        token=f"simulated-kube-token-{world.hex(24)}",
        **attributes,
    )
    world.service(Clusters).add(world.add(cluster))
    fails = world.faults.take("cluster_fails", cluster.name)
    if odd := world.faults.take("odd_cluster_state", cluster.name):
        cluster.odd_state = odd.state or "critical"
    cluster.then(world, "iks.master_deploy", deployed)
    return cluster


def update_master(world: World, cluster: Cluster, version: Version) -> None:
    def shows() -> None:
        cluster.master_state = "updating"
        cluster.then(world, "iks.master_update", ends)

    def ends() -> None:
        cluster.master_state, cluster.pending_version = "deployed", None
        if not fails:
            cluster.version = version
            if version.openshift and (lag := world.faults.take("operators_lag", cluster.name)):
                cluster.operators_lag = True
                world.after(lag.seconds_or(900), lambda: setattr(cluster, "operators_lag", False))

    cluster.cancelled_update = _why_cancelled(world, cluster)
    if cluster.cancelled_update:
        return
    fails = world.faults.take("master_update_fails", cluster.name)
    cluster.pending_version = version
    cluster.then(world, "iks.master_update_shows", shows)


def _why_cancelled(world: World, cluster: Cluster) -> str:
    """The service accepts such an update, and only the master's status tells that it is off."""
    if cluster.operators_lag:
        return "Version update cancelled. CAE012: the cluster's last update is not complete."
    if cluster.version.openshift and world.faults.take("not_upgradeable", cluster.name):
        return "Version update cancelled. The cluster's Upgradeable condition is False."
    return ""


def delete_cluster(world: World, cluster: Cluster) -> None:
    def gone() -> None:
        for pool in cluster.pools.values():
            for thing in (pool, *pool.zones.values()):
                world.remove(thing)
        for things in (cluster.workers, cluster.albs, cluster.secrets, cluster.addons):
            for thing in things.values():
                world.remove(thing)
        for thing in cluster.kube_objects.values():
            world.remove(thing)
        world.remove(cluster)
        world.service(Clusters).remove(cluster)

    cluster.deleting, cluster.master_state = True, "deleting"
    for pool in cluster.pools.values():
        _empty(world, pool)
    ingress.update_usable(world, cluster)
    cluster.then(world, "iks.cluster_delete", gone)


def create_pool(world: World, cluster: Cluster, networks: Networks, **attributes: Any) -> Pool:
    while (pool_id := f"{cluster.id}-{world.hex(7)}") in cluster.pools_by_id:
        pass
    pool = Pool(
        id=pool_id, parent=cluster.id, account=cluster.account, cluster=cluster, **attributes
    )
    usual_system = "RHCOS" if cluster.version.openshift else "UBUNTU_24_64"
    pool.operating_system = pool.operating_system or usual_system
    cluster.pools[pool.name] = cluster.pools_by_id[pool.id] = world.add(pool)
    add_zones(world, pool, networks)
    return pool


def delete_pool(world: World, pool: Pool) -> None:
    cluster = pool.cluster

    def gone() -> None:
        for zone in list(pool.zones.values()):
            remove_zone(world, pool, zone)
        pool.gone = True
        world.remove(pool)
        del cluster.pools[pool.name]
        if cluster.provider == CLASSIC:
            del cluster.pools_by_id[pool.id]
        else:
            world.after("iks.deleted_pool_shows", lambda: cluster.pools_by_id.pop(pool.id))

    _empty(world, pool)
    pool.then(world, "iks.pool_delete", gone)


def add_zones(world: World, pool: Pool, networks: Networks) -> None:
    for name, network in networks.items():
        zone = Zone(
            id=f"{pool.id}/{name}", name=name, parent=pool.id, account=pool.account, network=network
        )
        pool.zones[name] = world.add(zone)
        pool.cluster.zone_use[name] += 1
    fleet.reconcile(world, pool)


def remove_zone(world: World, pool: Pool, zone: Zone) -> None:
    # Marked first, so that its workers do not count as unavailable while they go.
    zone.leaving = True
    for worker in list(zone.workers.values()):
        fleet.retire(world, worker)
    del pool.zones[zone.name]
    pool.cluster.zone_use[zone.name] -= 1
    world.remove(zone)
    fleet.recount(world, pool)


def _empty(world: World, pool: Pool) -> None:
    pool.deleting = True
    for worker in pool.workers.values():
        fleet.retire(world, worker)
    fleet.recount(world, pool)

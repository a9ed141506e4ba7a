"""The ALBs and the subdomain that the service adds by itself, long after a zone has workers."""

from ..world import World
from .model import VPC, Alb, Cluster


def update_usable(world: World, cluster: Cluster) -> None:
    """A cluster is usable with its master, a ready worker, and the first ALBs that it can have."""
    has_albs = bool(cluster.albs) or cluster.version.openshift
    serving = cluster.master_ready and cluster.capacity.ready > 0
    world.set_usable(cluster, serving and has_albs and not cluster.deleting)


def reach_zone(world: World, cluster: Cluster, zone: str, network: dict[str, str]) -> None:
    public = cluster.provider == VPC or bool(network.get("publicVLAN"))

    def appear() -> None:
        if cluster.deleting:
            return
        if not cluster.version.openshift:
            add_alb(world, cluster, "private", zone, network.get("privateVLAN", ""), False)
            if public:
                add_alb(world, cluster, "public", zone, network.get("publicVLAN", ""), True)
        if public and cluster.portable_subnet:
            cluster.ingress_hostname = f"{cluster.name}-{cluster.id}.{cluster.region}.example"
        update_usable(world, cluster)

    if zone not in cluster.ingress_zones:
        cluster.ingress_zones.add(zone)
        world.after("iks.alb_appears", appear)


def add_alb(
    world: World, cluster: Cluster, alb_type: str, zone: str, vlan: str, enabled: bool
) -> Alb:
    number = 1 + sum(alb.alb_type == alb_type for alb in cluster.albs.values())
    name = f"{alb_type}-cr{cluster.id}-alb{number}"
    cluster.albs[name] = alb = Alb(
        id=name,
        name=name,
        parent=cluster.id,
        account=cluster.account,
        usable=enabled,
        cluster=cluster,
        alb_type=alb_type,
        zone=zone,
        vlan=vlan,
        wanted=enabled,
        state="enabled" if enabled else "disabled",
    )
    return world.add(alb)

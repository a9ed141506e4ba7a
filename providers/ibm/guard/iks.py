"""The Kubernetes Service's guarded writes: clusters, pools, zones and Ingress secrets."""

from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any

from ....sdk.bodies import dig
from ....sdk.clusters import cluster_key, cluster_lock, no_such_cluster, the_one_meant
from ....sdk.kind import ParentMissing, Place
from ....sdk.steps import Look, Seen, Send, Waiting
from ..iks.kinds.addons import addon_key
from ..iks.reads.calls import text, write
from ..iks.reads.clusters import Cluster, clusters_called
from ..iks.reads.listings import pool_bodies
from ..iks.reads.master import read_cluster
from ..iks.reads.pools import (
    DEFAULT_POOL,
    ISOLATION,
    Pool,
    PoolRef,
    Zone,
    find_pool,
    is_service_label,
)
from ..iks.reads.regions import region_of
from ..iks.steps.pool_steps import create_pool, differences
from ..iks.steps.zone_steps import create_attachment
from ..ingress.secret import DEFAULT_NAMESPACE, read_secret, secret_place
from .subjects import NEW_ID, Create, Subject

if TYPE_CHECKING:
    from ....transport.session import Cloud

_ABSENT = Send(write("POST", ""))


def new_cluster(cloud: "Cloud", body: Any) -> Create | None:
    if not (name := text(body, "name")):
        return None
    vpc = dig(body, "workerPool") is not None
    zones = [text(zone, "id") for zone in dig(body, "workerPool.zones") or ()]
    region = region_of(next(iter(zones), text(body, "dataCenter")))

    def look(cloud: "Cloud") -> Look:
        called = (each for each in clusters_called(cloud, name) if region in (None, each.region))
        found = [live for each in called if (live := read_cluster(cloud, each.id, each.vpc))]
        if (live := min(found, key=lambda each: each.deleting, default=None)) is None:
            return _ABSENT
        if live.deleting:
            return Waiting(f"an earlier cluster {name} is still being deleted")
        pairs: dict[str, tuple[Any, Any]] = {"a VPC": (live.cluster.vpc, vpc)}
        if not vpc and (datacenter := text(live.body, "dataCenter")):
            pairs["data center"] = (datacenter, text(body, "dataCenter"))
        if version := text(body, "masterVersion", "kubeVersion"):
            pairs["version"] = (
                live.minor.split("_")[0],
                ".".join(version.split("_")[0].split(".")[:2]),
            )
        return Seen(live.cluster.id, differences(pairs))

    where = region or cloud.region
    return Create(
        label=f"cluster {name}",
        place=Place(cluster_key(where, name), run_locks={cluster_lock(where, name): "exclusive"}),
        resource_type="ibm_container_vpc_cluster" if vpc else "ibm_container_cluster",
        spellings=[NEW_ID, name],
        look=look,
        id_from=lambda answer: text(answer, "clusterID", "id"),
        answer=lambda _, id: {"clusterID" if vpc else "id": id},
        gets_albs_late=not (vpc or text(body, "publicVlan") or dig(body, "noSubnet"))
        and "openshift" not in text(body, "masterVersion"),
    )


def new_pool(cloud: "Cloud", body: Any, named: str = "") -> Create | None:
    if not (name := text(body, "name")):
        return None
    cluster, v1 = _cluster(cloud, named or text(body, "cluster")), bool(named)
    hardware = {isolation: hardware for hardware, isolation in ISOLATION.items()}
    wanted = Pool(
        name=name,
        flavor=text(body, "machineType", "flavor").removesuffix(".encrypted"),
        size=dig(body, "sizePerZone", "workerCount") or 0,
        labels={k: v for k, v in (dig(body, "labels") or {}).items() if not is_service_label(k)},
        hardware=hardware.get(text(body, "isolation"), ""),
        zones=tuple(Zone(name=text(zone, "id")) for zone in dig(body, "zones") or ()),
    )

    def look(cloud: "Cloud") -> Look:
        step = create_pool(PoolRef(cloud, cluster, name), wanted)
        assert step.look
        return step.look(None)

    def answer(cloud: "Cloud", id: str) -> Any:
        listed = (each for each in pool_bodies(cloud, cluster) if text(each, "id") == id)
        return next(listed, {"id": id}) if v1 else {"workerPoolID": id}

    return Create(
        label=f"pool {name} of cluster {cluster.name}",
        place=_pool_place(cluster, name),
        resource_type=f"ibm_container_{'vpc_' if cluster.vpc else ''}worker_pool",
        spellings=_spellings(cluster, named or text(body, "cluster"), [NEW_ID, name]),
        look=look,
        id_from=lambda answer: text(answer, "workerPoolID", "id"),
        answer=answer,
    )


def new_zone(cloud: "Cloud", body: Any, named: str = "", pool_named: str = "") -> Create | None:
    if not (name := text(body, "id")):
        return None
    named = named or text(body, "cluster")
    cluster = _cluster(cloud, named)
    pool = _pool(cloud, cluster, pool_named or text(body, "workerPoolID", "workerpool"))
    private, public = text(body, "privateVlan"), text(body, "publicVlan")
    zone = Zone(name=name, private_vlan_id=private, public_vlan_id=public)
    zone_id = f"{cluster.id}/{pool.id}/{name}"

    def look(cloud: "Cloud") -> Look:
        ref = PoolRef(cloud, cluster, pool.name, pool.id)
        step = create_attachment(ref, zone, owned=False)
        assert step.look
        return replace(seen, id=zone_id) if isinstance(seen := step.look(None), Seen) else seen

    # A VPC pool's zones are blocks of the pool's own resource.
    pools = dict.fromkeys(filter(None, [pool_named, pool.id, pool.name]))
    parts = [pools] if cluster.vpc else [pools, [name]]
    attachment = "ibm_container_worker_pool_zone_attachment"
    return Create(
        label=f"zone {name} of pool {pool.name} of cluster {cluster.name}",
        place=_zone_place(cluster, pool.name, name),
        resource_type="ibm_container_vpc_worker_pool" if cluster.vpc else attachment,
        spellings=_spellings(cluster, named, *parts),
        look=look,
        id_from=lambda _: zone_id,
        answer=lambda *_: None,
        shows_in_parent=True,
    )


def new_secret(cloud: "Cloud", body: Any) -> Create | None:
    if not (name := text(body, "name")):
        return None
    cluster = _cluster(cloud, text(body, "cluster"))
    namespace = text(body, "namespace") or DEFAULT_NAMESPACE
    place, secret_id = secret_place(cluster, namespace, name), f"{cluster.id}/{name}/{namespace}"

    def look(cloud: "Cloud") -> Look:
        if (secret := read_secret(cloud, place)) is None:
            return _ABSENT
        if text(secret, "status").lower() == "deleting":
            return Waiting(f"an earlier secret {name} is still being deleted")
        other = text(secret, "crn") not in ("", text(body, "crn"))
        return Seen(secret_id, "it holds another certificate" if other else "")

    # Of the provider's resources for a secret, only the ALB certificate sends no type.
    sort = text(body, "type").lower()
    return Create(
        label=f"secret {namespace}/{name} of cluster {cluster.name}",
        place=place,
        resource_type=f"ibm_container_ingress_secret_{sort}" if sort else "ibm_container_alb_cert",
        spellings=_spellings(cluster, text(body, "cluster"), [name], [namespace]),
        look=look,
        id_from=lambda _: secret_id,
        answer=lambda cloud, _: read_secret(cloud, place),
    )


def cluster_deletion(cloud: "Cloud", _: Any, named: str) -> Subject:
    cluster = _cluster(cloud, named)
    place = Place(cluster.key, run_locks=cluster.locks(exclusive=True))
    return _deletion(f"cluster {cluster.name}", place, cluster.id)


def pool_deletion(cloud: "Cloud", body: Any, named: str = "", pool_named: str = "") -> Subject:
    cluster = _cluster(cloud, named or text(body, "cluster"))
    pool = _pool(cloud, cluster, pool_named or text(body, "workerpool"))
    label, place = f"pool {pool.name} of cluster {cluster.name}", _pool_place(cluster, pool.name)
    return replace(_deletion(label, place, pool.id), part_of=_declaring(cluster, pool))


def zone_deletion(
    cloud: "Cloud", body: Any, named: str = "", pool_named: str = "", zone: str = ""
) -> Subject:
    cluster, zone = _cluster(cloud, named or text(body, "cluster")), zone or text(body, "zone")
    pool = _pool(cloud, cluster, pool_named or text(body, "workerpool"))
    subject = _deletion(
        f"zone {zone} of pool {pool.name} of cluster {cluster.name}",
        _zone_place(cluster, pool.name, zone),
        f"{cluster.id}/{pool.id}/{zone}",
    )
    return replace(subject, part_of=[cluster.pool_key(pool.name), *_declaring(cluster, pool)])


def secret_deletion(cloud: "Cloud", body: Any) -> Subject:
    cluster, name = _cluster(cloud, text(body, "cluster")), text(body, "name")
    namespace = text(body, "namespace") or DEFAULT_NAMESPACE
    return _deletion(
        f"secret {namespace}/{name} of cluster {cluster.name}",
        secret_place(cluster, namespace, name),
        f"{cluster.id}/{name}/{namespace}",
    )


def addon_removal(cloud: "Cloud", body: Any, named: str) -> Subject | None:
    """The same call installs and updates add-ons, which passes through."""
    if dig(body, "enable") or dig(body, "update"):
        return None
    cluster, names = _cluster(cloud, named), [text(a, "name") for a in dig(body, "addons") or ()]
    return Subject(
        verb="delete",
        label=f"add-on {', '.join(names)} of cluster {cluster.name}",
        place=cluster.place("addons"),
        deletes=[addon_key(cluster, name) for name in names],
    )


def _deletion(label: str, place: Place, id: str) -> Subject:
    return Subject(verb="delete", label=label, place=place, deletes=[place.key, id])


def _cluster(cloud: "Cloud", name_or_id: str) -> Cluster:
    """Of namesakes, the one in the region that the provider is set to."""
    called = clusters_called(cloud, name_or_id)
    here = [each for each in called if each.region == cloud.region]
    if cluster := the_one_meant(cloud, here or called):
        return cluster
    raise no_such_cluster(name_or_id)


def _pool(cloud: "Cloud", cluster: Cluster, name_or_id: str) -> Pool:
    if pool := find_pool(cloud, cluster, name_or_id):
        return pool
    raise ParentMissing(f"cluster {cluster.name} lists no pool {name_or_id}")


def _declaring(cluster: Cluster, pool: Pool) -> list[str]:
    """A cluster's resource also describes its first pool."""
    return [cluster.key] if pool.name == DEFAULT_POOL else []


def _pool_place(cluster: Cluster, name: str) -> Place:
    return Place(cluster.pool_key(name), within=cluster.within, run_locks=cluster.locks(name))


def _zone_place(cluster: Cluster, pool: str, zone: str) -> Place:
    # Shared, so that a pool's zones are added side by side, but not while a stack changes it.
    locks = dict.fromkeys(cluster.locks(pool), "shared")
    within = (*cluster.within, cluster.pool_key(pool))
    return Place(cluster.zone_key(pool, zone), within=within, run_locks=locks)


def _spellings(cluster: Cluster, named: str, *parts: Any) -> list[str]:
    """The caller's own name for the cluster comes first, since an import must match its file."""
    clusters = dict.fromkeys([named, cluster.id, cluster.name])
    return ["/".join(words) for words in product(clusters, *parts)]

"""A live cluster with its pools and zones, as the instances that Terraform would hold."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ....errors import InvalidInput
from ....sdk.kind import OneOf, StepContext
from ....sdk.registry import kind_named
from ....transport.calls import CallFailed
from ..iks.reads.clusters import Cluster, find_cluster
from ..iks.reads.master import read_cluster
from ..iks.reads.pools import DEFAULT_POOL, Pool, Zone, list_pools
from ..tags import read_tags
from .importing import Imported, stack_from
from .instances import Instance, Inventory
from .quirks import CLUSTERS, POOLS

if TYPE_CHECKING:
    from ....transport.session import Cloud

_ATTACHMENT = "ibm_container_worker_pool_zone_attachment"


def import_cluster(cloud: "Cloud", name_or_id: str, stack: str | None = None) -> Imported:
    cluster = find_cluster(cloud, name_or_id)
    live = cluster and read_cluster(cloud, cluster.id, cluster.vpc)
    if not cluster or not live or live.deleting:
        raise InvalidInput(
            f"There is no cluster {name_or_id[:80]!r} in this account. "
            "Check the name or id with `ibmcloud ks cluster ls`."
        )
    cloud = cloud.in_region(cluster.region)
    main = _read(cloud, CLUSTERS[cluster.vpc], "cluster", name=cluster.name)
    inventory = Inventory([main])
    try:
        main.values["tags"] = read_tags(cloud, live.crn) if live.crn else []
    except CallFailed as failure:
        inventory.note(main, f"tags are left out: {failure.answer}.")
    if live.kms_enabled:
        inventory.note(main, "kms_config is left out: the cloud does not say which key is in use.")
    for pool in list_pools(cloud, cluster):
        if not pool.deleting:
            inventory.instances += _pool(cloud, cluster, pool, main)
    inventory.remarks.append("Add-ons, ALBs, Ingress secrets and the network are not imported.")
    return stack_from(inventory, stack or cluster.name, cluster.region)


def _pool(cloud: "Cloud", cluster: Cluster, pool: Pool, main: Instance) -> Iterator[Instance]:
    """The cluster's own attributes describe the default pool, and on classic its first zone."""
    default = pool.name == DEFAULT_POOL
    if not default:
        kind = POOLS[cluster.vpc]
        yield _read(cloud, kind, pool.name, cluster=cluster.id, worker_pool_name=pool.name)
    for zone in () if cluster.vpc else pool.zones:
        if not (default and zone.name == main.text("datacenter")):
            yield _attachment(cluster, pool, zone)


def _attachment(cluster: Cluster, pool: Pool, zone: Zone) -> Instance:
    values = zone.model_dump(include={"private_vlan_id", "public_vlan_id"})
    values |= {"cluster": cluster.id, "worker_pool": pool.name, "zone": zone.name}
    return Instance(_ATTACHMENT, f"{pool.name}_{zone.name}", values, remembered=False)


def _read(cloud: "Cloud", kind_name: str, label: str, /, **identity: Any) -> Instance:
    """Through the kind's own `read`, so that the values are the ones that a plan compares."""
    kind = kind_named(kind_name)
    spec = kind.spec.model_construct(**identity, taints=[])  # only declared taints are read
    found = kind.read(StepContext(cloud, spec, kind.locate(cloud, spec)))
    if found is None:
        raise InvalidInput(f"The {label} went away while it was being read. Import again.")
    values = {n: v for n, v in found.attributes.items() if not isinstance(v, OneOf)}
    values |= identity | {"id": found.outputs["id"]}
    return Instance(kind_name, label, values, remembered=False)

"""Reading and vetting the parts of a request that describe a pool and its zones."""

from typing import Any

from ...messages import ApiError
from ...world import World
from ..lifecycle import Networks, region_of
from ..model import CLASSIC, SUBNET_CHECKS, VPC, Cluster, Clusters
from ..versions import Version
from .protocol import Fields, bad_request


def classic_pool(fields: Fields, name: str, size_key: str) -> dict[str, Any]:
    isolation = fields.get("isolation", "") or "public"
    if isolation not in ("public", "private"):
        raise bad_request("The isolation must be 'public' or 'private'.")
    return {
        "name": name,
        "flavor": fields.text("machineType").removesuffix(".encrypted"),
        "size": fields.count(size_key),
        "isolation": isolation,
        "encrypted": fields.get("diskEncryption", True),
        "entitlement": _entitlement(fields),
        "operating_system": fields.get("operatingSystem", ""),
        "labels": fields.strings("labels"),
    }


def vpc_pool(fields: Fields, name: str) -> dict[str, Any]:
    """Security groups are accepted, but no read gives them back."""
    options: dict[str, Any] = {}
    if storage := fields.get("secondaryStorageOption", ""):
        options["secondaryStorageOption"] = {"name": storage}
    if host_pool := fields.get("hostPool", "") or fields.get("hostPoolID", ""):
        options["dedicatedHostPoolId"] = host_pool
    if encryption := fields.get("workerVolumeEncryption", {}):
        for required in ("kmsInstanceID", "workerVolumeCRKID"):
            Fields(encryption).text(required)
        options["workerVolumeEncryption"] = encryption
    return {
        "name": name,
        "flavor": fields.text("flavor"),
        "size": fields.count("workerCount"),
        "operating_system": fields.get("operatingSystem", ""),
        "labels": fields.strings("labels"),
        "options": options,
        "entitlement": _entitlement(fields),
    }


def _entitlement(fields: Fields) -> str:
    return fields.get("entitlement", "") or fields.get("defaultWorkerPoolEntitlement", "")


def vlans(fields: Fields) -> dict[str, str]:
    private, public = fields.get("privateVlan", ""), fields.get("publicVlan", "")
    if public and not private:
        raise bad_request("A public VLAN needs a private VLAN.")
    return {"privateVLAN": private, "publicVLAN": public}


def classic_networks(zones: list[Fields], key: str = "id") -> Networks:
    return {_zone(CLASSIC, zone.text(key)): vlans(zone) for zone in zones}


def vpc_networks(world: World, vpc: str, zones: list[Fields]) -> Networks:
    networks: Networks = {}
    for zone in zones:
        name, subnet = _zone(VPC, zone.text("id")), zone.text("subnetID")
        if not all(check(world, vpc, subnet, name) for check in SUBNET_CHECKS):
            raise ApiError(400, "P4102", f"The subnet '{subnet}' was not found in zone {name}.")
        networks[name] = {"subnetID": subnet}
    return networks


def _zone(provider: str, name: str) -> str:
    if not region_of(provider, name):
        raise bad_request(f"The zone '{name}' does not exist for {provider} clusters.")
    return name


def check_flavor(world: World, flavor: str, networks: Networks) -> None:
    for zone in networks:
        offered = world.service(Clusters).flavors_in(zone)
        if offered and flavor.removesuffix(".encrypted") not in offered:
            raise bad_request(f"The flavor '{flavor}' is not available in zone {zone}.")


def check_worker_total(world: World, version: Version, before: int, after: int) -> None:
    least = 2 if version.openshift else 1
    if after < min(least, before):
        raise ApiError(400, "E1437", f"The cluster must keep at least {least} worker nodes.")
    most = world.quotas["iks.workers_per_cluster"]
    if after > max(most, before):
        raise bad_request(f"The cluster would exceed its quota of {most} worker nodes.")


def check_change(world: World, cluster: Cluster, workers: int) -> None:
    check_worker_total(world, cluster.version, cluster.wanted, cluster.wanted + workers)

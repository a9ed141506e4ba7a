"""Clusters, pools and workers as they read on the wire, in the v1 and v2 shapes."""

from typing import Any

from ...resource_groups import ResourceGroups
from ...world import World
from ..model import CLASSIC, VPC, Cluster, Pool, Worker, Zone

Document = dict[str, Any]

MASTER_STATUS = {
    "deploying": "Deploy in progress.",
    "deployed": "Ready",
    "updating": "Version update in progress.",
    "deploy_failed": "The master could not be deployed.",
    "deleting": "Delete in progress.",
}
FAILURE = "The infrastructure could not provide this worker. Replace it, or try another zone."


def _cluster_state(cluster: Cluster) -> tuple[str, str]:
    capacity = cluster.capacity
    if cluster.master_state in ("deleting", "deploy_failed", "updating"):
        return cluster.master_state, MASTER_STATUS[cluster.master_state]
    if not cluster.had_worker:
        usual = "pending" if cluster.master_health else cluster.master_state
        return cluster.odd_state or usual, "Waiting for the master and workers"
    if not capacity.ready:
        return "critical", "No worker is ready"
    if capacity.unavailable:
        return "warning", "Some workers are not ready"
    return "normal", "All Workers Normal"


def _pending(old: str, new: str) -> str:
    return f"{old} --> {new} (pending)"


def master_url(world: World, cluster: Cluster, endpoint: str = "") -> str:
    """Each endpoint has a path of its own, so the log of calls shows which one was used."""
    host = f"{endpoint}.{cluster.id}" if endpoint else cluster.id
    return f"{world.base_url}/kube/{host}" if cluster.master_ready else ""


def _endpoints(world: World, cluster: Cluster) -> Document:
    url, private = master_url(world, cluster), master_url(world, cluster, "private")
    return {
        "publicServiceEndpointEnabled": cluster.public_endpoint,
        "publicServiceEndpointURL": url if cluster.public_endpoint else "",
        "privateServiceEndpointEnabled": cluster.private_endpoint,
        "privateServiceEndpointURL": private if cluster.private_endpoint else "",
    }


def _master(cluster: Cluster) -> Document:
    cancelled = cluster.master_state == "deployed" and cluster.cancelled_update
    return {
        "masterState": "update_cancelled" if cancelled else cluster.master_state,
        "masterStatus": cancelled or MASTER_STATUS[cluster.master_state],
        "masterHealth": cluster.master_health,
    }


def ingress(cluster: Cluster) -> dict[str, str]:
    hostname = cluster.ingress_hostname
    return {
        "hostname": hostname,
        "secretName": hostname.removesuffix(f".{cluster.region}.example"),
        "status": "healthy" if hostname else "",
        "message": "All Ingress components are healthy" if hostname else "",
    }


def _cluster(world: World, cluster: Cluster) -> Document:
    state, status = _cluster_state(cluster)
    version = cluster.version.master
    if cluster.pending_version and cluster.master_state == "updating":
        version = _pending(version, cluster.pending_version.master)
    groups = world.service(ResourceGroups).of(cluster.account)
    return {
        "id": cluster.id,
        "name": cluster.name,
        "region": cluster.region,
        "location": cluster.location,
        "resourceGroup": cluster.resource_group,
        "resourceGroupName": groups.get(cluster.resource_group, ""),
        "type": "openshift" if cluster.version.openshift else "kubernetes",
        "createdDate": cluster.created,
        "state": state,
        "status": status,
        "masterKubeVersion": version,
        "targetVersion": cluster.version.master,
        "versionEOS": "",
        "workerCount": len(cluster.workers),
        "podSubnet": cluster.pod_subnet or "172.30.0.0/16",
        "serviceSubnet": cluster.service_subnet or "172.21.0.0/16",
    }


def _details(cluster: Cluster) -> Document:
    return {
        "crn": cluster.crn,
        "workerZones": sorted(+cluster.zone_use) or None,
        "addons": None,
        "imageSecurityEnabled": cluster.image_security,
        "caCertRotationStatus": {
            "status": cluster.ca_rotation,
            "actionTriggerDate": cluster.created if cluster.ca_rotation else "",
            "actionCompletedDate": "",
        },
    }


def cluster_v1(world: World, cluster: Cluster) -> Document:
    return {
        **_cluster(world, cluster),
        **_details(cluster),
        **_master(cluster),
        **_endpoints(world, cluster),
        **{f"ingress{k[0].upper()}{k[1:]}": value for k, value in ingress(cluster).items()},
        "serverURL": master_url(world, cluster),
        "dataCenter": cluster.location,
        "keyProtectEnabled": cluster.kms_enabled,
    }


def cluster_v2_listed(world: World, cluster: Cluster) -> Document:
    return _cluster(world, cluster) | {
        "provider": cluster.provider,
        "datacenter": cluster.location,
        "masterURL": master_url(world, cluster),
        "ingress": ingress(cluster),
    }


def cluster_v2(world: World, cluster: Cluster) -> Document:
    return {
        **cluster_v2_listed(world, cluster),
        **_details(cluster),
        "lifecycle": _master(cluster),
        "serviceEndpoints": _endpoints(world, cluster),
        "vpcs": [cluster.vpc] if cluster.vpc else None,
        "features": {"keyProtectEnabled": cluster.kms_enabled, "pullSecretApplied": True},
        "networkPlugin": cluster.network_plugin,
        **(_vpc_details(world, cluster) if cluster.provider == VPC else {}),
    }


def _vpc_details(world: World, cluster: Cluster) -> Document:
    return {
        "outboundTrafficProtection": "enabled" if cluster.outbound_protection else "disabled",
        "secureByDefault": "enabled",
        "virtualPrivateEndpointURL": master_url(world, cluster, "vpe"),
    }


def _machine_type(pool: Pool) -> str:
    suffixed = pool.encrypted and pool.cluster.provider == CLASSIC
    return f"{pool.flavor}.encrypted" if suffixed else pool.flavor


def _pool(pool: Pool) -> Document:
    return {
        "id": pool.id,
        "isolation": pool.isolation,
        "labels": pool.labels | {"ibm-cloud.kubernetes.io/worker-pool-id": pool.id},
        "operatingSystem": pool.operating_system,
        "isBalanced": all(len(zone.workers) == pool.size for zone in pool.zones.values()),
        "autoscaleEnabled": pool.autoscale,
    }


def _licence(pool: Pool) -> str:
    """Only the value without an entitlement is on record."""
    if not pool.cluster.version.openshift:
        return ""
    return f"worker_plan_{pool.entitlement or 'ocp'}"


def _zones(world: World, pool: Pool) -> list[Zone]:
    return [zone for zone in pool.zones.values() if world.visible(zone)]


def pool_v1(world: World, pool: Pool) -> Document:
    return _pool(pool) | {
        "name": pool.name,
        "machineType": _machine_type(pool),
        "sizePerZone": pool.size,
        "state": "deleting" if pool.deleting else "active",
        "region": pool.cluster.region,
        "reasonForDelete": "",
        "zones": [
            {"id": zone.name, **zone.network, "workerCount": zone.ready}
            for zone in _zones(world, pool)
        ],
    }


def pool_v2(world: World, pool: Pool) -> Document:
    in_vpc = pool.cluster.provider == VPC
    return {
        **_pool(pool),
        **pool.options,
        "poolName": pool.name,
        "flavor": _machine_type(pool),
        "workerCount": pool.size,
        "vpcID": pool.cluster.vpc,
        "provider": pool.cluster.provider,
        "taints": pool.taints or None,
        "openshiftLicense": _licence(pool),
        "lifecycle": {
            "desiredState": "deleted" if pool.deleting else "active",
            "actualState": "deleted" if pool.gone else "deleting" if pool.deleting else "",
        },
        "zones": [
            {
                "id": zone.name,
                "workerCount": zone.ready,
                "autobalanceEnabled": zone.autobalance,
                "messages": None,
                "subnets": [{"id": zone.network["subnetID"], "primary": True}] if in_vpc else None,
            }
            for zone in _zones(world, pool)
        ],
    }


def _message(worker: Worker) -> str:
    return {"": "", "normal": "Ready"}.get(worker.health, "Not ready")


def _failure(worker: Worker) -> str:
    return FAILURE if worker.state.endswith("_failed") else ""


def _pending_operation(worker: Worker) -> str:
    return {"reload_pending": "reload", "reloading": "reload", "deleting": "delete"}.get(
        worker.state, ""
    )


def _public_ip(worker: Worker) -> str:
    return f"192.0.2.{worker.ip.rpartition('.')[2]}" if worker.network["publicVLAN"] else ""


def worker_v1(worker: Worker) -> Document:
    pool, pending = worker.pool, worker.pending_version
    return {
        "id": worker.id,
        "state": worker.health or worker.state,
        "status": _message(worker),
        "location": worker.zone,
        "poolid": pool.id,
        "poolName": pool.name,
        "machineType": _machine_type(pool),
        "isolation": pool.isolation,
        "kubeVersion": _pending(worker.version, pending) if pending else worker.version,
        "targetVersion": pool.cluster.version.worker,
        "privateIP": worker.ip,
        "publicIP": _public_ip(worker),
        "privateVlan": worker.network["privateVLAN"],
        "publicVlan": worker.network["publicVLAN"],
        "errorMessage": _failure(worker),
        "pendingOperation": _pending_operation(worker),
    }


def worker_v2(worker: Worker) -> Document:
    pool = worker.pool
    document: Document = {
        "id": worker.id,
        "location": worker.zone,
        "flavor": _machine_type(pool),
        "poolID": pool.id,
        "poolName": pool.name,
        "health": {"state": worker.health, "message": _message(worker)},
        "lifecycle": {
            "desiredState": "deleted" if worker.leaving else "deployed",
            "actualState": worker.state,
            "pendingOperation": _pending_operation(worker),
            "message": _failure(worker),
            "messageDetails": "",
            "reasonForDelete": "",
            "desiredOperatingSystem": pool.operating_system,
            "actualOperatingSystem": worker.operating_system,
        },
        "kubeVersion": {
            "actual": worker.version if worker.joined else "",
            "desired": worker.pending_version or worker.version,
            "target": pool.cluster.version.worker,
            "eos": "",
            "masterEOS": "",
        },
    }
    if pool.cluster.provider == VPC:
        interface = {**worker.network, "ipAddress": worker.ip, "cidr": "10.0.0.0/16"}
        document["networkInterfaces"] = [interface | {"primary": True}]
    else:
        addresses = {"privateIP": worker.ip, "publicIP": _public_ip(worker)}
        document["networkInformation"] = worker.network | addresses
    return document

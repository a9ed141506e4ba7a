"""Routes for clusters, their masters and the versions on offer."""

import re
from typing import Any

from ...http.routing import Call
from ...messages import ApiError, Response, reply
from ...resource_groups import default_group
from .. import lifecycle, versions
from ..model import CLASSIC, CLUSTER_ARRIVALS, VPC, Cluster, Clusters
from . import specs, views
from .protocol import Fields, api, bad_request, body, find_cluster, flavour, in_scope, is_v1

NAME = re.compile(r"[A-Za-z][A-Za-z0-9.-]{0,34}")


def _version(text: str) -> versions.Version:
    if version := versions.parse(text):
        return version
    raise bad_request(f"The version '{text}' is not supported.")


def _create(
    call: Call,
    version: versions.Version,
    pool: dict[str, Any],
    networks: lifecycle.Networks,
    **attributes: Any,
) -> Cluster:
    world, fields, account = call.world, body(call), call.identity.account
    name, provider, location = fields.text("name"), flavour(call), next(iter(networks))
    region, clusters = lifecycle.region_of(provider, location), world.service(Clusters)
    if not NAME.fullmatch(name):
        raise bad_request("A name starts with a letter, and has up to 35 letters, digits, . or -.")
    if any((other.account, other.region) == (account, region) for other in clusters.named(name)):
        message = "A cluster with the same name already exists."
        raise ApiError(409, "E0007", message, type="Provisioning")
    if clusters.per_region[account, region, provider] >= world.quotas["iks.clusters"]:
        raise bad_request(f"The account has reached its quota of clusters in {region}.")
    is_first = provider == CLASSIC and not clusters.per_region[account, region, provider]
    if is_first and world.faults.take("classic_restricted", name):
        message = f"The account may not create its first classic cluster in {region}."
        raise ApiError(400, "E501e", message, type="Provisioning")
    specs.check_flavor(world, pool["flavor"], networks)
    specs.check_worker_total(world, version, 2, pool["size"] * len(networks))
    cluster = lifecycle.create_cluster(
        world,
        name=name,
        account=account,
        provider=provider,
        location=location,
        version=version,
        resource_group=call.request.headers.get("x-auth-resource-group") or default_group(account),
        pod_subnet=fields.get("podSubnet", ""),
        service_subnet=fields.get("serviceSubnet", ""),
        **attributes,
    )
    lifecycle.create_pool(world, cluster, networks, **pool)
    call.effect("create", cluster)
    return cluster


@api.route("POST", "/v1/clusters", "create_cluster")
def create_classic(call: Call) -> Response:
    fields = body(call)
    pool_name = fields.get("defaultWorkerPoolName", "") or "default"
    private = fields.get("privateSeviceEndpoint", False)  # the service's own spelling
    cluster = _create(
        call,
        _version(fields.get("masterVersion", "")),
        specs.classic_pool(fields, pool_name, "workerNum") | {"labels": {}},
        specs.classic_networks([fields], "dataCenter"),
        private_endpoint=private,
        public_endpoint=fields.get("publicServiceEndpoint", False) or not private,
        portable_subnet=not fields.get("noSubnet", False),
    )
    return reply(201, {"id": cluster.id})


@api.route("POST", "/v2/vpc/createCluster", "create_cluster")
def create_vpc(call: Call) -> Response:
    fields = body(call)
    pool = Fields(fields.get("workerPool", {}))
    version, vpc = _version(fields.get("kubeVersion", "")), pool.text("vpcID")
    if fields.text("provider") != VPC:
        raise bad_request(f"The provider must be '{VPC}'.")
    if version.openshift and not fields.get("cosInstanceCRN", ""):
        message = "An OpenShift cluster on VPC needs the CRN of an Object Storage instance."
        raise ApiError(400, "E7278", message, type="Provisioning")
    if not (networks := specs.vpc_networks(call.world, vpc, pool.objects("zones"))):
        raise bad_request("The worker pool needs at least one zone.")
    cluster = _create(
        call,
        version,
        specs.vpc_pool(pool, pool.get("name", "") or "default")
        | {"entitlement": fields.get("defaultWorkerPoolEntitlement", "")},
        networks,
        vpc=vpc,
        private_endpoint=True,
        public_endpoint=not fields.get("disablePublicServiceEndpoint", False),
        outbound_protection=not fields.get("disableOutboundTrafficProtection", False),
        network_plugin=fields.get("networkPlugin", "") or "Calico",
    )
    for arrival in CLUSTER_ARRIVALS:
        arrival(call, vpc)
    return reply(201, {"clusterID": cluster.id})


@api.route("GET", "/v1/clusters/{cluster}", "get_cluster")
@api.route("GET", "/v2/getCluster", "get_cluster")
@api.route("GET", "/v2/vpc/getCluster", "get_cluster")
def get_cluster(call: Call) -> Response:
    cluster = find_cluster(call)
    flat = is_v1(call) or ("v1-compatible" in call.query and cluster.provider == CLASSIC)
    return reply(200, (views.cluster_v1 if flat else views.cluster_v2)(call.world, cluster))


@api.route("GET", "/v1/clusters", "list_clusters")
@api.route("GET", "/v2/classic/getClusters", "list_clusters")
@api.route("GET", "/v2/vpc/getClusters", "list_clusters")
def list_clusters(call: Call) -> Response:
    view = views.cluster_v1 if is_v1(call) else views.cluster_v2_listed
    location, provider = call.query.get("location"), flavour(call)
    return reply(
        200,
        [
            view(call.world, cluster)
            for cluster in call.world.service(Clusters).by_id.values()
            if cluster.provider == provider and in_scope(call, cluster)
            if not location or location in (cluster.region, cluster.location)
        ],
    )


@api.route("DELETE", "/v1/clusters/{cluster}", "delete_cluster")
def delete_cluster(call: Call) -> Response:
    cluster = find_cluster(call)
    if not cluster.deleting:
        lifecycle.delete_cluster(call.world, cluster)
        call.effect("delete", cluster)
    return Response(204)


@api.route("PUT", "/v1/clusters/{cluster}", "update_master")
@api.route("POST", "/v2/updateMaster", "update_master")
def update_master(call: Call) -> Response:
    cluster, fields = find_cluster(call), body(call)
    if is_v1(call) and fields.text("action") != "update":
        raise bad_request("The action must be 'update'.")
    version, current = _version(fields.text("version")), cluster.version
    if version in (current, cluster.pending_version):
        raise ApiError(409, "E0120", "The master is already at this version.", type="Versions")
    if cluster.master_state != "deployed" or cluster.pending_version:
        raise ApiError(400, "Ef9cc", "The master cannot be updated until it is deployed.")
    if "in progress" in cluster.ca_rotation:
        raise bad_request("The master cannot be updated while its CA is being rotated.")
    if version.major != current.major or version < current:
        raise bad_request("The master cannot go back to an earlier version, or change its type.")
    if version.minor > current.minor + 1:
        raise ApiError(403, "", "The master can move only one minor version at a time.")
    lifecycle.update_master(call.world, cluster, version)
    call.effect("update", cluster)
    return Response(204)


@api.route("GET", "/v1/versions", "list_versions")
def list_versions(_: Call) -> Response:
    def listed(offered: list[versions.Version]) -> list[dict[str, Any]]:
        return [
            version._asdict() | {"default": version in versions.DEFAULTS, "end_of_service": ""}
            for version in offered
        ]

    return reply(
        200, {"kubernetes": listed(versions.KUBERNETES), "openshift": listed(versions.OPENSHIFT)}
    )

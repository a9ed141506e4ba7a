"""Routes that say what can be ordered: machine types, quotas and subnets."""

from itertools import product

from ...http.routing import Call
from ...messages import Response, reply
from ..lifecycle import CLASSIC_REGIONS, region_of
from ..model import CLASSIC, SUBNET_SIZES, VPC, Clusters
from .protocol import Fields, api, argument, bad_request

_ADDRESSES_ELSEWHERE = 251  # a subnet that the simulator did not make counts as a /24


@api.route("GET", "/v2/getFlavors", "list_flavors")
@api.route("GET", "/v1/datacenters/{zone}/machine-types", "list_flavors")
def list_flavors(call: Call) -> Response:
    zone, provider = argument(call, "zone"), call.query.get("provider", CLASSIC)
    if provider not in (CLASSIC, VPC) or not region_of(provider, zone):
        raise bad_request(f"The zone '{zone}' does not exist for {provider} clusters.")
    offered = call.world.service(Clusters).flavors_in(zone)
    return reply(200, [{"name": n, "provider": provider, "deprecated": False} for n in offered])


@api.route("GET", "/v2/getQuota", "get_quota")
def get_quota(call: Call) -> Response:
    quotas = {"cluster": "iks.clusters", "worker": "iks.workers_per_region"}
    return reply(
        200,
        [
            {
                "type": sort,
                "infrastructure": provider,
                "regions": [{"id": r, "quota": call.world.quotas[name]} for r in CLASSIC_REGIONS],
            }
            for provider, (sort, name) in product((CLASSIC, VPC), quotas.items())
        ],
    )


@api.route("GET", "/v2/vpc/getSubnets", "list_subnets")
def list_subnets(call: Call) -> Response:
    _, zone, vpc = (Fields(call.query).text(name) for name in ("provider", "zone", "vpc"))
    clusters = call.world.service(Clusters)
    sizes = {
        pool.zones[zone].network["subnetID"]: _ADDRESSES_ELSEWHERE
        for cluster in clusters.by_id.values()
        if (cluster.account, cluster.vpc) == (call.identity.account, vpc)
        for pool in cluster.pools.values()
        if zone in pool.zones
    }
    for own_subnets in SUBNET_SIZES:
        sizes |= own_subnets(call, vpc, zone)
    return reply(
        200,
        [
            {
                "id": subnet,
                "vpcID": vpc,
                "zone": zone,
                "availableIPv4AddressCount": max(0, size - clusters.workers_in(subnet)),
            }
            for subnet, size in sizes.items()
        ],
    )

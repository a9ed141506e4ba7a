"""Routes that attach zones to a worker pool and remove them."""

from ...http.routing import Call
from ...messages import ApiError, Response
from .. import lifecycle
from ..model import CLASSIC, Pool, Zone
from . import specs
from .pools import POOL
from .protocol import api, argument, body, find_pool, is_v1

ZONE = POOL + "/zones/{zone}"


def _attach(call: Call, pool: Pool, networks: lifecycle.Networks) -> Response:
    (name,) = networks
    if name in pool.zones:
        raise ApiError(409, "Ede7d", "The worker pool already has this zone.", type="Provisioning")
    specs.check_change(call.world, pool.cluster, pool.size)
    lifecycle.add_zones(call.world, pool, networks)
    call.effect("create", pool.zones[name])
    return Response(201)


def _find_zone(call: Call, pool: Pool) -> Zone:
    zone = pool.zones.get(argument(call, "zone"))
    if zone is None or not call.world.visible(zone):
        raise ApiError(404, "E0404", "The worker pool does not have this zone.", type="General")
    return zone


@api.route("POST", POOL + "/zones", "add_zone")
def add_classic(call: Call) -> Response:
    return _attach(call, find_pool(call, CLASSIC), specs.classic_networks([body(call)]))


@api.route("POST", "/v2/vpc/createWorkerPoolZone", "add_zone")
def add_vpc(call: Call) -> Response:
    fields = body(call)
    pool = find_pool(call, key="workerpool" if fields.get("workerpool", "") else "workerPoolID")
    return _attach(call, pool, specs.vpc_networks(call.world, pool.cluster.vpc, [fields]))


@api.route("PATCH", ZONE, "update_zone")
def change_vlans(call: Call) -> Response:
    zone, network = _find_zone(call, find_pool(call, CLASSIC)), specs.vlans(body(call))
    if zone.network != network:
        zone.network = network  # only later workers get the new VLANs
        call.effect("update", zone)
    return Response(204)


@api.route("DELETE", ZONE, "remove_zone")
@api.route("POST", "/v2/removeWorkerPoolZone", "remove_zone")
def remove_zone(call: Call) -> Response:
    pool = find_pool(call)
    zone = _find_zone(call, pool)
    lifecycle.remove_zone(call.world, pool, zone)
    call.effect("delete", zone)
    return Response(202 if is_v1(call) else 204)

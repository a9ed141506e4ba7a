"""Routes for worker pools."""

from typing import Any

from ...http.routing import Call
from ...messages import ApiError, Response, reply
from .. import fleet, lifecycle
from ..model import CLASSIC, Cluster, Pool
from . import specs, views
from .protocol import api, bad_request, body, find_cluster, find_pool, is_v1

POOLS = "/v1/clusters/{cluster}/workerpools"
POOL = POOLS + "/{workerpool}"
TAINT_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")


def _create(
    call: Call, cluster: Cluster, spec: dict[str, Any], networks: lifecycle.Networks
) -> Pool:
    if spec["name"] in cluster.pools:
        message = "A worker pool with the same name already exists in the cluster."
        raise ApiError(409, "E0d39", message, type="Provisioning")
    specs.check_flavor(call.world, spec["flavor"], networks)
    specs.check_change(call.world, cluster, spec["size"] * len(networks))
    pool = lifecycle.create_pool(call.world, cluster, networks, **spec)
    call.effect("create", pool)
    return pool


@api.route("POST", POOLS, "create_pool")
def create_classic(call: Call) -> Response:
    cluster, fields = find_cluster(call, CLASSIC), body(call)
    spec = specs.classic_pool(fields, fields.text("name"), "sizePerZone")
    pool = _create(call, cluster, spec, specs.classic_networks(fields.objects("zones")))
    return reply(201, views.pool_v1(call.world, pool))


@api.route("POST", "/v2/vpc/createWorkerPool", "create_pool")
def create_vpc(call: Call) -> Response:
    cluster, fields = find_cluster(call), body(call)
    if fields.get("vpcID", "") not in ("", cluster.vpc):
        raise bad_request("A worker pool must be in its cluster's VPC.")
    networks = specs.vpc_networks(call.world, cluster.vpc, fields.objects("zones"))
    pool = _create(call, cluster, specs.vpc_pool(fields, fields.text("name")), networks)
    return reply(201, {"workerPoolID": pool.id})


@api.route("GET", POOL, "get_pool")
@api.route("GET", "/v2/getWorkerPool", "get_pool")
@api.route("GET", "/v2/vpc/getWorkerPool", "get_pool")
def get_pool(call: Call) -> Response:
    provider, view = (CLASSIC, views.pool_v1) if is_v1(call) else (None, views.pool_v2)
    return reply(200, view(call.world, find_pool(call, provider)))


@api.route("GET", POOLS, "list_pools")
@api.route("GET", "/v2/getWorkerPools", "list_pools")
@api.route("GET", "/v2/vpc/getWorkerPools", "list_pools")
def list_pools(call: Call) -> Response:
    provider, view = (CLASSIC, views.pool_v1) if is_v1(call) else (None, views.pool_v2)
    pools = find_cluster(call, provider).pools.values()
    return reply(200, [view(call.world, pool) for pool in pools if call.world.visible(pool)])


@api.route("DELETE", POOL, "delete_pool")
@api.route("POST", "/v2/removeWorkerPool", "delete_pool")
def delete_pool(call: Call) -> Response:
    pool = find_pool(call)
    if not pool.deleting:
        _refuse_autoscaled(pool)
        specs.check_change(call.world, pool.cluster, -pool.wanted)
        lifecycle.delete_pool(call.world, pool)
        call.effect("delete", pool)
    return Response(204)


@api.route("PATCH", POOL, "patch_pool")
def patch_pool(call: Call) -> Response:
    pool, fields = find_pool(call), body(call)
    match fields.text("state"):
        case "resizing":
            _resize(call, pool, fields.count("sizePerZone"))
        case "labels":
            call.set(pool, "labels", fields.strings("labels"))
        case _:
            raise bad_request("The state must be 'resizing' or 'labels'.")
    return Response(202)


@api.route("POST", "/v2/resizeWorkerPool", "resize_pool")
def resize_pool(call: Call) -> Response:
    _resize(call, find_pool(call), body(call).count("size"))
    return Response(202)


@api.route("POST", "/v2/setWorkerPoolLabels", "set_pool_labels")
def set_labels(call: Call) -> Response:
    call.set(find_pool(call), "labels", body(call).strings("labels"))
    return Response(204)


@api.route("POST", "/v2/setWorkerPoolTaints", "set_pool_taints")
def set_taints(call: Call) -> Response:
    pool, taints = find_pool(call), body(call).strings("taints")
    for taint in taints.values():
        if ":" not in taint or taint.rpartition(":")[2] not in TAINT_EFFECTS:
            raise bad_request(f"A taint is 'value:effect', with one of {', '.join(TAINT_EFFECTS)}.")
    call.set(pool, "taints", taints)
    return Response(204)


@api.route("POST", "/v2/setWorkerPoolOperatingSystem", "set_pool_operating_system")
def set_operating_system(call: Call) -> Response:
    call.set(find_pool(call), "operating_system", body(call).text("operatingSystem"))
    return Response(202)


@api.route("POST", "/v2/rebalanceWorkerPool", "rebalance_pool")
def rebalance(call: Call) -> Response:
    pool = find_pool(call)
    _refuse_autoscaled(pool)
    if not fleet.is_balanced(pool):
        fleet.reconcile(call.world, pool)
        call.effect("rebalance", pool)
    return Response(204)


def _refuse_autoscaled(pool: Pool) -> None:
    if pool.autoscale:
        raise ApiError(403, "", "The worker pool is managed by the cluster autoscaler.")


def _resize(call: Call, pool: Pool, size: int) -> None:
    _refuse_autoscaled(pool)
    specs.check_change(call.world, pool.cluster, (size - pool.size) * len(pool.zones))
    if size != pool.size or not fleet.is_balanced(pool):
        pool.size = size
        fleet.reconcile(call.world, pool)
        call.effect("resize", pool)

"""Routes for single workers."""

from ...http.routing import Call
from ...messages import ApiError, Response, reply
from .. import fleet
from ..model import CLASSIC, Worker
from . import views
from .protocol import (
    Fields,
    api,
    argument,
    bad_request,
    body,
    find_cluster,
    find_pool,
    flag,
    flavour,
    graphql,
    is_v1,
)

WORKERS = "/v1/clusters/{cluster}/workers"
WORKER = WORKERS + "/{worker}"


def _find_worker(call: Call, provider: str | None) -> Worker:
    cluster = find_cluster(call, provider)
    reference = argument(call, "workerID" if call.request.method == "POST" else "worker")
    worker = cluster.workers.get(reference)
    if worker is None and not call.route.write:
        worker = cluster.deleted_workers.get(reference)
    if worker is None or not call.world.visible(worker):
        raise ApiError(404, "E0404", "The specified worker could not be found.", type="General")
    return worker


@api.route("GET", WORKERS, "list_workers")
@api.route("GET", "/v2/getWorkers", "list_workers")
@api.route("GET", "/v2/classic/getWorkers", "list_workers")
@api.route("GET", "/v2/vpc/getWorkers", "list_workers")
def list_workers(call: Call) -> Response:
    provider, view = (CLASSIC, views.worker_v1) if is_v1(call) else (None, views.worker_v2)
    cluster = find_cluster(call, provider)
    pool = find_pool(call, key="pool") if call.query.get("pool") else None
    workers = list((pool or cluster).workers.values())
    if flag(call, "showDeleted"):
        workers += (w for w in cluster.deleted_workers.values() if pool in (None, w.pool))
    return reply(200, [view(worker) for worker in workers if call.world.visible(worker)])


@api.route("GET", WORKER, "get_worker")
@api.route("GET", "/v2/getWorker", "get_worker")
@api.route("GET", "/v2/vpc/getWorker", "get_worker")
def get_worker(call: Call) -> Response:
    provider, view = (CLASSIC, views.worker_v1) if is_v1(call) else (None, views.worker_v2)
    return reply(200, view(_find_worker(call, provider)))


@api.route("PUT", WORKER, "update_worker")
def update_worker(call: Call) -> Response:
    worker, action = _find_worker(call, None), body(call).text("action")
    if action not in ("update", "reload", "os_reboot"):
        raise bad_request("The action must be 'update', 'reload' or 'os_reboot'.")
    if action != "os_reboot":
        find_cluster(call, CLASSIC)
    _restart(call, worker, action)
    return Response(204)


@graphql.route("POST", "", "reload_worker")
def reinitialize_node(call: Call) -> Response:
    """The one mutation that is simulated. GraphQL reports a failure inside a 200."""
    try:
        if "reinitializeKubernetesNode" not in body(call).text("query"):
            raise bad_request("The operation is not known.")
        given = Fields(Fields(body(call).get("variables", {})).get("input", {}))
        worker = call.world.things.get(given.text("id"))
        if not (isinstance(worker, Worker) and worker.account == call.identity.account):
            raise bad_request("The node could not be found.")
        if worker.pool.cluster.provider != CLASSIC and "metal" not in worker.pool.flavor:
            raise bad_request("A VPC virtual server cannot be reinitialized.")
        _restart(call, worker, "reload")
    except ApiError as error:
        return reply(200, {"data": None, "errors": [{"message": error.message}]})
    return reply(200, {"data": {"reinitializeKubernetesNode": {"node": {"id": worker.id}}}})


def _restart(call: Call, worker: Worker, action: str) -> None:
    if worker.leaving or not worker.joined:
        raise bad_request(f"A worker that is {worker.state} cannot be reloaded.")
    if action == "os_reboot":
        fleet.reboot(call.world, worker)
    else:
        fleet.reload(call.world, worker, update=action == "update")
    call.effect(action, worker)


@api.route("POST", "/v2/replaceWorker", "replace_worker")
@api.route("POST", "/v2/vpc/replaceWorker", "replace_worker")
def replace_worker(call: Call) -> Response:
    """Nobody knows what a repeat does, so we assume the worst: it makes a second successor."""
    worker, update = _find_worker(call, flavour(call)), body(call).get("update", False)
    pool = worker.pool
    if pool.deleting or worker.zone not in pool.zones:
        raise bad_request("The worker's pool or zone is being removed.")
    fleet.retire(call.world, worker)
    if (zone := pool.zones[worker.zone]).autobalance:
        successor = fleet.add_worker(call.world, pool, zone, "iks.successor_listed")
        if not update:
            successor.version = worker.version
    call.effect("replace", worker)
    return Response(204)


@api.route("DELETE", WORKER, "remove_worker")
@api.route("POST", "/v2/removeWorker", "remove_worker")
def remove_worker(call: Call) -> Response:
    worker = _find_worker(call, CLASSIC if is_v1(call) else None)
    if not worker.leaving:
        fleet.retire(call.world, worker)
        for zone in worker.pool.zones.values():
            zone.autobalance = False
        call.effect("delete", worker)
    return Response(204)

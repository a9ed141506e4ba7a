"""What all IKS routes share: the error shape, reading a request, and finding what it names."""

from typing import Any, TypeVar

from ...http.routing import Api, Call
from ...messages import ApiError, Response, reply
from ..model import CLASSIC, VPC, Cluster, Clusters, Pool
from .roles import require_role

T = TypeVar("T")

USUAL_CODES = {404: ("A0006", "Authentication"), 500: ("G0002", "General")}


def _render_error(error: ApiError, request_id: str) -> Response:
    # Where the real code is not known, ours is made from the status.
    code, kind = USUAL_CODES.get(error.status, (f"E0{error.status}", "General"))
    body = {"incidentID": request_id, "code": error.code or code, "description": error.message}
    return reply(error.status, body | {"type": "BadRequest" if error.code else kind} | error.extra)


api = Api(
    "iks",
    "/global",
    _render_error,
    conditions=(
        "cluster_fails",
        "odd_cluster_state",
        "odd_worker_state",
        "worker_fails",
        "master_update_fails",
        "secret_fails",
        "addon_fails",
        "alb_warning",
        "classic_restricted",
        "endpoint_gateways_stay",
        "not_upgradeable",
        "operators_lag",
    ),
    check=require_role,
)
graphql = Api("iks", "/graphql", _render_error, check=require_role)


class Fields:
    """A JSON object read as Go reads it: keys in any letter case, null as absent, types strict."""

    def __init__(self, document: object) -> None:
        if not isinstance(document, dict):
            raise bad_request("An object was expected.")
        self._values = {key.lower(): value for key, value in document.items()}

    def get(self, name: str, default: T) -> T:
        value = self._values.get(name.lower())
        if value is None:
            return default
        if type(value) is not type(default):
            raise bad_request(f"The field '{name}' has the wrong type.")
        return value

    def text(self, name: str) -> str:
        if value := self.get(name, ""):
            return value
        raise bad_request(f"The field '{name}' is required.")

    def count(self, name: str) -> int:
        if (value := self.get(name, 0)) < 0:
            raise bad_request(f"The field '{name}' cannot be negative.")
        return value

    def strings(self, name: str) -> dict[str, str]:
        values: dict[str, Any] = self.get(name, {})
        if not all(isinstance(value, str) for value in values.values()):
            raise bad_request(f"Every value of '{name}' must be a string.")
        return values

    def objects(self, name: str) -> list["Fields"]:
        return [Fields(item) for item in self.get(name, [])]


def bad_request(message: str) -> ApiError:
    return ApiError(400, "", message, type="BadRequest")


def body(call: Call) -> Fields:
    return Fields(call.json())


def argument(call: Call, name: str) -> str:
    """v1 names things in the path; v2 in the query of a read and in the body of a write."""
    if name in call.params:
        return call.params[name]
    return (Fields(call.query) if call.request.method == "GET" else body(call)).text(name)


def flag(call: Call, name: str) -> bool:
    return call.query.get(name, "").lower() == "true"


def is_v1(call: Call) -> bool:
    return call.route.path.startswith("/global/v1/")


def flavour(call: Call) -> str:
    """The provider that a route's path speaks of."""
    return VPC if "/vpc/" in call.route.path else CLASSIC


def in_scope(call: Call, cluster: Cluster) -> bool:
    group = call.request.headers.get("x-auth-resource-group")
    return (
        cluster.account == call.identity.account
        and (not group or group == cluster.resource_group)
        and call.world.visible(cluster)
    )


def find_cluster(call: Call, provider: str | None = None) -> Cluster:
    """Refuses a cluster of another `provider`. A path under /vpc/ takes only VPC clusters."""
    named = call.world.service(Clusters).named(argument(call, "cluster"))
    found = [cluster for cluster in named if in_scope(call, cluster)]
    if not found:
        raise ApiError(404, "G0004", "The specified cluster could not be found.", type="General")
    region = call.request.headers.get("x-region")
    cluster = next((cluster for cluster in found if cluster.region == region), found[0])
    require_provider(cluster, VPC if flavour(call) == VPC else provider)
    if call.route.write and cluster.deleting and call.route.name != "iks.delete_cluster":
        raise bad_request("The cluster is being deleted.")
    return cluster


def require_provider(cluster: Cluster, provider: str | None) -> None:
    if provider not in (None, cluster.provider):
        message = f"This operation is not supported for {cluster.provider} clusters."
        raise ApiError(400, "G3917", message, type="Cluster")


def find_pool(call: Call, provider: str | None = None, key: str = "workerpool") -> Pool:
    cluster = find_cluster(call, provider)
    reference = argument(call, key)
    pool = cluster.pools.get(reference) or cluster.pools_by_id.get(reference)
    if pool is None or not call.world.visible(pool) or (pool.gone and call.route.write):
        message = "The specified worker pool could not be found."
        raise ApiError(404, "E0404", message, type="General")
    if call.route.write and pool.deleting and call.route.name != "iks.delete_pool":
        raise bad_request("The worker pool is being deleted.")
    return pool

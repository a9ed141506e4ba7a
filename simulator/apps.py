"""An application in each cluster, with a health check for a rollout to read."""

from .http.routing import Api, Call
from .iks.model import Clusters
from .messages import ApiError, Response, reply
from .world import World

# By name: the id and the API key of each account of a seeded fleet.
FLEET_ACCOUNTS = {"dev": ("0a1b2c", "simulated-dev-key"), "prod": ("3d4e5f", "simulated-prod-key")}
FLEET_VERSION = "1.34"


def _render_error(error: ApiError, _: str) -> Response:
    return reply(error.status, {"status": "down", "message": error.message})


api = Api("apps", "/apps", _render_error, iam=False)


class Apps:
    def __init__(self, _: World) -> None:
        self.unhealthy: set[str] = set()  # the ids of their clusters


@api.route("GET", "/health/{cluster}", "health")
def health(call: Call) -> Response:
    if not (found := call.world.service(Clusters).named(call.params["cluster"])):
        raise ApiError(404, "", "There is no such cluster.")
    if any(each.id in call.world.service(Apps).unhealthy for each in found):
        raise ApiError(503, "", "Checkout fails for 31% of requests.")
    return reply(200, {"status": "ok"})

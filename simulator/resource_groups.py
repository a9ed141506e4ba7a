"""Resource Manager: resource groups, found by name."""

import hashlib

from .http.routing import Api, Call
from .messages import ApiError, Response, reply
from .world import World

CRN_PREFIX = "crn:v1:bluemix:public:resource-controller"


def render_platform_error(error: ApiError, request_id: str) -> Response:
    problem = {"code": error.code or f"error_{error.status}", "message": error.message}
    return reply(
        error.status, {"errors": [problem], "trace": request_id, "status_code": error.status}
    )


api = Api("groups", "/v2/resource_groups", render_platform_error)


def group_id(account: str, name: str) -> str:
    return hashlib.sha256(f"{account}/{name}".encode()).hexdigest()[:32]


def default_group(account: str) -> str:
    return group_id(account, "Default")


class ResourceGroups:
    def __init__(self, _: World) -> None:
        self._names: dict[str, dict[str, str]] = {}

    def of(self, account: str) -> dict[str, str]:
        """An account's group names, by id."""
        if account not in self._names:
            self._names[account] = {default_group(account): "Default"}
        return self._names[account]


@api.route("GET", "", "list")
def list_groups(call: Call) -> Response:
    account, query = call.identity.account, call.query
    if query.get("account_id", account) != account:
        raise ApiError(403, "", "The token does not belong to this account.")
    groups = [
        {
            "id": group,
            "crn": f"{CRN_PREFIX}::a/{account}::resource-group:{group}",
            "account_id": account,
            "name": name,
            "state": "ACTIVE",
            "default": name == "Default",
        }
        for group, name in call.world.service(ResourceGroups).of(account).items()
        if query.get("name", name) == name
        if name == "Default" or query.get("default") != "true"
    ]
    return reply(200, {"resources": groups})

"""The IAM platform role that each route needs, from IBM's table of actions by API method."""

from typing import get_args

from ...http.routing import Call
from ...iam import Iam, Role
from ...messages import ApiError

_RANKS = get_args(Role)
_ADMINISTRATOR = ("create_cluster", "delete_cluster", "enable_kms", "get_kubeconfig")


def _needed(call: Call) -> str:
    name, writes = call.route.name.removeprefix("iks."), call.route.write
    if name in _ADMINISTRATOR or "secret" in name or (writes and "addon" in name):
        return "Administrator"
    if not writes:
        return "Viewer"
    return "Editor" if name.endswith("_alb") else "Operator"


def require_role(call: Call) -> None:
    held = call.world.service(Iam).roles.get(call.identity.key, "Administrator")
    if _RANKS.index(held) < _RANKS.index(_needed(call)):
        raise ApiError(403, "", "You do not have the permissions that this action needs.")

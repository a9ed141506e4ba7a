"""Calls to the Kubernetes Service, and tolerant reading of what it answers."""

from typing import TYPE_CHECKING, Any

from .....sdk.bodies import dig
from .....transport.calls import Call, CallFailed, unproven
from ...api.services import IKS

if TYPE_CHECKING:
    from .....transport.session import Cloud


def get(path: str, **query: str) -> Call:
    return Call(IKS, "GET", path, query)


def write(method: str, path: str, body: Any = None, **query: str) -> Call:
    return Call(IKS, method, path, query, body)


def given(**fields: Any) -> dict[str, Any]:
    """The fields that have a value, so that the cloud chooses the rest."""
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def text(body: Any, *paths: str) -> str:
    value = dig(body, *paths)
    return str(value) if isinstance(value, str | int) else ""


def doubt(cloud: "Cloud", call: Call, why: str) -> CallFailed:
    return unproven(cloud.read(call), why)


def says_nothing(cloud: "Cloud", call: Call) -> bool:
    """Whether a list is `null`, which by itself is no proof that it is empty."""
    return cloud.get(call) is None and cloud.read(call).status != 404


def listing(cloud: "Cloud", call: Call) -> list[Any] | None:
    """A list's entries, or None on 404. Go encodes an empty list as `null`."""
    body = cloud.get(call)
    if body is None:
        return None if cloud.read(call).status == 404 else []
    if not isinstance(body, list):
        raise doubt(cloud, call, "the answer is not a list")
    return body

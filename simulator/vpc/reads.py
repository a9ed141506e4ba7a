"""Reads, which are alike for every kind: one object with its ETag, and lists in pages."""

from functools import reduce
from operator import getitem
from typing import Any
from urllib.parse import urlencode

from ..http.routing import Call
from ..messages import ApiError, Response, reply
from .bodies import Object
from .model import Resource, find, in_account
from .protocol import api

DEFAULT_LIMIT = 50
LARGEST_LIMIT = 100
RENAMED_ALL_PROTOCOL = "2025-12-09"


def serve_reads(
    kind: type[Resource[Any]],
    path: str,
    *,
    under: type[Resource[Any]] | None = None,
    paged: bool = True,
    filters: tuple[str, ...] = (),
    by_id: bool = True,
) -> None:
    """Register the list at `path` and, with `by_id`, the read of one object below it."""
    if by_id:
        register = api.route("GET", f"{path}/{{{kind.TYPE}}}", f"get_{kind.TYPE}")
        register(lambda call: answer(call, 200, find(call, kind)))

    @api.route("GET", path, f"list_{kind.TYPE}")
    def list_all(call: Call) -> Response:
        found = find(call, under).children(kind) if under else in_account(call, kind)
        listed = [resource for resource in found if resource.is_listed()]
        for name in filters:
            if name in call.query:
                listed = [each for each in listed if _value(each, name) == call.query[name]]
        if paged:
            return _reply(call, 200, _page(call, kind.COLLECTION, listed))
        return _reply(call, 200, {kind.COLLECTION: [each.document() for each in listed]})


def answer(call: Call, status: int, resource: Resource[Any]) -> Response:
    response = _reply(call, status, resource.document())
    response.headers["ETag"] = _etag(resource)
    return response


def check_if_match(call: Call, resource: Resource[Any]) -> None:
    given = call.request.headers.get("if-match")
    target = {"name": "If-Match", "type": "header"}
    if given is None and call.request.method == "PATCH" and _holds_array(call.json()):
        message = "If-Match is required when the body holds an array."
        raise ApiError(400, "validation_required_field", message, target=target)
    if given not in (None, _etag(resource)):
        message = "The resource has changed since its ETag was read."
        raise ApiError(412, "precondition_failed", message, target=target)


def _holds_array(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_array, value.values()))
    return isinstance(value, list)


def _etag(resource: Resource[Any]) -> str:
    return f'W/"{resource.id[-12:]}-{resource.revision}"'


def _reply(call: Call, status: int, document: Object) -> Response:
    response = reply(status, document)
    if call.query["version"] < RENAMED_ALL_PROTOCOL:
        response.body = response.body.replace(b'"protocol":"icmp_tcp_udp"', b'"protocol":"all"')
    return response


def _value(resource: Resource[Any], dotted: str) -> str:
    value: Any = reduce(getitem, dotted.split("."), resource.document())
    return str(value).lower() if isinstance(value, bool) else value


def _page(call: Call, key: str, listed: list[Resource[Any]]) -> Object:
    """Newest first. `start` is a position in time, so a delete between pages skips nothing."""
    query = dict(call.query)
    try:
        limit = int(query.get("limit", DEFAULT_LIMIT))
        start = int(query.pop("start"), 16) if "start" in query else float("inf")
    except ValueError:
        limit = start = 0
    if not 1 <= limit <= LARGEST_LIMIT:
        message = f"limit must be 1 to {LARGEST_LIMIT}, and start must come from next.href."
        raise ApiError(400, "bad_request", message)
    limit = min(limit, call.world.quotas["vpc.page_size"])
    rest = [resource for resource in reversed(listed) if resource.serial <= start]
    # IBM does not promise that these links carry the version, so they do not.
    kept = {k: v for k, v in query.items() if k not in ("version", "generation")}
    path = call.request.target.partition("?")[0]
    first = f"{call.world.base_url}{path}?{urlencode(kept | {'limit': limit})}"
    page = {
        key: [resource.document() for resource in rest[:limit]],
        "first": {"href": first},
        "limit": limit,
        "total_count": len(listed),
    }
    if len(rest) > limit:
        page["next"] = {"href": f"{first}&start={rest[limit].serial:032x}"}
    return page

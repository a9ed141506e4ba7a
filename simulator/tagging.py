"""Global Tagging: tags attached to any object by its CRN."""

import re

from .http.routing import Api, Call
from .messages import ApiError, Response, reply
from .observation import Thing
from .resource_groups import render_platform_error
from .world import World

TAG = re.compile(r"[A-Za-z0-9 _.:-]{1,128}")
ACCESS_TAG = re.compile(r"[^:]+:[^:]+")

api = Api("tags", "/v3/tags", render_platform_error)


class Tags:
    def __init__(self, _: World) -> None:
        self.attached: dict[tuple[str, str, str], set[str]] = {}

    def on(self, call: Call, crn: str) -> set[str]:
        return self.attached.setdefault((*_scope(call), crn), set())


def _scope(call: Call) -> tuple[str, str]:
    return call.identity.account, call.query.get("tag_type", "user")


def _owner(call: Call, crn: str) -> Thing | None:
    """A CRN holds the object's id as its service instance, or as its last part."""
    things = (call.world.things.get(part) for part in crn.split(":")[7:])
    return next((t for t in things if t and t.account in ("", call.identity.account)), None)


def _number(call: Call, name: str, default: int) -> int:
    value = call.query.get(name, str(default))
    if not value.isdecimal():
        raise ApiError(400, "", f"The parameter '{name}' must be a number.")
    return int(value)


@api.route("GET", "", "list")
def list_tags(call: Call) -> Response:
    tags = call.world.service(Tags)
    if crn := call.query.get("attached_to"):
        names = tags.on(call, crn)
    else:
        names = {n for key, some in tags.attached.items() if key[:2] == _scope(call) for n in some}
    offset, limit = _number(call, "offset", 0), min(_number(call, "limit", 100), 1000)
    items = [{"name": name} for name in sorted(names)[offset : offset + limit]]
    return reply(200, {"total_count": len(names), "offset": offset, "limit": limit, "items": items})


def _read(call: Call) -> tuple[list[str], set[str]]:
    document = call.json()
    names = document.get("tag_names") or [document.get("tag_name")]
    if not (
        isinstance(names, list) and all(isinstance(n, str) and TAG.fullmatch(n) for n in names)
    ):
        raise ApiError(400, "", "A tag has up to 128 letters, digits, spaces and _ . : -")
    if _scope(call)[1] == "access" and not all(ACCESS_TAG.fullmatch(str(n)) for n in names):
        raise ApiError(400, "", "An access tag has the form key:value.")
    resources = document.get("resources")
    listed = resources if isinstance(resources, list) else []
    crns = [item.get("resource_id") if isinstance(item, dict) else None for item in listed]
    if not crns or not all(isinstance(crn, str) for crn in crns):
        raise ApiError(400, "", "Each of the resources needs a resource_id.")
    # The service keeps tags in lower case, whatever was sent.
    return list(map(str, crns)), {str(name).lower() for name in names}


@api.route("POST", "/attach", "attach")
@api.route("POST", "/detach", "detach")
def change_tags(call: Call) -> Response:
    """A resource that cannot be tagged is reported inside a 200."""
    crns, names = _read(call)
    attach = call.route.name == "tags.attach"
    results = []
    for crn in crns:
        thing = _owner(call, crn)
        results.append({"resource_id": crn, "is_error": thing is None})
        if thing is None:
            results[-1]["message"] = "The resource could not be found."
            continue
        tags = call.world.service(Tags).on(call, crn)
        kept = set() if call.query.get("replace") == "true" else tags
        wanted = kept | names if attach else tags - names
        if len(wanted) > (most := 250 if _scope(call)[1] == "access" else 1000):
            results[-1] |= {"is_error": True, "message": f"A resource has up to {most} such tags."}
        elif wanted != tags:
            tags.clear()
            tags.update(wanted)
            call.effect("tag" if attach else "untag", thing)
    return reply(200, {"results": results})

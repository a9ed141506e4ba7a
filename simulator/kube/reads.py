"""Discovery, GET and list."""

from collections import defaultdict

from ..http.routing import Call
from ..messages import Response, reply
from . import catalog, controllers
from .access import GROUP_PATHS, Place, admit, object_route, served
from .protocol import api, no_such_path, not_found
from .selectors import query_selects

VERBS = ["create", "delete", "get", "list", "patch", "update"]


@api.route("GET", "/version", "version")
def version(call: Call) -> Response:
    major, minor, patch = admit(call).cluster.version
    spelled = f"v{major}.{minor}.{patch}+IKS"
    return reply(200, {"major": str(major), "minor": str(minor), "gitVersion": spelled})


@api.route("GET", "/apis", "discover")
def groups(call: Call) -> Response:
    defined = (d for d in admit(call).all(catalog.DEFINITION.resource) if d.holds("Established"))
    custom = (kind for each in defined for kind in catalog.defined_by(each.document))
    versions: dict[str, dict[str, str]] = defaultdict(dict)
    for kind in (*catalog.BUILT_IN.values(), *custom):
        versions[kind.group][kind.version] = kind.api_version
    listed = [
        {"name": group, "versions": [{"groupVersion": g, "version": v} for v, g in known.items()]}
        for group, known in versions.items()
        if group
    ]
    return reply(200, {"kind": "APIGroupList", "apiVersion": "v1", "groups": listed})


@api.route("GET", GROUP_PATHS[0], "discover")
@api.route("GET", GROUP_PATHS[1], "discover")
def discover(call: Call) -> Response:
    kinds = list(served(call, admit(call), "Established"))
    if not kinds:
        raise no_such_path()
    resources = []
    for kind in kinds:
        entry = {"name": kind.plural, "kind": kind.name, "namespaced": kind.namespaced}
        resources.append(entry | {"singularName": kind.name.lower(), "verbs": VERBS})
        # A subresource has its parent's kind, which a client must not be misled by.
        if kind.resource in controllers.WORKLOADS:
            resources.append(entry | {"name": f"{kind.plural}/status", "verbs": []})
    head = {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": kinds[0].api_version}
    return reply(200, head | {"resources": resources})


@object_route("GET", "/{plural}/{name}", "get")
def get(call: Call, place: Place) -> Response:
    stored = place.require()
    if not call.world.visible(stored):
        raise not_found(place.kind.plural, place.name)
    return reply(200, stored.view(place.kind))


@object_route("GET", "/{plural}", "list")
def list_objects(call: Call, place: Place) -> Response:
    store, kind, namespace, _ = place
    after = tuple(call.query.get("continue", "").split("/"))
    chosen = [
        stored
        for stored in sorted(store.all(kind.resource), key=lambda stored: stored.key)
        if namespace in ("", stored.key[0]) and ("continue" not in call.query or stored.key > after)
        if call.world.visible(stored) and query_selects(call.query, stored)
    ]
    limit = call.query.get("limit", "")
    page = chosen[: int(limit) or None] if limit.isdecimal() else chosen
    metadata = {"resourceVersion": str(store.revision)}
    if len(page) < len(chosen):
        metadata["continue"] = "/".join(page[-1].key)
    head = {"kind": f"{kind.name}List", "apiVersion": kind.api_version}
    return reply(200, head | {"metadata": metadata, "items": [each.view(kind) for each in page]})

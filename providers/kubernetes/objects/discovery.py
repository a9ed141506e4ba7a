"""Where a document's kind is served, and what to say when it is not."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple
from typing import Any

from ....sdk.bodies import at
from ....sdk.steps import Broken, Readiness, Ready, Seen, Step, Waiting
from ....transport.calls import CallFailed, path
from ..api.server import ApiServer, Route
from ..cluster_address import api_of
from ..documents import Document
from .memo import ManifestContext, memo_of

# Other groups under k8s.io, such as the Gateway API's, come from CRDs.
_BUILT_IN = frozenset(
    f"{name}.k8s.io"
    for name in (
        *("admissionregistration", "apiextensions", "apiregistration", "certificates"),
        *("coordination", "discovery", "events", "flowcontrol.apiserver", "networking", "node"),
        *("rbac.authorization", "resource", "scheduling", "storage"),
    )
)
_OUT_OF_EXTENSIONS = {
    **dict.fromkeys(("Deployment", "DaemonSet", "ReplicaSet"), "apps/v1"),
    **dict.fromkeys(("Ingress", "NetworkPolicy"), "networking.k8s.io/v1"),
}
_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


def is_built_in(group: str) -> bool:
    return "." not in group or group in _BUILT_IN


def any_routes(api: ApiServer) -> Callable[[Document], Route | None]:
    """Finds a document's route, at another version if need be, once for each type."""
    routes: dict[str, Route | None] = {}

    def route_of(document: Document) -> Route | None:
        if document.api_type not in routes:
            routes[document.api_type] = api.any_route(document.api_version, document.kind)
        return routes[document.api_type]

    return route_of


def why_not_served(api: ApiServer, document: Document) -> str:
    """For a type that the cluster does not serve: what to do, or nothing if it may yet come."""
    other = api.any_route(document.api_version, document.kind)
    if other and other.api_version == document.api_version:
        return ""
    if not is_built_in(document.group):
        if not other or _is_defined(api, document, other):
            return ""
        fix = f"Use {other.api_version}, or first update its CRD"
    elif other:
        fix = f"Use {other.api_version}"
    elif document.group == "extensions" and document.kind in _OUT_OF_EXTENSIONS:
        fix = f"Use {_OUT_OF_EXTENSIONS[document.kind]}"
    elif document.kind == "PodSecurityPolicy":
        fix = "It was removed in Kubernetes 1.25. Use a namespace's Pod Security labels"
    else:
        fix = "Correct the kind or the apiVersion"
    return f"the cluster serves no {document.api_type}. {fix}"


def serves(definition: Any, document: Document) -> bool:
    """Whether this CRD defines the document's kind at its version."""
    spec, wanted = at(definition, "spec"), document.api_version.rpartition("/")[2]
    if (at(spec, "group"), at(spec, "names", "kind")) != (document.group, document.kind):
        return False
    return any(
        at(each, "name") == wanted and at(each, "served") for each in spec.get("versions") or ()
    )


def look_up_step(context: ManifestContext, document: Document) -> Step:
    memo = memo_of(context)

    def progress() -> Readiness:
        api = api_of(context)
        if route := api.route(document.api_version, document.kind):
            memo.setdefault("routes", {})[document.api_type] = list(astuple(route))
            return Ready()
        if why := why_not_served(api, document):
            return Broken(why)
        return Waiting(f"the cluster to serve {document.api_type}; is its CRD installed?")

    def look(_: object) -> Seen | Waiting | Broken:
        return Seen() if isinstance(verdict := progress(), Ready) else verdict

    return Step(
        name=f"look up {document.api_type}",
        # The engine passes a look that needs nothing without a turn of its own.
        look=look if memo.get("in_waves") else None,
        progress=None if memo.get("in_waves") else progress,
        typical_seconds=10,
        timeout_seconds=10 * 60,
    )


def _is_defined(api: ApiServer, document: Document, other: Route) -> bool:
    """Discovery shows a CRD's new version a few seconds late. True also if that cannot be told."""
    with suppress(CallFailed):
        if definition := api.get(_CRDS + path("/{}", f"{other.plural}.{document.group}")):
            return serves(definition, document)
    return True

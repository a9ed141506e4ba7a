"""What is checked before an object is stored."""

import base64
import re

from ..http.merge_patch import merged
from ..messages import ApiError
from . import budgets, catalog
from .access import Place
from .protocol import Object, invalid, not_found
from .store import Stored

_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?")
_IMMUTABLE_SPEC = {
    "deployments.apps": ("selector",),
    "statefulsets.apps": ("selector", "serviceName"),
    "daemonsets.apps": ("selector",),
    "jobs.batch": ("template",),
    catalog.DEFINITION.resource: ("scope",),
}


def check_identity(place: Place, document: Object) -> None:
    kind, metadata = place.kind, document.get("metadata") or {}
    if (document.get("apiVersion"), document.get("kind")) != (kind.api_version, kind.name):
        raise ApiError(400, "", f"the object must be a {kind.name} of {kind.api_version}")
    if metadata.get("name") != place.name:
        raise ApiError(400, "", "the name of the object does not match the name on the URL")
    if kind.namespaced and (metadata.get("namespace") or place.namespace) != place.namespace:
        raise ApiError(400, "", "the namespace of the object does not match the one on the URL")


def check_preconditions(stored: Stored | None, expected: Object) -> None:
    for key in ("uid", "resourceVersion"):
        actual = stored.metadata[key] if stored else None
        if expected.get(key) and expected[key] != actual:
            message = f"Operation cannot be fulfilled: the {key} is {actual}, not {expected[key]}"
            raise ApiError(409, "", message)


def check_new(place: Place) -> None:
    store, kind, namespace, name = place
    if not name or not (_NAME.fullmatch(name) or kind.group.startswith("rbac.")):
        raise invalid(
            "metadata.name", f"Invalid value: {name!r}: must be a lowercase RFC 1123 name"
        )
    if namespace and not store.get("namespaces", "", namespace):
        raise not_found("namespaces", namespace)
    for holder in store.holders(kind, namespace):
        if holder.terminating:
            message = f"unable to create new content because {holder.name} is being terminated"
            causes = [{"reason": f"{holder.kind.name}Terminating", "message": message}]
            raise ApiError(403, "", message, details={"causes": causes})


def check_result(place: Place, before: Stored | None, document: Object) -> None:
    store, kind, namespace, name = place
    if store.world.faults.take("kube_webhook_down", f"{kind.name}/{namespace}/{name}"):
        message = (
            'Internal error occurred: failed calling webhook "webhook.simulator.invalid": '
            'failed to call webhook: no endpoints available for service "webhook"'
        )
        raise ApiError(500, "InternalError", message)
    catalog.check(kind, document, whole=True)
    spec = document.get("spec") or {}
    for key in _IMMUTABLE_SPEC.get(kind.resource, ()):
        if before and before.spec.get(key) != spec.get(key):
            raise invalid(f"spec.{key}", "field is immutable")
    frozen = (
        ("data", "binaryData", "immutable") if before and before.document.get("immutable") else ()
    )
    for key in (*frozen, "roleRef"):
        if before and before.document.get(key) != document.get(key):
            why = "cannot change roleRef" if key == "roleRef" else "field is immutable"
            raise invalid(key, why)
    if kind is catalog.BUDGET:
        budgets.check(spec)
    if kind is catalog.DEFINITION and name != f"{spec['names']['plural']}.{spec['group']}":
        raise invalid("metadata.name", 'must be spec.names.plural+"."+spec.group')


def with_secret_encoded(place: Place, document: Object) -> Object:
    """A Secret's `stringData` is never stored or read back."""
    if place.kind is not catalog.SECRET or not document.get("stringData"):
        return document
    data = {
        key: base64.b64encode((text or "").encode(errors="replace")).decode()
        for key, text in document["stringData"].items()
    }
    return merged(document, {"data": data, "stringData": None})

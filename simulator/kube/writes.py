"""Apply, patch, create, update, delete and evict."""

import json
import re
from dataclasses import replace

import yaml

from ..http.merge_patch import merged
from ..http.routing import Call
from ..messages import ApiError, Response, reply
from . import admission, autoscaler, budgets, catalog, controllers, fields, nodes
from .access import Place, object_route
from .protocol import Object, invalid, no_such_path, status
from .store import SYSTEM_NAMESPACES, Stored

APPLY = "application/apply-patch+yaml"
MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"


@object_route("PATCH", "/{plural}/{name}", "patch")
def patch(call: Call, place: Place) -> Response:
    content_type = call.request.headers.get("content-type", "").partition(";")[0]
    if content_type == APPLY:
        return _apply(call, place)
    built_in = place.kind.resource in catalog.BUILT_IN
    if content_type == MERGE or (content_type == STRATEGIC and built_in):
        return _update(call, place, merged(place.require().document, call.json()))
    raise ApiError(415, "", f"the body of the request was in an unknown format: {content_type}")


@object_route("PUT", "/{plural}/{name}", "update")
def put(call: Call, place: Place) -> Response:
    place.require()
    return _update(call, place, call.json())


@object_route("POST", "/{plural}", "create")
def create(call: Call, place: Place) -> Response:
    document: Object = {"apiVersion": place.kind.api_version, "kind": place.kind.name}
    document |= call.json()
    catalog.check(place.kind, document, whole=False)
    place = place._replace(name=(document.get("metadata") or {}).get("name") or "")
    if place.existing():
        raise ApiError(409, "AlreadyExists", f'{place.kind.plural} "{place.name}" already exists')
    return _update(call, place, document)


def _apply(call: Call, place: Place) -> Response:
    manager = call.query.get("fieldManager")
    if not manager:
        raise invalid("fieldManager", "Required value: is required for apply patch")
    document = _yaml_body(call)
    stored, wanted = _receive(place, document)
    if "managedFields" in document["metadata"]:
        raise ApiError(400, "", "metadata.managedFields must be nil")
    conflicts = fields.conflicts(stored.document, stored.owners, manager, wanted)
    if conflicts and call.query.get("force", "").lower() != "true":
        causes = [
            {
                "reason": "FieldManagerConflict",
                "message": f'conflict with "{owner}"'
                + (f" using {place.kind.api_version}" if operation == "Update" else ""),
                "field": "." + ".".join(path),
            }
            for (owner, operation), path in conflicts
        ]
        listed = ", ".join(f"{cause['message']}: {cause['field']}" for cause in causes)
        message = f"Apply failed with {len(causes)} conflicts: {listed}"
        raise ApiError(409, "", message, details={"causes": causes})
    return _store(
        call, place, stored, *fields.apply(stored.document, stored.owners, manager, wanted)
    )


def _update(call: Call, place: Place, document: Object) -> Response:
    stored, wanted = _receive(place, document)
    agent = call.request.headers.get("user-agent", "unknown").partition("/")[0]
    result = fields.overwritten(stored.document, wanted)
    manager = call.query.get("fieldManager") or agent
    try:
        given = fields.owners_in(document["metadata"].get("managedFields") or [])
    except (KeyError, TypeError):
        given = {}  # a real server ignores entries that it cannot read
    owners = fields.owners_after_update(stored.document, result, given or stored.owners, manager)
    return _store(call, place, stored, result, owners)


def _receive(place: Place, document: Object) -> tuple[Stored, dict[fields.Path, object]]:
    """The object that a document is for, perhaps a new one, and the values that it asks for."""
    catalog.check(place.kind, document, whole=False)
    admission.check_identity(place, document)
    stored = place.existing()
    admission.check_preconditions(stored, document["metadata"])
    if stored is None:
        admission.check_new(place)
        stored = place.store.draft(place.kind, place.namespace, place.name)
    return stored, fields.fields_of(admission.with_secret_encoded(place, document))


def _store(
    call: Call, place: Place, stored: Stored, document: Object, owners: fields.Owners
) -> Response:
    store, created = place.store, place.existing() is None
    admission.check_result(place, None if created else stored, document)
    new_generation = not created and _content(document) != _content(stored.document)
    if new_generation:
        document = merged(document, {"metadata": {"generation": stored.metadata["generation"] + 1}})
    if "dryRun" in call.query:
        stored = replace(stored, document=document, owners=owners)
    elif created or (document, owners) != (stored.document, stored.owners):
        call.effect("create" if created else _verb(stored, document), stored)
        stored.owners = owners
        store.save(stored, document)
        if created:
            store.cluster.kube_objects[stored.id] = call.world.add(stored)
        if created or new_generation:
            controllers.react(store, stored, created)
            autoscaler.react(store, stored)
        controllers.release(store, stored)
    return reply(201 if created else 200, stored.view(place.kind))


def _content(document: Object) -> Object:
    return {key: value for key, value in document.items() if key != "metadata"}


def _verb(stored: Stored, document: Object) -> str:
    if stored.kind is not catalog.NODE:
        return "update"
    was, now = (bool(d.get("spec", {}).get("unschedulable")) for d in (stored.document, document))
    return "update" if was == now else "cordon" if now else "uncordon"


def _yaml_body(call: Call) -> Object:
    # A real server reads even JSON as YAML, which has no surrogate pairs.
    if re.search(rb"(?<!\\)(\\\\)*\\u[dD][89a-fA-F]", call.request.body):
        raise ApiError(400, "", "error decoding YAML: found invalid Unicode character escape code")
    try:
        return call.json()
    except ApiError:
        try:
            document = json.loads(json.dumps(yaml.safe_load(call.request.body), default=str))
        except (yaml.YAMLError, TypeError, ValueError, RecursionError):
            document = None
    if not isinstance(document, dict):
        raise ApiError(400, "", "error decoding YAML: the body is not one object")
    return document


@object_route("DELETE", "/{plural}/{name}", "delete")
def delete(call: Call, place: Place) -> Response:
    stored = place.require()
    if place.kind is catalog.NAMESPACE and place.name in SYSTEM_NAMESPACES:
        raise ApiError(403, "", f'namespaces "{place.name}" may not be deleted')
    _remove(call, place, "delete", call.json() if call.request.body else {})
    if place.store.has(stored):
        return reply(200, stored.view(place.kind))
    return status(200, details={"name": place.name, "kind": place.kind.plural, "uid": stored.id})


@object_route("POST", "/{plural}/{name}/eviction", "evict")
def evict(call: Call, place: Place) -> Response:
    if place.kind is not catalog.POD:
        raise no_such_path()
    match call.json():
        case {"kind": "Eviction", "metadata": {"name": place.name}} as eviction:
            budgets.require_room(place.store, place.require())
            _remove(call, place, "evict", eviction.get("deleteOptions") or {})
            return status(201)
        case _:
            raise ApiError(400, "", "the body must be an Eviction named for the pod on the URL")


def _remove(call: Call, place: Place, verb: str, options: object) -> None:
    stored = place.require()
    if not isinstance(options, dict) or not isinstance(options.get("preconditions") or {}, dict):
        raise ApiError(400, "", "the delete options are not an object with preconditions")
    admission.check_preconditions(stored, options.get("preconditions") or {})
    if stored.terminating or "dryRun" in call.query or options.get("dryRun"):
        return
    call.effect(verb, stored)
    nodes.replace(place.store, stored)
    controllers.delete(place.store, stored)
    if place.kind is catalog.POD:
        nodes.mirror(place.store)

"""What a Namespace or a CRD would take with it, beyond the resource's own objects."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ....sdk.bodies import at
from ....transport.calls import CallFailed
from ..api.server import ApiServer, Route
from ..cluster_address import api_of
from ..documents import CRD
from .identity import ObjectId, few
from .memo import ManifestContext

CONTENTS = {"Namespace": " and all that is in it", CRD: " and all objects of that kind"}

_MOST_OF_A_KIND = 500
_ONLY_NAMES = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
# The cluster makes these by itself, so nobody would miss them.
_ROUTINE_KINDS = ("Event", "Endpoints", "Lease")
_ROUTINE_NAMES = (("ConfigMap", "kube-root-ca.crt"), ("ServiceAccount", "default"))


def warn_of_contents(context: ManifestContext, doomed: list[str]) -> None:
    """A warning, and not part of what is agreed to: a busy namespace never holds still."""
    holders = [each for each in map(ObjectId.from_key, doomed) if each.kind in CONTENTS]
    going = set(doomed)

    def others_in(holder: ObjectId) -> list[str]:
        with suppress(CallFailed):
            inside = _contents(api_of(context), holder)
            return sorted({str(each) for each in inside if each.key(context) not in going})
        return []

    for holder, others in zip(holders, context.cloud.each(others_in, holders), strict=True):
        if others:
            context.warn(f"deleting {holder} also deletes {few(others, most=10)}.")


def _contents(api: ApiServer, holder: ObjectId) -> Iterator[ObjectId]:
    if holder.kind == "Namespace":
        for kind, route in api.routes_in_namespaces():
            if kind not in _ROUTINE_KINDS:
                yield from _listed(api, kind, route, holder.name)
    elif crds := api.route(f"{holder.group}/v1", CRD):
        spec = at(api.get(crds.path("", holder.name)), "spec")
        kind, versions = at(spec, "names", "kind"), at(spec, "versions") or []
        for version in [each["name"] for each in versions if each.get("served")][:1]:
            route = Route(f"{spec['group']}/{version}", spec["names"]["plural"], False)
            yield from _listed(api, kind, route, "")


def _listed(api: ApiServer, kind: str, route: Route, namespace: str) -> Iterator[ObjectId]:
    call = api.call("GET", route.collection(namespace), limit=str(_MOST_OF_A_KIND))
    items: list[Any] = []
    with suppress(CallFailed):
        items = at(api.cloud.get(replace(call, headers={"Accept": _ONLY_NAMES})), "items") or []
    for names in (item["metadata"] for item in items):
        if not names.get("ownerReferences") and (kind, names["name"]) not in _ROUTINE_NAMES:
            group = route.api_version.rpartition("/")[0]
            yield ObjectId(group, kind, names.get("namespace") or "", names["name"])

"""One cluster's API server: discovery, reads, and the calls that write."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from ....sdk.bodies import at
from ....transport.calls import Answer, Call, CallFailed, Connection, Outcome, path, unproven
from .protocol import KUBERNETES, KUBERNETES_BY_KUBECONFIG

if TYPE_CHECKING:
    from ....transport.session import Cloud

FIELD_MANAGER = "moorage"


def condition(body: Any, name: str) -> dict[str, Any]:
    """The status condition of this type, or an empty one."""
    conditions = at(body, "status", "conditions")
    listed = conditions if isinstance(conditions, list) else []
    return next((entry for entry in listed if at(entry, "type") == name), {})


def causes(answer: Answer) -> list[Any]:
    listed = at(answer.body, "details", "causes")
    return listed if isinstance(listed, list) else []


def look_again_if_stale(answer: Answer) -> Outcome | None:
    """For a write to one version of an object: if that changed or went, a new look decides."""
    return Outcome.NOT_TAKEN if answer.status in (404, 409) else None


@dataclass(frozen=True)
class Route:
    """Where the objects of one kind are served."""

    api_version: str
    plural: str
    namespaced: bool

    def path(self, namespace: str, name: str) -> str:
        return self.collection(namespace) + path("/{}", name)

    def collection(self, namespace: str) -> str:
        """Without a namespace: across all of them."""
        scope = path("/namespaces/{}", namespace) if self.namespaced and namespace else ""
        return _prefix(self.api_version) + scope + path("/{}", self.plural)


@dataclass(frozen=True)
class ApiServer:
    cloud: "Cloud"
    cluster_id: str | None  # IBM's, or with a connection the identity that the cluster must have
    connection: Connection | None = None

    def get(self, path: str, **query: str) -> Any | None:
        return self.cloud.get(self.call("GET", path, **query))

    def find(self, path: str) -> Any | None:
        """One object, or None if its list lacks it too: a proxy in the way can answer 404."""
        if (live := self.get(path)) is not None:
            return live
        collection, _, escaped = path.rpartition("/")
        name = unquote(escaped)
        selector = "metadata.name=" + re.sub(r"([\\,=])", r"\\\1", name)
        listed = at(self.get(collection, fieldSelector=selector), "items") or []
        if any(at(item, "metadata", "name") == name for item in listed):
            answer = self.cloud.read(self.call("GET", path))
            raise unproven(answer, "it is listed but could not be read")
        return None

    def items(self, path: str, **query: str) -> list[Any]:
        return at(self._required(path, **query), "items") or []

    def route(self, api_version: str, kind: str) -> Route | None:
        for entry in at(self.get(_prefix(api_version)), "resources") or []:
            # A subresource, such as deployments/status, has its parent's kind.
            if entry.get("kind") == kind and "/" not in entry["name"]:
                return Route(api_version, entry["name"], bool(entry.get("namespaced")))
        return None

    def can_scale(self, route: Route) -> bool:
        served = at(self.get(_prefix(route.api_version)), "resources") or []
        return any(entry["name"] == f"{route.plural}/scale" for entry in served)

    def routes_in_namespaces(self) -> Iterator[tuple[str, Route]]:
        """Each kind that lives in namespaces, at its preferred version. Some may be missed."""
        groups = at(self.get("/apis"), "groups") or []
        for version in [
            "v1",
            *(each["groupVersion"] for g in groups for each in g["versions"][:1]),
        ]:
            with suppress(CallFailed):  # an aggregated API may be down
                for entry in at(self.get(_prefix(version)), "resources") or []:
                    if entry["namespaced"] and "delete" in (entry.get("verbs") or ()):
                        yield entry["kind"], Route(version, entry["name"], True)

    def any_route(self, api_version: str, kind: str) -> Route | None:
        """A route to the kind at this version, or else at another. None if no version serves it."""
        if route := self.route(api_version, kind):
            return route
        for version in self._versions(api_version):
            self._required(_prefix(version))
            if route := self.route(version, kind):
                return route
        return None

    def call(self, method: str, path: str, body: Any = None, **query: str) -> Call:
        api = KUBERNETES_BY_KUBECONFIG if self.connection else KUBERNETES
        return Call(api, method, path, query, body, {}, self.cluster_id, self.connection)

    @staticmethod
    def harmless(call: Call) -> Call:
        return replace(call, harmless=True)

    def merge(self, path: str, body: Any) -> Call:
        return self._patch("merge-patch+json", path, body)

    def apply(self, path: str, body: Any, force: bool) -> Call:
        return self._patch("apply-patch+yaml", path, body, **({"force": "true"} if force else {}))

    def dry_run(self, call: Call) -> Answer | None:
        """What the server would answer to this write. None if it may not be asked."""
        return self.cloud.rehearse(replace(call, query={**call.query, "dryRun": "All"}))

    def _versions(self, api_version: str) -> list[str]:
        if not (group := api_version.rpartition("/")[0]):
            return ["v1"]
        if (groups := at(self.get("/apis"), "groups")) is None:
            if "." not in group:  # built in, so it cannot have gone
                return [api_version]
            groups = [self.get(path("/apis/{}", group))]
        found = next((each for each in groups if at(each, "name") == group), None)
        return [version["groupVersion"] for version in at(found, "versions") or []]

    def _required(self, path: str, **query: str) -> Any:
        if (body := self.get(path, **query)) is None:
            raise unproven(
                self.cloud.read(self.call("GET", path, **query)), "it could not be listed"
            )
        return body

    def _patch(self, style: str, path: str, body: Any, **query: str) -> Call:
        query = {"fieldManager": FIELD_MANAGER, **query}
        headers = {"Content-Type": f"application/{style}"}
        return replace(self.call("PATCH", path, body, **query), headers=headers, harmless=True)


def _prefix(api_version: str) -> str:
    group, _, version = api_version.rpartition("/")
    return path("/apis/{}/{}", group, version) if group else path("/api/{}", version)

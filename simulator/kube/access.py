"""From a call to the cluster, kind and object that it names."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..http.routing import Call, Identity
from ..iks.model import Cluster
from ..messages import ApiError, Response
from . import autoscaler, budgets, catalog, nodes
from .catalog import Kind
from .protocol import api, no_such_path, not_found
from .store import Store, Stored, Stores

GROUP_PATHS = ("/api/{version}", "/apis/{group}/{version}")
CALLER = "kubeconfig"
_FOLLOW_WORKERS = (catalog.NODE, catalog.POD, catalog.BUDGET)


class Place(NamedTuple):
    store: Store
    kind: Kind
    namespace: str
    name: str

    def existing(self) -> Stored | None:
        return self.store.get(self.kind.resource, self.namespace, self.name)

    def require(self) -> Stored:
        if stored := self.existing():
            return stored
        raise not_found(self.kind.plural, self.name)


PlaceHandler = Callable[[Call, Place], Response]


def object_route(method: str, tail: str, name: str) -> Callable[[PlaceHandler], PlaceHandler]:
    """Serve `tail` in the core group and in named ones, inside a namespace and outside."""

    def register(handler: PlaceHandler) -> PlaceHandler:
        for group in GROUP_PATHS:
            for scope in ("", "/namespaces/{namespace}"):
                api.route(method, group + scope + tail, name)(lambda c: handler(c, _place(c)))
        return handler

    return register


def admit(call: Call) -> Store:
    cluster = call.world.things.get(call.params["cluster"].rpartition(".")[2])  # after its endpoint
    # Never a 404, which a client would take for news about an object.
    if not (isinstance(cluster, Cluster) and cluster.master_ready):
        raise ApiError(503, "", "No API server is running at this address.")
    if call.request.headers.get("authorization") != f"Bearer {cluster.token}":
        raise ApiError(401, "", "Unauthorized")
    call.identity = Identity(CALLER, cluster.account)
    if call.world.faults.take("kube_forbidden", call.request.target):
        raise ApiError(403, "", 'forbidden: User "admin" cannot access this resource')
    return call.world.service(Stores)[cluster]


def served(call: Call, store: Store, needs: str) -> Iterator[Kind]:
    """The kinds of the path's group and version. A definition must meet the condition `needs`."""
    wanted = call.params.get("group", ""), call.params["version"]
    yield from (kind for kind in catalog.BUILT_IN.values() if kind[:2] == wanted)
    for definition in store.all(catalog.DEFINITION.resource):
        if definition.holds(needs):
            yield from (k for k in catalog.defined_by(definition.document) if k[:2] == wanted)


def _place(call: Call) -> Place:
    store, params = admit(call), call.params
    kinds = served(call, store, "NamesAccepted")
    kind = next((kind for kind in kinds if kind.plural == params["plural"]), None)
    across_namespaces = call.request.method == "GET" and "name" not in params
    if kind is None or ("namespace" in params and not kind.namespaced):
        raise no_such_path()
    if kind.namespaced and "namespace" not in params and not across_namespaces:
        raise no_such_path()
    if kind in _FOLLOW_WORKERS:
        nodes.mirror(store)
        budgets.recount(store)
    elif kind is catalog.CONFIG_MAP:
        autoscaler.mirror(store)
    return Place(store, kind, params.get("namespace", ""), params.get("name", ""))

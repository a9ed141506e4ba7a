"""One cluster's Kubernetes objects."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..http.merge_patch import merged
from ..iks.model import Cluster
from ..observation import Thing
from ..world import World
from . import catalog, fields
from .catalog import Kind
from .protocol import Object

SYSTEM_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease", "ibm-system")


@dataclass(eq=False, kw_only=True)
class Stored(Thing):
    """`document` is replaced, never changed in place, since versions of it share parts."""

    kind: Kind
    key: tuple[str, str]  # namespace and name
    document: Object
    owners: fields.Owners = field(default_factory=dict)

    @property
    def metadata(self) -> Object:
        return self.document["metadata"]

    @property
    def spec(self) -> Object:
        return self.document.get("spec") or {}

    @property
    def terminating(self) -> bool:
        return "deletionTimestamp" in self.metadata

    def holds(self, condition: str) -> bool:
        conditions = self.document.get("status", {}).get("conditions") or ()
        return any((c["type"], c["status"]) == (condition, "True") for c in conditions)

    def view(self, kind: Kind) -> Object:
        managed = fields.managed_fields(self.owners, kind.api_version)
        metadata = self.metadata | ({"managedFields": managed} if managed else {})
        return self.document | {"apiVersion": kind.api_version, "metadata": metadata}


class Store:
    def __init__(self, world: World, cluster: Cluster) -> None:
        self.world = world
        self.cluster = cluster
        self.revision = 1000
        self.autoscaled: set[str] = set()  # the pools' ids, as the autoscaler last left them
        self._objects: dict[str, dict[tuple[str, str], Stored]] = {}
        for name in SYSTEM_NAMESPACES:
            self.seed(catalog.NAMESPACE, "", name, {"status": {"phase": "Active"}})

    def get(self, resource: str, namespace: str, name: str) -> Stored | None:
        return self._objects.get(resource, {}).get((namespace, name))

    def all(self, resource: str) -> list[Stored]:
        return list(self._objects.get(resource, {}).values())

    def contents(self, holder: Stored) -> list[Stored]:
        """What must be gone before a namespace or a definition can go."""
        if holder.kind is catalog.DEFINITION:
            return self.all(holder.key[1])
        if holder.kind is not catalog.NAMESPACE:
            return []
        groups = self._objects.values()
        return [each for group in groups for each in group.values() if each.key[0] == holder.key[1]]

    def holders(self, kind: Kind, namespace: str) -> list[Stored]:
        found = (
            self.get(catalog.NAMESPACE.resource, "", namespace),
            self.get(catalog.DEFINITION.resource, "", kind.resource),
        )
        return [holder for holder in found if holder]

    def has(self, stored: Stored) -> bool:
        live = self.world.exists(self.cluster)
        return live and self.get(stored.kind.resource, *stored.key) is stored

    def draft(self, kind: Kind, namespace: str, name: str) -> Stored:
        uid = self.world.uuid()
        metadata = {
            "name": name,
            **({"namespace": namespace} if namespace else {}),
            "uid": uid,
            "creationTimestamp": self.world.timestamp(),
            "generation": 1,
        }
        return Stored(
            type="kube_object",
            id=uid,
            name="/".join(filter(None, (kind.name, namespace, name))),
            parent=self.cluster.id,
            account=self.cluster.account,
            kind=kind,
            key=(namespace, name),
            document={"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata},
        )

    def seed(self, kind: Kind, namespace: str, name: str, content: Object) -> Stored:
        """An object that comes with the cluster. The inventory lists only those of callers."""
        stored = self.draft(kind, namespace, name)
        self.save(stored, merged(stored.document, content))
        return stored

    def save(self, stored: Stored, document: Object) -> None:
        self.revision += 1
        stored.document = merged(document, {"metadata": {"resourceVersion": str(self.revision)}})
        self._objects.setdefault(stored.kind.resource, {})[stored.key] = stored

    def amend(self, stored: Stored, **patch: Any) -> None:
        """A write by the cluster itself. If it changes nothing, the resource version stays."""
        document = merged(stored.document, patch)
        if document != stored.document and self.has(stored):
            self.save(stored, document)

    def remove(self, stored: Stored) -> None:
        del self._objects[stored.kind.resource][stored.key]
        self.cluster.kube_objects.pop(stored.id, None)
        self.world.remove(stored)


class Stores(dict[Cluster, Store]):
    """A cluster gets its store on first use, so those that nobody calls cost nothing."""

    def __init__(self, world: World) -> None:
        self._world = world

    def __missing__(self, cluster: Cluster) -> Store:
        return self.setdefault(cluster, Store(self._world, cluster))


def condition(name: str, holds: bool, reason: str = "") -> Object:
    return {"type": name, "status": str(holds), "reason": reason or name}

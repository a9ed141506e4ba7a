"""What names a Kubernetes object."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from ....sdk.bodies import at
from ....sdk.kind import StepContext, key_parts
from ..api.server import Route
from ..cluster_address import key_in_cluster
from ..documents import CRD, Document


class ObjectId(NamedTuple):
    """Names an object in a cluster. It has no version, as every version serves the same object."""

    group: str
    kind: str
    namespace: str  # "" for a cluster-wide object
    name: str

    @classmethod
    def of(cls, document: Document, namespaced: bool) -> Self:
        namespace = document.namespace if namespaced else ""
        return cls(document.group, document.kind, namespace, document.name)

    @classmethod
    def from_key(cls, object_key: str) -> Self:
        return cls(*key_parts(object_key)[-4:])

    def key(self, context: StepContext[Any]) -> str:
        return key_in_cluster(context, *self)

    def containers(self, route: Route) -> Iterator["ObjectId"]:
        """The Namespace and the CRD whose deletion would take the object along."""
        if self.namespace:
            yield ObjectId("", "Namespace", "", self.namespace)
        if "." in self.group:
            yield ObjectId("apiextensions.k8s.io", CRD, "", f"{route.plural}.{self.group}")

    def __str__(self) -> str:
        # Two API groups may share a kind's name, as cert-manager and Knative share Certificate.
        custom = "." in self.group and not self.group.endswith(".k8s.io")
        kind = f"{self.kind}.{self.group}" if custom else self.kind
        return f"{kind} {self.namespace}/{self.name}" if self.namespace else f"{kind} {self.name}"


def uid_of(live: Any) -> str:
    return at(live, "metadata", "uid") or ""


def is_leaving(live: Any) -> bool:
    return bool(at(live, "metadata", "deletionTimestamp"))


def few(texts: list[str], separator: str = ", ", most: int = 20) -> str:
    more = len(texts) - most
    return separator.join(texts[:most] + ([f"and {more} more"] if more > 0 else []))

"""A manifest's objects: checked, cleaned of what servers fill in, and put in a safe order."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...sdk.bodies import at
from . import secrets
from .printed import Hook, hook_of, why_left_out, without, without_servers_part

CRD = "CustomResourceDefinition"
# On each object: which version of its document was applied last.
DIGEST_ANNOTATION = "moorage/digest"

_STAGES = (
    "Namespace",
    CRD,
    "ResourceQuota LimitRange PriorityClass StorageClass RuntimeClass IngressClass ServiceAccount",
    "ClusterRole Role",
    "ClusterRoleBinding RoleBinding ConfigMap Secret PersistentVolume NetworkPolicy",
    "PersistentVolumeClaim Service",
    "Deployment StatefulSet DaemonSet ReplicaSet Job CronJob Pod",
    # Everything else. Custom resources are thus deleted while their operator still runs.
    "*",
    # Last, as they route other writes through a workload that may need those writes to start.
    "APIService MutatingWebhookConfiguration ValidatingWebhookConfiguration",
)
_STAGE_OF = {kind: stage for stage, kinds in enumerate(_STAGES) for kind in kinds.split()}
OTHER_KINDS = _STAGE_OF["*"]
_SERVER_METADATA = (
    *("uid", "resourceVersion", "generation", "managedFields", "selfLink"),
    *("creationTimestamp", "deletionTimestamp"),
)
_NOT_OURS = (DIGEST_ANNOTATION, "kubectl.kubernetes.io/last-applied-configuration")
_API_VERSION = re.compile(r"([^/]+/)?[^/]+")


def stage(group: str, kind: str) -> int:
    built_in = "." not in group or group.endswith(".k8s.io")
    return _STAGE_OF.get(kind if built_in else "*", OTHER_KINDS)


@dataclass(frozen=True)
class Document:
    body: dict[str, Any]  # a Secret's values may still be markers
    api_version: str
    kind: str
    namespace: str  # meaningless if the kind turns out to be cluster-wide
    name: str
    left_out: str = ""  # why it is never applied

    @cached_property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def is_crd(self) -> bool:
        return (self.group, self.kind) == ("apiextensions.k8s.io", CRD)

    @property
    def is_job(self) -> bool:
        return (self.group, self.kind) == ("batch", "Job")

    @cached_property
    def api_type(self) -> str:
        return f"{self.kind} in {self.api_version}"

    @cached_property
    def hook(self) -> Hook | None:
        return hook_of(self.body)

    @cached_property
    def digest(self) -> str:
        """Leaves out a Secret's values, since a short one could be guessed from its hash."""
        return short_digest(secrets.masked(self.body))

    def wanted(self, namespaced: bool) -> dict[str, Any]:
        """The object to send. It holds a Secret's real values, so it is never stored."""
        metadata = {**self.body["metadata"], "namespace": self.namespace}
        if not namespaced:
            del metadata["namespace"]
        body = self.stamped({**self.body, "metadata": metadata})
        if secrets.is_secret(body):
            data = secrets.encoded_data(body)
            body = without(body, secrets.VALUE_FIELDS) | ({"data": data} if data else {})
        return body

    def stamped(self, body: dict[str, Any]) -> dict[str, Any]:
        annotations = without(body["metadata"].get("annotations") or {}, _NOT_OURS)
        annotations[DIGEST_ANNOTATION] = self.digest
        return {**body, "metadata": {**body["metadata"], "annotations": annotations}}


def short_digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def documents_of(bodies: Iterable[Any], default_namespace: str) -> list[Document]:
    """In the order to apply them. Raises ValueError, quoting no value, for one that is wrong."""
    documents: dict[tuple[str, ...], Document] = {}
    for number, body in enumerate(flattened(bodies), 1):
        if problem := _problem(body):
            name = at(body, "metadata", "name")
            called = f" ({name})" if name and isinstance(name, str) else ""
            raise ValueError(f"object {number}{called}: {problem}")
        metadata = body["metadata"]
        namespace = metadata.get("namespace") or default_namespace
        names = (body["apiVersion"], body["kind"], namespace, metadata["name"])
        new = Document(_cleaned(body), *names, why_left_out(body))
        # A chart may use one name for its hooks of several occasions.
        identity = (str(number),) if new.left_out else (new.group, new.kind, namespace, new.name)
        # Releases often repeat their CRDs in a second file.
        if documents.setdefault(identity, new) != new:
            raise ValueError(f"{new.kind} {new.name} is given twice, differently; keep one")
    return sorted(documents.values(), key=lambda document: stage(document.group, document.kind))


def flattened(bodies: Iterable[Any]) -> Iterator[Any]:
    for body in bodies:
        if str(at(body, "kind")).endswith("List") and isinstance(at(body, "items"), list):
            yield from flattened(body["items"])
        elif body:
            yield body


def _problem(body: Any) -> str:
    for path in ("apiVersion", "kind", "metadata.name"):
        value = at(body, *path.split("."))
        if value is None or value == "":
            reason = " (generateName would make a new object each time)"
            return f"add {path}" + (reason if at(body, "metadata", "generateName") else "")
        if not isinstance(value, str):
            return f"{path} must be text; put it in quotes"
    if not _API_VERSION.fullmatch(body["apiVersion"]):
        return "apiVersion must look like v1 or apps/v1"
    if not isinstance(at(body, "metadata", "namespace"), str | None):
        return "metadata.namespace must be text; put it in quotes"
    if not isinstance(at(body, "metadata", "annotations"), dict | None):
        return "metadata.annotations must be a map"
    return secrets.malformed_value(body) if secrets.is_secret(body) else ""


def _cleaned(body: dict[str, Any]) -> dict[str, Any]:
    """Fit for server-side apply, even if it was exported from a cluster."""
    body = without_servers_part(body)
    metadata = without(body["metadata"], {*_SERVER_METADATA, "annotations"})
    if annotations := without(at(body, "metadata", "annotations") or {}, _NOT_OURS):
        metadata["annotations"] = annotations
    # A controller fills in an aggregated role's rules, and would conflict with an empty list.
    aggregated = body["kind"] == "ClusterRole" and body.get("aggregationRule")
    return without(body, ("status", "rules") if aggregated else ("status",)) | {
        "metadata": metadata
    }

"""What Moorage relies on in the answers of a cluster's API server.

Kubernetes leaves out whatever is empty, and a custom resource may hold anything.
"""

import re
from typing import Any, Generic, TypeVar

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from ....transport.calls import Call
from ....transport.shapes import USUAL, Shape, Word

T = TypeVar("T")


class Kube(Shape):
    model_config = ConfigDict(alias_generator=to_camel)


class Version(Kube):
    group_version: Word


class Group(Kube):
    name: Word
    versions: list[Version]


class Groups(Kube):
    groups: list[Group]


class Resource(Kube):
    name: Word
    kind: str
    namespaced: bool


class Resources(Kube):
    resources: list[Resource]


class Manager(Kube):
    manager: str = ""
    operation: str = ""
    fields_v1: dict[str, Any] | None = None


class Owner(Kube):
    kind: Word


class Name(Kube):
    name: Word


class Metadata(Name):
    uid: Word
    generation: int = 0
    deletion_timestamp: str | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    finalizers: list[str] | None = None
    owner_references: list[Owner] | None = None
    managed_fields: list[Manager] | None = None


class Listed(Kube):
    metadata: Name


class AnyList(Kube):
    items: list[Listed] | None = USUAL
    kind: Word


class ListOf(Kube, Generic[T]):
    """The API server's own lists are never null."""

    items: list[T]


class Object(Kube):
    api_version: Word
    kind: Word
    metadata: Metadata


class Condition(Kube):
    type: Word
    status: str


class Status(Kube):
    conditions: list[Condition] | None = None


class WorkloadSpec(Kube):
    replicas: int = USUAL


class Rolling(Kube):
    partition: int | None = None


class Strategy(Kube):
    rolling_update: Rolling | None = None


class StatefulSpec(WorkloadSpec):
    update_strategy: Strategy | None = None


class WorkloadStatus(Status):
    replicas: int = 0
    current_replicas: int = 0
    updated_replicas: int = 0
    ready_replicas: int = 0
    available_replicas: int = 0


class Workload(Object):
    spec: WorkloadSpec
    status: WorkloadStatus | None = None


class StatefulSet(Object):
    spec: StatefulSpec
    status: WorkloadStatus | None = None


class DaemonStatus(Status):
    desired_number_scheduled: int = USUAL
    current_number_scheduled: int = 0
    updated_number_scheduled: int = 0
    number_available: int = 0
    number_ready: int = 0


class DaemonSet(Object):
    status: DaemonStatus | None = None


class NodeSpec(Kube):
    unschedulable: bool = False


class Node(Kube):
    metadata: Metadata
    spec: NodeSpec = USUAL
    status: Status | None = None


class PodMetadata(Metadata):
    namespace: Word


class PodStatus(Status):
    phase: str = ""
    container_statuses: list[Name] | None = None


class Pod(Kube):
    metadata: PodMetadata
    status: PodStatus | None = None


class OnePod(Pod):
    api_version: Word
    kind: Word


class Placement(Kube):
    node_name: Word


class PodOnNode(Pod):
    spec: Placement


class Requirement(Kube):
    key: str
    operator: str
    values: list[str] | None = None


class Selector(Kube):
    match_labels: dict[str, str] | None = None
    match_expressions: list[Requirement] | None = None


class BudgetSpec(Kube):
    selector: Selector | None = None


class BudgetStatus(Kube):
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0


class Budget(Listed):
    spec: BudgetSpec | None = None
    status: BudgetStatus | None = None


class Versioned(Metadata):
    resource_version: Word


class AutoscalerConfig(Kube):
    api_version: Word
    kind: Word
    metadata: Versioned
    data: dict[str, str] | None = USUAL


_OBJECTS: dict[tuple[str, str], Any] = {
    ("", "pods"): OnePod,
    ("apps", "deployments"): Workload,
    ("apps", "replicasets"): Workload,
    ("apps", "statefulsets"): StatefulSet,
    ("apps", "daemonsets"): DaemonSet,
}
_ENTRIES: dict[tuple[str, str], Any] = {
    ("", "nodes"): Node,
    ("", "pods"): Pod,
    ("policy", "poddisruptionbudgets"): Budget,
}
_UNDER_A_VERSION = re.compile(r"/(?:api|apis/([^/]+))/[^/]+((?:/[^/]+)*)")


def shape_of(call: Call) -> Any | None:
    if not (found := _UNDER_A_VERSION.fullmatch(call.path)):
        if call.path == "/version":
            return Kube  # only that it answers matters
        if call.path == "/apis":
            return Groups
        return Group if call.path.startswith("/apis/") else None
    group, segments = found[1] or "", found[2].split("/")[1:]
    if not segments:
        return Resources
    if segments == ["namespaces", "kube-system", "configmaps", "iks-ca-configmap"]:
        return AutoscalerConfig
    if len(segments) % 2 == 0:
        return _OBJECTS.get((group, segments[-2]), Object)
    if call.query.get("fieldSelector", "").startswith("spec.nodeName="):
        return ListOf[PodOnNode]
    entry = _ENTRIES.get((group, segments[-1]))
    return ListOf[entry] if entry else AnyList

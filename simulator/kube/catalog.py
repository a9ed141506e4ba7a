"""The kinds that a cluster serves, and the schemas that their objects are held to."""

from typing import Any, NamedTuple

from ..messages import ApiError
from .protocol import Object, invalid

_TYPES = {
    "object": dict,
    "array": list,
    "string": str,
    "integer": int,
    "number": int | float,
    "boolean": bool,
}


class Kind(NamedTuple):
    group: str
    version: str
    name: str
    plural: str
    namespaced: bool
    schema: Object

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def resource(self) -> str:
        """Names the kind whatever its version. A custom kind's definition has this name too."""
        return f"{self.plural}.{self.group}" if self.group else self.plural


def _shape(unchecked: str = "", required: str = "", **checked: Object) -> Object:
    properties = dict.fromkeys(unchecked.split(), _ANYTHING) | checked
    return {"type": "object", "properties": properties, "required": required.split()}


def _list_of(item: Object) -> Object:
    return {"type": "array", "items": item}


_KEEPS_UNKNOWN = "x-kubernetes-preserve-unknown-fields"
_ANYTHING: Object = {_KEEPS_UNKNOWN: True}
_MAP = _ANYTHING | {"type": "object"}
_TEXT = {"type": "string"}
_TEXTS = {"type": "object", "additionalProperties": _TEXT}
_COUNT = {"type": "integer", "minimum": 0}
_SPEC = _shape(spec=_MAP)
_METADATA = _shape(
    "generateName uid resourceVersion generation creationTimestamp deletionTimestamp "
    "deletionGracePeriodSeconds ownerReferences selfLink managedFields",
    name=_TEXT,
    namespace=_TEXT,
    labels=_TEXTS,
    annotations=_TEXTS,
    finalizers=_list_of(_TEXT),
)
_SELECTOR = _shape(
    matchLabels=_TEXTS,
    matchExpressions=_list_of(
        _shape("", "key operator", key=_TEXT, operator=_TEXT, values=_list_of(_TEXT))
    ),
)
_DEFINITION = _shape(
    "conversion preserveUnknownFields",
    "group scope names versions",
    group=_TEXT,
    scope=_TEXT | {"enum": ["Namespaced", "Cluster"]},
    names=_shape(
        "singular shortNames listKind categories", "kind plural", kind=_TEXT, plural=_TEXT
    ),
    versions=_list_of(_MAP | _shape("", "name", name=_TEXT, schema=_shape(openAPIV3Schema=_MAP))),
)


def _workload(more: str) -> Object:
    unchecked = f"minReadySeconds revisionHistoryLimit {more}"
    spec = _shape(
        unchecked, "selector template", selector=_SELECTOR, template=_MAP, replicas=_COUNT
    )
    return _shape("", "spec", spec=spec)


_RBAC = "rbac.authorization.k8s.io"
_ADMISSION = "admissionregistration.k8s.io"
_STATEFUL = (
    "serviceName updateStrategy podManagementPolicy volumeClaimTemplates ordinals "
    "persistentVolumeClaimRetentionPolicy"
)
_STORAGE = (
    "provisioner parameters reclaimPolicy mountOptions allowVolumeExpansion volumeBindingMode "
    "allowedTopologies"
)
_ACCOUNT = "secrets imagePullSecrets automountServiceAccountToken"
_BUDGET = _shape("minAvailable maxUnavailable unhealthyPodEvictionPolicy", selector=_SELECTOR)

NAMESPACE = Kind("", "v1", "Namespace", "namespaces", False, _SPEC)
NODE = Kind("", "v1", "Node", "nodes", False, _SPEC)
POD = Kind("", "v1", "Pod", "pods", True, _SPEC)
CONFIG_MAP = Kind(
    "", "v1", "ConfigMap", "configmaps", True, _shape("binaryData immutable", data=_TEXTS)
)
SECRET = Kind(
    "", "v1", "Secret", "secrets", True, _shape("type immutable", data=_TEXTS, stringData=_TEXTS)
)
BUDGET = Kind(
    "policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets", True, _shape(spec=_BUDGET)
)
DEFINITION = Kind(
    "apiextensions.k8s.io",
    "v1",
    "CustomResourceDefinition",
    "customresourcedefinitions",
    False,
    _shape("", "spec", spec=_DEFINITION),
)


def _kinds(api_version: str, namespaced: bool, **schemas: Object) -> list[Kind]:
    group, _, version = api_version.rpartition("/")
    return [
        Kind(group, version, name, _plural(name.lower()), namespaced, schema)
        for name, schema in schemas.items()
    ]


def _plural(name: str) -> str:
    return f"{name[:-1]}ies" if name[-1] == "y" else f"{name}es" if name[-1] == "s" else f"{name}s"


BUILT_IN = {
    kind.resource: kind
    for kind in (
        *(NAMESPACE, NODE, POD, CONFIG_MAP, SECRET, BUDGET, DEFINITION),
        *_kinds("v1", True, Service=_SPEC, ServiceAccount=_shape(_ACCOUNT)),
        *_kinds("v1", True, PersistentVolumeClaim=_SPEC, ResourceQuota=_SPEC, LimitRange=_SPEC),
        *_kinds("v1", False, PersistentVolume=_SPEC),
        *_kinds("apps/v1", True, Deployment=_workload("strategy paused progressDeadlineSeconds")),
        *_kinds("apps/v1", True, StatefulSet=_workload(_STATEFUL)),
        *_kinds("apps/v1", True, DaemonSet=_workload("updateStrategy")),
        *_kinds("batch/v1", True, Job=_SPEC, CronJob=_SPEC),
        *_kinds("autoscaling/v2", True, HorizontalPodAutoscaler=_SPEC),
        *_kinds("networking.k8s.io/v1", True, Ingress=_SPEC, NetworkPolicy=_SPEC),
        *_kinds("networking.k8s.io/v1", False, IngressClass=_SPEC),
        *_kinds("storage.k8s.io/v1", False, StorageClass=_shape(_STORAGE)),
        *_kinds("scheduling.k8s.io/v1", False, PriorityClass=_MAP),
        *_kinds(f"{_RBAC}/v1", True, Role=_shape("rules"), RoleBinding=_shape("subjects roleRef")),
        *_kinds(f"{_RBAC}/v1", False, ClusterRole=_shape("rules aggregationRule")),
        *_kinds(f"{_RBAC}/v1", False, ClusterRoleBinding=_shape("subjects roleRef")),
        *_kinds(f"{_ADMISSION}/v1", False, MutatingWebhookConfiguration=_shape("webhooks")),
        *_kinds(f"{_ADMISSION}/v1", False, ValidatingWebhookConfiguration=_shape("webhooks")),
    )
}


def defined_by(definition: Object) -> list[Kind]:
    spec = definition["spec"]
    return [
        Kind(
            spec["group"],
            version["name"],
            spec["names"]["kind"],
            spec["names"]["plural"],
            spec["scope"] == "Namespaced",
            (version.get("schema") or {}).get("openAPIV3Schema") or _MAP,
        )
        for version in spec["versions"]
        if version.get("served")
    ]


def check(kind: Kind, document: Object, *, whole: bool) -> None:
    """An applied document may be part of an object, so only a `whole` one has required fields."""
    head = {"apiVersion": _TEXT, "kind": _TEXT, "metadata": _METADATA, "status": _ANYTHING}
    properties = kind.schema.get("properties", {}) | head
    _check(document, kind.schema | {"properties": properties}, "", whole)


def _check(value: Any, schema: Object, path: str, whole: bool) -> None:
    if value is None:
        return
    wanted = schema.get("type", "")
    if not isinstance(value, _TYPES.get(wanted, object)):
        raise _untyped(path, f"expected {wanted}, got {type(value).__name__}")
    if value not in schema.get("enum", [value]):
        raise invalid(path[1:], f"Unsupported value: {value!r}")
    if isinstance(value, list):
        for index, item in enumerate(value):
            _check(item, schema.get("items", _ANYTHING), f"{path}[{index}]", whole)
    elif isinstance(value, dict):
        _check_fields(value, schema, path, whole)
    elif wanted in ("integer", "number"):
        least, most = schema.get("minimum", value), schema.get("maximum", value)
        if not least <= value <= most:
            raise invalid(path[1:], f"Invalid value: {value}: out of range")


def _check_fields(value: Object, schema: Object, path: str, whole: bool) -> None:
    others = schema.get("additionalProperties") or schema.get(_KEEPS_UNKNOWN)
    for key, child in value.items():
        child_schema = schema.get("properties", {}).get(key, others)
        if isinstance(child_schema, dict):
            _check(child, child_schema, f"{path}.{key}", whole)
        elif not child_schema:
            raise _untyped(f"{path}.{key}", "field not declared in schema")
    for key in schema.get("required", ()) if whole else ():
        if value.get(key) is None:
            raise invalid(f"{path}.{key}"[1:], "Required value")


def _untyped(path: str, problem: str) -> ApiError:
    return ApiError(500, "", f"failed to create typed patch object: {path}: {problem}")

"""What tools add to the objects that they print: Helm's hooks, and the server's part of a dump."""

from dataclasses import dataclass
from typing import Any, Literal

from ...sdk.bodies import at

_BEFORE = frozenset({"crd-install", "pre-install", "pre-upgrade"})
_AFTER = frozenset({"post-install", "post-upgrade"})

_ALLOCATED = frozenset({"clusterIP", "clusterIPs", "healthCheckNodePort"})
_OF_THAT_CLUSTER = ("ownerReferences", "finalizers", "deletionGracePeriodSeconds")
_CONTROLLERS_ANNOTATIONS = (
    "deployment.kubernetes.io/",
    "deprecated.daemonset.template.generation",
    "batch.kubernetes.io/job-tracking",
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.kubernetes.io/",
    "volume.beta.kubernetes.io/storage-provisioner",
    "autoscaling.alpha.kubernetes.io/conditions",
    "autoscaling.alpha.kubernetes.io/current-metrics",
)
_JOB_LABELS = tuple(
    prefix + name
    for prefix in ("", "batch.kubernetes.io/")
    for name in ("controller-uid", "job-name")
)
_MADE_BY_CONTROLLERS = ("Pod", "ReplicaSet", "Job", "ControllerRevision", "EndpointSlice")


@dataclass(frozen=True)
class Hook:
    """When Helm would apply an object that is annotated `helm.sh/hook`."""

    events: frozenset[str]
    weight: int

    @property
    def phase(self) -> Literal["before", "after"] | None:
        """None for a hook of a delete, a rollback or a test."""
        return "before" if self.events & _BEFORE else "after" if self.events & _AFTER else None

    def runs_on(self, occasion: Literal["install", "upgrade"]) -> bool:
        return any(event.endswith(f"-{occasion}") for event in self.events)


def hook_of(body: Any) -> Hook | None:
    annotations = at(body, "metadata", "annotations")
    events = str(at(annotations, "helm.sh/hook") or "").lower().replace(",", " ").split()
    if not events:
        return None
    try:
        weight = int(at(annotations, "helm.sh/hook-weight") or 0)
    except (TypeError, ValueError):
        weight = 0  # as in Helm
    return Hook(frozenset(events), weight)


def why_left_out(body: Any) -> str:
    """Why the object is never applied, or nothing."""
    if (hook := hook_of(body)) and not hook.phase:
        return f"it is a Helm hook for {', '.join(sorted(hook.events))}"
    if not _is_dump(body):
        return ""
    kind, owners = body.get("kind"), at(body, "metadata", "ownerReferences")
    for owner in owners if isinstance(owners, list) and kind in _MADE_BY_CONTROLLERS else ():
        if at(owner, "controller"):
            return f"{at(owner, 'kind')} {at(owner, 'name')} makes it"
    in_every_namespace = (kind, at(body, "metadata", "name")) == ("ConfigMap", "kube-root-ca.crt")
    return "the cluster makes it" if in_every_namespace or kind == "Event" else ""


def without_servers_part(body: dict[str, Any]) -> dict[str, Any]:
    """A dump without what belongs to the cluster that it came from. Any other object is kept.

    The uid of an owner, say, is unknown to another cluster, which would delete the object.
    """
    if not _is_dump(body):
        return body
    metadata = without(body["metadata"], _OF_THAT_CLUSTER)
    annotations = metadata.get("annotations") or {}
    metadata["annotations"] = {
        name: value
        for name, value in annotations.items()
        if not name.startswith(_CONTROLLERS_ANNOTATIONS)
    }
    if not isinstance(spec := body.get("spec"), dict):
        return {**body, "metadata": metadata}
    match body["apiVersion"], body["kind"]:
        case "v1", "Service" if spec.get("clusterIP") != "None":
            spec = without(spec, _ALLOCATED)
        case "v1", "PersistentVolumeClaim" if "pv.kubernetes.io/bound-by-controller" in annotations:
            spec = without(spec, ["volumeName"])
        case "v1", "PersistentVolume" if isinstance(spec.get("claimRef"), dict):
            spec = {**spec, "claimRef": without(spec["claimRef"], ["uid", "resourceVersion"])}
        case "batch/v1", "Job" if not spec.get("manualSelector"):
            metadata, spec = _without_job_labels(metadata), without(spec, ["selector"])
            if of_pods := at(spec, "template", "metadata"):
                spec["template"] = {**spec["template"], "metadata": _without_job_labels(of_pods)}
        case _:
            pass
    return {**body, "metadata": metadata, "spec": spec}


def without(mapping: dict[str, Any], names: Any) -> dict[str, Any]:
    return {name: value for name, value in mapping.items() if name not in names}


def _is_dump(body: Any) -> bool:
    return bool(at(body, "metadata", "uid") or at(body, "metadata", "resourceVersion"))


def _without_job_labels(metadata: Any) -> Any:
    if not isinstance(at(metadata, "labels"), dict):
        return metadata
    labels = without(metadata["labels"], _JOB_LABELS)
    return without(metadata, ["labels"]) | ({"labels": labels} if labels else {})

"""Whether an object is ready, by the rules of kstatus or by a condition that the user names."""

from collections.abc import Callable
from typing import Any

from ...sdk.bodies import at
from ...sdk.steps import Broken, Readiness, Ready, Waiting
from .api.server import condition


def readiness(live: Any) -> Readiness:
    if waiting := _unsettled(live):
        return waiting
    if _is(live, "Reconciling"):
        return Waiting(_described(live, "Reconciling"))
    if _is(live, "Stalled"):
        return Broken(_described(live, "Stalled"))
    group = str(live.get("apiVersion")).rpartition("/")[0]
    if rule := _RULES.get((group, live.get("kind"))):
        return rule(live)
    return Waiting(_described(live, "Ready")) if _is(live, "Ready", "False", "Unknown") else Ready()


def has_condition(live: Any, name: str, status: str) -> Readiness:
    if waiting := _unsettled(live):
        return waiting
    found, generation = condition(live, name), at(live, "metadata", "generation")
    if found.get("observedGeneration", generation) != generation:
        return Waiting(f"its condition {name} is about an earlier version")
    if str(found.get("status")).lower() == status.lower():
        return Ready()
    if isinstance(verdict := readiness(live), Broken):
        return verdict
    return Waiting(_described(live, name) if found else f"it has no condition {name} yet")


def _unsettled(live: Any) -> Waiting | None:
    if at(live, "metadata", "deletionTimestamp"):
        return Waiting("it is being deleted")
    observed = at(live, "status", "observedGeneration")
    generation = at(live, "metadata", "generation")
    if None not in (observed, generation) and str(observed) != str(generation):
        return Waiting("its controller has not seen the change")
    return None


def _crd(live: Any) -> Readiness:
    if _is(live, "NamesAccepted", "False"):
        return Broken(_described(live, "NamesAccepted"))
    if _is(live, "Established", "False") and _reason(live, "Established") != "Installing":
        return Broken(_described(live, "Established"))
    return Ready() if _is(live, "Established") else Waiting("it is not Established yet")


def _deployment(live: Any) -> Readiness:
    if _reason(live, "Progressing") == "ProgressDeadlineExceeded":
        return Broken(_described(live, "Progressing"))
    counters = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas")
    if waiting := _counted(live, _replicas(live), *counters):
        return waiting
    # With the largest deadline, which means none, the controller sets no Progressing condition.
    tracked = at(live, "spec", "progressDeadlineSeconds") not in (None, 2**31 - 1)
    if tracked and _reason(live, "Progressing") != "NewReplicaSetAvailable":
        return Waiting("its rollout has not finished")
    return Ready() if _is(live, "Available") else Waiting("it is not Available yet")


def _stateful_set(live: Any) -> Readiness:
    if at(live, "spec", "updateStrategy", "type") == "OnDelete":
        return Ready()
    wanted = _replicas(live)
    if waiting := _counted(live, wanted, "replicas", "readyReplicas"):
        return waiting
    partition = at(live, "spec", "updateStrategy", "rollingUpdate", "partition")
    if partition is not None:
        return _counted(live, wanted - partition, "updatedReplicas") or Ready()
    if at(live, "status", "currentRevision") != at(live, "status", "updateRevision"):
        return Waiting("its rollout has not finished")
    return _counted(live, wanted, "currentReplicas") or Ready()


def _daemon_set(live: Any) -> Readiness:
    if at(live, "status", "observedGeneration") is None:
        return Waiting("its controller has not seen it")
    wanted = at(live, "status", "desiredNumberScheduled") or 0
    counters = (
        "currentNumberScheduled",
        "updatedNumberScheduled",
        "numberAvailable",
        "numberReady",
    )
    return _counted(live, wanted, *counters) or Ready()


def _replica_set(live: Any) -> Readiness:
    counters = ("replicas", "readyReplicas", "availableReplicas")
    return _counted(live, _replicas(live), *counters) or Ready()


def _job(live: Any) -> Readiness:
    if _is(live, "Failed"):
        return Broken(_described(live, "Failed"))
    started = _is(live, "Complete") or _is(live, "Suspended") or at(live, "status", "startTime")
    return Ready() if started else Waiting("it has not started")


def _pod(live: Any) -> Readiness:
    phase = at(live, "status", "phase") or "Pending"
    if phase in ("Succeeded", "Failed") or (phase == "Running" and _is(live, "Ready")):
        return Ready()
    for container in at(live, "status", "containerStatuses") or []:
        if at(container, "state", "waiting", "reason") == "CrashLoopBackOff":
            return Broken(f"container {container.get('name')} is in CrashLoopBackOff")
    # kstatus gives up on an unschedulable pod after 15 s; a new node takes many minutes.
    if _is(live, "PodScheduled", "False"):
        return Waiting(_described(live, "PodScheduled"))
    return Waiting(f"it is {phase} and not Ready")


def _claim(live: Any) -> Readiness:
    return Ready() if at(live, "status", "phase") == "Bound" else Waiting("it is not Bound yet")


def _service(live: Any) -> Readiness:
    pending = at(live, "spec", "type") == "LoadBalancer" and not at(live, "spec", "clusterIP")
    return Waiting("it has no cluster IP yet") if pending else Ready()


_RULES: dict[tuple[str, str], Callable[[Any], Readiness]] = {
    ("apiextensions.k8s.io", "CustomResourceDefinition"): _crd,
    ("apps", "Deployment"): _deployment,
    ("apps", "StatefulSet"): _stateful_set,
    ("apps", "DaemonSet"): _daemon_set,
    ("apps", "ReplicaSet"): _replica_set,
    ("batch", "Job"): _job,
    ("", "Pod"): _pod,
    ("", "PersistentVolumeClaim"): _claim,
    ("", "Service"): _service,
}


def _counted(live: Any, wanted: int, *counters: str) -> Waiting | None:
    for counter in counters:
        actual = at(live, "status", counter) or 0
        # Too many replicas in all are old ones that have yet to go.
        if actual < wanted or (counter == "replicas" and actual > wanted):
            return Waiting(f"{counter} is {actual} of {wanted}")
    return None


def _replicas(live: Any) -> int:
    replicas = at(live, "spec", "replicas")
    return 1 if replicas is None else replicas


def _is(live: Any, name: str, *statuses: str) -> bool:
    return condition(live, name).get("status") in (statuses or ("True",))


def _reason(live: Any, name: str) -> str:
    return condition(live, name).get("reason", "")


def _described(live: Any, name: str) -> str:
    found = condition(live, name)
    detail = " ".join(str(found.get("message") or found.get("reason") or "").split())[:300]
    return f"{name} is {found.get('status')}" + (f" ({detail})" if detail else "")

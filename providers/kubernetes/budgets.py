"""Which PodDisruptionBudget keeps a pod from being evicted, so that a drain can name it."""

from typing import Any

from ...sdk.bodies import at
from ...transport.calls import path
from .api.server import ApiServer, condition


def obstacle(api: ApiServer, pod: Any) -> str:
    """The budget that holds this pod and what to do about it, or "". It is only for wording."""
    if at(pod, "status", "phase") in ("Pending", "Succeeded", "Failed"):
        return ""
    namespace, labels = pod["metadata"]["namespace"], at(pod, "metadata", "labels") or {}
    collection = path("/apis/policy/v1/namespaces/{}/poddisruptionbudgets", namespace)
    listed = at(api.get(collection), "items") or []
    budgets = [budget for budget in listed if selects(at(budget, "spec", "selector"), labels)]
    names = " and ".join(f"{namespace}/{budget['metadata']['name']}" for budget in budgets)
    if len(budgets) > 1:
        return (
            f"PodDisruptionBudgets {names} overlap, which Kubernetes does not support. Change "
            "their selectors, so that the pod has one"
        )
    if not budgets:
        return ""
    status = budgets[0].get("status") or {}
    if status.get("observedGeneration", 0) < budgets[0]["metadata"].get("generation", 0):
        return f"PodDisruptionBudget {names} has not been counted. Check the controller manager"
    healthy, needed = status.get("currentHealthy", 0), status.get("desiredHealthy", 0)
    if condition(pod, "Ready").get("status") != "True":
        cure = "The pod is not ready: repair it, or set `unhealthyPodEvictionPolicy: AlwaysAllow`"
    elif healthy < status.get("expectedPods", 0):
        cure = "Make its other pods ready, or loosen the budget"
    else:
        cure = "Add a replica, or loosen the budget"
    counts = f"{healthy} healthy, needs {needed}"
    return f"PodDisruptionBudget {names} allows no disruption ({counts}). {cure}"


def selects(selector: Any, labels: dict[str, str]) -> bool:
    """An empty selector matches every pod, and a missing one matches none."""
    return (
        selector is not None
        and (selector.get("matchLabels") or {}).items() <= labels.items()
        and all(_holds(rule, labels) for rule in selector.get("matchExpressions") or [])
    )


def _holds(rule: Any, labels: dict[str, str]) -> bool:
    present, listed = rule["key"] in labels, labels.get(rule["key"]) in (rule.get("values") or [])
    outcomes = {"In": listed, "NotIn": not listed, "Exists": present, "DoesNotExist": not present}
    return outcomes.get(rule["operator"], False)

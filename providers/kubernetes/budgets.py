"""Which PodDisruptionBudget keeps a pod from being evicted, so that a drain can name it."""

from typing import Any

from ...sdk.bodies import at
from ...transport.calls import path
from .api.server import ApiServer, condition


def obstacle(api: ApiServer, pod: Any) -> str:
    """Why the API server would refuse this eviction now, or "". The server has the last word."""
    if at(pod, "status", "phase") in ("Pending", "Succeeded", "Failed"):
        return ""
    namespace, labels = pod["metadata"]["namespace"], at(pod, "metadata", "labels") or {}
    collection = path("/apis/policy/v1/namespaces/{}/poddisruptionbudgets", namespace)
    listed = at(api.get(collection), "items") or []
    budgets = [budget for budget in listed if _selects(at(budget, "spec", "selector"), labels)]
    names = " and ".join(f"{namespace}/{budget['metadata']['name']}" for budget in budgets)
    if len(budgets) > 1:
        return f"PodDisruptionBudgets {names} overlap, which Kubernetes does not support"
    if not budgets or at(budgets[0], "status", "disruptionsAllowed"):
        return ""
    healthy = at(budgets[0], "status", "currentHealthy") or 0
    needed = at(budgets[0], "status", "desiredHealthy") or 0
    lenient = at(budgets[0], "spec", "unhealthyPodEvictionPolicy") == "AlwaysAllow"
    if condition(pod, "Ready").get("status") != "True" and (lenient or healthy >= needed > 0):
        return ""
    return f"PodDisruptionBudget {names} allows no disruption ({healthy} healthy, needs {needed})"


def _selects(selector: Any, labels: dict[str, str]) -> bool:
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

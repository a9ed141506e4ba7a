"""PodDisruptionBudgets: what each allows now, and whether a pod may be evicted."""

import math
import re

from ..messages import ApiError
from . import catalog
from .protocol import Object, invalid
from .selectors import selects
from .store import Store, Stored


def check(spec: Object) -> None:
    limits = [spec[key] for key in ("minAvailable", "maxUnavailable") if key in spec]
    if len(limits) > 1 or not all(re.fullmatch(r"[0-9]+%?", str(limit)) for limit in limits):
        raise invalid("spec", "give minAvailable or maxUnavailable, as a number or a percentage")


def recount(store: Store) -> None:
    for budget in store.all(catalog.BUDGET.resource):
        pods = [pod for pod in store.all("pods") if _covers(budget, pod) and not pod.terminating]
        healthy = sum(pod.holds("Ready") for pod in pods)
        if "maxUnavailable" in budget.spec:
            desired = max(0, len(pods) - _number(budget.spec["maxUnavailable"], len(pods)))
        else:
            desired = _number(budget.spec.get("minAvailable", 0), len(pods))
        status = {
            "observedGeneration": budget.metadata["generation"],
            "expectedPods": len(pods),
            "currentHealthy": healthy,
            "desiredHealthy": desired,
            "disruptionsAllowed": max(0, healthy - desired),
        }
        store.amend(budget, status=status)


def require_room(store: Store, pod: Stored) -> None:
    if pod.terminating or pod.document["status"].get("phase") != "Running":
        return
    budgets = [budget for budget in store.all(catalog.BUDGET.resource) if _covers(budget, pod)]
    if len(budgets) > 1:
        raise ApiError(500, "", "This pod has more than one PodDisruptionBudget.")
    for budget in budgets:
        status = budget.document["status"]
        healthy, desired = status["currentHealthy"], status["desiredHealthy"]
        if healthy - pod.holds("Ready") < desired:
            why = (
                f"The disruption budget {budget.key[1]} needs {desired} healthy pods "
                f"and has {healthy} currently"
            )
            raise ApiError(
                429,
                "",
                "Cannot evict pod as it would violate the pod's disruption budget.",
                details={"causes": [{"reason": "DisruptionBudget", "message": why}]},
            )


def _covers(budget: Stored, pod: Stored) -> bool:
    selector = budget.spec.get("selector")
    return budget.key[0] == pod.key[0] and selector is not None and selects(selector, pod)


def _number(limit: int | str, total: int) -> int:
    text = str(limit)
    return math.ceil(int(text[:-1]) * total / 100) if text.endswith("%") else int(text)

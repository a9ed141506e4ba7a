"""What a test or a demo can do inside a cluster, from outside its API."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..iks.controls import named_cluster
from . import catalog
from .nodes import WEB_LABELS
from .store import Stores

if TYPE_CHECKING:
    from ..core import Simulator


def set_disruption_budget(simulator: Simulator, cluster: str, max_unavailable: int) -> None:
    """Guard the pods that nodes start with by a budget named `web`. Zero blocks every drain."""
    with simulator.world() as world:
        spec = {"selector": {"matchLabels": WEB_LABELS}, "maxUnavailable": max_unavailable}
        store = world.service(Stores)[named_cluster(world, cluster)]
        if budget := store.get(catalog.BUDGET.resource, "default", "web"):
            store.amend(budget, spec=spec | {"minAvailable": None})
        else:
            store.seed(catalog.BUDGET, "default", "web", {"spec": spec})

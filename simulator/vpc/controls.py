"""What a test or a demo can do to the VPC service, and ask of it, from outside the API."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from ...errors import Conflict, NotFound
from .balancer_model import Balancer
from .model import Region

if TYPE_CHECKING:
    from ..core import Simulator


def start_maintenance(simulator: Simulator, balancer_id: str, seconds: float = 120) -> None:
    """Make a load balancer busy with no caller involved."""
    with simulator.world() as world:
        balancer = world.things.get(balancer_id)
        if not isinstance(balancer, Balancer):
            raise NotFound(f"The simulator has no load balancer {balancer_id!r}. Give its id.")
        if balancer.state != "active":
            raise Conflict(f"{balancer.name} is {balancer.state}. Wait until it is active.")
        balancer.maintain(seconds)


def cycles(simulator: Simulator) -> Counter[str]:
    """By load balancer id: the slow changes that callers caused, its create and delete included."""
    with simulator.world() as world:
        return world.service(Region).cycles.copy()


def conflicts(simulator: Simulator) -> Counter[str]:
    """By load balancer id: the calls that were refused because it was busy."""
    with simulator.world() as world:
        return world.service(Region).conflicts.copy()

"""Keeps a plan from taking a sleeping cluster for one that has drifted, and so from waking it."""

from collections.abc import Mapping
from typing import Any

from ...sdk.kind import Found
from ...sdk.sleep import parse_sleepers
from ..model.plan import ASLEEP
from .resource_planner import ResourcePlanner


def sleeping_sizes(planner: ResourcePlanner, found: Found, wanted: Mapping[str, Any]) -> set[str]:
    """The attributes to leave as they are, each of which the plan notes.

    Not a size that the stack has edited since it was applied, or that someone has changed by hand.
    """
    names, applied = set[str](), planner.record.spec if planner.record else {}
    for name, size_of in found.sizes.items():
        sleepers = parse_sleepers(planner.builder.owners.sleepers(size_of.cluster_id))
        if not (sleeper := sleepers.get(size_of.key)):
            continue
        live, default = found.attributes.get(name), planner.kind.spec.model_fields[name].default
        edited = planner.record is not None and applied.get(name, default) != wanted[name]
        if sleeper.autoscaled or (not edited and live in (sleeper.size, sleeper.awake_size)):
            names.add(name)
            planner.builder.plan.summary.notes.append(
                f"{planner.address}{ASLEEP} Its {name} stays at {live} until "
                f"`moorage run wake-cluster --cluster {size_of.cluster_id}`."
            )
    return names

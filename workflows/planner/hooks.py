"""Fixes a plan's hooks, so that every worker runs the same ones."""

from collections.abc import Sequence

from ..model.hooks import Hook
from ..model.patterns import matches_cluster
from ..model.plan import Plan


def attach_hooks(plan: Plan, hooks: Sequence[Hook]) -> None:
    """To each operation in a cluster, since one that takes nothing down may yet be amended."""
    expected: dict[str, dict[str, None]] = {}
    for operation in plan.operations:
        operation.hooks = [
            hook
            for hook in hooks
            if any(matches_cluster(each, operation.clusters) for each in hook.clusters or ["*"])
        ]
        for hook in operation.hooks if "replace" in operation.risks else ():
            hook.action_class()  # a missing plug-in must show now, and not in mid-roll
            expected.setdefault(hook.moment, {})[hook.action] = None
    plan.summary.notes += [
        f"{moment.partition('_')[0].capitalize()} any node's drain, it runs {', '.join(actions)}."
        for moment, actions in expected.items()
    ]

"""Puts the steps of an operation's hooks where its drains have marked a place for them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from ...digests import digest
from ...sdk.clusters import locked_clusters
from ...sdk.kind import Place, StepContext, key
from ...sdk.series import HookPoint, tidying
from ...sdk.steps import Effect, Step
from ..model.hooks import HookRun
from .attempt import Attempt


def with_hooks(
    attempt: Attempt, context: StepContext[Any], steps: Iterable[Step]
) -> Iterator[Step]:
    """Without hooks, the series is as if it had no marks."""
    for step in steps:
        if not isinstance(step, HookPoint):
            yield step
        elif attempt.operation.hooks:
            yield from _at(attempt, context, step)


def undo_hooks(attempt: Attempt, context: StepContext[Any]) -> Iterator[Step]:
    for name, run in reversed(attempt.progress.hooks.items()):
        if run.open:
            own = _context(attempt, context, name, run)
            yield from tidying(_as_hook(step, name, run, own) for step in own.spec.undo(own))


def _at(attempt: Attempt, context: StepContext[Any], point: HookPoint) -> Iterator[Step]:
    runs = attempt.progress.hooks
    for number, hook in enumerate(attempt.operation.hooks):
        if hook.moment != point.moment:
            continue
        if (name := f"{point.id}, hook {number}") not in runs:
            runs[name] = HookRun(hook=hook.for_node(_values(context, point)), node=point.node_id)
        own = _context(attempt, context, name, runs[name])
        for step in own.spec.steps(own):
            # The drain's losses: a hook prepares only for what has been agreed to.
            step = _as_hook(step, name, runs[name], own)
            yield replace(step, losses=point.losses, disruption=point.disruption)
    if point.moment == "after_drain" and point.id not in attempt.progress.hooks_passed:
        attempt.progress.hooks_passed.append(point.id)
        for run in runs.values():
            run.open &= run.node != point.node_id


def _values(context: StepContext[Any], point: HookPoint) -> dict[str, str]:
    [(region, name), *_] = locked_clusters(context.place.run_locks)
    node = {"node.id": point.node_id, "node.ip": point.node_ip}
    return node | {"cluster.id": point.cluster_id, "cluster.name": name, "cluster.region": region}


def _context(
    attempt: Attempt, context: StepContext[Any], name: str, run: HookRun
) -> StepContext[Any]:
    action = run.hook.validated()
    return StepContext(
        attempt.cloud.with_connections(attempt.service_connections),
        action,
        Place(key("action", action.name, action.subject())),
        action=action.name,
        memo=run.memo,
        operation_id=f"{context.operation_id}-{digest(name)[:8]}",
    )


def _as_hook(step: Step, name: str, run: HookRun, context: StepContext[Any]) -> Step:
    """What a hook makes or deletes is not the drained resource's to own or to give up."""
    return replace(
        step,
        name=f"{run.hook.moment.replace('_drain', ' draining')} {run.node}: {step.name}",
        id=f"{name}: {step.id}",
        key=step.key or context.place.key,
        effect=Effect.CHANGE,
        losses=None,
    )

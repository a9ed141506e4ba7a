"""The life that a proof leads a kind or an action through, once for each mishap."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any

import httpx

from ...service.runs.models import Run
from ...stacks.loader.loading import load_object
from ...stacks.model import Stack
from ..action import Action
from ..kind import Kind
from ..registry import ACTIONS, KINDS, Registry
from .rig import Rig, private_redis
from .trouble import Mishap, ProofFailed, Trouble

Attributes = Mapping[str, Any]
Count = Callable[[], int]


@dataclass(frozen=True)
class Proof:
    writes: tuple[str, ...]  # the steps that wrote in an undisturbed life, in order
    mishaps: int  # how many answers were lost and workers killed


def _a_hundredth(seconds: float) -> None:
    time.sleep(seconds / 100)


def prove_kind(
    kind: type[Kind[Any]],
    attributes: Attributes,
    *,
    count: Count,
    neighbour: Attributes | None,
    edits: Sequence[Attributes] = (),
    effects: Count | None = None,
    connections: Mapping[str, Attributes] | None = None,
    env: Mapping[str, str] | None = None,
    transport: httpx.BaseTransport | None = None,
    wait: Callable[[float], object] = _a_hundredth,
) -> Proof:
    """Create, edit and destroy a resource four times: undisturbed, with each answer lost, and with
    the worker killed after and before each write. Raises `ProofFailed`.

    `count` asks the service how many such objects it has, without the kind's own code. `effects`
    asks how many writes it has carried out in all, if it can tell; only then may a write that
    arrived be sent again. `neighbour` is laid over `attributes` for a second, similar object, which
    must not be taken for the first; it is None where there can be no second. Each of `edits` is
    laid over the attributes before it.

    `connections` is as in a stack, and `env` has the worker's settings. `transport` carries every
    `Call` in place of the network. `wait` is given the seconds of each of Moorage's waits, of
    which it sleeps a hundredth by default.
    """

    def stack(name: str, values: Attributes) -> Stack:
        return load_object({"stack": name, "resources": {"it": {"kind": kind.name, **values}}}, {})

    with _rig(KINDS, kind, connections, env, transport, wait) as rig:
        tally = _Tally(rig, count, effects)
        other = None if neighbour is None else stack("neighbour", {**attributes, **neighbour})
        if other:
            with tally.stage("creating the neighbour"):
                _succeed(rig, rig.moorage.apply(other))
        for mishap in tally.each_mishap():
            values, before = dict(attributes), count()
            for number, edit in enumerate([{}, *edits]):
                values |= edit
                with tally.stage(f"edit {number}" if number else "the create", mishap):
                    _succeed(rig, rig.moorage.apply(stack("proof", values)))
                    if not (number or kind.preexists):
                        _require_made(count() - before, several=kind.grouped)
                    _require_current(rig, stack("proof", values), "it")
            with tally.stage("the destroy", mishap, must_write=not kind.preexists):
                _succeed(rig, rig.moorage.destroy(stack("proof", values)))
                if (left := count() - before) and not kind.preexists:
                    raise ProofFailed(f"it succeeded, but `count` is off by {left:+}.")
                if rig.moorage.stacks() and not other:
                    raise ProofFailed("it succeeded, but the stack still owns something.")
                if other:
                    _require_current(rig, other, "the neighbour")
        if other:
            with tally.stage("destroying the neighbour", must_write=False):
                _succeed(rig, rig.moorage.destroy(other))
        return tally.proof()


def prove_action(
    action: type[Action],
    params: Attributes,
    *,
    count: Count,
    reset: Callable[[], object] | None = None,
    connections: Mapping[str, Attributes] | None = None,
    env: Mapping[str, str] | None = None,
    transport: httpx.BaseTransport | None = None,
    wait: Callable[[float], object] = _a_hundredth,
) -> Proof:
    """Run an action four times, with the mishaps and the options of `prove_kind`.

    `count` asks the service how often the action's effect has happened. `reset` is called before
    each run, for an action that would find nothing to do a second time.
    """
    with _rig(ACTIONS, action, connections, env, transport, wait) as rig:
        tally = _Tally(rig, count, None)
        for mishap in tally.each_mishap():
            if reset:
                reset()
            with tally.stage("the run", mishap):
                before = count()
                _succeed(rig, rig.moorage.act(action.name, params))
                if count() == before:
                    raise ProofFailed("it succeeded, but `count` did not change.")
        return tally.proof()


@contextmanager
def _rig(
    registry: Registry,
    part: type,
    connections: Mapping[str, Attributes] | None,
    env: Mapping[str, str] | None,
    transport: httpx.BaseTransport | None,
    wait: Callable[[float], object],
) -> Iterator[Rig]:
    with ExitStack() as held:
        held.enter_context(registry.trying(part))
        redis = held.enter_context(private_redis())
        yield held.enter_context(closing(Rig(redis, connections or {}, env or {}, transport, wait)))


class _Tally:
    """Holds each disturbed stage against the same stage undisturbed."""

    def __init__(self, rig: Rig, count: Count, effects: Count | None) -> None:
        self._rig, rig.may_resend = rig, effects is not None
        self._counters = {"count": count} | ({"effects": effects} if effects else {})
        self._undisturbed: dict[tuple[str, str], int] = {}
        self._troubles: list[Trouble] = []

    def each_mishap(self) -> Iterator[Mishap]:
        for mishap in Mishap:
            self._rig.trouble = Trouble(mishap)
            self._troubles.append(self._rig.trouble)
            yield mishap
        self._rig.trouble = Trouble()

    @contextmanager
    def stage(
        self, name: str, mishap: Mishap = Mishap.NONE, *, must_write: bool = True
    ) -> Iterator[None]:
        trouble = self._rig.trouble
        writes = len(trouble.writes)
        before = {label: counter() for label, counter in self._counters.items()}
        try:
            yield
            if must_write and len(trouble.writes) == writes:
                raise ProofFailed(
                    "nothing was written. Either there was nothing to change, or `find` sees an "
                    "effect that is not this write's."
                )
            for label, counter in self._counters.items():
                change = counter() - before[label]
                if change != (usual := self._undisturbed.setdefault((name, label), change)):
                    raise ProofFailed(
                        f"`{label}` changed by {change:+}, and undisturbed by {usual:+}. "
                        "A write took effect twice, or not at all."
                    )
        except ProofFailed as failure:
            raise ProofFailed(f"In {name}, {mishap}: {failure}") from None

    def proof(self) -> Proof:
        calm, *disturbed = self._troubles
        return Proof(tuple(calm.writes), sum(each.strikes for each in disturbed))


def _succeed(rig: Rig, run: Run) -> None:
    run = rig.finish(run)
    if run.state != "succeeded":
        raise ProofFailed(
            f"the run {'failed' if run.state == 'failed' else 'stopped'}: {run.error}"
        )
    if step := next(iter(rig.trouble.withheld.values()), None):
        raise ProofFailed(f"the write of '{step}' never went out, yet `find` saw its effect.")


def _require_made(made: int, *, several: bool) -> None:
    if made < 1 or (made > 1 and not several):
        raise ProofFailed(f"it succeeded, but `count` changed by {made:+}, and not by +1.")


def _require_current(rig: Rig, stack: Stack, name: str) -> None:
    plan = rig.finish(rig.moorage.apply(stack, dry_run=True))
    if plan.error or plan.operations:
        work = plan.error or "; ".join(f"{op.action} {op.summary}" for op in plan.operations)
        raise ProofFailed(f"a new plan for {name} should find nothing to do, and says: {work}")

"""Building a long series of steps, in which the engine takes each id only once."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeVar, cast

from .steps import Broken, Readiness, Ready, Step, Waiting

M = TypeVar("M", bound=Mapping[str, object])


Moment = Literal["before_drain", "after_drain"]


@dataclass(frozen=True, kw_only=True)
class HookPoint(Step):
    """No work of its own. The engine puts the steps of the service's hooks in its place."""

    moment: Moment
    cluster_id: str
    node_id: str
    node_ip: str


def hook_points(moment: Moment, cluster_id: str, nodes: Mapping[str, str]) -> Iterator[Step]:
    """`nodes` maps the id of each to its address."""
    for id, ip in sorted(nodes.items()):
        yield HookPoint(
            name=f"{moment} {id}", moment=moment, cluster_id=cluster_id, node_id=id, node_ip=ip
        )


def section(memo: Mapping[str, object], name: str, initial: M) -> M:
    """A memo within a memo, for steps that run several times, each time with its own records."""
    return cast("dict[str, M]", memo).setdefault(name, initial)


def together(name: str, parts: Callable[[], Iterable[Step]], **options: Any) -> Step:
    """One step for many independent ones, whose writes are sent concurrently.

    Each part is `idempotent` and has a `key` of its own. Only creates and deletes are guarded
    against reads that lag. `parts` may read, and must go on giving a part whose write has been
    sent. A part that waits holds up no other. The times in `options` count; those of the parts
    do not.
    """
    listed = cache(lambda: list(parts()))

    def progress() -> Readiness:
        unmet = [v for part in listed() if not isinstance(v := part.readiness(), Ready)]
        if broken := next((v for v in unmet if isinstance(v, Broken)), None):
            return broken
        more = f" (and {len(unmet) - 1} more)" if unmet[1:] else ""
        return Waiting(unmet[0].text + more) if unmet else Ready()

    return Step(name=name, parts=listed, progress=progress, idempotent=True, **options)


def numbered(steps: Iterable[Step]) -> Iterator[Step]:
    """Tells apart the steps that share an id: a long upgrade drains a node twice."""
    seen: Counter[str] = Counter()
    for step in steps:
        seen[step.id] += 1
        yield step if seen[step.id] == 1 else step.renamed(suffix=f" #{seen[step.id]}")


def sent_again_on_resume(step: Step, memo: dict[str, int]) -> Step:
    """For a write whose failure leaves nothing to repair, so that `resume` should send it again.

    Each failure is counted in the memo. The count is part of the step's id, so after a failure
    the engine finds a new step in its place.
    """
    failures = failures_of(step, memo)

    def count_failure(readiness: Readiness) -> Readiness:
        if isinstance(readiness, Broken):
            memo[_counter(step)] = failures + 1
        return readiness

    attempt = f" (attempt {failures + 1})" if failures else ""
    return step.renamed(suffix=attempt).after_progress(count_failure)


def failures_of(step: Step, memo: dict[str, int]) -> int:
    return memo.get(_counter(step), 0)


def _counter(step: Step) -> str:
    return f"failures to {step.id}"


def tidying(steps: Iterable[Step]) -> Iterator[Step]:
    """An `undo` series, under ids that no finished step can have."""
    return numbered(step.renamed("tidy up: ") for step in steps)

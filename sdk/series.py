"""Running steps again in one operation, where the engine takes each id only once."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from .steps import Broken, Readiness, Step


def numbered(steps: Iterable[Step]) -> Iterator[Step]:
    """Tells apart the steps that share an id: a long upgrade drains a worker twice."""
    seen: Counter[str] = Counter()
    for step in steps:
        seen[step.id] += 1
        yield step if seen[step.id] == 1 else step.renamed(suffix=f" #{seen[step.id]}")


def sent_again_on_resume(step: Step, memo: dict[str, Any]) -> Step:
    """For a write whose failure leaves nothing to repair. It then comes back as a new step."""
    failures = failures_of(step, memo)

    def progress() -> Readiness:
        assert step.progress
        if isinstance(verdict := step.progress(), Broken):
            memo[_counter(step)] = failures + 1
        return verdict

    attempt = f" (attempt {failures + 1})" if failures else ""
    return replace(step.renamed(suffix=attempt), progress=progress)


def failures_of(step: Step, memo: dict[str, Any]) -> int:
    return memo.get(_counter(step), 0)


def _counter(step: Step) -> str:
    return f"failures to {step.id}"


def tidying(steps: Iterable[Step]) -> Iterator[Step]:
    """An `undo` series, under ids that no finished step can have."""
    return numbered(step.renamed("tidy up: ") for step in steps)

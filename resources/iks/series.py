"""Running steps again in one operation, where the engine takes each name only once."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from ..steps import Broken, Progress, Step


def numbered(steps: Iterable[Step]) -> Iterator[Step]:
    """Tells apart the steps that share a name: a long upgrade drains a worker twice."""
    seen: Counter[str] = Counter()
    for step in steps:
        seen[step.name] += 1
        yield (
            step if seen[step.name] == 1 else replace(step, name=f"{step.name} #{seen[step.name]}")
        )


def sent_again_on_resume(step: Step, memo: dict[str, Any]) -> Step:
    """For a write whose failure leaves nothing to repair. It then comes back as a new step."""
    failures = failures_of(step, memo)

    def progress() -> Progress:
        assert step.progress
        if isinstance(verdict := step.progress(), Broken):
            memo[_counter(step)] = failures + 1
        return verdict

    attempt = f" (attempt {failures + 1})" if failures else ""
    return replace(step, name=step.name + attempt, progress=progress)


def failures_of(step: Step, memo: dict[str, Any]) -> int:
    return memo.get(_counter(step), 0)


def _counter(step: Step) -> str:
    return f"failures to {step.name}"


def tidying(steps: Iterable[Step]) -> Iterator[Step]:
    """An `undo` series, under names that no finished step can have."""
    return numbered(replace(step, name=f"tidy up: {step.name}") for step in steps)

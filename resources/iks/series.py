"""Joining step series that were each written to run once in an operation."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..steps import Step


def numbered(steps: Iterable[Step]) -> Iterator[Step]:
    """The engine skips a name that it has done, but a long upgrade drains a worker twice."""
    seen: Counter[str] = Counter()
    for step in steps:
        seen[step.name] += 1
        yield (
            step if seen[step.name] == 1 else replace(step, name=f"{step.name} #{seen[step.name]}")
        )


def tidying(steps: Iterable[Step]) -> Iterator[Step]:
    """An `undo` series, under names that no finished step can have."""
    return numbered(replace(step, name=f"tidy up: {step.name}") for step in steps)

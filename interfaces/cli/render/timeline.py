"""A run as a Gantt chart, with the chain of operations that decided its length."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from ....service.runs.models import Operation, Run
from .text import count, duration, line, state

WIDEST = 160
WIDTH_IN_A_LOG = 110
# In a longer run, only the critical path shows its steps.
MOST_OPERATIONS_WITH_STEPS = 40


@dataclass(frozen=True)
class _Row:
    label: str
    start: datetime
    end: datetime
    glyph: str
    style: str


def critical_path(operations: Sequence[Operation], now: datetime) -> list[int]:
    """Back from the operation that ended last, each time to the one that it waited for longest."""
    path: list[int] = []
    candidates = range(len(operations))
    while begun := [n for n in candidates if operations[n].started_at]:
        path.append(max(begun, key=lambda n: operations[n].ended_at or now))
        candidates = operations[path[-1]].needs
    return path[::-1]


class Timeline:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._now = run.stopped_at or datetime.now(UTC)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        run = self._run
        yield line((f"Run {run.id}: {run.action} {run.subject}  ", "bold"), state(run.state))
        path = critical_path(run.operations, self._now)
        if not path:
            yield line("No operation has begun.")
            return
        glyphs = "#=-" if options.ascii_only else "█░─"
        rows = self._rows(set(path), glyphs)
        width = (
            options.max_width
            if options.max_width <= WIDEST
            else (WIDEST if console.is_terminal else WIDTH_IN_A_LOG)
        )
        yield _chart(rows, width, ascii_only=options.ascii_only)
        yield line(
            ("* " + glyphs[0], "yellow"),
            f" critical path   {glyphs[1]} other operation   {glyphs[2]} step",
        )
        yield line("Critical path: ", " > ".join(run.operations[n].resource for n in path))
        if unbegun := sum(not op.started_at for op in run.operations):
            yield line(f"Not begun: {count(unbegun, 'operation')}.")

    def _rows(self, critical: set[int], glyphs: str) -> list[_Row]:
        begun = [
            (op.started_at, n, op) for n, op in enumerate(self._run.operations) if op.started_at
        ]
        rows = []
        for start, number, op in sorted(begun, key=lambda each: each[:2]):
            end, on_path = op.ended_at or self._now, number in critical
            mark, glyph, style = ("*", glyphs[0], "yellow") if on_path else (" ", glyphs[1], "")
            label = f"{mark} {op.resource}" + ("" if op.state == "succeeded" else f" ({op.state})")
            rows.append(_Row(label, start, end, glyph, "red" if op.state == "failed" else style))
            if on_path or len(begun) <= MOST_OPERATIONS_WITH_STEPS:
                rows += (
                    _Row(
                        f"    {step.name}", step.started_at, step.ended_at or end, glyphs[2], "dim"
                    )
                    for step in op.steps
                )
        return rows


def _chart(rows: list[_Row], width: int, *, ascii_only: bool) -> Table:
    origin = rows[0].start  # hours spent waiting for approval would squeeze the bars
    total = max(max((row.end - origin).total_seconds() for row in rows), 0.001)
    labels = min(max(line(row.label).cell_len for row in rows), width * 9 // 20)
    cells = max(width - labels - 10, 10)

    def bar(row: _Row) -> Text:
        first, last = (
            round((t - origin).total_seconds() / total * cells) for t in (row.start, row.end)
        )
        first = min(max(first, 0), cells - 1)
        return line(" " * first, (row.glyph * max(last - first, 1), row.style))

    middle, end = _length(total / 2), _length(total)
    axis = "0".ljust((cells - len(middle)) // 2) + middle
    chart = Table(box=None, pad_edge=False, header_style="bold")
    chart.add_column(
        "  Operation", width=labels, no_wrap=True, overflow="crop" if ascii_only else "ellipsis"
    )
    chart.add_column("Took", width=6, justify="right", no_wrap=True)
    chart.add_column(axis + end.rjust(cells - len(axis)), width=cells, no_wrap=True)
    for row in rows:
        took = _length((row.end - row.start).total_seconds())
        chart.add_row(line((row.label, row.style)), took, bar(row))
    return chart


def _length(seconds: float) -> str:
    return f"{max(seconds, 0):.1f}s" if seconds < 10 else duration(seconds)

"""A moving run: a live table on a terminal, and one line for each change anywhere else."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.live import Live
from rich.table import Table
from rich.text import Text

from ....service.runs.models import Operation, Run
from . import output
from .plan_view import mark
from .rollout_view import grid
from .text import elapsed, line, state

# When not all rows fit, these get the room first.
_URGENCY = ("failed", "paused", "running", "pending", "cancelled", "succeeded")
_ROWS_AROUND_THE_TABLE = 5


class Lines:
    """Says each change of state, and each wait that lasts."""

    def __init__(self) -> None:
        self._seen: dict[int | None, tuple[str, str]] = {}
        self._said: dict[int | None, tuple[str, str]] = {}

    def say(self, shown: RenderableType) -> None:
        output.say(shown)

    def update(self, run: Run) -> None:
        if not run.stopped:
            self._report(None, f"run {run.id} {run.state}", run.detail)
        for number, op in enumerate(run.operations):
            if op.started_at:
                took = f" after {elapsed(op.started_at, op.ended_at)}" if op.ended_at else ""
                # Why a run has stopped is said once, at its end.
                detail = "" if run.stopped and op.state in ("paused", "failed") else op.detail
                self._report(number, f"{op.resource}: {op.action} {op.state}{took}", detail)

    def _report(self, operation: int | None, what: str, detail: str) -> None:
        status, said = (what, detail), self._said.get(operation)
        lasting = self._seen.get(operation) == status
        self._seen[operation] = status
        if status != said and (lasting or not said or said[0] != what):
            self._said[operation] = status
            text = f"{datetime.now():%H:%M:%S} {what}{': ' if detail else ''}{detail}"
            output.say(text.replace("\n", " "))


class LiveTable:
    def __init__(self, live: Live) -> None:
        self._live = live
        self.last: Run | None = None

    def say(self, shown: RenderableType) -> None:
        self._live.console.print(shown, soft_wrap=True)

    def update(self, run: Run) -> None:
        self.last = run
        self._live.update(Board(run), refresh=True)


class Board:
    """As many operations as the terminal has rows for, the most urgent first to get one."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        run = self._run
        now = (run.stopped and run.stopped_at) or datetime.now(UTC)
        room = max(console.height - _ROWS_AROUND_THE_TABLE, 3)
        if run.stages:
            yield Group(_heading(run, now), *grid(run, now, room))
            return
        by_urgency = sorted(enumerate(run.operations), key=lambda op: _URGENCY.index(op[1].state))
        shown = [op for _, op in sorted(by_urgency[:room], key=lambda op: op[0])]
        hidden = Counter(op.state for _, op in by_urgency[room:])
        parts: list[RenderableType] = [_heading(run, now)]
        if shown:
            parts.append(_table(shown, now, options.max_width))
        if hidden:
            more = ", ".join(f"{number:,} {name}" for name, number in hidden.items())
            parts.append(line((f"and {hidden.total():,} more: {more}", "dim")))
        yield Group(*parts)


def _heading(run: Run, now: datetime) -> Text:
    done = f"  {run.operations_done:,} of {run.operations_total:,} done" if run.operations else ""
    detail = "watching its last writes" if run.settling else run.detail
    return line(
        (f"{run.action} {run.subject}  ", "bold"),
        state(run.state),
        f"{done}  {elapsed(run.created_at, now)}  ",
        (run.id, "dim"),
        f"  {detail}" if detail else "",
    )


def _table(operations: list[Operation], now: datetime, width: int) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold", expand=True)
    table.add_column("Resource", no_wrap=True, max_width=width * 2 // 5)
    table.add_column("State", no_wrap=True)
    table.add_column("Time", no_wrap=True, justify="right")
    table.add_column("Detail", no_wrap=True, ratio=1)
    for op in operations:
        took = elapsed(op.started_at, op.ended_at or now)
        detail = (op.detail, "dim" if op.state == "pending" else "")
        resource = line(mark(op.action), " ", op.resource)
        table.add_row(resource, line(state(op.state)), took, line(detail))
    return table


@contextmanager
def progress() -> Iterator[Lines | LiveTable]:
    console = output.console()
    if not (console.file.isatty() and console.is_interactive):
        yield Lines()
        return
    live = Live(
        console=console, auto_refresh=False, transient=True, redirect_stderr=sys.stderr.isatty()
    )
    table = LiveTable(live)
    try:
        with live:
            yield table
    finally:
        if table.last and table.last.operations:
            console.print(Board(table.last))

"""A moving run: a live table on a terminal, and one line for each change anywhere else."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.live import Live
from rich.table import Table
from rich.text import Text

from ...service.models import Operation, Run
from . import output
from .drawing import elapsed, line, state

# When not all rows fit, these get the room first.
_URGENCY = ("failed", "paused", "running", "pending", "cancelled", "succeeded")
_ROWS_AROUND_THE_TABLE = 5


class Lines:
    """Also the base of the live table, which is told the same things."""

    def __init__(self) -> None:
        self._said: dict[object, tuple[str, str]] = {}

    def say(self, shown: RenderableType) -> None:
        output.say(shown)

    def update(self, run: Run) -> None:
        now = datetime.now(UTC)
        if not run.stopped and self._is_news("run", run.state, run.detail):
            self._print(now, f"run {run.id} {run.state}", run.detail)
        for number, op in enumerate(run.operations):
            if op.state != "pending" and self._is_news(number, op.state, op.detail):
                took = f" after {elapsed(op.started_at, op.ended_at)}" if op.ended_at else ""
                took = took if op.started_at else ""
                self._print(now, f"{op.resource} {op.action} {op.state}{took}", op.detail)

    def _is_news(self, subject: object, *status: str) -> bool:
        before, self._said[subject] = self._said.get(subject), (status[0], status[1])
        return before != status

    def _print(self, now: datetime, what: str, detail: str) -> None:
        text = f"{now.astimezone():%H:%M:%S} {what}{': ' if detail else ''}{detail}"
        output.say(text.replace("\n", " "))


class LiveTable(Lines):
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

    def __init__(self, run: Run, now: Callable[[], datetime] = lambda: datetime.now(UTC)) -> None:
        self._run, self._now = run, now

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        run = self._run
        now = self._now() if run.settling else run.stopped_at or self._now()
        room = max(console.height - _ROWS_AROUND_THE_TABLE, 3)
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
        (f"{run.action} {run.stack or run.cluster}  ", "bold"),
        state(run.state),
        f"{done}  {elapsed(run.created_at, now)}  ",
        (run.id, "dim"),
        f"  {detail}" if detail else "",
    )


def _table(operations: list[Operation], now: datetime, width: int) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold", expand=True)
    table.add_column("Resource", no_wrap=True, max_width=width * 3 // 8)
    table.add_column("State", no_wrap=True)
    table.add_column("Time", no_wrap=True, justify="right")
    table.add_column("Detail", no_wrap=True, ratio=1)
    for op in operations:
        took = elapsed(op.started_at, op.ended_at or now)
        name, style = state(op.state)
        shown = (op.action if op.kind and op.state == "running" else name, style)
        detail = (op.detail, "dim" if op.state == "pending" else "")
        table.add_row(line(op.resource), line(shown), took, line(detail))
    return table


@contextmanager
def progress() -> Iterator[Lines]:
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

"""Styled lines and tables, built so that users' and the cloud's text stays text."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from .output import plain

Part = str | tuple[str, str]  # text, or text and its style

_STATE_STYLES = {
    "succeeded": "green",
    "failed": "red",
    "paused": "yellow",
    "awaiting_approval": "yellow",
    "running": "cyan",
    "soaking": "cyan",
    "current": "dim",
    "skipped": "magenta",
    "pending": "dim",
    "cancelled": "magenta",
}


def line(*parts: Part) -> Text:
    text = Text()
    for part in parts:
        words, style = (part, "") if isinstance(part, str) else part
        text.append(plain(words).replace("\n", "\\n"), style)
    return text


def table(headers: Sequence[str], rows: Iterable[Sequence[Part]]) -> Table:
    """On a narrow terminal the last column gives way first, so that ids can still be copied."""
    drawn = Table(box=None, pad_edge=False, header_style="bold")
    for header in headers:
        drawn.add_column(header, overflow="fold")
    drawn.columns[0].no_wrap = True
    for row in rows:
        drawn.add_row(*map(line, row))
    return drawn


def print_to(console: Console, shown: RenderableType) -> None:
    if isinstance(shown, Text):
        console.print(shown, soft_wrap=True)  # a command or an id must not be broken in two
        return
    with console.capture() as captured:
        console.print(shown)
    # Tables pad every row to the longest.
    console.file.writelines(f"{row.rstrip()}\n" for row in captured.get().splitlines())
    console.file.flush()


def state(name: str) -> tuple[str, str]:
    return name.replace("_", " "), _STATE_STYLES.get(name, "")


def value(data: Any) -> str:
    return json.dumps(data, ensure_ascii=False)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def moment(when: datetime) -> str:
    return when.astimezone().strftime("%Y-%m-%d %H:%M:%S")


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(max(seconds, 0)), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def elapsed(start: datetime | None, end: datetime) -> str:
    return duration((end - start).total_seconds()) if start else ""

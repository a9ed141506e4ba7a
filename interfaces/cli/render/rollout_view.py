"""A rollout as stages by clusters: its plan, and how it stands."""

from collections.abc import Iterator
from datetime import datetime

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from ....service.rollouts.wording import tally
from ....service.runs.models import ClusterView, Run, StageView
from .text import count, elapsed, line, state

# A character for each, so that they differ without colour too.
_MARKS = {
    "succeeded": "#",
    "current": "=",
    "running": ">",
    "queued": "~",
    "pending": ".",
    "paused": "!",
    "awaiting_approval": "?",
    "failed": "x",
    "skipped": "-",
    "cancelled": "-",
}
_URGENCY = ("failed", "paused", "awaiting_approval", "running", "queued")
_MOST_MARKS = 50
_MOST_CURRENT = 20


def stage_heading(stage: StageView) -> Text:
    """For a plan."""
    todo = len(stage.clusters) - stage.counts.get("current", 0)
    accounts = ", ".join(sorted({each.account for each in stage.clusters}))
    terms = (
        f"{count(todo, 'cluster')} in account {accounts}; {stage.terms}"
        if todo
        else "nothing to do"
    )
    return line((f"Stage {stage.name}", "bold"), f": {terms}")


def current_clusters(stage: StageView) -> Iterator[Text]:
    if names := [each.label for each in stage.clusters if each.state == "current"]:
        more = f" and {len(names) - _MOST_CURRENT} more" if names[_MOST_CURRENT:] else ""
        yield line((f"  = current, so skipped: {', '.join(names[:_MOST_CURRENT])}{more}", "dim"))


def grid(run: Run, now: datetime, rows: int | None = None) -> Iterator[RenderableType]:
    """A line for each stage, then one for each cluster: with `rows`, only the most urgent."""
    stages = Table(box=None, pad_edge=False, header_style="bold")
    for header in ("Stage", "State", "Clusters", "Detail"):
        stages.add_column(header, no_wrap=header != "Detail" or rows is not None)
    for stage in run.stages:
        detail = "; ".join(filter(None, (tally(stage), stage.detail)))
        stages.add_row(line(stage.name), line(state(stage.state)), _marks(stage), line(detail))
    yield stages
    cells = [(stage.name, each) for stage in run.stages for each in stage.clusters]
    if rows is not None:
        urgent = (cell for cell in cells if cell[1].state in _URGENCY)
        cells = sorted(urgent, key=lambda cell: _URGENCY.index(cell[1].state))
        cells = cells[: max(rows - len(run.stages) - 2, 1)]
    if cells:
        yield line()
        yield _clusters(cells, now, one_line=rows is not None)


def _marks(stage: StageView) -> Text:
    """In a large stage, each mark stands for several clusters, and shows the most urgent."""
    order, states = [*_URGENCY, "pending", *_MARKS], [each.state for each in stage.clusters]
    share = -(-len(states) // _MOST_MARKS) or 1
    groups = (states[first : first + share] for first in range(0, len(states), share))
    shown = (min(group, key=order.index) for group in groups)
    return line(*((_MARKS[each], state(each)[1]) for each in shown))


def _clusters(cells: list[tuple[str, ClusterView]], now: datetime, one_line: bool) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold", expand=one_line)
    for header in ("Cluster", "Stage", "State", "Time", "Run"):
        table.add_column(header, no_wrap=True)
    table.add_column("Detail", no_wrap=one_line, ratio=1 if one_line else None)
    for stage, each in cells:
        took = elapsed(each.started_at, each.ended_at or now)
        row = (each.label, stage, state(each.state), took, each.run or "", each.detail)
        table.add_row(*map(line, row))
    return table

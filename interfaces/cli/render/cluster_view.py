"""Clusters as tables and as CSV, and the progress of reading them."""

import csv
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress

from ....service.inventory import asking
from ....service.inventory.models import ClusterStatus
from ....service.inventory.wording import state_of, version_of, work_in
from . import output
from .text import Part, line, table

_SECONDS_BETWEEN_LINES = 2.0
_CLUSTER_COLUMNS = (
    *("name", "id", "account", "region", "infrastructure", "version", "patch", "end_of_support"),
    *("state", "asleep", "workers", "outdated", "unhealthy", "stacks", "runs", "tags", "error"),
)
_WORKER_COLUMNS = (
    *("id", "pool", "zone", "address", "version", "target_version"),
    *("state", "outdated", "unhealthy", "message"),
)


def say_fleet(rows: Sequence[ClusterStatus]) -> None:
    cells = [_cells(row) for row in rows]
    # A column that nothing is said in would only take room from the others.
    headers = [name for name in cells[0] if any(each[name] for each in cells)]
    output.say(table(headers, ([each[name] for name in headers] for each in cells)))


def _cells(row: ClusterStatus) -> dict[str, Part]:
    ends = row.end_of_support
    return {
        "Name": row.name or "?",
        "Account": row.account,
        "Region": row.region,
        "Version": version_of(row),
        "Support ends": (str(ends), "red" if ends < date.today() else "") if ends else "",
        "State": (f"{row.state} (not read)".lstrip(), "red") if row.error else state_of(row),
        "Workers": _number(row.workers),
        "Outdated": _number(row.outdated, "yellow"),
        "Unhealthy": _number(row.unhealthy, "red"),
        "Stacks": ", ".join(row.stacks),
        "Tags": ", ".join(row.tags or ()),
        "Runs": work_in(row),
    }


def _number(number: int | None, style: str = "") -> Part:
    return "?" if number is None else (str(number), style if number else "")


def say_cluster(row: ClusterStatus) -> None:
    say_fleet([row])
    if row.id:
        output.say("", line(f"Id {row.id}, on {row.infrastructure} infrastructure"))
    if row.pools:
        pools = (
            (
                pool.name,
                pool.flavor,
                f"{pool.size}{', autoscaled' if pool.autoscaled else ''}",
                ", ".join(pool.zones),
                pool.operating_system,
                pool.stack or "",
            )
            for pool in row.pools
        )
        output.say("", table(("Pool", "Flavor", "Per zone", "Zones", "System", "Stack"), pools))
    if row.nodes:
        workers = (
            (
                node.id,
                node.pool,
                node.zone,
                node.address,
                (f"{node.version} (outdated)", "yellow") if node.outdated else node.version,
                (f"{node.state}: {node.message}", "red") if node.unhealthy else node.state,
            )
            for node in row.nodes
        )
        output.say("", table(("Worker", "Pool", "Zone", "Address", "Version", "State"), workers))


def write_csv(rows: Sequence[ClusterStatus], *, of_workers: bool) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    if of_workers:
        writer.writerow(("cluster", "account", "region", *_WORKER_COLUMNS))
        records = (
            (row.name, row.account, row.region, *(getattr(node, n) for n in _WORKER_COLUMNS))
            for row in rows
            for node in row.nodes or ()
        )
    else:
        writer.writerow(_CLUSTER_COLUMNS)
        shown = (dict(row) | {"runs": [run.id for run in row.runs]} for row in rows)
        records = ([each[name] for name in _CLUSTER_COLUMNS] for each in shown)
    writer.writerows(map(_csv_cell, record) for record in records)


def _csv_cell(value: object) -> str:
    """A spreadsheet would run text that starts like a formula. A quote keeps it text."""
    if isinstance(value, bool):
        return str(value).lower()
    text = ";".join(value) if isinstance(value, list) else "" if value is None else str(value)
    text = output.plain(text).replace("\n", " ")
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


@contextmanager
def showing_progress() -> Iterator[asking.Progress]:
    """On standard error: a bar on a terminal, and otherwise a line now and then."""
    if not sys.stderr.isatty():
        yield _ProgressLines().update
        return
    columns = ("Reading clusters", BarColumn(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda read, total: bar.update(task, completed=read, total=total or None)


class _ProgressLines:
    def __init__(self) -> None:
        self._said_at, self._said = time.monotonic(), (0, 0)

    def update(self, read: int, total: int) -> None:
        if (
            time.monotonic() - self._said_at > _SECONDS_BETWEEN_LINES
            and (read, total) != self._said
        ):
            self._said_at, self._said = time.monotonic(), (read, total)
            output.note(f"Read {read} of {total} clusters")

"""`backup` and `restore`."""

from pathlib import Path
from typing import Annotated

import typer

from .....service.admin import backup as backups
from ...connection import connected
from ...options import Json
from ...render import output
from ...render.drawing import count, moment

File = Annotated[Path, typer.Argument(metavar="FILE", show_default=False, readable=False)]
# Scripts give --yes to every command that changes something.
Unasked = Annotated[bool, typer.Option("--yes", "-y", hidden=True)]


def backup(file: File, _yes: Unasked = False, _json: Json = False) -> None:
    """Write the whole ledger, as it stands at one moment, to a file that only you can read."""
    with connected() as connection:
        done = backups.back_up(connection.service.store, file)
    output.result(done, f"Wrote {_contents(done)} to {file}.")


def restore(
    file: File,
    replace: Annotated[
        bool, typer.Option("--replace", help="Discard the runs and ownership that are there.")
    ] = False,
    _yes: Unasked = False,
    _json: Json = False,
) -> None:
    """Load a backup into an empty ledger. Unfinished runs come back paused."""
    with connected() as connection:
        service = connection.service
        done = backups.restore(service.store, file, service.caller, replace=replace)
    output.result(
        done,
        f"Restored {_contents(done)}, as of {moment(done.taken_at)}.",
        *(
            f"Run {run} is paused. See `moorage show {run}`, then resume or cancel it."
            for run in done.paused
        ),
        "What was made since then is not owned. `moorage plan` says how to adopt it.",
    )


def _contents(done: backups.BackedUp) -> str:
    return f"{count(done.runs, 'run')} and {count(done.resources, 'owned resource')}"

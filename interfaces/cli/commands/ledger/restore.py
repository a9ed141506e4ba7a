from typing import Annotated

import typer

from .....service.admin import backup as backups
from ...connection import connected
from ...options import BackupFile, Json, Unasked
from ...render import output
from ...render.text import moment
from .backup import contents


def restore(
    file: BackupFile,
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
        f"Restored {contents(done)}, as of {moment(done.taken_at)}.",
        *(
            f"Run {run} is paused. See `moorage show {run}`, then resume or cancel it."
            for run in done.paused
        ),
        "What was made since then is not owned. `moorage plan` says how to adopt it.",
    )

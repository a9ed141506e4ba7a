from typing import Annotated

import typer

from .....service.runs.models import RunState
from .....service.runs.stranding import why_stranded, with_stranding
from ...connection import connected
from ...options import Json, OnlyAccount
from ...render import output
from ...render.run_view import runs_table


def runs(
    subject: Annotated[
        str | None,
        typer.Option("--stack", "--cluster", metavar="NAME", help="Only this stack or cluster."),
    ] = None,
    account: OnlyAccount = None,
    state: Annotated[RunState | None, typer.Option(help="Only runs in this state.")] = None,
    before: Annotated[str | None, typer.Option(metavar="RUN", help="Only older runs.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=100_000, metavar="N", help="At most N.")] = 20,
    _json: Json = False,
) -> None:
    """List runs, newest first."""
    with connected() as connection:
        found = connection.service.runs(
            subject=subject, account=account, state=state, before=before, limit=limit
        )
        found = [with_stranding(connection.service, run) for run in found]
    output.result(found, runs_table(found) if found else "No runs.")
    for why in dict.fromkeys(filter(None, map(why_stranded, found))):
        output.warn(why)

from typing import Annotated

import typer

from ...connection import connected
from ...follow import leave_going
from ...options import Json, RunId, Unasked
from ...render import output
from ...render.run_view import report


def override(
    run_id: RunId,
    lasts: Annotated[str, typer.Option("--for", metavar="DURATION", help="Such as 2h.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It goes on the record.")],
    _yes: Unasked = False,
    _json: Json = False,
) -> None:
    """Lift a run's window and freezes for a while. Its health checks still hold."""
    with connected() as connection:
        run = connection.service.override(run_id, lasts, reason)
        output.say(f"The window and freezes of run {run.id} are lifted for {lasts}.")
        connection.find_worker(run)
        leave_going(connection, run)
        report(run)

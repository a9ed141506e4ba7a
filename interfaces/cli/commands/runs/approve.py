from typing import Annotated

import typer

from .....errors import Conflict
from .....service.runs.wording import in_place
from ...connection import connected
from ...follow import leave_going
from ...options import Json, RunId, Yes
from ...prompts import confirm, on_a_terminal
from ...render import output
from ...render.plan_view import plan_lines
from ...render.run_view import report


def approve(
    run_id: RunId,
    plan_hash: Annotated[
        str | None,
        typer.Option("--plan-hash", metavar="HASH", help="Only if this is still the run's plan."),
    ] = None,
    yes: Yes = False,
    _json: Json = False,
) -> None:
    """Show the plan of someone else's run, and approve exactly that plan."""
    with connected() as connection:
        run = connection.service.run(run_id)
        if run.state != "awaiting_approval":
            raise Conflict(
                f"Run {run.id} does not wait for approval: its state is {run.state}. "
                "`moorage runs --state awaiting_approval` lists those that do."
            )
        output.say(plan_lines(run.plan()), f"{run.requested_by} asked for plan {run.plan_hash}.")
        if run.rollout and run.detail:
            output.say(run.detail)
        if on_a_terminal() and not yes:
            confirm(f"{in_place(run)}Approve it?")
        run = connection.service.approve(run_id, plan_hash or run.plan_hash)
        connection.find_worker(run)
        leave_going(connection, run)
        report(run)

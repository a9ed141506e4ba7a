"""`runs` and `show`. They read the ledger, and need no worker."""

import json
from typing import Annotated

import typer

from .....errors import InvalidInput
from .....service.runs.models import RunState
from .....service.runs.stranding import why_stranded, with_stranding
from ...connection import connected
from ...options import Json, RunId
from ...render import output
from ...render.run_view import runs_table, say_outcome, say_run


def runs(
    subject: Annotated[
        str | None,
        typer.Option("--stack", "--cluster", metavar="NAME", help="Only this stack or cluster."),
    ] = None,
    account: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this account's, by name or id.")
    ] = None,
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


def show(
    run_id: RunId,
    timeline: Annotated[
        bool, typer.Option("--timeline", help="Draw a Gantt chart, with the critical path.")
    ] = False,
    json_lines: Annotated[
        bool, typer.Option("--jsonl", help="Print only the history, as one JSON object a line.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show one run: its operations, its history and what to do next."""
    if json_lines and (as_json or timeline):
        raise InvalidInput("--jsonl prints the history alone. Drop --json and --timeline.")
    with connected() as connection:
        run, history = connection.service.run(run_id), connection.service.events(run_id)
        run = with_stranding(connection.service, run)
    if json_lines:
        for event in history:
            print(json.dumps({"run": run.id} | event.model_dump(mode="json")))
    elif as_json:
        output.document(run.model_dump(mode="json") | {"history": history})
    elif timeline:
        from ...render.timeline import Timeline

        output.say(Timeline(run))
        if why_stranded(run):
            say_outcome(run)
    else:
        say_run(run, history)
        say_outcome(run)

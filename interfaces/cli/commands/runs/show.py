import json
from typing import Annotated

import typer

from .....errors import InvalidInput
from .....service.runs.stranding import why_stranded, with_stranding
from ...connection import connected
from ...options import Json, RunId
from ...render import output
from ...render.run_view import say_outcome, say_run


def show(
    run_id: RunId,
    timeline: Annotated[
        bool, typer.Option("--timeline", help="Draw a Gantt chart, with the critical path.")
    ] = False,
    json_lines: Annotated[
        bool, typer.Option("--jsonl", help="Print only the history, as one JSON object a line.")
    ] = False,
    report: Annotated[
        bool, typer.Option("--report", help="Print a rollout's report for a change ticket.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show one run: its operations, its history and what to do next."""
    if json_lines and (as_json or timeline):
        raise InvalidInput("--jsonl prints the history alone. Drop --json and --timeline.")
    if report and (json_lines or timeline):
        raise InvalidInput("--report prints the report alone. Drop --jsonl and --timeline.")
    with connected() as connection:
        if report:
            text = connection.service.report(run_id)
            output.result({"report": text}, text)
            return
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

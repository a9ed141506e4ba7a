"""`demo`: one of the bundled cases, applied to a simulated cloud that misbehaves."""

import tempfile
import textwrap
from collections import Counter
from contextlib import ExitStack, chdir
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from .....config.settings import Settings
from .....errors import InvalidInput
from .....service.runs.models import Run
from .....service.runs.requests import stack_request
from .....service.runs.starting import Start
from .....simulator import Simulator
from .....simulator.server import Server
from .....stacks.loader.loading import load_file
from .....suggestions import suggestion
from ...connection import connected
from ...exits import exit_code
from ...follow import show_progress
from ...options import DebugHttp, Json
from ...render import output
from ...render.plan_view import plan_lines
from ...render.run_view import say_outcome
from ...render.text import count, line, table
from ..guarding.guard_demo import guard_demo
from .console import Open, offer_link, own_console, stay_up
from .demo_cases import CASES, FLAVORS
from .demo_console import start_others_runs, write_configuration

EXAMPLES = Path(__file__).parents[4] / "examples"


def demo(
    name: Annotated[
        str, typer.Argument(metavar="CASE", help=f"One of: {', '.join(CASES)}.")
    ] = "worker-pools",
    guard: Annotated[
        bool, typer.Option("--guard", help="Play Terraform's calls, bare and then guarded.")
    ] = False,
    console: Annotated[
        bool, typer.Option("--console", help="Watch it in the console, which stays up afterwards.")
    ] = False,
    opens: Open = True,
    debug_http: DebugHttp = False,
    _json: Json = False,
) -> int:
    """Apply a bundled stack to a simulated cloud that misbehaves as the real one has.

    It needs no account and no Redis, ignores your settings, and leaves nothing behind.
    """
    if name not in CASES:
        raise InvalidInput(f"There is no case {name[:60]!r}. {suggestion(name, CASES)}")
    if guard:
        return guard_demo(name)
    if console and _json:
        raise InvalidInput("--console stays up, so it has no one result. Leave out --json.")
    case = CASES[name]
    simulator = Simulator(time_scale=case.time_scale)
    simulator.set_flavors(FLAVORS)
    with (
        Server(simulator) as server,
        tempfile.TemporaryDirectory(prefix="moorage-demo-") as home,
        chdir(home),  # away from the user's .env, which the worker would read
    ):
        stack = load_file(EXAMPLES / f"{name}.yaml", case.seed(simulator))
        before = len(simulator.calls()), len(simulator.effects())
        simulator.add_preset(name)
        output.say(
            line((f"Demo: {name}", "bold")),
            textwrap.fill(case.story, 78),
            f"The cloud is simulated, and runs {1 / case.time_scale:.0f} times as fast.\n",
        )
        settings = Settings.from_env(server.environment() | {"MOORAGE_HOME": home})
        rules = write_configuration(Path(home)) if console else None
        settings = replace(settings, debug_http=debug_http, config_path=rules)
        with connected(settings, worker=True) as connection, ExitStack() as serving:
            service = connection.service
            if console:
                offer_link(service, serving.enter_context(own_console(connection, 0)), opens=opens)
            run = service.start(stack_request("apply", stack, settings.region), Start())
            run = show_progress(connection, run, partial(plan_lines, brief=True))
            _say_result(run, name, _what_the_cloud_did(simulator, *before))
            if console:
                start_others_runs(simulator, service)
                stay_up(connection, "\nThe console stays up, with two more runs that need you.")
    return exit_code(run)


def _say_result(run: Run, name: str, report: dict[str, Any]) -> None:
    output.result(run.model_dump(mode="json") | {"case": name, "simulator": report})
    if run.state == "succeeded":
        say_outcome(run)
    else:  # with no advice to resume it, as its ledger is gone
        output.error(f"The demo's run is {run.state}, which is a bug. {run.error or ''}")
    _say_report(report)


def _what_the_cloud_did(
    simulator: Simulator, calls_before: int, effects_before: int
) -> dict[str, Any]:
    """From the cloud's own records, not from Moorage's."""
    calls = simulator.calls()[calls_before:]
    made = [effect for effect in simulator.effects()[effects_before:] if effect.verb == "create"]
    create_routes = {effect.route for effect in made}
    writes = Counter(call.route for call in calls if call.write)
    errors = Counter(
        (call.route, call.status, call.fault == "error_after_commit")
        for call in calls
        if call.status >= 400
    )
    return {
        "calls": len(calls),
        "writes": dict(writes),
        "errors": [
            {"route": route, "status": status, "took_effect": took_effect, "times": times}
            for (route, status, took_effect), times in errors.items()
        ],
        "creates_received": sum(writes[route] for route in create_routes),
        "objects_created": len(made),
        "duplicates": len(made) - len({(e.type, e.parent, e.name or e.id) for e in made}),
    }


def _say_report(report: dict[str, Any]) -> None:
    errors: dict[str, list[str]] = {route: [] for route in report["writes"]}
    for each in report["errors"]:
        what = "took effect, then answered" if each["took_effect"] else "answered"
        errors.setdefault(each["route"], []).append(f"{each['times']} {what} {each['status']}")
    rows = (
        (route, str(report["writes"].get(route, "")), (", ".join(played), "yellow"))
        for route, played in errors.items()
    )
    twice = report["duplicates"]
    # Without this, more objects than creates reads as the very fault that the demo disproves.
    more = report["objects_created"] > report["creates_received"] and not twice
    inline = ", since a create may include children" if more else ""
    output.say(
        line(),
        line(("What the cloud did", "bold")),
        table(("Call", "Writes", "Errors"), rows),
        line(
            f"It received {count(report['creates_received'], 'create')} among "
            f"{count(report['calls'], 'call')}, and made "
            f"{count(report['objects_created'], 'object')}{inline}. ",
            (f"{twice} were made twice.", "bold red")
            if twice
            else ("Nothing was made twice.", "bold green"),
        ),
    )

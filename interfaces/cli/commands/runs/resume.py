"""`watch`, `pause`, `resume`, `cancel` and `approve`."""

from typing import Annotated, Literal

import typer

from .....errors import Conflict, InvalidInput
from .....service.runs.models import Run
from .....service.runs.wording import place_of
from ...asking import confirm, on_a_terminal
from ...connection import Connection, connected, read_settings
from ...following import follow, leave_going, see_through
from ...options import DebugHttp, Detach, Json, RunId, Yes
from ...render import output
from ...render.plan_view import plan_lines
from ...render.run_view import say_outcome


def watch(run_id: RunId, debug_http: DebugHttp = False, _json: Json = False) -> int:
    """Follow a run until it stops, and exit as its own command would."""
    with connected(read_settings(debug_http)) as connection:
        run = connection.service.run(run_id)
        _find_worker(connection, run)
        return see_through(connection, run, detach=False)


def pause(run_id: RunId, _json: Json = False) -> None:
    """Stop a run's new writes. Only `resume` lifts this pause."""
    with connected() as connection:
        _report(connection.service.pause(run_id))


def resume(
    run_id: RunId,
    operation: Annotated[
        str | None,
        typer.Argument(metavar="OPERATION", help="With --assume: the resource that it is about."),
    ] = None,
    assume: Annotated[
        Literal["done", "not-done"] | None,
        typer.Option(help="Your verdict on a write whose outcome cannot be learned."),
    ] = None,
    detach: Detach = False,
    debug_http: DebugHttp = False,
    _json: Json = False,
) -> int:
    """Continue a paused or failed run under the same id, and watch it."""
    if (assume is None) != (operation is None):
        raise InvalidInput("A verdict reads: moorage resume RUN --assume done|not-done OPERATION")
    with connected(read_settings(debug_http), worker=True) as connection:
        before = connection.service.summary(run_id)
        run = connection.service.resume(run_id, assume=assume, operation=operation)
        _find_worker(connection, run)
        return see_through(connection, run, detach=detach, show_plan=not before.plan_hash)


def cancel(
    run_id: RunId, detach: Detach = False, debug_http: DebugHttp = False, _json: Json = False
) -> None:
    """End a run for good, and say what is left behind. Nothing is deleted.

    It waits until the outcome of each write that is already out is known.
    """
    with connected(read_settings(debug_http)) as connection:
        run = connection.service.cancel(run_id)
        _find_worker(connection, run)
        if detach:
            leave_going(connection, run)
        elif run.settling:
            run = follow(connection, run)
        _report(run)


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
        if on_a_terminal() and not yes:
            confirm(f"In {place_of(run)}. Approve it?")
        run = connection.service.approve(run_id, plan_hash or run.plan_hash)
        _find_worker(connection, run)
        leave_going(connection, run)
        _report(run)


def _find_worker(connection: Connection, run: Run) -> None:
    """Without credentials it could do nothing, and the wait will say that no worker is there."""
    if not run.stopped and connection.has_key:
        connection.need_worker(read_only=run.read_only)


def _report(run: Run) -> None:
    output.result(run)
    say_outcome(run)

"""Waits for a run, and says so when something keeps it from moving."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import typer
from rich.text import Text

from ...config.redis_url import REDIS_PATIENCE_SECONDS
from ...errors import Conflict, Unavailable
from ...ledger.states import PauseReason
from ...service.runs.models import Plan, Run
from .connection import Connection
from .exits import INTERRUPTED, exit_code
from .render import output
from .render.plan_view import plan_lines
from .render.progress import progress
from .render.run_view import report

WORKER_CHECK_SECONDS = 2.0
OWN_WORKER_START_SECONDS = 15.0

PlanDrawer = Callable[[Plan], Text]


def updates(connection: Connection, run_id: str) -> Iterator[Run]:
    """The run again and again until it stops, through a brief loss of Redis."""
    grace = OWN_WORKER_START_SECONDS if connection.embedded else WORKER_CHECK_SECONDS
    next_check, complaint, lost_at = time.monotonic() + grace, None, None
    while True:
        try:
            for run in connection.service.watch(run_id):
                if lost_at is not None:
                    output.note("Redis answers again.")
                    lost_at = None
                connection.relay_trace()
                yield run
                if run.stopped:
                    return
                connection.services.check()
                if time.monotonic() >= next_check:
                    next_check = time.monotonic() + WORKER_CHECK_SECONDS
                    earlier, complaint = complaint, connection.service.why_no_worker(run_id)
                    if complaint and complaint != earlier:
                        output.warn(complaint)
        except Unavailable as error:
            connection.services.check()
            if lost_at is None:
                lost_at = time.monotonic()
                output.warn(f"{error} Trying again for {REDIS_PATIENCE_SECONDS:.0f} s.")
            if time.monotonic() - lost_at >= REDIS_PATIENCE_SECONDS:
                raise Unavailable(
                    f"{error} Once it is back, `moorage watch {run_id}` follows the run again."
                ) from None
            time.sleep(0.5)


def show_progress(connection: Connection, run: Run, draw_plan: PlanDrawer | None = None) -> Run:
    """Until the run stops. The plan is drawn first, as soon as there is one."""
    with progress() as shown:
        for latest in updates(connection, run.id):
            run = latest
            if draw_plan and run.plan_hash:
                shown.say(draw_plan(run.plan()))
                draw_plan = None
            shown.update(run)
    return run


def follow(connection: Connection, run: Run, *, show_plan: bool = False) -> Run:
    """The same, and Ctrl-C says what has become of the run."""
    try:
        return show_progress(connection, run, plan_lines if show_plan else None)
    except KeyboardInterrupt:
        _let_go(connection, run)
        output.result(connection.service.run(run.id))
        raise typer.Exit(INTERRUPTED) from None


def see_through(connection: Connection, run: Run, *, detach: bool, show_plan: bool = False) -> int:
    """Follows or leaves a run that was just started or resumed. Gives the exit code."""
    if detach:
        leave_going(connection, run)
    else:
        run = follow(connection, run, show_plan=show_plan)
    report(run)
    return exit_code(run)


def leave_going(connection: Connection, run: Run) -> None:
    if run.stopped:
        return
    connection.services.detach()
    if not connection.embedded and (complaint := connection.service.why_no_worker(run.id)):
        output.warn(complaint)


def _let_go(connection: Connection, run: Run) -> None:
    again = f"`moorage watch {run.id}` follows it"
    if run.state == "cancelled":
        output.note(f"\nRun {run.id} is cancelled, with a write still to be settled. {again}.")
    elif run.action == "guard":
        output.note(f"\nThe write goes on in its guard. {again}.")
    elif connection.services.ends_with_this_command():
        with suppress(Conflict):  # it has just ended
            connection.service.pause(run.id, PauseReason.INTERRUPTED)
        output.note(
            f"\nInterrupted. Nothing is lost: `moorage resume {run.id}` continues the run, "
            "as does the command that started it."
        )
    else:
        connection.services.detach()
        output.note(f"\nThe run goes on. {again}, and `moorage pause {run.id}` stops its writes.")

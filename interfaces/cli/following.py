"""Waits for a run, and says so when something keeps it from moving."""

import time
from collections.abc import Iterator
from contextlib import suppress

import typer

from ...errors import Conflict, Unavailable
from ...service.models import Run
from . import output
from .connection import Connection
from .exits import INTERRUPTED, exit_code
from .plan_view import plan_lines
from .progress import progress
from .run_view import say_outcome

REDIS_PATIENCE_SECONDS = 60.0
WORKER_CHECK_SECONDS = 2.0
OWN_WORKER_START_SECONDS = 15.0


def updates(connection: Connection, run_id: str) -> Iterator[Run]:
    """The run again and again until it stops, through a brief loss of Redis."""
    grace = OWN_WORKER_START_SECONDS if connection.embedded else WORKER_CHECK_SECONDS
    next_check, complaint, lost_at = time.monotonic() + grace, None, None
    while True:
        try:
            for run in connection.moorage.watch(run_id):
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
                    earlier, complaint = complaint, connection.moorage.why_no_worker(run_id)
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


def follow(connection: Connection, run: Run, *, show_plan: bool = False) -> Run:
    """Shows progress until the run stops."""
    try:
        with progress() as shown:
            for run in updates(connection, run.id):  # noqa: B020
                if show_plan and run.plan_hash:
                    shown.say(plan_lines(run.plan()))
                    show_plan = False
                shown.update(run)
    except KeyboardInterrupt:
        run = _let_go(connection, run)
        output.result(run)
        raise typer.Exit(INTERRUPTED) from None
    return run


def see_through(connection: Connection, run: Run, *, detach: bool, show_plan: bool = False) -> int:
    """Follows or leaves a run that was just started or resumed. Gives the exit code."""
    if detach:
        leave_going(connection, run)
    else:
        run = follow(connection, run, show_plan=show_plan)
    output.result(run)
    say_outcome(run)
    return exit_code(run)


def leave_going(connection: Connection, run: Run) -> None:
    if run.stopped:
        return
    connection.services.detach()
    if not connection.embedded and (complaint := connection.moorage.why_no_worker(run.id)):
        output.warn(complaint)


def _let_go(connection: Connection, run: Run) -> Run:
    again = f"`moorage watch {run.id}` follows it"
    if run.settling:
        output.note(f"\nRun {run.id} is {run.state}, with a write still to be settled. {again}.")
    elif connection.services.ends_with_this_command():
        with suppress(Conflict, Unavailable):  # it has just ended, or will be found as it is
            run = connection.moorage._interrupt(run.id)
        output.note(
            f"\nInterrupted. Nothing is lost: `moorage resume {run.id}` continues the run, "
            "as does the command that started it."
        )
    else:
        connection.services.detach()
        output.note(f"\nThe run goes on. {again}, and `moorage pause {run.id}` stops its writes.")
    return run

from typing import Annotated, Literal

import typer

from .....errors import InvalidInput
from ...connection import connected, read_settings
from ...follow import see_through
from ...options import DebugHttp, Detach, Json, RunId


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
    with connected(read_settings(debug_http)) as connection:
        connection.start_worker(keyless=connection.is_keyless(run_id))
        before = connection.service.summary(run_id)
        run = connection.service.resume(run_id, assume=assume, operation=operation)
        connection.find_worker(run)
        return see_through(connection, run, detach=detach, show_plan=not before.plan_hash)

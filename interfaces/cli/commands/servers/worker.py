from typing import Annotated

import typer

from .....errors import InvalidInput
from ...options import DebugHttp


def worker(
    threads: Annotated[
        int, typer.Option(min=1, max=1024, metavar="N", help="Calls to make at once.")
    ] = 32,
    name: Annotated[str | None, typer.Option(help="Its name in Flower and in logs.")] = None,
    # For the worker that a command starts for itself: `moorage plan` must never fire a schedule.
    schedules: Annotated[bool, typer.Option(hidden=True)] = True,
    # And for one that it starts for a run that needs no key, which must not call the cloud.
    keys: Annotated[bool, typer.Option(hidden=True)] = True,
    debug_http: DebugHttp = False,
) -> int:
    """Run one worker. Any number, on any machines, share the Redis at MOORAGE_REDIS_URL."""
    from ...connection import read_settings

    settings = read_settings(debug_http)
    if not settings.redis_url:
        raise InvalidInput(
            "A worker needs a shared Redis: set MOORAGE_REDIS_URL. Without one, each command "
            "starts its own worker, and `moorage up` runs everything on one machine."
        )

    from .....tasks.worker import run_worker

    return run_worker(settings, threads=threads, name=name, schedules=schedules, with_keys=keys)

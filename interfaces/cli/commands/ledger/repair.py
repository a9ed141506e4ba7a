import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from .....errors import InvalidInput, Unavailable
from ...connection import connected, read_settings
from ...options import Json, Unasked
from ...render import output
from ...render.text import count

if TYPE_CHECKING:
    from ....processes.private_redis.repair import Repaired


def repair(
    discard: Annotated[
        bool, typer.Option("--discard", help="Go ahead even if good records follow the damage.")
    ] = False,
    _yes: Unasked = False,
    _json: Json = False,
) -> None:
    """Cut the damaged end off the file of a command's own Redis, and keep a copy.

    Unfinished runs come back paused.
    """
    settings = read_settings()
    if settings.redis_url or os.name != "posix":
        raise InvalidInput(
            "This mends only the Redis in MOORAGE_HOME: unset MOORAGE_REDIS_URL for that. "
            "Mend a shared one on its own machine, with redis-check-aof or valkey-check-aof."
        )

    from .....service.runs.starting import Caller
    from ....processes.private_redis.repair import repair_home

    done = repair_home(settings.home, Caller.local("cli"), output.note, discard=discard)
    if done:
        output.result({"repaired": True, **done.model_dump()}, *_report(done))
        return
    try:
        with connected(settings):
            output.result({"repaired": False}, "Redis starts, and there is nothing to repair.")
    except Unavailable as error:
        raise Unavailable(
            f"{error}\nThat is no damage that a cut would mend. To start from a backup, move "
            f"{settings.home / 'redis'} away, then run `moorage restore FILE`."
        ) from None


def _report(done: "Repaired") -> Iterator[str]:
    lost = f"That discards {count(done.discarded_records, 'good record')} after the damage."
    yield f"Cut {count(done.cut_bytes, 'byte')}, from byte {done.cut_at} of {done.file}."
    if done.emptied:
        yield "The ledger is now empty. Load a backup with `moorage restore FILE`."
    else:
        yield lost if done.discarded_records else "No good record followed the damage."
    yield f"The files as they were are in {done.copy_in}."
    for run in done.paused:
        yield f"Run {run} is paused. See `moorage show {run}`, then resume or cancel it."
    yield (
        "The ledger may lack its last changes. Check `moorage runs` and `moorage plan`, and repeat "
        "any cancel, forget, protection or approval rule that is missing."
    )

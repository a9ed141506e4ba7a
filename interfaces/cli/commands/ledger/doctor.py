"""`doctor`: whether this set-up can be trusted with runs."""

import socket
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from .....errors import MoorageError
from ...exits import FAILED
from ...options import DebugHttp, Json
from ...render import output

if TYPE_CHECKING:
    from .....config.settings import Settings
    from .....ledger.leases import WorkerInfo
    from .....service.admin.health import Finding

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@dataclass
class _Known:
    workers: "list[WorkerInfo]"
    needs_key: bool | None


def doctor(
    own_worker: Annotated[
        bool,
        typer.Option("--own-worker", help="Check only this host's worker, as a health check."),
    ] = False,
    debug_http: DebugHttp = False,
    _json: Json = False,
) -> int:
    """Check the configuration, Redis, workers, runs, accounts, keys and endpoints.

    Changes nothing. Exits 1 if there is a problem.
    """
    from ...render.text import table

    findings = list(_findings(own_worker, debug_http))
    healthy = all(each.status != "problem" for each in findings)
    rows = [(each.check, (each.status, _COLOURS[each.status]), each.detail) for each in findings]
    document = {"ok": healthy, "checks": [asdict(each) for each in findings]}
    output.result(document, table(["Check", "Result", "Detail"], rows))
    return 0 if healthy else FAILED


def _findings(own_worker: bool, debug_http: bool) -> "Iterator[Finding]":
    from .....sdk import registry
    from .....service.admin import health
    from .....service.admin.key_need import needs_key
    from ...connection import read_settings

    try:
        settings = read_settings(debug_http)
    except MoorageError as error:
        yield health.Finding("environment", "problem", str(error))
        return
    if not own_worker:
        yield health.check_configuration(settings)
        yield from (health.Finding("plug-ins", "warning", text) for text in registry.problems())
    known = _Known([], own_worker or needs_key(settings))
    try:
        yield from _redis_and_workers(settings, own_worker, known)
    except MoorageError as error:
        yield health.Finding("redis", "problem", str(error))
    if not own_worker:
        yield from health.check_cloud(settings, known.workers, known.needs_key)


def _redis_and_workers(
    settings: "Settings", own_worker: bool, known: _Known
) -> "Iterator[Finding]":
    """Fills `known`, which the cloud's checks need even if a later one here fails."""
    from .....config.redis_url import display_url
    from .....service.admin import health
    from .....service.admin.key_need import needs_key
    from .....tasks.app import make_app
    from .....tasks.ping import answering
    from ...connection import connected

    with connected(settings) as connection:
        url, store = connection.services.url, connection.service.store
        workers = known.workers = health.workers_for(settings, store)
        releases = health.check_releases(store)
        if releases and own_worker and releases.status == "warning":
            yield releases  # a rolling update stops the old workers only once this one is healthy
            return
        if own_worker:
            # Restarting a worker whose key is refused would mend nothing.
            here = (each for each in workers if each.name.startswith(f"{socket.gethostname()}-"))
            workers = [replace(each, problem="") for each in here]
        else:
            known.needs_key = needs_key(settings, store)
            yield health.Finding("redis", "ok", f"{display_url(url)} answers.")
            yield from health.check_durability(store, settings.redis_url)
        if connection.embedded and not workers and not own_worker:
            yield health.Finding("workers", "ok", "None is running. Each command starts its own.")
        else:
            ping = partial(answering, make_app(replace(settings, redis_url=url)), store)
            yield health.check_workers(settings, workers, ping, known.needs_key)
        if not own_worker:
            yield from filter(None, [releases])
            yield health.check_runs(connection.service, embedded=connection.embedded)

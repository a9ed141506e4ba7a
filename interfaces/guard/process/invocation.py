"""One guarded command, from opening the ports to closing its receipts."""

import logging
import secrets
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ....config.redis_checks import durability_warnings
from ....config.settings import Settings
from ....credentials import redacted
from ....errors import Unavailable
from ....ledger.connection import connect
from ....ledger.leases import Leases
from ....ledger.store import Store, explained_failures
from ....service.guard.handovers import Handovers
from ....service.guard.receipts import Receipt, Words
from ....tasks.periodic import repeat
from ....tasks.private_worker import private_worker
from ....transport.connections import Connections
from ....workflows.model.results import unexpected
from ...processes.activity import is_active
from ...processes.embedded import local_services
from ..gateway import Gateway
from ..messages import REFUSED, Incoming, Reply
from ..report import Report
from ..surroundings import Surroundings
from .child import run_child
from .project import Project, StateUnread
from .routing import route
from .server import serve
from .standby import standing_by

log = logging.getLogger(__name__)

SWEEP_SECONDS, REAP_SECONDS = 0.1, 2.0
# For runs that have given their answer, and have only their last links to go.
LAST_LINKS_SECONDS = 1.0
NOT_FOUND, NOT_RUNNABLE = 127, 126  # as a shell has them


@dataclass(frozen=True)
class Options:
    name: str | None
    regions: Sequence[str]
    single_region: bool
    wait_for_albs: bool


def guard_command(
    settings: Settings, project: Project, options: Options, say: Callable[[str], None]
) -> tuple[int, dict[str, Any]]:
    """The command's exit code, or minus its signal, and the report. Threads are left running."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="moorage-guard-")))
        routing = route(settings, project, folder, options.regions, options.single_region)
        services = stack.enter_context(
            local_services(settings, worker=False, is_active=is_active, say=say)
        )
        store, scope = Store(connect(services.url)), options.name or project.scope
        handovers = Handovers(store, settings.cloud_id, scope, secrets.token_hex(4))
        leases = Leases(store, handovers.guard)
        around = Surroundings(settings, store, Connections())
        gateway = Gateway(around, leases, handovers, wait_for_albs=options.wait_for_albs)
        report, runs = gateway.report, gateway.runs
        with explained_failures():
            store.check_format()
            for warning in durability_warnings(store.redis) if settings.redis_url else ():
                report.warn(warning)
            handovers.begin(partial(_state, project, report), settings.time_scale, time.sleep)

        stopped = threading.Event()
        with private_worker(replace(settings, redis_url=services.url), leases, runs, runs):
            repeat(runs.sweep, SWEEP_SECONDS, stopped)
            repeat(runs.reap, REAP_SECONDS, stopped)
            revival = repeat(services.revive, REAP_SECONDS, stopped)
            serve(routing.ports, partial(_answer, gateway))
            with standing_by(routing.ports, folder, read_only=settings.read_only):
                code = _run(project, routing.variables, say)
            deadline = time.monotonic() + LAST_LINKS_SECONDS
            while runs.has_answered_runs() and time.monotonic() < deadline:
                time.sleep(0.01)
            stopped.set()
            revival.join()
            receipts = _close_the_books(gateway, handovers, project, succeeded=code == 0)
    shown = [receipt.shown() for receipt in receipts]
    return code, report.document(scope, 128 - code if code < 0 else code, shown)


def _run(project: Project, variables: Mapping[str, str], say: Callable[[str], None]) -> int:
    try:
        return run_child(project.command, {**project.env, **variables})
    except OSError as error:
        say(f"moorage guard: cannot run {project.command[0]}: {error.strerror}.")
        return NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_RUNNABLE


def _answer(gateway: Gateway, call: Incoming, connected: Callable[[], bool]) -> Reply:
    try:
        return gateway.answer(call, connected)
    except Exception as error:
        log.error("Unexpected error while answering a call", exc_info=error)
        text = f"{redacted(unexpected(error))} The guard logs only if MOORAGE_LOG_LEVEL is set."
        gateway.report.count("refused")
        gateway.report.warn(text)
        return Reply.own(call.upstream, REFUSED, text)


def _state(project: Project, report: Report | None) -> Collection[Words] | None:
    try:
        return project.state_ids()
    except StateUnread as why:
        if report:
            report.warn(f"Nothing from an earlier command could be handed back: {why}.")
        return None


def _close_the_books(
    gateway: Gateway, handovers: Handovers, project: Project, *, succeeded: bool
) -> list[Receipt]:
    try:
        with explained_failures():
            gateway.runs.end_all()
            return handovers.end(succeeded, partial(_state, project, None))
    except Unavailable as error:
        gateway.report.warn(f"Receipts may still be open; see `moorage receipts`. {error}")
        return []

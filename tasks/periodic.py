"""The jobs that every worker repeats. Each has a thread of its own, outside Celery's pool, so slow
cloud calls cannot starve one."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass

from ..config.settings import Settings
from ..errors import MoorageError
from ..ledger.store import Store, explained_failures
from ..ledger.target import Target
from ..service.configuration import Configuration
from ..service.moorage import Moorage
from ..service.notifications import Notifier
from ..service.notifications_out import destinations
from ..service.retention import expire_dry_runs, expire_notifications, expire_runs
from ..service.schedules import Scheduler

log = logging.getLogger(__name__)

RETRY_SECONDS = 0.5


@dataclass(frozen=True)
class Context:
    name: str
    settings: Settings
    configuration: Configuration
    store: Store
    moorage: Moorage
    target: Callable[[], Target]  # without an account until the worker has signed in
    targets: Callable[[], list[Target]] | None = None  # every account that this worker serves
    fires_schedules: bool = True  # False for the worker that a command starts for itself


def service_jobs(context: Context) -> list[tuple[Callable[[], object], float]]:
    """Each job, and the seconds between its turns."""
    moorage, store, configuration = context.moorage, context.store, context.configuration
    targets = context.targets or (lambda: [context.target()])
    scheduler = Scheduler(moorage, store, configuration, targets)
    return [
        *([(scheduler.tick, 0.5)] if context.fires_schedules else []),
        *((Notifier(moorage, store, each).tick, 0.5) for each in destinations(configuration)),
        (lambda: expire_dry_runs(store), 60),
        (lambda: expire_runs(store, configuration.retention.runs), 60),
        (lambda: expire_notifications(store), 60),
    ]


def repeat(job: Callable[[], object], seconds: float, stop: threading.Event) -> threading.Thread:
    """A job outlives any failure, and logs each new one once."""

    def loop() -> None:
        last_failure = ""
        while not stop.is_set():
            try:
                with explained_failures():
                    job()
                last_failure = ""
            except Exception as error:
                # By its repr, since an error may have no text.
                if repr(error) != last_failure:
                    unexpected = not isinstance(error, MoorageError)
                    log.error("%s", str(error) or repr(error), exc_info=unexpected)
                last_failure = repr(error)
            stop.wait(RETRY_SECONDS if last_failure else seconds)

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    return thread

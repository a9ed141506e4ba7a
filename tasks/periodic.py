"""The jobs that every worker repeats. Each has a thread of its own, outside Celery's pool, so slow
cloud calls cannot starve one."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass

from ..config.settings import Settings
from ..errors import MoorageError
from ..ledger.store import Store, explained_failures
from ..service.configuration import Configuration
from ..service.moorage import Moorage
from ..service.retention import expire_dry_runs

log = logging.getLogger(__name__)

RETRY_SECONDS = 0.5


@dataclass(frozen=True)
class Context:
    name: str
    settings: Settings
    configuration: Configuration
    store: Store
    moorage: Moorage


def service_jobs(context: Context) -> list[tuple[Callable[[], object], float]]:
    """Each job, and the seconds between its turns."""
    return [
        (lambda: expire_dry_runs(context.store), 60),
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
                if str(error) != last_failure:
                    log.error("%s", error, exc_info=not isinstance(error, MoorageError))
                last_failure = str(error)
            stop.wait(RETRY_SECONDS if last_failure else seconds)

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    return thread

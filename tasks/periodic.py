"""The jobs that every worker repeats. Each has a thread of its own, outside Celery's pool, so slow
cloud calls cannot starve one."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ..config.settings import Settings
from ..errors import MoorageError
from ..ledger.store import Store, explained_failures
from ..ledger.target import Target
from ..service.admin.health import workers_for
from ..service.admin.retention import expire_dry_runs, expire_notifications, expire_runs
from ..service.configuration.loading import Configuration
from ..service.moorage import Moorage, backend_of, hosted
from ..service.notifications.destinations import destinations
from ..service.notifications.notifier import Notifier
from ..service.runs.stranding import stranded_runs, tell_of_stranded_runs
from ..service.schedules.scheduler import Scheduler

log = logging.getLogger(__name__)

RETRY_SECONDS = 0.5
WATCH_SECONDS = 2.0

StepContext = tuple[Callable[[], object], float]  # and the seconds between its turns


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


def service_jobs(context: Context) -> list[StepContext]:
    store, configuration = context.store, context.configuration
    moorage = hosted(context.moorage, configuration)
    targets = context.targets or (lambda: [context.target()])
    scheduler = Scheduler(moorage, store, configuration, targets)
    return [
        *([(scheduler.tick, 0.5)] if context.fires_schedules else []),
        *((Notifier(moorage, store, each).tick, 0.5) for each in destinations(configuration)),
        (partial(tell_of_stranded_runs, backend_of(moorage)), WATCH_SECONDS),
        (lambda: expire_dry_runs(store), 60),
        (lambda: expire_runs(store, configuration.retention.runs), 60),
        (lambda: expire_notifications(store), 60),
    ]


def stand_in_jobs(moorage: Moorage, configuration: Configuration) -> list[StepContext]:
    """What the API repeats, so that people hear of it when the workers are gone."""
    moorage = hosted(moorage, configuration)
    backend = backend_of(moorage)

    def notify(notifier: Notifier) -> None:
        # Otherwise the workers do, and this process needs none of the destinations' secrets.
        if not workers_for(backend.settings, backend.store) or any(stranded_runs(backend)):
            notifier.tick()

    notifiers = [Notifier(moorage, backend.store, each) for each in destinations(configuration)]
    jobs = [partial(notify, each) for each in notifiers]
    if notifiers:
        jobs.append(partial(tell_of_stranded_runs, backend))
    return [(job, WATCH_SECONDS) for job in jobs]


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

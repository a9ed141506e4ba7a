"""The jobs that every worker repeats. Each has a thread of its own, outside Celery's pool, so slow
cloud calls cannot starve one."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ..errors import MoorageError
from ..ledger.store import explained_failures
from ..ledger.target import Target
from ..service.admin.health import workers_for
from ..service.admin.retention import expire_dry_runs, expire_notifications, expire_runs
from ..service.guard.abandoned import end_abandoned_runs
from ..service.notifications.destinations import destinations
from ..service.notifications.notifier import Notifier
from ..service.runs.run_service import RunService
from ..service.runs.stranding import stranded_runs, tell_of_stranded_runs
from ..service.schedules.scheduler import Scheduler

log = logging.getLogger(__name__)

RETRY_SECONDS = 0.5
WATCH_SECONDS = 2.0

Job = tuple[Callable[[], object], float]  # and the seconds between one call and the next


@dataclass(frozen=True)
class WorkerContext:
    service: RunService
    target: Callable[[], Target]  # without an account until the worker has signed in
    targets: Callable[[], list[Target]]  # every account that this worker serves
    fires_schedules: bool  # False for the worker that a command starts for itself


def service_jobs(context: WorkerContext) -> list[Job]:
    service = context.service
    store, configuration = service.store, service.configuration
    scheduler = Scheduler(service, configuration, context.targets)
    return [
        *([(scheduler.tick, 0.5)] if context.fires_schedules else []),
        *((Notifier(service, each).tick, 0.5) for each in destinations(configuration)),
        (partial(tell_of_stranded_runs, service), WATCH_SECONDS),
        (partial(end_abandoned_runs, store, service.settings.time_scale), WATCH_SECONDS),
        (lambda: expire_dry_runs(store), 60),
        (lambda: expire_runs(store, configuration.retention.runs), 60),
        (lambda: expire_notifications(store), 60),
    ]


def stand_in_jobs(service: RunService) -> list[Job]:
    """What the API repeats, so that people hear of it when the workers are gone."""

    def notify(notifier: Notifier) -> None:
        # Otherwise the workers do, and this process needs none of the destinations' secrets.
        if not workers_for(service.settings, service.store) or any(stranded_runs(service)):
            notifier.tick()

    notifiers = [Notifier(service, each) for each in destinations(service.configuration)]
    jobs = [partial(notify, each) for each in notifiers]
    if notifiers:
        jobs.append(partial(tell_of_stranded_runs, service))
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

"""An operation as a Celery chain. Each link is one row in Flower, however often it is polled."""

import logging
import threading
from typing import Any

from celery import Celery, chain
from celery.worker.request import Request

from ..config.logs import about
from ..errors import Unavailable
from ..ledger.leases import PLAN, Due
from ..workflows.engine import PHASES, Engine, chain_from
from ..workflows.visit import Result
from .slots import Slots

log = logging.getLogger(__name__)

LOG_LEVELS = {"failed": logging.ERROR, "paused": logging.WARNING, "waiting": logging.DEBUG}


class StepFailed(Exception):
    """Shows in Flower. The ledger has already recorded it."""


_ending = threading.local()


class LinkRequest(Request):
    """Reports a link that only parked as waiting, where Celery would report a success.

    Raising `Ignore` would do too, but Celery formats a traceback for each one, which took a
    third of a worker's time. The pool reports from the thread that ran the task.
    """

    def send_event(self, type: str, **fields: Any) -> None:
        if type == "task-succeeded" and (result := _ending.result).status != "done":
            type, fields = f"task-{result.status}", {"result": result.text}
        super().send_event(type, **fields)


class Chains:
    def __init__(self, app: Celery, engine: Engine, slots: Slots, queue: str) -> None:
        self._app, self._engine, self._slots, self._queue = app, engine, slots, queue
        self._tasks = {link: self._register(link) for link in (PLAN, *PHASES)}

    def publish(self, batch: list[Due]) -> None:
        with self._app.producer_or_acquire() as producer:
            for due in batch:
                links = [self._signature(due, link) for link in chain_from(due.phase)]
                self._slots.reserve((due.run, due.op))
                chain(*links).apply_async(producer=producer)

    def _signature(self, due: Due, link: str) -> Any:
        return self._tasks[link].signature(
            (due.run, due.op),
            immutable=True,
            queue=self._queue,
            # The same id each time, so that Flower updates the row instead of adding one.
            task_id=f"{due.run}.{due.op}.{due.chain}.{link}",
            shadow=f"{due.label}: {link}" + (f" {int(due.chain) + 1}" if due.chain != "0" else ""),
            argsrepr=f"run {due.run}",
        )

    def _register(self, link: str) -> Any:
        def run(task: Any, run_id: str, number: str) -> str:
            with self._slots.running((run_id, number)), about(run=run_id, operation=number):
                result = self._run(run_id, number, link)
                if result.status == "done" and task.request.chain:
                    self._slots.reserve((run_id, number))
            if result.status == "failed":
                raise StepFailed(result.text)
            if result.status != "done":
                task.request.chain = None
            _ending.result = result
            return result.text

        register = self._app.task(
            name=f"moorage.{link}",
            bind=True,
            shared=False,
            throws=(StepFailed,),
            typing=False,
            Request=LinkRequest,
        )
        return register(run)

    def _run(self, run_id: str, number: str, link: str) -> Result:
        try:
            result = self._engine.run(run_id, number, link)
        except Unavailable as error:
            log.warning("%s", error)
            return Result("waiting", str(error))
        if result.status != "skipped":
            level = LOG_LEVELS.get(result.status, logging.INFO)
            log.log(level, "%s %s: %s", link, result.status, result.text)
        return result

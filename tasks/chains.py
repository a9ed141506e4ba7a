"""An operation as a Celery chain."""

import logging
from dataclasses import astuple
from typing import Any

from celery import Celery, chain

from ..config.logs import about
from ..errors import Unavailable
from ..ledger.leases import PLAN, Due
from ..workflows.engine import PHASES, Engine, chain_from
from ..workflows.visit import Result
from .rows import ReportingRequest, report, row_id, row_name
from .slots import Slots

log = logging.getLogger(__name__)

LOG_LEVELS = {"failed": logging.ERROR, "paused": logging.WARNING, "waiting": logging.DEBUG}


class StepFailed(Exception):
    """Shows in Flower. The ledger has already recorded it."""


class Chains:
    def __init__(self, app: Celery, engine: Engine, slots: Slots, queue: str) -> None:
        self._app, self._engine, self._slots, self._queue = app, engine, slots, queue
        self._links = {link: self._link_task(link) for link in (PLAN, *PHASES)}
        self._watch = self._register("watch", self._poll_each, send_events=False)

    def publish(self, claimed: list[Due], free_threads: int) -> None:
        """When more polls are due than threads are free, one task makes several of them: a poll
        only reads, and costs less than a message does."""
        polls = [due for due in claimed if due.phase == "poll"]
        alone = [due for due in claimed if due.phase != "poll"]
        threads = max(free_threads - len(alone), 1)
        if len(polls) <= threads:
            alone, polls = claimed, []
        with self._app.producer_or_acquire() as producer:
            for due in alone:
                self._publish_chain(due, due.phase, producer)
            for batch in filter(None, (polls[start::threads] for start in range(threads))):
                self._slots.reserve(*((due.run, due.op) for due in batch))
                self._watch.apply_async(
                    ([astuple(due) for due in batch],), queue=self._queue, producer=producer
                )

    def _publish_chain(self, due: Due, phase: str, producer: Any = None) -> None:
        links = [
            self._links[link].signature(
                (due.run, due.op),
                immutable=True,
                queue=self._queue,
                task_id=row_id(due, link),
                shadow=row_name(due, link),
                argsrepr=f"run {due.run}",
                kwargsrepr="{}",
            )
            for link in chain_from(phase)
        ]
        self._slots.reserve((due.run, due.op))
        (chain(*links) if len(links) > 1 else links[0]).apply_async(producer=producer)

    def _link_task(self, link: str) -> Any:
        def run(task: Any, run_id: str, number: str) -> str:
            with self._slots.running((run_id, number)):
                result = self._run(run_id, number, link)
                if result.status == "done" and task.request.chain:
                    self._slots.reserve((run_id, number))
            if result.status == "failed":
                raise StepFailed(result.text)
            if result.status != "done":
                task.request.chain = None
            report({task.request.id: result})
            return result.text

        return self._register(link, run, bind=True, throws=(StepFailed,))

    def _poll_each(self, fields: list[list[str]]) -> None:
        batch = [Due(*each) for each in fields]
        results: dict[str, Result] = {}
        with self._slots.running((batch[0].run, batch[0].op)):
            for due in batch:
                result = results[row_id(due, "poll")] = self._run(due.run, due.op, "poll")
                if result.status == "done":
                    self._publish_chain(due, "verify")
        report(results)

    def _register(self, name: str, run: Any, **options: Any) -> Any:
        return self._app.task(
            name=f"moorage.{name}", shared=False, typing=False, Request=ReportingRequest, **options
        )(run)

    def _run(self, run_id: str, number: str, link: str) -> Result:
        with about(run=run_id, operation=number):
            try:
                result = self._engine.run(run_id, number, link)
            except Unavailable as error:
                log.warning("%s", error)
                return Result("waiting", str(error))
            if result.status != "skipped":
                level = LOG_LEVELS.get(result.status, logging.INFO)
                log.log(level, "%s %s: %s", link, result.status, result.text)
        return result

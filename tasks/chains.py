"""An operation as a Celery chain of links: submit, poll, verify.

The ledger rules: its `phase` says which link is next, and a link out of turn is skipped. The chain
is for display, in Flower. If a message is lost, the waking loop builds a new one from the ledger.
"""

import logging
import time
from dataclasses import astuple
from typing import Any, Protocol

from celery import Celery, chain

from ..config.logs import about
from ..errors import Unavailable
from ..ledger.leases import PLAN, Due
from ..workflows.engine import PHASES, chain_from
from ..workflows.model.results import Result
from .rows import LinkResult, ReportingRequest, Row, report
from .threads import Threads

log = logging.getLogger(__name__)

LOG_LEVELS = {"failed": logging.ERROR, "paused": logging.WARNING, "waiting": logging.DEBUG}


class StepFailed(Exception):
    """Shows in Flower. The ledger has already recorded it."""


class Engines(Protocol):
    def run(self, run_id: str, number: str, link: str) -> Result: ...


class Chains:
    """Publishing a task costs more than running a link. So a worker that is behind saves messages:
    one task makes several polls, and a task runs the next links of its chain itself."""

    def __init__(self, app: Celery, engines: Engines, threads: Threads, queue: str) -> None:
        self._app, self._engines, self._threads, self._queue = app, engines, threads, queue
        self._links = {link: self._link_task(link) for link in (PLAN, *PHASES)}
        self._watch = self._register("watch", self._poll_each, send_events=False)

    def publish(self, claimed: list[Due], free_threads: int) -> None:
        polls = [due for due in claimed if due.phase == "poll"]
        alone = [due for due in claimed if due.phase != "poll"]
        sharing = max(free_threads - len(alone), 1)
        if len(polls) <= sharing:
            alone, polls = claimed, []
        with self._app.producer_or_acquire() as producer, producer.batch():
            for due in alone:
                self._publish_chain(due, producer)
            for batch in filter(None, (polls[start::sharing] for start in range(sharing))):
                self._threads.reserve(*((due.run, due.op) for due in batch))
                self._watch.apply_async(
                    ([astuple(due) for due in batch],), queue=self._queue, producer=producer
                )

    def _publish_chain(self, due: Due, producer: Any) -> None:
        links = [
            self._links[row.link].signature(
                astuple(due),
                immutable=True,
                queue=self._queue,
                task_id=row.id,
                shadow=row.name,
                argsrepr=row.args,
                kwargsrepr="{}",
            )
            for row in (Row(due, link) for link in chain_from(due.phase))
        ]
        self._threads.reserve((due.run, due.op))
        (chain(*links) if len(links) > 1 else links[0]).apply_async(producer=producer)

    def _link_task(self, link: str) -> Any:
        def run(task: Any, *fields: str) -> str:
            due, rest = Due(*fields), task.request.chain or []
            with self._threads.running((due.run, due.op)):
                outcomes = [self._run(due, link)]
                for following in chain_from(link)[1:]:
                    if not (rest and outcomes[-1].result.status == "done" and self._threads.behind):
                        break
                    rest.pop()  # Celery keeps the next link last
                    outcomes.append(self._run(due, following))
                result = outcomes[-1].result
                if result.status != "done":
                    task.request.chain = None
                elif rest:
                    self._threads.reserve((due.run, due.op))
            if outcomes[0].result.status == "failed":
                raise StepFailed(result.text)
            report(outcomes)
            return outcomes[0].result.text

        return self._register(link, run, bind=True, throws=(StepFailed,))

    def _poll_each(self, fields: list[list[str]]) -> None:
        batch = [Due(*each) for each in fields]
        outcomes: list[LinkResult] = []
        with self._threads.running((batch[0].run, batch[0].op)):
            for due in batch:
                outcomes.append(self._run(due, "poll"))
                if outcomes[-1].result.status == "done":
                    outcomes.append(self._run(due, "verify"))
        report(outcomes)

    def _register(self, name: str, run: Any, **options: Any) -> Any:
        return self._app.task(
            name=f"moorage.{name}", shared=False, typing=False, Request=ReportingRequest, **options
        )(run)

    def _run(self, due: Due, link: str) -> LinkResult:
        began = time.monotonic()
        with about(run=due.run, operation=due.op):
            try:
                result = self._engines.run(due.run, due.op, link)
            except Unavailable as error:
                log.warning("%s", error)
                result = Result("waiting", str(error))
            else:
                if result.status != "skipped":
                    level = LOG_LEVELS.get(result.status, logging.INFO)
                    log.log(level, "%s %s: %s", link, result.status, result.text)
        return LinkResult(Row(due, link), result, time.monotonic() - began)

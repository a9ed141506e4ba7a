"""What Flower is told. Each link of a chain is one row, however often it is polled."""

import logging
import re
import threading
from dataclasses import dataclass
from typing import Any

from celery.worker.consumer import Consumer
from celery.worker.request import Request

from ..ledger.leases import Due
from ..workflows.model.results import Result

log = logging.getLogger(__name__)

_ID = re.compile(r"([^.]+)\.(plan|[0-9]+)\.([0-9]+)\.(plan|submit|poll|verify)")
# The pool reports on a task from the thread that ran it.
_ending = threading.local()


@dataclass(frozen=True)
class Row:
    due: Due
    link: str

    @classmethod
    def from_id(cls, row_id: str) -> "Row | None":
        """Without its label. None for a task that is no link of a run."""
        if not (match := _ID.fullmatch(row_id)):
            return None
        run, op, chain, link = match.groups()
        return cls(Due(run, op, link, "", chain), link)

    @property
    def id(self) -> str:
        """The same each time, so that Flower updates the row instead of adding one."""
        return f"{self.due.run}.{self.due.op}.{self.due.chain}.{self.link}"

    @property
    def name(self) -> str:
        number = f" {int(self.due.chain) + 1}" if self.due.chain != "0" else ""
        return f"{self.due.label}: {self.link}{number}"

    @property
    def args(self) -> str:
        return f"run {self.due.run}"


@dataclass(frozen=True)
class LinkResult:
    row: Row
    result: Result
    seconds: float


def report(outcomes: list[LinkResult]) -> None:
    """How the running task leaves its rows."""
    _ending.outcomes = outcomes


class ReportingRequest(Request):
    """Reports each link that the task ran. One that is to run again is waiting, not a success.

    Raising `Ignore` would do too, but Celery formats a traceback for each one, which takes a
    third of a busy worker's time.
    """

    def send_event(self, type: str, **fields: Any) -> None:
        if type != "task-succeeded" or not self.eventer:
            return super().send_event(type, **fields)
        for outcome in _ending.outcomes:
            row, result = outcome.row, outcome.result
            what = "succeeded" if result.status == "done" else result.status
            self.eventer.send(
                f"task-{what}",
                uuid=row.id,
                name=row.name,
                args=row.args,
                # Celery sends a result as its repr.
                result=repr(result.text) if what in ("succeeded", "failed") else result.text,
                runtime=outcome.seconds,
            )
        return None


class GatheringConsumer(Consumer):
    """Keeps events until `send_events`, where Celery would publish nearly each on its own."""

    _warned = False

    def on_send_event_buffered(self) -> None:
        return

    def send_events(self) -> None:
        if dispatcher := getattr(self, "event_dispatcher", None):
            dispatcher.flush()
            # Celery would keep what Redis refuses without limit, and retry all of it at each flush.
            if refused := dispatcher._outbound_buffer:
                refused.clear()
                if not self._warned:
                    log.warning("Flower missed events: Redis is down, or its ACL lacks `&*`.")
                self._warned = True

    def shutdown(self) -> None:
        self.send_events()  # those of the links that ended while the pool drained
        super().shutdown()

"""What Flower is told. Each link of a chain is one row, however often it is polled."""

import threading
from typing import Any

from celery.worker.request import Request

from ..ledger.leases import Due
from ..workflows.visit import Result

# The pool reports on a task from the thread that ran it.
_ending = threading.local()


def row_id(due: Due, link: str) -> str:
    """The same each time, so that Flower updates the row instead of adding one."""
    return f"{due.run}.{due.op}.{due.chain}.{link}"


def row_name(due: Due, link: str) -> str:
    return f"{due.label}: {link}" + (f" {int(due.chain) + 1}" if due.chain != "0" else "")


def report(results: dict[str, Result]) -> None:
    """How the running task leaves these rows."""
    _ending.results = results


class ReportingRequest(Request):
    """Reports a link that only parked as waiting, where Celery would report a success.

    Raising `Ignore` would do too, but Celery formats a traceback for each one, which takes a
    third of a busy worker's time.
    """

    def send_event(self, type: str, **fields: Any) -> None:
        if type != "task-succeeded" or not self.eventer:
            return super().send_event(type, **fields)
        for row, result in _ending.results.items():
            what = "succeeded" if result.status == "done" else result.status
            # Celery sends a result as its repr.
            text = repr(result.text) if what == "succeeded" else result.text
            self.eventer.send(f"task-{what}", **fields | {"uuid": row, "result": text})
        return None

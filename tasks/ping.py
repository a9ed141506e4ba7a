"""A round trip through Celery: a heartbeat only shows that one of a worker's threads lives."""

import secrets
import time
from collections.abc import Iterator, Sequence

from celery import Celery
from kombu.exceptions import OperationalError

from ..errors import Unavailable
from ..ledger import pings
from ..ledger.leases import WorkerInfo
from ..ledger.store import Store, explained_failures

TASK = "moorage.ping"
PATIENCE_SECONDS = 5.0


def answer_pings(app: Celery, store: Store, worker: str) -> None:
    @app.task(name=TASK, shared=False, send_events=False)  # no row in Flower
    def ping(nonce: str) -> None:
        pings.answer(store, nonce, worker)


def answering(app: Celery, store: Store, workers: Sequence[WorkerInfo]) -> Iterator[str]:
    """Yields each worker that answers in time. A ping goes through the same queue as its work."""
    nonce, deadline = secrets.token_hex(8), time.monotonic() + PATIENCE_SECONDS
    queues = dict.fromkeys(worker.queue for worker in workers)  # one may be in several lanes
    with explained_failures():
        try:
            for queue in queues:
                app.send_task(TASK, [nonce], queue=queue, declare=[])
        except OperationalError as error:
            raise Unavailable(f"Celery cannot publish to Redis: {error}") from error
        for _ in queues:
            left = max(deadline - time.monotonic(), 0.01)
            if not (name := pings.next_answer(store, nonce, left)):
                return
            yield name

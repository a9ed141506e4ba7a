"""A Celery worker inside another program, for the runs that only that program can do."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from kombu.entity import Queue

from ..config.settings import Settings
from ..errors import Unavailable
from ..ledger.leases import HEARTBEAT_SECONDS, Leases, WorkerInfo
from .app import make_app
from .chains import Chains, Engines
from .periodic import repeat
from .rows import GatheringConsumer
from .threads import Threads
from .waking import Identity, Waker

THREADS = 32
EVENTS_SECONDS = 0.1


class PrivateIdentity(Identity, Protocol):
    @property
    def info(self) -> WorkerInfo: ...


@contextmanager
def private_worker(
    settings: Settings, leases: Leases, identity: PrivateIdentity, engines: Engines
) -> Iterator[None]:
    """It handles no signal, and a call in flight is not waited for: end with `os._exit`."""
    info, app, pool, stopped = (
        identity.info,
        make_app(settings),
        Threads(THREADS),
        threading.Event(),
    )
    app.set_default()  # or the pool's threads would look for their tasks in an empty application
    app.conf.task_queues = [Queue(info.queue, no_declare=True)]
    waker = Waker(leases, identity, pool, Chains(app, engines, pool, info.queue))
    worker = app.WorkController(  # pyright: ignore[reportCallIssue]
        hostname=f"moorage@{info.name}",
        concurrency=THREADS,
        without_mingle=True,
        without_gossip=True,
        consumer_cls=GatheringConsumer,
    )
    worker.timer.call_repeatedly(EVENTS_SECONDS, worker.consumer.send_events)
    leases.heartbeat(info)  # before its first run, which would otherwise pass for abandoned
    threading.Thread(target=worker.start, daemon=True).start()
    heart = repeat(lambda: leases.heartbeat(info), HEARTBEAT_SECONDS, stopped)
    repeat(waker.wake_due, 0, stopped)
    try:
        yield
    finally:
        stopped.set()
        heart.join()
        with suppress(Unavailable):
            leases.sign_off(info, [])
        time.sleep(EVENTS_SECONDS)  # for Flower to hear of the last links

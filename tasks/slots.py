"""How much more work a worker can start at once."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..ledger.leases import CLAIM_SECONDS

Claimed = tuple[str, str]  # a run, and an operation's number


class Slots:
    """A worker claims only what it has a thread for. What it cannot run stays due for others."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.freed = threading.Event()
        self._lock = threading.Lock()
        self._running = 0
        self._reserved: dict[Claimed, float] = {}

    def free(self) -> int:
        # A message that never arrived must not hold its slot for good.
        oldest = time.monotonic() - CLAIM_SECONDS
        with self._lock:
            self._reserved = {item: at for item, at in self._reserved.items() if at > oldest}
            return self.threads - self._running - len(self._reserved)

    def reserve(self, item: Claimed) -> None:
        with self._lock:
            self._reserved[item] = time.monotonic()

    def unstarted(self) -> list[Claimed]:
        with self._lock:
            return list(self._reserved)

    @contextmanager
    def running(self, item: Claimed) -> Iterator[None]:
        with self._lock:
            self._reserved.pop(item, None)
            self._running += 1
        try:
            yield
        finally:
            with self._lock:
                self._running -= 1
            self.freed.set()

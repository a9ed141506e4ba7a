"""How much more work a worker can start at once."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..ledger.leases import CLAIM_SECONDS

Claimed = tuple[str, str]  # a run, and an operation's number


class Threads:
    """A worker claims only what it has a thread for. What it cannot run stays due for others."""

    def __init__(self, total: int) -> None:
        self.total = total
        self.behind = False  # whether the last claim had to leave work that was due
        self.freed = threading.Event()
        self._lock = threading.Lock()
        self._running = 0
        self._reserved: dict[Claimed, tuple[float, tuple[Claimed, ...]]] = {}

    def free(self) -> int:
        # A message that never arrived must not hold its thread for good.
        oldest = time.monotonic() - CLAIM_SECONDS
        with self._lock:
            self._reserved = {
                item: held for item, held in self._reserved.items() if held[0] > oldest
            }
            return self.total - self._running - len(self._reserved)

    def reserve(self, *items: Claimed) -> None:
        """Keeps one thread for the message that carries these operations, under the first one."""
        with self._lock:
            self._reserved[items[0]] = time.monotonic(), items

    def unstarted(self) -> list[Claimed]:
        with self._lock:
            return [item for _, items in self._reserved.values() for item in items]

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

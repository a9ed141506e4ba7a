"""One worker's use of a rate limit that all workers share. A slot is leave to make one call."""

import threading
import time
from collections.abc import Callable

from .store import Store

LARGEST_LOT = 64  # a lot is the slots that are taken at once
# So a lot holds at most a hundredth of the limit, and costs at most a fortieth of the rate.
LOTS_IN_LIMIT, KEEPS_IN_WINDOW = 100, 40
# A busy worker needs this long to use a lot, even where MOORAGE_TIME_SCALE shortens the window.
SHORTEST_KEEP_SECONDS = 0.25


class RateLimit:
    """Under a high limit, asking Redis before each call is a tenth of a busy worker's time. So it
    takes as many slots at once as it has just been using, and keeps them for a moment."""

    def __init__(
        self,
        store: Store,
        name: str,
        limit: int,
        window_seconds: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._store, self._clock = store, clock
        self._most = min(max(limit // LOTS_IN_LIMIT, 1), LARGEST_LOT)
        keep = max(window_seconds / KEEPS_IN_WINDOW, min(SHORTEST_KEEP_SECONDS, window_seconds / 8))
        self._keep = keep if self._most > 1 else 0
        self._terms = {"name": name, "limit": limit, "window": window_seconds, "keep": self._keep}
        self._lot, self._spare, self._kept_until = 1, 0, 0.0
        self._lock, self._refilling = threading.Lock(), threading.Lock()

    def take(self) -> float:
        """Take a slot and answer 0, or answer the seconds to wait."""
        now = self._clock()
        with self._lock:
            in_date = now < self._kept_until
            if in_date and self._spare:
                self._spare -= 1
                return 0
            wanted = min(2 * self._lot, self._most) if in_date else self._lot - self._spare
        if not self._refilling.acquire(blocking=False):
            return self._store.call("take_slot", **self._terms)["wait"]
        try:
            reply = self._store.call("take_slot", count=wanted, **self._terms)
            with self._lock:
                self._lot = max(reply["count"], 1)
                self._spare, self._kept_until = self._lot - 1, now + self._keep
            return reply["wait"]
        finally:
            self._refilling.release()

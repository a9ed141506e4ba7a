"""The labels of all runs, kept in this process, so that a search reads only the runs it finds.

Redis has no index for part of a name, and scanning there would hold up the workers.
"""

import threading
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache

from ...ledger.console import browsing
from ...ledger.console.browsing import Label
from ...ledger.store import Store


class Catalog:
    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._runs: list[tuple[int, str, Label]] = []  # oldest first
        self._labels: dict[Label, Label] = {}  # so that runs with the same label share it

    def refresh(self) -> None:
        with self._lock:
            if self._runs:
                serial, run_id, _ = self._runs[-1]
                count, serial_now = browsing.count_and_serial(self._store, run_id)
                # The ledger was restored, or retention has removed many runs.
                if serial_now != serial or count < len(self._runs) * 0.9:
                    self._runs, self._labels = [], {}
            while page := browsing.labels_after(self._store, self._last_serial()):
                share = self._labels.setdefault
                self._runs += [(number, run, share(label, label)) for number, run, label in page]

    def find(
        self,
        fits: Callable[[Label], bool],
        *,
        also: Collection[str] = (),
        among: Iterable[int] | None = None,
        before: int | None = None,
    ) -> Iterator[str]:
        """Ids, newest first, some of which may have expired. Those in `also` need not fit.

        `among` has the only serial numbers to try, highest first.
        """
        self.refresh()
        fits, tried = cache(fits), reversed(self._runs) if among is None else self._at(among)
        return (
            run_id
            for serial, run_id, label in tried
            if before is None or serial < before
            if fits(label) or run_id in also
        )

    def _at(self, serials: Iterable[int]) -> Iterator[tuple[int, str, Label]]:
        runs = self._runs
        for serial in serials:
            place = bisect_left(runs, (serial,))
            if place < len(runs) and runs[place][0] == serial:
                yield runs[place]

    def _last_serial(self) -> int:
        return self._runs[-1][0] if self._runs else 0

"""The labels of all runs, kept in this process, so that a search reads only the runs it finds.

Redis has no index for part of a name, and scanning there would hold up the workers.
"""

import threading
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import compress

from ...ledger.console import browsing
from ...ledger.console.browsing import Label
from ...ledger.store import Store

Fits = Callable[[Label], bool]


class Listing:
    """Three columns, oldest run first. It only grows, so readers need no lock."""

    def __init__(self) -> None:
        self.serials: list[int] = []
        self.ids: list[str] = []
        self._label_places: list[int] = []  # places in `_labels`, which many runs share
        self._labels: list[Label] = []
        self._places: dict[Label, int] = {}

    def add(self, serial: int, run_id: str, label: Label) -> None:
        if label not in self._places:
            self._places[label] = len(self._labels)
            self._labels.append(label)
        self._label_places.append(self._places[label])
        self.ids.append(run_id)
        self.serials.append(serial)  # last, since readers go by its length

    def find(self, fits: Fits, among: Iterable[int] | None = None) -> Iterator[int]:
        """Serial numbers, highest first, as `among` must be. Some of the runs may have expired."""
        verdict = cache(lambda place: fits(self._labels[place]))
        if among is not None:
            return (s for s in among if (n := self._row(s)) >= 0 and verdict(self._label_places[n]))
        count = len(self.serials)
        serials, places = reversed(self.serials[:count]), reversed(self._label_places[:count])
        return compress(serials, map(verdict, places))

    def ids_of(self, serials: Iterable[int]) -> Iterator[str]:
        return (self.ids[row] for row in map(self._row, serials) if row >= 0)

    def _row(self, serial: int) -> int:
        """-1 for a run that is newer than this listing."""
        row = bisect_left(self.serials, serial)
        return row if self.serials[row : row + 1] == [serial] else -1


class Catalog:
    def __init__(self, store: Store) -> None:
        self._store, self._lock, self._listing = store, threading.Lock(), Listing()

    def current(self) -> Listing:
        with self._lock:
            if (listing := self._listing).serials:
                count, serial = browsing.count_and_serial(self._store, listing.ids[-1])
                # The ledger was restored, or retention has removed many runs.
                if serial != listing.serials[-1] or count < len(listing.serials) * 0.9:
                    listing = self._listing = Listing()
            while page := browsing.labels_after(self._store, (listing.serials or [0])[-1]):
                for run in page:
                    listing.add(*run)
            return listing

"""Lets many threads share one call: a read that is recent enough, or a credential."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Generic, TypeVar

T = TypeVar("T")


class SingleFlight(Generic[T]):
    """The latest result per key, fetched by one thread while the others wait for it.

    A failure reaches those who waited, and is then forgotten.
    """

    def __init__(self, clock: Callable[[], float], capacity: int) -> None:
        self._clock = clock
        self._capacity = capacity
        self._fetches: OrderedDict[Hashable, tuple[float, Future[T]]] = OrderedDict()  # by start
        self._lock = threading.Lock()

    def get(
        self,
        key: Hashable,
        since: float,
        fetch: Callable[[], T],
        usable: Callable[[T], bool] = lambda _: True,
    ) -> T:
        """The result of a fetch that began at or after `since`. `usable` vets finished ones."""
        with self._lock:
            began, future = self._fetches.get(key, (0.0, None))
            joined = (
                future is not None
                and began >= since
                and (not future.done() or (not future.exception() and usable(future.result())))
            )
            if future is None or not joined:
                future = Future()
                self._fetches[key] = (self._clock(), future)
                self._fetches.move_to_end(key)
                if len(self._fetches) > self._capacity:
                    self._fetches.popitem(last=False)
        if not joined:
            try:
                future.set_result(fetch())
            except BaseException as error:
                future.set_exception(error)
                raise
        return future.result()

    def forget_current_tick(self) -> None:
        """Call after a write. A fetch that began at the clock's present reading may predate it."""
        with self._lock:
            now = self._clock()
            while self._fetches and next(reversed(self._fetches.values()))[0] >= now:
                self._fetches.popitem()

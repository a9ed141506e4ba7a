"""Tells a worker that has died from one that is only slow, long before its leases end.

Each worker subscribes to a channel of its own, on which nothing is ever said. The operating system
closes that connection when the process dies, and keeps it open however starved or frozen the
process is. A worker whose host vanishes closes nothing, and is left to its leases.
"""

import logging
import time
from collections.abc import Callable
from typing import Any

from redis.exceptions import NoPermissionError

from .. import reading
from ..keys import key
from ..leases import CLAIM_SECONDS, LEASE_SECONDS
from ..store import Store

log = logging.getLogger(__name__)

CHECK_SECONDS = 0.4
# Longer than the gap between heartbeats, so that one which has only lost this connection is heard.
GONE_SECONDS = 3.0
_MARK_SECONDS = 3600


def take_over(store: Store, worker: str, alive_until: float) -> bool:
    seconds = max(CLAIM_SECONDS, LEASE_SECONDS)
    reply = store.call("take_over", worker=worker, alive_until=alive_until, claim_seconds=seconds)
    return reply["taken"]


class Presence:
    """Shows that this worker lives, and takes over from those that do not."""

    def __init__(
        self, store: Store, worker: str, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._store, self._worker, self._clock = store, worker, clock
        self._subscription: Any = None
        self._mark_at, self._denied = 0.0, False
        self._missed_since: dict[tuple[str, float], float] = {}  # by worker and last heartbeat

    def check(self) -> None:
        if self._denied:
            return
        try:
            self._stay_subscribed()
            self._look_for_the_dead()
        except NoPermissionError:
            self._denied = True
            log.warning("A dead worker is noticed only as its leases end: Redis's ACL lacks `&*`.")
        except Exception:
            self.close()  # when Redis goes, everyone's connection does, so counting starts anew
            raise

    def close(self) -> None:
        self._missed_since = {}
        if subscription := self._subscription:
            self._subscription = None
            subscription.close()

    def _stay_subscribed(self) -> None:
        name = key("present", self._worker)
        if self._subscription is None:
            self._subscription, self._mark_at = self._store.redis.pubsub(), 0.0
            self._subscription.subscribe(name)
            self._subscription.get_message(timeout=GONE_SECONDS)
        self._subscription.get_message()  # raises if the connection has been closed
        if self._clock() >= self._mark_at:
            # A worker of the first release has no such key, and is not judged by its channel.
            self._store.redis.set(name, 1, ex=_MARK_SECONDS)
            self._mark_at = self._clock() + _MARK_SECONDS / 2

    def _look_for_the_dead(self) -> None:
        redis, now = self._store.redis, self._clock()
        others = reading.last_heartbeats(self._store)
        others.pop(self._worker, None)
        channels = [key("present", name) for name in others]
        listeners = dict(redis.pubsub_numsub(*channels)) if others else {}
        self._missed_since = {
            last: self._missed_since.get(last, now)
            for last, channel in zip(others.items(), channels, strict=True)
            if not listeners[channel] and redis.exists(channel)
        }
        for (name, alive_until), since in self._missed_since.items():
            if now - since >= GONE_SECONDS and take_over(self._store, name, alive_until):
                log.warning("Worker %s has gone, so its operations are due again", name)

"""Fails a fleet's Redis over, again and again: a primary, two replicas and three Sentinels."""

import time
from collections import Counter
from contextlib import suppress

import redis
from soak.chaos import WORKERS

from support.replicated_redis import HOST, SERVICE

# The second kind of partition is the worst: the old primary goes on answering Moorage.
BLOWS = ("kill", "partition from all but Moorage", "kill", "partition from all", "order")
LONGEST_AFTERMATH = 3


class Failovers:
    """Stands in for `Chaos`. The workers are left alone: each must outlive every failover."""

    def __init__(self, fleet, rng, wanted):
        self.group, self.rng, self.wanted = fleet.redis, rng, wanted
        self.workers = [fleet.worker() for _ in range(min(WORKERS, wanted))]
        self.done = Counter()
        self._blow = self._deposed = self._heal_at = None

    @property
    def kills(self):
        return self.done.total() - self.done["failovers by order"]

    def strike(self):
        if self._deposed or self.kills >= self.wanted or not self.group.is_whole():
            return
        blow, primary = BLOWS[self.done.total() % len(BLOWS)], self.group.primary()
        if blow == "kill":
            primary.kill()
        elif blow == "order":  # as for maintenance: the old primary keeps a replica for a moment
            try:
                self.group.sentinels[0].sentinel_failover(SERVICE)
            except redis.ResponseError:  # it has yet to hear from the replicas
                return
        else:
            self.group.partition(primary, from_moorage=blow == "partition from all")
        self._blow, self._deposed, self._heal_at = blow, primary, None

    def tend(self):
        for worker in self.workers:
            assert worker.poll() is None, f"a worker exited by itself: see {worker.log}"
        if not self._deposed:
            return
        with suppress(redis.RedisError):
            if self._heal_at is None and self.group.primary() is not self._deposed:
                self.done[f"failovers by {self._blow}"] += 1
                self._heal_at = time.monotonic() + self.rng.uniform(0, LONGEST_AFTERMATH)
        if self._heal_at and time.monotonic() >= self._heal_at:
            self.group.heal(self._deposed)
            with suppress(redis.RedisError):  # the Sentinels would, ten seconds later
                if (primary := self.group.primary()) is not self._deposed:
                    self._deposed.client.replicaof(HOST, primary.port)
            self._deposed = None

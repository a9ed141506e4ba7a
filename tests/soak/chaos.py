"""Kills, freezes, restarts and cuts off a fleet's workers and its Redis, at random."""

import signal
import time
from collections import Counter
from contextlib import suppress

import redis

from moorage.ledger.leases import LEASE_SECONDS

WORKERS = 3
WEIGHTS = {
    "kill worker": 60,
    "kill Redis": 8,
    "freeze worker": 8,
    "freeze Redis": 3,
    "restart worker": 7,
    "cut connections": 9,
    "wipe queues": 5,
}


class Chaos:
    def __init__(self, fleet, rng):
        self.fleet, self.rng = fleet, rng
        self.workers = [fleet.worker() for _ in range(WORKERS)]
        self.done = Counter()
        self._thaw_at = {}

    @property
    def kills(self):
        return self.done["kill worker"] + self.done["kill Redis"]

    def strike(self):
        [blow] = self.rng.choices(list(WEIGHTS), list(WEIGHTS.values()))
        # Only a worker that is up counts: killing one that is still starting would test nothing.
        awake = [each for each in self.workers if each not in self._thaw_at and _is_up(each)]
        if "worker" in blow and not awake:
            return
        with suppress(redis.RedisError):
            getattr(self, "_" + blow.lower().replace(" ", "_"))(awake and self.rng.choice(awake))
            self.done[blow] += 1

    def tend(self):
        """Thaws what is due. A worker that ends by itself is a failure: nothing restarts it."""
        for process, due in list(self._thaw_at.items()):
            if time.monotonic() >= due:
                process.send_signal(signal.SIGCONT)
                del self._thaw_at[process]
        for worker in self.workers:
            # One that starts while Redis is down says so and exits, as it should.
            if worker.poll() is not None:
                assert not _is_up(worker), f"a worker exited by itself: see {worker.log}"
                self._replace(worker)

    def _replace(self, worker):
        self.workers[self.workers.index(worker)] = self.fleet.spawn("worker")

    def _kill_worker(self, worker):
        worker.kill()
        worker.wait()
        self._replace(worker)

    def _restart_worker(self, worker):
        worker.terminate()
        self._replace(worker)

    def _freeze_worker(self, worker):
        worker.send_signal(signal.SIGSTOP)
        self._thaw_at[worker] = time.monotonic() + LEASE_SECONDS * self.rng.uniform(0.5, 1.8)

    def _kill_redis(self, _):
        self.fleet.redis.kill()
        time.sleep(self.rng.uniform(0, 2))
        self.fleet.redis.start()

    def _freeze_redis(self, _):
        self.fleet.redis.process.send_signal(signal.SIGSTOP)
        time.sleep(LEASE_SECONDS * self.rng.uniform(0.2, 1.8))
        self.fleet.redis.process.send_signal(signal.SIGCONT)

    def _cut_connections(self, _):
        self.fleet.redis.client.client_kill_filter(_type="normal", skipme=True)

    def _wipe_queues(self, _):
        client = self.fleet.redis.client
        for pattern in ("moorage.*", "_kombu*"):
            for name in client.scan_iter(pattern, count=10_000):
                client.delete(name)


def _is_up(worker):
    return " serves " in worker.log.read_text()

"""A replica of the ledger, which falls behind and is promoted, in a share of the seeds.

It is a copy in a second database. It catches up when somebody waits for it, so a failover loses
every lease, poll and commit since then. It also catches up when a run changes state, since the
simulated people act on what they see.
"""

import random

from moorage.ledger.keys import key
from moorage.ledger.transitions import replicas

SHARE_OF_SEEDS = 0.15
MAY_BE_LOST = ("claim", "lease", "heartbeat", "intend", "commit", "write_lock", "take_slot")
COPY = """
redis.call('SELECT', 1) redis.call('FLUSHDB') redis.call('SELECT', 0)
for _, name in ipairs(redis.call('KEYS', '*')) do redis.call('COPY', name, name, 'DB', 1) end
"""


def is_drawn(seed):
    return random.Random(f"replica {seed}").random() < SHARE_OF_SEEDS


class Replica:
    def __init__(self, simulation, exists):
        self._simulation, self._redis = simulation, simulation.redis
        self._rng = random.Random(f"failovers {simulation.seed}")
        self._exists, self._changes = exists, 0
        self.chance = self._rng.choice((0.0005, 0.002, 0.005)) if self._exists else 0

    def attach(self):
        if self._exists:  # Redis itself knows nothing of it
            replicas.replication(self._simulation.store, wait="always", by="the simulation")

    def catch_up(self):
        self._redis.eval(COPY, 0)
        self._changes = self._redis.xlen(key("changes"))

    def after(self, script):
        if not self._exists:
            return
        changed = script == "commit" and self._redis.xlen(key("changes")) != self._changes
        if changed or script not in MAY_BE_LOST:
            self.catch_up()

    def confirm(self, store, awaited, seconds, witness=None):
        """Stands in for `replicas.confirm`."""
        found = witness and store.redis.hget(*witness)
        if witness and self._rng.random() < 20 * self.chance:
            self._simulation.note("intents that no replica confirmed")
            return replicas.Confirmation(replicas.NOT_CONFIRMED, found)
        # The real one reads and waits in one call, and this worker may have been frozen since.
        found = witness and self._redis.hget(*witness)
        self.catch_up()
        return replicas.Confirmation("", found)

    def may_be_promoted(self, weight):
        if self.chance and self._rng.random() < self.chance * weight:
            self._simulation.note("failovers")
            self._redis.swapdb(0, 1)
            self._redis.hset(key("replication"), "changed_at", self._simulation.scheduler.time)
            self._redis.hdel(key("replication"), "took_over_at")
            self.catch_up()
            self._simulation.fleet.watch_the_ledger()

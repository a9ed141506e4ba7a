"""A worker is taken for dead when its connection closes, and never for being slow."""

import pytest

from moorage.errors import Unavailable
from moorage.ledger import reading
from moorage.ledger.keys import key
from moorage.ledger.leases import HEARTBEAT_SECONDS, Lease, Leases, WorkerInfo
from moorage.ledger.store import Fenced, explained_failures
from moorage.ledger.transitions.presence import CHECK_SECONDS, Presence
from support.iks_stacks import classic_pool
from support.redis_server import wait_for
from support.world import load


class Pair:
    """One worker has leased a run's planning and claimed another's. The second watches it."""

    def __init__(self, world):
        self.world, self.redis = world, world.store.redis
        world.sim.seed_cluster("shop")
        for name in "ab":
            pool = classic_pool(worker_pool_name=name)
            world.moorage.apply(load({"stack": name, "resources": {"pool": pool}}))
        self.lanes = reading.busy_lanes(world.store)
        self.leases = Leases(world.store, "busy")
        due, _ = self.leases.claim(self.lanes, 2).due
        self.holding = self.leases.take(due.run, due.op, due.phase)
        self.lease = self.holding.__enter__()
        self.busy, self.judge = (Presence(world.store, n, world.clock) for n in ("busy", "judge"))
        self.beat()
        self.busy.check()

    def beat(self):
        self.leases.heartbeat(WorkerInfo("busy", self.lanes[0], "queue", "cloud"))

    def disconnect(self):
        self.busy.close()
        wait_for(lambda: not self.redis.pubsub_numsub(key("present", "busy"))[0][1])

    def due_after(self, seconds):
        for _ in range(int(seconds / CHECK_SECONDS)):
            self.world.clock.sleep(CHECK_SECONDS)
            self.judge.check()
        return self.world.engine.leases.claim(self.lanes, 8).due


@pytest.fixture
def pair(world):
    pair = Pair(world)
    yield pair
    pair.busy.close()
    pair.judge.close()


def test_what_a_dead_worker_leased_or_claimed_is_due_within_five_seconds(pair, world):
    pair.disconnect()

    assert len(pair.due_after(4.5)) == 2
    assert not reading.live_workers(world.store)
    with world.engine.leases.take(pair.lease.run_id, "plan", "plan") as lease:
        assert isinstance(lease, Lease)
    with pytest.raises(Fenced):
        pair.lease.call("write_lock", name="any")


def test_a_starved_worker_keeps_its_whole_lease(pair):
    assert not pair.due_after(9.5)
    assert len(pair.due_after(1.5)) == 2


def test_a_worker_that_has_lost_only_that_connection_keeps_its_lease(pair):
    pair.disconnect()

    for _ in range(3):
        assert not pair.due_after(HEARTBEAT_SECONDS + 0.4)
        pair.beat()


def test_a_worker_of_the_first_release_is_left_to_its_lease(pair):
    pair.disconnect()
    pair.redis.delete(key("present", "busy"))

    assert not pair.due_after(9.5)


def test_when_redis_drops_everyone_each_has_time_to_come_back(pair):
    pair.disconnect()
    assert not pair.due_after(2.5)

    pair.redis.client_kill_filter(_type="pubsub")
    with pytest.raises(Unavailable), explained_failures():
        pair.judge.check()

    assert not pair.due_after(2.5)
    pair.busy.check()
    assert not pair.due_after(4)


def test_nobody_is_taken_for_dead_just_after_a_failover(pair, world):
    pair.disconnect()
    pair.redis.hset(key("replication"), "changed_at", world.clock())

    assert not pair.due_after(9.5)

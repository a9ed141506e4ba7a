"""A replica that is promoted without the last writes leads to no duplicate and no deletion."""

import socket

import pytest

from moorage import NotFound, Unavailable
from moorage.ledger.store import Store
from support.iks_stacks import classic_pool
from support.redis_server import RedisServer, wait_for
from support.world import World

CREATE, ATTACH = "iks.create_pool", "iks.add_zone"


def stack(**changes):
    return {"stack": "shop", "resources": {"edge": classic_pool(**changes)}}


class Pair:
    def __init__(self, primary, replica, port):
        self.primary, self.replica = primary, replica
        self.world = World(primary.client)
        self.world.sim.seed_cluster("shop")
        replica.client.replicaof("127.0.0.1", port)
        wait_for(lambda: replica.client.info("replication")["master_link_status"] == "up")

    def cut(self):
        """The replica has everything so far, and gets nothing more."""
        self.primary.client.set("marker", 1)
        wait_for(lambda: self.replica.client.get("marker"))
        self.replica.client.config_set("masterauth", "so that it cannot reconnect")
        self.primary.client.client_kill_filter(_type="slave")

    def fail_over(self):
        self.primary.kill()
        self.world.store = Store(self.replica.client, self.world.clock)
        self.world.restart()
        with pytest.raises(Unavailable, match="read-only replica"):
            self.world.apply(stack(size=2))
        self.replica.client.replicaof("NO", "ONE")

    def assert_made_once_and_kept(self):
        effects = self.world.sim.effects()
        made = [(each.type, each.name) for each in effects if each.verb == "create"]
        assert ("pool", "edge") in made and len(made) == len(set(made))
        assert not [each for each in effects if each.verb == "delete"]


@pytest.fixture
def pair():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    listening = ["--port", port, "--bind", "127.0.0.1", "--repl-diskless-sync-delay", "0"]
    with RedisServer(*listening) as primary, RedisServer() as replica:
        yield Pair(primary, replica, port)


@pytest.mark.parametrize("seconds_later", [0, 600])
@pytest.mark.parametrize("lost", [CREATE, ATTACH])
def test_a_create_whose_record_is_lost_must_be_adopted(pair, lost, seconds_later):
    world = pair.world
    run = world.moorage.apply(world.load(stack()))
    world.work_until(lambda: world.moorage.summary(run.id).state == "running")
    world.work_until(lambda: lost == CREATE or world.sim.count(CREATE))
    pair.cut()
    assert world.sim.count(lost) == 0
    world.work_until(lambda: world.sim.count(lost))
    world.clock.sleep(seconds_later)
    pair.fail_over()

    run = world.finish(run)
    assert run.state == "failed" and "adopt: true" in run.error
    if lost == CREATE:  # otherwise the pool is known to be ours
        world.destroy(stack())
    pair.assert_made_once_and_kept()
    assert world.apply(stack(adopt=True)).state == "succeeded"
    pair.assert_made_once_and_kept()


def test_a_run_that_is_lost_whole_is_not_found_and_cannot_be_repeated_blindly(pair):
    world = pair.world
    pair.cut()
    run = world.apply(stack())
    pair.fail_over()

    with pytest.raises(NotFound):
        world.moorage.run(run.id)
    assert "adopt: true" in world.apply(stack()).error
    pair.assert_made_once_and_kept()


def test_a_run_whose_progress_is_lost_finishes_by_itself(pair):
    world = pair.world
    run = world.moorage.apply(world.load(stack()))
    world.work_until(lambda: world.sim.count(ATTACH))
    pair.cut()
    assert world.finish(run).state == "succeeded"
    pair.fail_over()

    assert world.moorage.summary(run.id).state == "running"
    assert world.finish(run).state == "succeeded"
    assert (world.sim.count(CREATE), world.sim.count(ATTACH)) == (1, 1)
    pair.assert_made_once_and_kept()

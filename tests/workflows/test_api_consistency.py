"""The engine takes its waits, and the meaning of a status, from the Api that it is calling."""

import pytest

from moorage.providers.ibm.api.services import IKS
from moorage.simulator import Fault
from support.iks_stacks import classic_pool

STACK = {"stack": "shop", "resources": {"edge": classic_pool(zones=0)}}
CREATE = "iks.create_pool"


@pytest.fixture(autouse=True)
def _cluster(world):
    world.sim.seed_cluster("shop", size=1)


def test_a_lost_write_is_sent_again_after_its_own_settle_time(world, monkeypatch):
    monkeypatch.setattr(IKS, "settle_seconds", 40)
    world.sim.add_faults(Fault("error", route=CREATE, times=1))

    assert world.apply(STACK).state == "succeeded"

    first, second = world.sim.calls(CREATE)
    assert 40 <= second.time - first.time < 100


def test_an_absence_is_doubted_for_its_own_stale_time_after_a_write(world, monkeypatch):
    monkeypatch.setattr(IKS, "stale_seconds", 900)
    assert world.apply(STACK).state == "succeeded"

    (name,) = world.store.redis.scan_iter("*written*edge*")
    (stale_until,) = world.store.redis.hvals(name)
    assert float(stale_until) >= world.sim.calls(CREATE)[0].time + 900


@pytest.mark.parametrize(("lagging", "state"), [({404}, "failed"), ({403}, "succeeded")])
def test_only_its_lagging_statuses_are_tried_again(world, monkeypatch, lagging, state):
    monkeypatch.setattr(IKS, "lagging_statuses", lagging)
    world.sim.add_faults(Fault("forbidden", route=CREATE, times=1))

    assert world.apply(STACK).state == state


@pytest.mark.parametrize(("seconds", "state"), [(30, "failed"), (900, "succeeded")])
def test_denied_reads_are_borne_for_its_own_denial_time(world, monkeypatch, seconds, state):
    monkeypatch.setattr(IKS, "denial_seconds", seconds)
    run = world.moorage.apply(world.load(STACK))
    world.work_until(lambda: world.sim.count(CREATE))
    world.sim.add_faults(Fault("forbidden", write=False))
    world.work_for(300)
    world.sim.clear_faults()

    assert world.finish(run).state == state

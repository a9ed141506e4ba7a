"""Each registered kind is made, changed in every way and destroyed, with a mishap at each write."""

from collections import Counter

import httpx
import pytest

from moorage.sdk.registry import KINDS
from moorage.simulator.tables import DURATIONS
from support.samples import SAMPLES, lay_ground, sample_of, stack_of
from support.world import Death, World

QUICK = {name: seconds / 50 for name, seconds in DURATIONS.items()}
MISHAPS = {"a lost answer": httpx.ReadError("connection reset"), "a death": Death()}


class Unlucky(httpx.BaseTransport):
    """Every write reaches the cloud, and the first time, its sender never learns the answer."""

    def __init__(self, transport, mishap):
        self.transport, self.mishap, self.struck = transport, mishap, set()

    def handle_request(self, request):
        response = self.transport.handle_request(request)
        if request.method == "GET" or request.url.path == "/identity/token":
            return response
        write = (request.method, request.url, request.content)
        if write in self.struck:
            return response
        self.struck.add(write)
        raise self.mishap


def live_through(redis, address, mishap=None):
    """Gives what took effect in the cloud."""
    world, sample = World(redis, durations=QUICK), SAMPLES[address]
    ground = lay_ground(world.sim, world.clock.sleep)
    theirs, earlier = {item.id for item in world.sim.inventory()}, len(world.sim.effects())
    if mishap:
        world.transport = Unlucky(world.transport, mishap)
        world.restart()

    def ours(type=None):
        return [item for item in world.sim.inventory(type) if item.id not in theirs]

    resource = sample.resource
    for edit in ({}, *sample.edits):
        resource |= edit
        stack = stack_of("sample", {address: resource}, ground)
        effects = len(world.sim.effects())
        run = world.apply(stack)
        assert run.state == "succeeded", (edit, run.error)
        assert len(world.sim.effects()) > effects, f"{edit} changes nothing"
        assert not world.plan(stack).operations
        # The cloud makes ALBs by itself, and a stack only switches them.
        assert [item.usable for item in ours(sample.type)] == [True] * (sample.type != "alb")

    run = world.destroy(stack)
    assert run.state == "succeeded", run.error
    assert [item for item in ours() if item.type != "alb"] == []
    assert theirs <= {item.id for item in world.sim.inventory()}
    assert world.moorage.stacks() == []
    assert not mishap or world.transport.struck
    return Counter((effect.verb, effect.type) for effect in world.sim.effects()[earlier:])


@pytest.mark.parametrize("kind", KINDS)
def test_each_write_takes_effect_once_through_a_lost_answer_and_a_death(redis_server, kind):
    address = sample_of(kind)
    undisturbed = live_through(redis_server.client, address)

    for name, mishap in MISHAPS.items():
        assert live_through(redis_server.client, address, mishap) == undisturbed, name


def test_a_kind_without_a_sample_is_told_what_to_add():
    with pytest.raises(AssertionError, match=r"Add a Sample to SAMPLES in tests/support/samples"):
        sample_of("ibm_is_novelty")

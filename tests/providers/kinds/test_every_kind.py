"""Each built-in kind passes the proof that a plug-in's author runs."""

import pytest

from moorage.sdk.registry import KINDS
from moorage.sdk.testing import prove_kind
from moorage.simulator import Simulator
from moorage.simulator.server import environment
from moorage.simulator.tables import DURATIONS
from support.samples import CLOUD_KINDS, SAMPLES, lay_ground, sample_of, stack_of
from support.sim_transport import SimulatorTransport
from support.world import BASE_URL, VirtualClock

QUICK = {name: seconds / 50 for name, seconds in DURATIONS.items()}


@pytest.mark.parametrize("kind", CLOUD_KINDS)
def test_each_write_takes_effect_once_through_a_lost_answer_and_a_death(kind):
    clock, sample = VirtualClock(), SAMPLES[sample_of(kind)]
    sim = Simulator(clock=clock, base_url=BASE_URL, durations=QUICK)
    ground = lay_ground(sim, clock.sleep)
    theirs = {item.id for item in sim.inventory()}
    [attributes] = stack_of("sample", {"it": sample.attributes}, ground)["resources"].values()

    def ours(type=None):
        # The cloud makes ALBs by itself, and a stack only switches them.
        return [i for i in sim.inventory(type) if i.id not in theirs and i.type != "alb"]

    def count():
        assert all(item.usable for item in ours(sample.type))
        return len(ours(sample.type))

    proof = prove_kind(
        KINDS[kind],
        attributes,
        count=count,
        # The ground's pods move, so no two lives evict the same number.
        effects=lambda: sum(effect.verb != "evict" for effect in sim.effects()),
        neighbour=None,  # the ground has them
        edits=sample.edits,
        env=environment(sim) | {"IBMCLOUD_REGION": "us-south"},
        transport=SimulatorTransport(sim, clock.sleep),
        wait=clock.sleep,
    )

    assert proof.mishaps >= 3 * (1 + len(sample.edits))
    assert ours() == []
    assert theirs <= {item.id for item in sim.inventory()}


def test_a_kind_without_a_sample_is_told_what_to_add():
    with pytest.raises(AssertionError, match=r"Add a Sample to SAMPLES in tests/support/samples"):
        sample_of("ibm_is_novelty")

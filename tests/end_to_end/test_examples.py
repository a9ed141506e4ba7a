"""Every example applies in one go with its faults on, is then settled, and destroys in one go."""

import pytest

from moorage.simulator import vpc
from moorage.simulator.presets import PRESETS
from support.world import EXAMPLES, load

TEXTS = {path.stem: f"\n{path.read_text()}" for path in sorted(EXAMPLES.glob("*.yaml"))}
# Those with a connection meet their real servers in `tests/providers/http/`.
STACKS = [
    name for name, text in TEXTS.items() if "\nstack:" in text and "\nconnections:" not in text
]
VARIABLES = {
    "ingress-certificate": {"cluster": "existing"},
    "cluster-and-crds": {"vpc": "r006-existing", "subnet": "0717-existing"},
}


def prepare(sim, name):
    sim.seed_cluster("existing")
    if name in PRESETS:
        sim.add_preset(name)
    return load(EXAMPLES / f"{name}.yaml", VARIABLES.get(name))


def lifecycle(moorage, finish, sim, stack):
    before = sim.inventory()

    applied = finish(moorage.apply(stack))

    assert applied.state == "succeeded", applied.error
    assert None not in applied.outputs.values()
    assert [item for item in sim.inventory() if not item.usable and item.type != "alb"] == []
    writes = len(sim.effects())
    assert finish(moorage.apply(stack)).operations == []
    assert len(sim.effects()) == writes
    destroyed = finish(moorage.destroy(stack))
    assert destroyed.state == "succeeded", destroyed.error
    assert sim.inventory() == before
    assert not any(vpc.conflicts(sim).values())


@pytest.mark.parametrize("name", STACKS)
def test_example_twice_over_in_virtual_time(world, name):
    stack = prepare(world.sim, name)

    for _ in range(2):
        lifecycle(world.moorage, world.finish, world.sim, stack)


@pytest.mark.parametrize("name", [name for name in STACKS if "worker-pools" not in name])
def test_example_on_real_workers(fleet, name):
    stack = prepare(fleet.sim, name)
    fleet.worker()

    lifecycle(fleet.moorage, fleet.finish, fleet.sim, stack)

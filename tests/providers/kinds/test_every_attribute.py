"""Each attribute of each kind is changed, and taken back or left out again.

What happens must be what the reference says of it, and a refusal's cure must work.
"""

import re

import pytest

from moorage.sdk.attributes import Change
from moorage.sdk.registry import KINDS
from moorage.simulator.tables import DURATIONS
from support.other_values import COMMON, NEIGHBOURS, OTHER_VALUES, Together
from support.samples import SAMPLES, VERSION, lay_ground, parents, stack_of
from support.vpc_stacks import said, succeeded, writes
from support.world import World

QUICK = {name: seconds / 500 for name, seconds in DURATIONS.items()}


def edits_of(address):
    sample, values = SAMPLES[address], COMMON | OTHER_VALUES.get(address, {})
    for name, field in KINDS[sample.kind].spec.model_fields.items():
        if name not in values:
            assert "bool" in str(field.annotation), f"Give {name} a value in other_values.py."
            values[name] = not sample.attributes.get(name, field.default)
        if (value := values[name]) is not None:
            yield name, value if isinstance(value, Together) else Together({name: value})


def fuller_ground(world):
    sim = world.sim
    ground = lay_ground(sim, world.clock.sleep)
    ground["resource_group"] = sim.add_resource_group("other")
    ground["classic2"] = sim.seed_cluster("second", zones=["dal10", "dal12"], version=VERSION)
    zones = ["us-south-1", "us-south-2"]
    ground["gen2_2"] = sim.seed_cluster("second-vpc", "vpc-gen2", zones=zones, version=VERSION)
    with sim.world() as cloud:
        cloud.things[ground["gen2_2"]].vpc = ground["net"]
    return ground


class Author:
    """Edits one resource, `it`."""

    def __init__(self, world, address, edits):
        self.world, self.ground, self.sample = world, fuller_ground(world), SAMPLES[address]
        self.spec = KINDS[self.sample.kind].spec
        named = parents([(each.edit, each.start) for each in edits])
        self.others = {name: NEIGHBOURS[name] for name in named if name in NEIGHBOURS}
        self.others |= {n: NEIGHBOURS[n] for n in parents(self.others) if n in NEIGHBOURS}
        self.present = None

    def apply(self, resource, **options):
        """Gives the run, the action on `it` that it took, and whether it wrote."""
        before = len(writes(self.world))
        source = stack_of("sample", self.others | {"it": resource}, self.ground)
        run = self.world.apply(source, **options)
        actions = [each.action for each in run.operations if each.resource == "it"]
        return run, actions, bool(writes(self.world, before))

    def converge(self, resource, **options):
        run, actions, wrote = self.apply(resource, **options)
        succeeded(run)
        if actions:
            assert not succeeded(self.apply(resource)[0]).operations, "it is never up to date"
        self.present = resource
        return actions, wrote

    def go_to(self, resource):
        if resource != self.present:
            self.converge(resource, replace=["it"] if self.present else [])

    def refusal(self, resource):
        run, _, wrote = self.apply(resource)
        assert run.refused and not wrote, f"it is not refused: {said(run)}"
        return run.error

    def change(self, name, before, after):
        """From one declaration to another, doing as any refusal says."""
        change, field = self.spec.change_of(name), self.spec.model_fields[name]
        old, new = (each.get(name) for each in (before, after))
        removable = getattr(KINDS[self.sample.kind], "removable", ())
        is_default = all(each in (None, field.default) for each in (old, new))
        if change is Change.LOCAL or is_default:
            assert self.converge(after) == ([], False)
        elif name == "kube_version" and new < old:
            assert f"Give {old} or a later version" in self.refusal(after)
        elif new is None and field.default is None and name not in removable:
            self.leave_out(after, name)
        elif change is Change.RECREATE:
            assert "add --replace 'it'" in self.refusal(after)
            assert self.converge(after, replace=["it"])[0] == ["delete", "create"]
        else:
            actions, wrote = self.converge(after)
            assert actions == ["update" if change is Change.UPDATE else "replace"]
            assert wrote or name == "patch_version"  # no worker is behind

    def leave_out(self, after, name):
        error = self.refusal(after)
        if removed := re.search(r"it: (.*) was removed.* list it under `ignore_changes`", error):
            kept = removed[1].split(", ")
            assert name in kept
            unchanged = {n: value for n, value in self.present.items() if n not in kept}
            assert self.converge(unchanged | {"ignore_changes": kept}) == ([], False)
        if self.spec.change_of(name) is Change.RECREATE:
            assert "add --replace 'it'" in error
            self.converge(after, replace=["it"])
        else:
            assert removed, error


@pytest.mark.parametrize("address", SAMPLES)
def test_an_attribute_changes_and_goes_back_as_the_reference_says(redis_server, address):
    edits = dict(edits_of(address))
    author = Author(World(redis_server.client, durations=QUICK), address, edits.values())
    for name, each in edits.items():
        print("changing", name)
        plain = SAMPLES[address].resource | each.start
        edited = plain | each.edit
        author.go_to(plain)

        author.change(name, plain, edited)
        author.change(name, edited, plain)

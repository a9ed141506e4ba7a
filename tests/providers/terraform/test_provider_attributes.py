"""Attributes that Terraform configurations commonly carry reach the cloud, or are explained."""

import json

import httpx
import pytest

from moorage.errors import InvalidInput
from moorage.providers.ibm.tags import read_tags
from support.samples import SAMPLES, lay_ground, stack_of


class Recorder(httpx.BaseTransport):
    def __init__(self, transport):
        self.transport, self.bodies = transport, []

    def handle_request(self, request):
        if request.method == "POST" and request.url.path != "/identity/token":
            self.bodies.append(json.loads(request.read()))
        return self.transport.handle_request(request)


def sample(address, ground=None, **changes):
    return stack_of("sample", {address: SAMPLES[address].resource | changes}, ground)


@pytest.mark.parametrize(
    ("address", "field"),
    [
        ("classic", "defaultWorkerPoolEntitlement"),
        ("gen2", "defaultWorkerPoolEntitlement"),
        ("edge", "entitlement"),
        ("batch", "entitlement"),
    ],
)
def test_an_entitlement_is_sent_and_is_no_drift_though_it_never_reads_back(world, address, field):
    stack = sample(address, lay_ground(world.sim, world.clock.sleep), entitlement="cloud_pak")
    world.transport = Recorder(world.transport)
    world.restart()

    assert world.apply(stack).state == "succeeded"

    assert world.transport.bodies[0][field] == "cloud_pak"
    assert world.plan(stack).operations == []


def test_a_timeouts_block_sets_the_deadline(world):
    run = world.apply(sample("classic", timeouts=[{"create": "2m"}]))

    assert (run.state, run.pause_reason) == ("paused", "deadline")


def test_access_tags_are_kept_apart_from_user_tags(world):
    world.apply(sample("net", tags=["team:a"], access_tags=["env:test"]))
    run = world.apply(sample("net", tags=["team:a"], access_tags=["env:live"]))

    assert run.state == "succeeded", run.error
    crn = world.moorage.stacks()[0].resources[0].outputs["crn"]
    cloud = world.client.session("us-south", world.clock())
    assert (read_tags(cloud, crn), read_tags(cloud, crn, "access")) == (["team:a"], ["env:live"])


def test_a_new_update_secret_fetches_the_certificate_once(world):
    ground = {"classic": world.sim.seed_cluster("shop")}
    world.apply(sample("tls", ground, update_secret=1))

    for _ in range(2):
        assert world.apply(sample("tls", ground, update_secret=2)).state == "succeeded"

    assert len(world.sim.effects("update", "secret")) == 1


def test_one_resource_can_name_its_own_resource_group(world):
    group = world.sim.add_resource_group("Team A")
    stack = sample("net", resource_group_name="Team A")

    assert world.apply(stack).state == "succeeded"

    assert world.plan(stack).operations == []
    assert world.plan(sample("net", resource_group=group)).operations == []
    assert world.plan(sample("net", resource_group="other")).refused
    assert "No resource group is named" in world.plan(sample("net", resource_group_name="x")).error


@pytest.mark.parametrize(
    ("address", "changes", "advice"),
    [
        ("extras", {"manage_all_addons": True}, "set it to false"),
        ("edge", {"import_on_create": True}, "adopt: true"),
        ("edge", {"orphan_on_delete": True}, "moorage forget"),
        ("net", {"resource_group": "1", "resource_group_name": "a"}, "not both"),
    ],
)
def test_what_moorage_does_otherwise_says_how(world, address, changes, advice):
    with pytest.raises(InvalidInput, match=advice):
        world.load(sample(address, {"classic": "shop"}, **changes))

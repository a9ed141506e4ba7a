"""For every kind, a plan reports what changed or vanished behind the stack's back."""

from contextlib import contextmanager

import pytest

from moorage.sdk.registry import kind_named
from moorage.simulator.tables import DURATIONS
from support import kube_stacks
from support.samples import CLOUD_KINDS, SAMPLES, lay_ground, sample_of, stack_of
from support.world import World

QUICK = {name: seconds / 50 for name, seconds in DURATIONS.items()}
# These go one way only, replace the object, or cannot be read back.
NOT_UNDONE = {"kube_version", "machine_type", "flavor", "disable_outbound_traffic_protection"}


@contextmanager
def behind_its_back(world):
    """Whatever is applied within reaches the cloud, and the ledger never learns of it."""
    redis = world.store.redis
    saved = {
        key: redis.execute_command("DUMP", key, NEVER_DECODE=True) for key in redis.scan_iter()
    }
    yield
    redis.flushall()
    for key, value in saved.items():
        redis.restore(key, 0, value)


@pytest.mark.parametrize("kind", CLOUD_KINDS)
def test_a_plan_names_each_drifted_field_and_what_has_vanished(redis_server, kind):
    world, address = World(redis_server.client, durations=QUICK), sample_of(kind)
    sample, ground = SAMPLES[address], lay_ground(world.sim, world.clock.sleep)

    def applied(resource):
        stack = stack_of("sample", {address: resource}, ground)
        assert (run := world.apply(stack)).state == "succeeded", run.error
        return stack

    edits = {
        name: value
        for edit in sample.edits
        if NOT_UNDONE.isdisjoint(edit) and (address, *edit) != ("member", "port")
        for name, value in edit.items()
    }
    theirs = sample.resource | {"connection_limit": 200} if address == "http" else sample.resource
    stack = applied(theirs | edits)
    assert world.plan(stack).operations == []

    if edits and not kind_named(kind).grouped:
        with behind_its_back(world):
            applied(theirs)
        [operation] = world.plan(stack).operations
        assert {change.attribute: change.drift for change in operation.changes} == dict.fromkeys(
            edits, True
        )
        assert world.apply(stack).state == "succeeded"

    if sample.type != "alb":  # no call deletes one
        with behind_its_back(world):
            assert world.destroy(stack).state == "succeeded"
        operation = world.plan(stack).operations[0]
        assert operation.changes
        assert all(change.drift for change in operation.changes)


def drift_in(world, stack):
    [operation] = world.plan(stack).operations
    return [(each.attribute, each.before, each.after) for each in operation.changes if each.drift]


def test_each_add_on_that_changed_or_went_is_named(world):
    def addons(*listed):
        resource = {"kind": "ibm_container_addons", "cluster": "shop", "addons": list(listed)}
        return stack_of("sample", {"extras": resource}, {})

    world.sim.seed_cluster("shop")
    stack = addons({"name": "istio", "version": "1.22"}, {"name": "debug-tool"})
    world.apply(stack)
    newer = addons({"name": "istio", "version": "1.23"})
    assert drift_in(world, newer) == []

    with behind_its_back(world):
        world.apply(newer)

    assert drift_in(
        world, addons({"name": "istio", "version": "1.23"}, {"name": "debug-tool"})
    ) == [
        ("addons[istio]", "1.23", "1.22"),
        ("addons[debug-tool]", None, "installed"),
    ]


def test_each_field_and_object_of_a_manifest_is_named(world):
    world.sim.seed_cluster("shop")
    kept = kube_stacks.config_map(mode="a", same="b")
    stack = kube_stacks.stack_of(kept, kube_stacks.config_map("gone"))
    world.apply(stack)

    with behind_its_back(world):
        world.apply(kube_stacks.stack_of(kept))
    kube_stacks.apply_as_another(world, kube_stacks.config_map(mode="theirs", added="c"))

    assert drift_in(world, stack) == [
        ("ConfigMap default/settings: data.mode", "(changed)", "(as declared)"),
        ("ConfigMap default/gone", None, "(as declared)"),
    ]


def test_a_master_that_someone_upgraded_is_named_and_never_downgraded(world):
    cluster = SAMPLES["classic"].resource
    stack = stack_of("sample", {"main": cluster}, {})
    world.apply(stack)
    with behind_its_back(world):
        upgrade = world.apply(stack_of("sample", {"main": cluster | {"kube_version": "1.35"}}, {}))
        assert upgrade.state == "succeeded", upgrade.error

    plan = world.plan(stack)

    assert plan.refused
    assert "is on 1.35, and cannot go back to 1.34" in plan.error

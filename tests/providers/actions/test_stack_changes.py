"""Stacks use the same workflows as the actions, and the actions mind the stacks."""

import pytest

from moorage.simulator import Fault, kube
from support.iks_stacks import attachment, classic_cluster, classic_pool, vpc_cluster, vpc_pool
from support.running_clusters import (
    INSTANT,
    PROVIDERS,
    cancel_after,
    cordoned,
    lose_answers_and_die,
    pool_id,
    pools,
    seed,
    versions,
)
from support.world import EXAMPLES, World, load

both = pytest.mark.parametrize("provider", PROVIDERS)
EDGE = {"cluster": "shop", "pool": "edge", "flavor": "big"}
TAINTS = [{"key": "only", "value": "edge", "effect": "NoSchedule"}]


def pool_stack(provider, flavor="small", **changes):
    if provider == "classic":
        pool = classic_pool(machine_type=flavor, taints=TAINTS, **changes)
    else:
        pool = vpc_pool(
            cluster="shop", vpc_id="r006-seeded", flavor=flavor, taints=TAINTS, **changes
        )
    return {"stack": "s", "resources": {"edge": pool}, "outputs": {"id": "${edge.worker_pool_id}"}}


def cluster_stack(provider, flavor="small", **changes):
    if provider == "classic":
        resources = {
            "main": classic_cluster(machine_type=flavor, **changes),
            "more": attachment(cluster="${main.id}"),
        }
    else:
        resources = {"main": vpc_cluster(flavor=flavor, **changes)}
    return {"stack": "s", "resources": resources}


def applied(world, stack, variables=None):
    run = world.apply(stack, variables)
    assert run.state == "succeeded", run.error
    world.sim.mark(world.sim.inventory("cluster")[0].id)
    return pools(world)


def with_edge(world, provider, **changes):
    seed(world, provider, zones=1)
    return applied(world, pool_stack(provider, **changes))


def assert_settled(world, stack, before, name, flavor, variables=None):
    assert pools(world) == before | {name: before[name] | {"flavor": flavor}}
    ready = sum(pool["size"] * len(pool["zones"]) for pool in before.values())
    assert world.sim.capacity(world.sim.inventory("cluster")[0].id).lowest_ready == ready
    plan = world.plan(stack, variables)
    assert (plan.error, plan.operations) == (None, [])


def test_the_example_changes_a_grown_pools_type_through_lost_answers_and_deaths(world):
    stack, variables = EXAMPLES / "worker-pools.yaml", {"web_type": "c3c.16x16"}
    applied(world, stack)
    cluster = world.sim.inventory("cluster")[0].id
    world.sim.autoscale(cluster, "web", enabled=False, size=7)
    before = applied(world, stack)
    lose_answers_and_die(world)
    run = world.apply(stack, variables)
    assert [(op.resource, op.action, op.state) for op in run.operations] == [
        ("web", "replace", "succeeded")
    ]
    assert_settled(world, stack, before, "web", "c3c.16x16", variables)
    assert world.sim.count("kube.*") == 0


@both
def test_ownership_and_outputs_move_to_the_new_pool(world, provider):
    before = with_edge(world, provider)
    stack = pool_stack(provider, "big")
    assert world.apply(stack).outputs == {"id": pool_id(world, "edge")}
    assert_settled(world, stack, before, "edge", "big")
    assert world.destroy(stack).state == "succeeded"
    assert list(pools(world)) == ["default"]


@pytest.mark.parametrize(
    ("provider", "make", "name", "then"),
    [
        ("classic", pool_stack, "edge", "big"),
        ("vpc-gen2", pool_stack, "edge", "small"),
        ("vpc-gen2", pool_stack, "edge", "destroy"),
        ("vpc-gen2", cluster_stack, "default", "big"),
    ],
)
def test_a_stack_goes_on_after_a_cancel_at_any_write(redis_server, provider, make, name, then):
    for writes in range(1, 30):
        world = World(redis_server.client, durations=INSTANT)
        if make is pool_stack:
            seed(world, provider, zones=1)
        before = applied(world, make(provider, drain=False))
        run = world.moorage.apply(load(make(provider, "big", drain=False)))
        if cancel_after(world, run, writes).state == "succeeded":
            break
        stack = make(provider, then, drain=False)
        again = world.destroy(stack) if then == "destroy" else world.apply(stack)
        assert again.state == "succeeded", (writes, again.error)
        if then == "destroy":
            assert list(pools(world)) == ["default"]
            assert not world.moorage.stacks()
        else:
            assert_settled(world, stack, before, name, then)
    assert 4 < writes < 29


@both
def test_a_clusters_flavor_replaces_its_default_pool(world, provider):
    before = applied(world, cluster_stack(provider))
    stack = cluster_stack(provider, "big")
    assert world.apply(stack).state == "succeeded"
    assert_settled(world, stack, before, "default", "big")


@both
def test_an_action_on_a_stacks_pool_says_what_to_edit(world, provider):
    before = with_edge(world, provider)
    [advice] = world.act("replace-pool", **EDGE).next_steps
    assert f'`{"machine_type" if provider == "classic" else "flavor"}: "big"` under edge' in advice
    assert world.moorage.stacks()[0].outputs == {"id": pool_id(world, "edge")}
    assert_settled(world, pool_stack(provider, "big"), before, "edge", "big")


@both
def test_the_edits_that_a_rename_asks_for_leave_the_stack_nothing_to_write(world, provider):
    with_edge(world, provider)
    run = world.act("replace-pool", new_name="edge2", **EDGE)
    assert '`worker_pool_name: "edge2"`' in " ".join(run.next_steps)
    writes = len(world.sim.effects())
    adopt = {"adopt": True} if "adopt: true" in run.next_steps[-1] else {}
    stack = pool_stack(provider, "big", worker_pool_name="edge2", **adopt)
    applied(world, stack)
    assert len(world.sim.effects()) == writes
    assert world.destroy(stack).state == "succeeded"
    assert list(pools(world)) == ["default"]


def test_a_stack_clears_away_what_a_failed_action_left_of_its_cluster(world):
    stack = cluster_stack("vpc-gen2")
    before = applied(world, stack)
    world.sim.add_faults(Fault("worker_fails", times=1))
    assert world.act("replace-pool", **EDGE | {"pool": "default"}).state == "failed"
    [operation] = world.plan(stack).operations
    assert operation.destructive
    assert "default-temp" in operation.detail
    assert world.apply(stack).state == "succeeded"
    assert_settled(world, stack, before, "default", "small")


def test_protect_refuses_a_replacement_by_either_way_but_not_a_resize(world):
    stack = cluster_stack("vpc-gen2", protect=True, worker_count=1)
    applied(world, stack)
    assert "protects as main" in world.act("replace-pool", **EDGE | {"pool": "default"}).error
    assert "protected" in world.apply(cluster_stack("vpc-gen2", "big")).error
    [advice] = world.act("resize-pool", cluster="shop", pool="default", size=2).next_steps
    assert "`worker_count: 2` under main" in advice


@both
def test_a_new_kube_version_is_an_upgrade_with_workers_only_if_asked(world, provider):
    applied(world, cluster_stack(provider, kube_version="1.32"))
    run = world.apply(cluster_stack(provider, kube_version="1.33"))
    assert versions(world) == (33, {32})
    assert not run.operations[0].destructive
    stack = cluster_stack(provider, kube_version="1.36", update_all_workers=True)
    assert world.apply(stack).operations[0].destructive
    assert versions(world) == (36, {36})
    assert world.sim.capacity("shop").highest_unavailable == 1
    assert not cordoned(world)
    assert not world.plan(stack).operations
    assert "cannot go back" in world.plan(cluster_stack(provider, kube_version="1.35")).error


def test_a_cancelled_upgrade_uncordons_and_the_next_apply_finishes_its_roll(world):
    applied(world, cluster_stack("classic", kube_version="1.35"))
    kube.set_disruption_budget(world.sim, "shop", 0)
    stack = cluster_stack("classic", kube_version="1.36", update_all_workers=True)
    run = world.apply(stack)
    assert cordoned(world)
    world.moorage.cancel(run.id)
    world.finish(run)
    assert not cordoned(world)
    kube.set_disruption_budget(world.sim, "shop", 1)
    assert world.apply(stack).state == "succeeded"
    assert versions(world) == (36, {36})


def test_a_new_patch_version_rolls_the_outdated_workers(world):
    applied(world, cluster_stack("vpc-gen2", kube_version="1.35", patch_version="8_1540"))
    run = world.act("update-master", cluster="shop", version="1.36")
    assert '`kube_version: "1.36"` under main' in run.next_steps[0]
    stack = cluster_stack("vpc-gen2", kube_version="1.36", patch_version="5_1540")
    assert world.apply(stack).state == "succeeded"
    assert versions(world) == (36, {36})
    assert not world.plan(stack).operations

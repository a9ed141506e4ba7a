import json
from itertools import groupby

import pytest

from moorage.simulator import Fault, kube
from support.running_clusters import (
    INSTANT,
    PROVIDERS,
    TROUBLES,
    cancel_after,
    cordoned,
    die_at_writes,
    pool_id,
    pools,
    seed,
)
from support.world import World

WEB = {"cluster": "shop", "pool": "web", "flavor": "big"}
both = pytest.mark.parametrize("provider", PROVIDERS)


def with_web(world, provider, zones=2, **options):
    seed(world, provider, zones)
    world.sim.seed_pool(
        "shop", "web", labels={"tier": "web"}, taints={"only": "web:NoSchedule"}, **options
    )
    return pools(world), world.sim.capacity("shop").ready


def assert_replaced(world, before, ready, flavor="big"):
    assert pools(world) == before | {"web": before["web"] | {"flavor": flavor}}
    assert world.sim.capacity("shop").lowest_ready == ready


@both
@pytest.mark.parametrize("trouble", TROUBLES)
def test_the_pool_keeps_all_but_its_flavor_and_capacity_never_drops(world, provider, trouble):
    before, ready = with_web(world, provider)
    TROUBLES[trouble](world)
    run = world.act("replace-pool", **WEB)
    assert run.state == "succeeded", run.error
    assert_replaced(world, before, ready)
    assert [e.name for e in world.sim.effects("create", "pool")] == ["web-temp", "web"]
    assert not world.moorage.stacks()
    assert not world.act("replace-pool", **WEB).operations


@both
def test_a_write_that_never_went_out_is_sent_by_the_next_worker(world, provider):
    before, ready = with_web(world, provider, zones=1)
    transport = die_at_writes(world, before=True)
    assert world.act("replace-pool", **WEB).state == "succeeded"
    assert transport.deaths >= 8
    assert_replaced(world, before, ready)


@both
def test_nodes_are_drained_before_their_pool_is_deleted(world, provider):
    seed(world, provider, zones=1)
    run = world.act("replace-pool", cluster="shop", pool="default", flavor="big")
    assert run.state == "succeeded"
    order = [(e.verb, e.type) for e in world.sim.effects() if e.type != "zone"]
    move = [("create", "pool"), ("cordon", "node"), ("evict", "pod"), ("delete", "pool")]
    assert [effect for effect, _ in groupby(order)] == move * 2
    assert world.sim.capacity("shop").lowest_ready == 1


@both
def test_a_new_name_needs_one_move_and_no_kubernetes_without_draining(world, provider):
    before, ready = with_web(world, provider)
    request = WEB | {"new_name": "web2", "drain": False}
    run = world.act("replace-pool", **request)
    assert pools(world) == {"default": before["default"], "web2": before["web"] | {"flavor": "big"}}
    assert world.sim.capacity("shop").lowest_ready == ready
    assert len(world.sim.effects("create", "pool")) == 1
    assert world.sim.count("kube.*") == 0
    [advice] = run.next_steps
    assert f'/{pool_id(world, "web2")}"' in advice
    assert advice.count("import {") == (3 if provider == "classic" else 1)
    assert not world.act("replace-pool", **request).operations


def test_a_dry_run_names_the_moves_and_writes_nothing(world):
    with_web(world, "vpc-gen2")
    [operation] = world.act("replace-pool", dry_run=True, **WEB).operations
    assert operation.destructive
    assert "web to web-temp, then web-temp to web" in operation.detail
    assert not world.sim.effects()


@both
def test_failing_new_workers_leave_the_old_pool_untouched_until_repaired(world, provider):
    before, ready = with_web(world, provider, autoscale=True)
    world.sim.add_faults(Fault("worker_fails", times=1))
    run = world.act("replace-pool", **WEB)
    assert run.state == "failed"
    assert "provision_failed" in run.error
    assert pools(world)["web"] == before["web"]
    assert world.sim.count("kube.*", write=True) == 0
    world.sim.repair_workers()
    assert world.resume(run).state == "succeeded"
    assert_replaced(world, before, ready)


@pytest.mark.parametrize("flavor", ["other", "bx2.4x16"])
def test_after_a_flavor_fails_another_or_the_old_one_clears_it_away(world, flavor):
    before, ready = with_web(world, "vpc-gen2", zones=1)
    world.sim.add_faults(Fault("worker_fails", times=1))
    assert world.act("replace-pool", **WEB).state == "failed"
    assert world.act("replace-pool", **WEB | {"flavor": flavor}).state == "succeeded"
    assert_replaced(world, before, ready, flavor)


@both
def test_an_autoscaled_pool_keeps_its_live_size_and_its_autoscaling(world, provider):
    with_web(world, provider, zones=1, autoscale=True)
    run = world.moorage.act("replace-pool", WEB)
    world.work_until(lambda: "web-temp" in pools(world))
    world.sim.autoscale("shop", "web", size=3)
    world.sim.mark("shop")
    before = pools(world)
    del before["web-temp"]
    assert world.finish(run).state == "succeeded"
    assert_replaced(world, before, 4)


@both
def test_an_autoscaled_pool_is_refused_before_any_write_without_draining(world, provider):
    with_web(world, provider, autoscale=True)
    run = world.act("replace-pool", drain=False, **WEB)
    assert run.refused
    assert "iks-ca-configmap" in run.error
    assert not world.sim.effects()


@pytest.mark.parametrize(
    ("provider", "drain", "then"), [("classic", True, "big"), ("vpc-gen2", False, "other")]
)
def test_a_later_request_finishes_after_a_cancel_at_any_write(redis_server, provider, drain, then):
    request = WEB | {"drain": drain}
    for writes in range(1, 50):
        world = World(redis_server.client, durations=INSTANT)
        before, ready = with_web(world, provider, zones=1, autoscale=drain)
        run = cancel_after(world, world.moorage.act("replace-pool", request), writes)
        if run.state == "succeeded":
            break
        assert run.state == "cancelled"
        assert any(pool["autoscale"] for pool in pools(world).values()) == drain
        again = world.act("replace-pool", **request | {"flavor": then})
        assert again.state == "succeeded", (writes, again.error)
        assert_replaced(world, before, ready, then)
        assert not cordoned(world)
        assert not world.moorage.stacks()
    assert 6 < writes < 49


@both
def test_a_blocked_drain_pauses_and_a_cancel_puts_back_what_it_changed(world, provider):
    before, _ = with_web(world, provider, autoscale=True)
    kube.set_disruption_budget(world.sim, "shop", 0)
    run = world.act("replace-pool", **WEB)
    assert run.state == "paused"
    assert "pod default/web" in run.error
    assert "PodDisruptionBudget" in run.error
    assert len(cordoned(world)) == 2
    world.moorage.cancel(run.id)
    [operation] = world.finish(run).operations
    assert "web-temp" in operation.detail
    assert not cordoned(world)
    assert pools(world)["web"] == before["web"]


def test_the_old_pool_stays_while_the_new_one_falls_ill_during_the_drain(world):
    with_web(world, "vpc-gen2", zones=1)
    run = world.moorage.act("replace-pool", WEB)
    world.work_until(lambda: world.sim.effects(type="node"))
    [new] = [w for w in world.sim.inventory("worker") if w.parent == pool_id(world, "web-temp")]
    world.sim.break_worker(new.id)
    assert world.finish(run).state == "paused"
    assert not world.sim.effects("delete", "pool")


@pytest.mark.parametrize("request_", [WEB, WEB | {"new_name": "web-temp"}])
def test_someone_elses_pool_is_never_used_or_deleted(world, request_):
    with_web(world, "classic")
    world.sim.seed_pool("shop", "web-temp", flavor="big")
    run = world.act("replace-pool", **request_)
    assert run.refused
    assert "Moorage did not make" in run.error


def test_a_temporary_pool_cannot_be_replaced_in_its_own_right(world):
    with_web(world, "vpc-gen2")
    cancel_after(world, world.moorage.act("replace-pool", WEB), 1)
    run = world.act("replace-pool", **WEB | {"pool": "web-temp"})
    assert run.refused
    assert "not finished" in run.error


def test_new_pools_get_what_the_cloud_cannot_tell_of_the_old_one(world):
    with_web(world, "vpc-gen2", zones=1)
    bodies = []
    die_at_writes(world, lambda request: bodies.append(json.loads(request.read() or "{}")))
    world.act("replace-pool", security_groups="sg-1, sg-2", entitlement="cloud_pak", **WEB)
    given = [(body["securityGroupIDs"], body["entitlement"]) for body in bodies if "flavor" in body]
    assert given == [(["sg-1", "sg-2"], "cloud_pak")] * 2

"""Windows, freezes, health checks and soaks, for a rollout and for one action."""

import pytest

from moorage.errors import Conflict, InvalidInput
from moorage.ledger.keys import key
from moorage.providers.kubernetes.api.protocol import KUBERNETES
from moorage.simulator import Fault
from moorage.stacks.model import DeclaredConnection
from moorage.transport.calls import Call
from moorage.workflows.model.connections import Connections
from support import running_clusters
from support.rollouts import (
    CANARY,
    DEV,
    HEALTHY,
    HOUR,
    NIGHTLY,
    PROD,
    SHOP,
    changes,
    disruptive_writes,
    hour_of,
    roll_out,
    start,
    states,
    upgraded,
)


def wait_for_window(world, run):
    world.work_until(lambda: world.moorage.summary(run.id).waits_until)
    return world.moorage.run(run.id)


def cordoned(world):
    """How many more cordons were set than nodes have since been replaced or uncordoned."""
    return world.sim.count("kube.patch*") - len(world.sim.disruptions())


def nodes_with_pods(world):
    [cluster] = world.sim.inventory("cluster")
    cloud = world.client.session("us-south", world.clock())
    pods = cloud.get(Call(KUBERNETES, "GET", "/api/v1/pods", cluster_id=cluster.id))["items"]
    movable = (pod for pod in pods if "DaemonSet" not in str(pod["metadata"]))
    return {pod["spec"].get("nodeName") for pod in movable}


@pytest.fixture
def shop(world):
    world.sim.seed_cluster("shop", "vpc-gen2", size=3, version="1.34")
    world.connections = Connections({"shop": DeclaredConnection(type="url", fields=SHOP["shop"])})
    world.restart()
    return world


def test_a_rollout_waits_for_its_window_without_a_call(five):
    run = wait_for_window(five, start(five, DEV, window=NIGHTLY))
    calls = five.sim.count()
    assert run.state == "queued" and "until Fri 2027-01-15 22:00 UTC" in run.detail
    assert "it needs 1 window," in run.notes[-1]

    five.work_for(run.waits_until.timestamp() - five.clock() - 1)
    assert five.sim.count() == calls
    assert five.finish(run).state == "succeeded"


def test_a_window_that_closes_in_mid_roll(seeded):
    world = seeded(size=6, quick=False)
    run = start(world, CANARY, window=NIGHTLY)
    world.work_until(lambda: changes(world.sim)[1])
    run = wait_for_window(world, run)

    assert "it needs 2 windows" in run.notes[-1]
    assert states(run) == {"dev-01": "queued"} and 0 < len(changes(world.sim)[1]) < 6
    assert not cordoned(world) and not world.store.redis.keys(key("lock", "*"))
    assert all(each.usable for each in world.sim.inventory("worker"))
    calls = world.sim.count()
    world.work_for(12 * HOUR)
    assert world.sim.count() == calls

    assert world.finish(run).state == "succeeded"
    assert list(changes(world.sim)[1].values()) == [1] * 6
    assert {hour_of(each.time) for each in disruptive_writes(world.sim)} == {22}


def test_a_freeze_holds_even_a_stage_without_a_window(five):
    freeze = {"from": "2027-01-15", "to": "2027-01-16", "reason": "launch"}
    run = start(five, CANARY | {"window": "always"}, window=NIGHTLY, freeze=freeze)
    assert "(launch) to end, until Sun 2027-01-17 00:00" in wait_for_window(five, run).detail


def test_a_window_too_short_for_a_step_is_refused(five):
    run = roll_out(five, DEV, window=NIGHTLY | {"lasts": "15m"})
    assert run.refused and "never open for long enough" in run.error


def test_an_override_lifts_the_window_for_a_while_on_the_record(seeded):
    five = seeded(quick=False)
    run = wait_for_window(five, start(five, DEV, window=NIGHTLY))
    with pytest.raises(InvalidInput, match="Give a reason"):
        five.moorage.override(run.id, lasts="45m", reason=" ")

    five.moorage.acting_as("root", "cli").override(run.id, lasts="45m", reason="CVE | urgent")
    five.work_for(2 * HOUR)

    assert states(five.moorage.run(run.id)) == {"dev-01": "succeeded", "dev-02": "pending"}
    assert "UTC: CVE \\| urgent | root via cli |" in five.moorage.report(run.id)
    with pytest.raises(Conflict, match="nothing to lift"):
        five.moorage.override(start(five, PROD, rollout="open").id, lasts="1h", reason="why not")


def test_a_bad_reading_stops_every_cluster_until_a_person_resumes(seeded):
    world = seeded(size=2)
    run = start(world, PROD, healthy=HEALTHY)
    world.work_until(lambda: len(upgraded(world.sim)) == 2)
    world.sim.set_health("prod-01", False)
    world.work_until(lambda: world.sim.count("apps.health", status=503))
    writes = len(disruptive_writes(world.sim))

    run = world.finish(run)
    assert (run.state, run.pause_reason) == ("paused", "unhealthy")
    assert run.error.startswith("prod-01: Health check failed (shop: GET /health/prod-01)")
    assert "503" in run.error and "Checkout fails" in run.error
    assert world.resume(run).pause_reason == "unhealthy"
    world.sim.set_health("prod-01", True)
    world.work_for(HOUR)
    assert len(disruptive_writes(world.sim)) == writes
    assert world.resume(run).state == "succeeded"


def test_a_soak_counts_only_healthy_time(five):
    run = start(five, CANARY | {"soak": "30m"}, DEV, healthy=HEALTHY)
    five.work_until(lambda: "soaks" in five.moorage.summary(run.id).detail)
    five.work_for(20 * 60)
    assert five.moorage.run(run.id).stages[0].state == "soaking"
    five.sim.set_health("dev-01", False)
    assert five.finish(run).pause_reason == "unhealthy"
    five.work_for(5 * HOUR)
    five.sim.set_health("dev-01", True)

    resumed = five.clock()
    run = five.resume(run)
    assert 10 * 60 <= run.operations[1].started_at.timestamp() - resumed <= 12 * 60


@pytest.mark.parametrize("minutes", [20, 40])
def test_a_cluster_that_is_retried_gets_a_whole_soak(five, minutes):
    prod = {"name": "prod", "account": "prod", "clusters": ["prod-01"], "approve": True}
    run = start(five, DEV | {"soak": "30m"}, prod, healthy=HEALTHY)
    five.work_until(lambda: upgraded(five.sim))
    five.moorage.skip(run.id, "dev-02")
    five.work_until(lambda: "soaks" in five.moorage.summary(run.id).detail)
    five.work_for(minutes * 60)

    five.moorage.retry(run.id, "dev-02")
    five.work_until(lambda: five.moorage.run(run.id).operations[1].state == "succeeded")
    five.work_for(29 * 60)

    assert five.moorage.run(run.id).stages[0].state == "soaking"
    assert five.finish(run).state == "awaiting_approval"


def test_an_unhealthy_canary_holds_a_new_rollout_too(five):
    roll_out(five, CANARY)
    five.sim.set_health("dev-01", False)
    run = roll_out(five, CANARY, DEV, healthy=HEALTHY)
    assert run.pause_reason == "unhealthy" and upgraded(five.sim) == ["dev-01"]


def test_a_skipped_cluster_is_left_out_of_the_soak(five):
    run = start(five, DEV | {"soak": "10m"}, healthy=HEALTHY)
    five.work_until(lambda: "soaks" in five.moorage.summary(run.id).detail)
    five.sim.set_health("dev-02", False)
    five.finish(five.moorage.skip(five.finish(run).id, "dev-02"))
    assert five.resume(run).state == "succeeded"


@pytest.mark.parametrize("fault", ["drop", "hang", "stray_404", "not_json"])
def test_no_answer_is_never_a_pass(five, fault):
    five.sim.add_faults(Fault(fault, route="apps.health"))
    run = roll_out(five, CANARY, healthy=[HEALTHY[0] | {"holds": "status == 'ok'"}])
    assert run.pause_reason == "unhealthy" and not disruptive_writes(five.sim)


def test_a_check_through_an_unknown_connection_is_refused(five):
    run = roll_out(five, CANARY, healthy=[{"connection": "shpo", "get": "/"}])
    assert run.refused and "There is no connection 'shpo'" in run.error


def test_one_action_takes_a_window_and_health_checks(shop):
    params = {"cluster": "shop", "version": "1.35", "window": '{cron: "0 22 * * *", lasts: 45m}'}
    run = wait_for_window(shop, shop.moorage.act("upgrade-cluster", params | {"healthy": HEALTHY}))
    assert run.state == "queued" and not disruptive_writes(shop.sim)
    shop.work_until(lambda: changes(shop.sim)[1])
    shop.sim.set_health("shop", False)

    run = shop.finish(run)
    assert run.pause_reason == "unhealthy" and "/health/shop" in run.error
    assert len(changes(shop.sim)[1]) == 1 and not cordoned(shop)
    shop.sim.set_health("shop", True)
    assert shop.resume(run).state == "succeeded"
    assert {hour_of(each.time) for each in disruptive_writes(shop.sim)} == {22}


def test_the_first_node_goes_alone(shop):
    assert shop.act("upgrade-cluster", cluster="shop", version="1.35", max_unavailable=3).stopped
    first, second, third = (each.time for each in shop.sim.calls("iks.replace_worker"))
    assert second - first > 400 > third - second


def test_a_pool_is_replaced_node_by_node_behind_a_check(shop):
    params = {"cluster": "shop", "pool": "default", "flavor": "bx2.8x32", "new_name": "big"}
    run = shop.moorage.act("replace-pool", params | {"healthy": HEALTHY})
    shop.work_until(lambda: shop.sim.count("kube.patch*"))
    shop.sim.set_health("shop", False)
    assert shop.finish(run).pause_reason == "unhealthy"
    assert shop.sim.count("kube.patch*") == 1
    shop.sim.set_health("shop", True)
    assert shop.resume(run).state == "succeeded"


def test_a_cancel_during_the_soak_moves_the_pods_back(shop):
    params = {"cluster": "shop", "pool": "default", "flavor": "bx2.8x32", "new_name": "big"}
    before = nodes_with_pods(shop)
    run = shop.moorage.act("replace-pool", params | {"soak": "2h"})
    shop.work_until(lambda: "soak pool big" in str(shop.moorage.run(run.id).operations))
    assert before and not before & nodes_with_pods(shop)

    assert shop.finish(shop.moorage.cancel(run.id)).state == "cancelled"

    assert nodes_with_pods(shop) <= before and not running_clusters.cordoned(shop)
    assert not shop.sim.effects("delete", "pool")
    assert shop.act("replace-pool", **params).state == "succeeded"


def test_a_soak_keeps_the_drained_pool(shop):
    params = {"cluster": "shop", "pool": "default", "flavor": "bx2.8x32", "new_name": "big"}
    assert shop.act("replace-pool", **params, soak="2h").state == "succeeded"
    drained, deleted = shop.sim.calls("kube.*", write=True)[-1], shop.sim.effects("delete", "pool")
    assert 2 * HOUR <= deleted[0].time - drained.time < 2.1 * HOUR

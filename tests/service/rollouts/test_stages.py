"""A rollout's plan, the order of its stages, and steering it."""

import pytest

from moorage.errors import Conflict, InvalidInput, NotFound
from moorage.simulator import Fault
from support.rollouts import (
    CANARY,
    DEV,
    PROD,
    changes,
    disruptive_writes,
    roll_out,
    start,
    states,
    upgraded,
)

ALL = ["dev-01", "dev-02", "prod-01", "prod-02", "prod-03"]
DRY = {"dry_run": True}


def refuse_update_of(world, *names):
    ids = [each.id for each in world.sim.inventory("cluster") if each.name in names]
    world.sim.add_faults(*(Fault("error", status=400, write=True, contains=id) for id in ids))


def work_until_state(world, run, cluster, state="running"):
    world.work_until(lambda: states(world.moorage.run(run.id)).get(cluster) == state)


def test_stages_go_in_order_and_each_cluster_changes_once(five):
    run = roll_out(five)

    assert (run.state, run.rollout, run.cluster) == ("succeeded", "spring", None)
    assert [op.stage for op in run.operations] == ["canary", "dev", "prod", "prod", "prod"]
    canary, dev, first, second, third = run.operations
    assert canary.ended_at <= dev.started_at and dev.ended_at <= first.started_at
    assert first.started_at == second.started_at
    assert third.started_at >= min(first.ended_at, second.ended_at)
    assert upgraded(five.sim) == ALL
    assert list(changes(five.sim)[1].values()) == [1] * 5
    child = five.moorage.run(third.run)
    assert (child.parent, child.cluster, child.account) == (run.id, "prod-03", "prod")

    writes = five.sim.count(write=True, route="iks.*")
    again = roll_out(five)
    assert (again.state, again.operations) == ("succeeded", [])
    assert set(states(again).values()) == {"current"}
    assert five.sim.count(write=True, route="iks.*") == writes


def test_the_plan_shows_each_route_and_skips_what_is_current(five):
    for name, version in (("dev-old", "1.33"), ("dev-new", "1.35"), ("dev-newer", "1.36")):
        five.sim.seed_cluster(name, "vpc-gen2", size=1, version=version, account="0a1b2c")

    plan = roll_out(five, DEV, how=DRY).plan()

    routes = {op.resource: op.detail for op in plan.operations}
    assert list(routes) == ["dev-01", "dev-02", "dev-old"]
    assert "master to 1.34" in routes["dev-old"] and "master to 1.35" in routes["dev-old"]
    assert plan.stages[0].counts == {"pending": 3, "current": 2}
    assert not disruptive_writes(five.sim) and not five.moorage.runs()


@pytest.mark.parametrize(
    ("choice", "chosen"),
    [
        ({"account": "prod", "tags": ["Tier: web"]}, ["prod-01", "prod-03"]),
        ({"account": ["dev", "3d4e5f"], "clusters": "*-02"}, ["dev-02", "prod-02"]),
        ({"account": "prod", "exclude": ["prod-0[12]"]}, ["prod-03"]),
        ({"account": "dev", "region": "eu-de"}, ["far"]),
        ({"account": "dev", "version": "1.33"}, ["far"]),
    ],
)
def test_clusters_are_chosen(five, choice, chosen):
    five.sim.seed_cluster("far", zones=["fra02"], size=1, version="1.33", account="0a1b2c")
    run = roll_out(five, {"name": "only"} | choice, how=DRY)
    assert [op.resource for op in run.operations] == chosen, run.error


def test_namesakes_are_told_apart(five):
    five.sim.seed_cluster("dev-01", size=1, version="1.34", account="3d4e5f")
    run = roll_out(five, {"name": "both", "account": ["dev", "prod"], "clusters": "dev-01"})
    assert states(run) == {"dev/us-south/dev-01": "succeeded", "prod/us-south/dev-01": "succeeded"}


@pytest.mark.parametrize(
    ("stage", "said"),
    [
        (CANARY | {"clusters": ["dev-1"]}, "Stage canary names dev-1, and its account has no such"),
        (CANARY | {"clusters": ["test-*"]}, "No cluster matches any stage"),
    ],
)
def test_a_stage_that_misses_its_clusters_is_refused(five, stage, said):
    run = roll_out(five, stage)
    assert run.refused and said in run.error


def test_every_cluster_that_cannot_be_planned_is_named(five):
    run = roll_out(five, DEV, params={"version": "1.99"})
    assert run.refused
    assert [line[:20] for line in run.error.splitlines()] == [
        "dev-01: Version 1.99",
        "dev-02: Version 1.99",
    ]


def test_with_several_accounts_a_stage_must_say_which(five):
    stage = {"name": "all", "clusters": ["*"]}
    with pytest.raises(InvalidInput, match="Stage all does not say which account"):
        start(five, stage)
    with pytest.raises(InvalidInput, match=r"is for account dev\. Correct one"):
        start(five, CANARY, stage, how={"account": "prod"})
    assert len(roll_out(five, stage, how=DRY | {"account": "prod"}).operations) == 3


def test_the_list_is_fixed_by_the_plan(five):
    seen = roll_out(five, DEV, how=DRY)
    run = start(five, DEV, how={"confirmed_plan": seen.plan_hash})
    work_until_state(five, run, "dev-01")
    five.sim.seed_cluster("dev-late", size=1, version="1.34", account="0a1b2c")

    assert five.finish(run).state == "succeeded"
    assert upgraded(five.sim) == ["dev-01", "dev-02"]
    stale = roll_out(five, DEV, how={"confirmed_plan": seen.plan_hash})
    assert stale.refused and "The cloud changed" in stale.error


def test_one_failure_too_many_stops_it_and_applying_again_does_the_rest(five):
    refuse_update_of(five, "dev-02")
    run = roll_out(five)
    assert run.state == "failed" and run.error.startswith("dev-02: The cloud refused")
    assert upgraded(five.sim) == ["dev-01"]

    five.sim.clear_faults()
    again = roll_out(five)
    assert (again.id, again.state) == (run.id, "succeeded")
    assert again.operations[1].run == run.operations[1].run
    assert upgraded(five.sim) == ALL


@pytest.mark.parametrize(("tolerate", "goes_on"), [(1, True), ("34%", True), ("33%", False)])
def test_tolerated_failures_let_it_go_on(five, tolerate, goes_on):
    refuse_update_of(five, "prod-01")
    run = roll_out(five, PROD | {"at_once": 1, "tolerate": tolerate}, CANARY)

    assert run.state == "failed"
    assert upgraded(five.sim) == (["dev-01", "prod-02", "prod-03"] if goes_on else [])


def test_one_cluster_is_retried_and_another_skipped(five):
    refuse_update_of(five, "prod-01", "prod-02")
    run = roll_out(five, PROD)
    five.sim.clear_faults()
    with pytest.raises(Conflict, match="prod-03 is pending"):
        five.moorage.retry(run.id, "prod-03")
    with pytest.raises(NotFound, match="Did you mean"):
        five.moorage.skip(run.id, "prod-1")
    with pytest.raises(Conflict, match="part of rollout"):
        five.moorage.resume(run.operations[0].run)

    run = five.finish(five.moorage.retry(run.id, "PROD-01"))
    assert list(states(run).values()) == ["succeeded", "failed", "pending"]
    run = five.finish(five.moorage.skip(run.id, "prod-02"))

    assert (run.state, states(run)["prod-02"]) == ("succeeded", "skipped")
    assert five.moorage.run(run.operations[1].run).state == "cancelled"
    assert upgraded(five.sim) == ["prod-01", "prod-03"]
    report = five.moorage.report(run.id)
    assert "| prod-02 | prod | us-south | 1.34" in report and "| skipped | prod-02 |" in report


def test_a_cluster_is_skipped_while_it_is_under_way(five):
    run = start(five, DEV)
    five.work_until(lambda: upgraded(five.sim))
    run = five.finish(five.moorage.skip(run.id, "dev-01"))
    assert states(run) == {"dev-01": "skipped", "dev-02": "succeeded"}
    assert len(changes(five.sim)[1]) == 1


def test_a_busy_cluster_is_waited_for(five):
    [id] = (each.id for each in five.sim.inventory("cluster") if each.name == "dev-01")
    other = five.moorage.act("update-master", {"cluster": id, "version": "1.35"}, account="dev")
    five.work_until(lambda: disruptive_writes(five.sim))
    five.moorage.pause(other.id)
    run = start(five, CANARY)
    work_until_state(five, run, "dev-01", "queued")
    assert f"waits for run {other.id}" in five.moorage.run(run.id).operations[0].detail

    five.moorage.resume(other.id)
    assert five.finish(run).state == "succeeded"


def test_pause_resume_and_cancel_reach_the_children(five):
    run = start(five, PROD)
    five.work_until(lambda: len(upgraded(five.sim)) == 2)
    run = five.finish(five.moorage.pause(run.id))
    writes = len(disruptive_writes(five.sim))
    five.work_for(86400)
    assert list(states(run).values()) == ["paused", "paused", "pending"]
    assert len(disruptive_writes(five.sim)) == writes
    with pytest.raises(Conflict, match="part of rollout"):
        five.moorage.resume(run.operations[0].run)

    five.moorage.resume(run.id)
    five.work_until(lambda: len(disruptive_writes(five.sim)) > writes)
    run = five.finish(five.moorage.cancel(run.id))

    assert set(states(run).values()) == {"cancelled"}
    assert {each.state for each in five.moorage.runs()} == {"cancelled"}
    assert not five.step()
    assert roll_out(five, PROD).state == "succeeded"
    assert upgraded(five.sim) == ALL[2:] and set(changes(five.sim)[1].values()) == {1}


def test_a_verdict_is_given_on_the_rollout(five):
    five.sim.add_faults(Fault("error", route="iks.update_master", times=1))
    run = roll_out(five, CANARY)
    assert (run.state, run.pause_reason) == ("paused", "doubt")
    assert five.resume(run, assume="not-done", operation="dev-01").state == "succeeded"


def test_a_cluster_that_its_rollout_holds_does_not_ask_for_a_second_verdict(five):
    five.sim.add_faults(Fault("error", route="iks.update_master", times=1))
    run = five.finish(five.moorage.pause(roll_out(five, CANARY).id))
    [child] = [each for each in five.moorage.runs(state="paused") if each.id != run.id]
    stuck = next(op for op in five.moorage.run(child.id).operations if op.state == "paused")

    child = five.resume(child, assume="not-done", operation=stuck.resource)

    assert (child.state, child.pause_reason, child.error) == ("paused", "rollout", None)
    assert upgraded(five.sim) == []
    assert five.resume(run).state == "succeeded"


def test_a_stack_is_applied_for_each_cluster(five):
    pool = {
        "kind": "ibm_container_vpc_worker_pool",
        "cluster": "${var.cluster}",
        "worker_pool_name": "${var.pool}",
        "flavor": "bx2.4x16",
        "vpc_id": "r006-seeded",
        "worker_count": 1,
        "zones": [{"name": "us-south-1", "subnet_id": "0717-seeded-us-south-1"}],
    }
    stack = {
        "stack": "edge",
        "variables": {"cluster": None, "pool": None},
        "resources": {"p": pool},
    }
    params = {"stack": stack, "variables": {"pool": "edge-${cluster.account}"}}

    run = roll_out(five, DEV, action="apply", params=params)

    assert run.state == "succeeded", run.error
    assert sorted(each.stack for each in five.moorage.stacks()) == ["edge-dev-01", "edge-dev-02"]
    assert [each.name for each in five.sim.effects("create", "pool")] == ["edge-dev"] * 2
    assert not roll_out(five, DEV, action="apply", params=params).operations

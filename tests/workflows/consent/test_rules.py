"""The rules live in the ledger, and can be limited to accounts and clusters."""

import json

import pytest

from moorage.service.admin.approval_rules import ApprovalRules
from moorage.service.admin.backup import back_up, restore
from moorage.service.runs.starting import Caller
from moorage.simulator import ACCOUNT
from moorage.workflows.model.approvals import ApprovalRule
from support.consent import approve, edge, require, resize, stack
from support.iks_stacks import classic_pool


def rules_of(world, *risks, hours=24):
    target = world.service.targeting.any_account
    return ApprovalRules(world.store, target, ApprovalRule(frozenset(risks), hours * 3600), "ada")


def test_a_worker_without_the_file_obeys_the_rules(world):
    rules_of(world, "replace").tighten()

    assert resize(world, 1).state == "awaiting_approval"


def test_a_weaker_file_takes_nothing_away(world):
    rules_of(world, "replace", hours=1).tighten()
    weaker = rules_of(world, "delete", hours=48)
    weaker.tighten()

    found = weaker.describe()
    assert (found.rules, found.expiry_seconds) == (
        ["delete everywhere", "replace everywhere"],
        3600,
    )
    assert found.looser_in_file == ["drop: replace everywhere", "allow 48 h for an approval"]


def test_loosening_is_recorded_and_a_running_worker_does_not_undo_it(world):
    require(world, "replace")
    world.moorage.cancel(resize(world, 1).id)

    rules_of(world).loosen()

    last = rules_of(world).describe().history[-1]
    assert (last.by, last.removed) == ("ada", ["replace everywhere"])
    assert resize(world, 1).state == "succeeded"


def test_a_worker_gives_its_rules_again_to_a_ledger_that_was_lost(world):
    require(world, "replace")
    resize(world, 1)
    world.store.redis.flushall()

    assert resize(world, 1).state == "awaiting_approval"


@pytest.mark.parametrize(
    ("account", "cluster", "state"),
    [
        (ACCOUNT, "", "awaiting_approval"),
        ("another", "", "succeeded"),
        ("", "sh*", "awaiting_approval"),
        ("", "SHOP", "awaiting_approval"),
        ("", "its id", "awaiting_approval"),
        ("", "payments-*", "succeeded"),
        ("another", "sh*", "succeeded"),
    ],
)
@pytest.mark.parametrize("door", ["action by id", "stack"])
def test_a_scoped_rule_goes_by_the_cluster_however_it_is_named(
    world, account, cluster, state, door
):
    [live] = world.sim.inventory("cluster")
    require(world, scoped=[("all", account, live.id if cluster == "its id" else cluster)])

    run = world.apply(edge(4)) if door == "stack" else resize(world, 4, cluster=live.id)

    assert run.state == state


def test_a_rule_by_id_covers_what_is_made_again_or_refers_to_something_new(world):
    [live] = world.sim.inventory("cluster")
    require(world, scoped=[("replace", "", live.id)])
    again = world.apply(edge(3), replace=["edge"])
    require(world, scoped=[("all", "", live.id)])
    labelled = classic_pool(zones=0, worker_pool_name="late", labels={"net": "${net.id}"})
    late = world.apply(stack("late", net={"kind": "ibm_is_vpc", "name": "net"}, late=labelled))

    assert [again.state, late.state] == ["awaiting_approval"] * 2


def test_a_restore_from_a_looser_time_does_not_outlast_a_workers_file(world, tmp_path):
    require(world, "replace")
    world.moorage.cancel(resize(world, 1).id)
    rules_of(world).loosen()
    back_up(world.store, tmp_path / "backup")
    world.store.redis.flushall()

    restore(world.store, tmp_path / "backup", Caller("ada", "cli"))

    assert resize(world, 1).state == "awaiting_approval"


def test_a_cluster_that_is_known_only_during_the_run_meets_its_rule(world):
    require(world, scoped=[("all", "", "shop")])
    late = classic_pool(zones=0, worker_pool_name="late", cluster="${net.default_routing_table}")
    net = {"kind": "ibm_is_vpc", "name": "net"}
    run = world.moorage.apply(world.load(stack("late", net=net, late=late)))
    world.work_until(lambda: world.moorage.run(run.id).operations_done == 1)
    # No output of the simulator's names a cluster, so one is made to.
    record = world.store.redis.hget(
        key := next(world.store.redis.scan_iter("*resources*late")), "net"
    )
    changed = json.loads(record)
    changed["outputs"]["default_routing_table"] = "shop"
    world.store.redis.hset(key, "net", json.dumps(changed))

    run = world.finish(run)

    assert run.state == "awaiting_approval"
    assert "turns out to be in" in run.detail
    assert approve(world, run).state == "succeeded"

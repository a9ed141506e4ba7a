"""Every way into `running` passes one check, and every destructive write another."""

import pytest

from moorage.errors import Conflict
from moorage.providers.ibm.iks.reads.calls import write
from moorage.service.admin.backup import back_up, restore
from moorage.service.runs.starting import Caller
from moorage.simulator import Fault
from support.consent import (
    approve,
    changes,
    deny_one_write,
    edge,
    grow_by_hand,
    require,
    resize,
    size_of,
    stack,
)
from support.iks_stacks import classic_cluster, names, vpc_cluster, vpc_pool
from support.running_clusters import cordoned, pools, versions

RESIZES = {
    "stack": lambda world, size, **options: world.apply(edge(size), **options),
    "action": resize,
}
either = pytest.mark.parametrize("set_size", RESIZES.values(), ids=RESIZES)


@either
def test_an_approval_covers_the_size_that_it_showed(world, set_size):
    require(world, "replace")
    run = set_size(world, 2)
    grow_by_hand(world, 30)

    again = approve(world, run)

    assert (again.state, size_of(world)) == ("awaiting_approval", 30)
    assert changes(again) == [("size_per_zone", 30, 2)]
    assert (approve(world, again).state, size_of(world)) == ("succeeded", 2)


def test_an_approved_destroy_asks_again_if_the_pool_has_grown(world):
    require(world, "delete")
    run = world.destroy(edge(3))
    grow_by_hand(world, 30)

    again = approve(world, run)

    assert again.state == "awaiting_approval"
    assert [each.operations[0].losses for each in (run, again)] == [
        ["pool edge, with 3 workers in dal10"],
        ["pool edge, with 30 workers in dal10"],
    ]


def test_a_confirmation_covers_each_attribute_that_changes(world):
    labelled = edge(3, labels={"a": "b"})
    shown = world.plan(labelled)
    grow_by_hand(world, 10)

    assert world.apply(labelled, confirmed_plan=shown.plan_hash).refused
    assert size_of(world) == 10


@either
@pytest.mark.parametrize("way_back", ["same request", "resume"])
def test_a_failed_growth_that_has_become_a_shrink_asks(world, set_size, way_back):
    require(world, "delete", "replace")
    deny_one_write(world)
    failed = set_size(world, 4)
    assert failed.state == "failed"
    grow_by_hand(world, 10)

    run = world.resume(failed) if way_back == "resume" else set_size(world, 4)

    assert (run.id, run.state, size_of(world)) == (failed.id, "awaiting_approval", 10)
    assert (changes(run), run.operations[0].destructive) == ([("size_per_zone", 10, 4)], True)
    assert run.plan_hash != failed.plan_hash
    assert "from 10 to 4" in run.detail
    assert (approve(world, run).state, size_of(world)) == ("succeeded", 4)


@either
def test_without_rules_whoever_confirmed_the_plan_is_asked_again(world, set_size):
    deny_one_write(world)
    failed = set_size(world, 4)
    grow_by_hand(world, 10)

    run = world.resume(failed)

    assert (run.state, run.pause_reason, size_of(world)) == ("paused", "changed", 10)
    assert f"moorage resume {run.id}" in run.detail
    assert set_size(world, 4).state == "paused"  # the same request, unasked, agrees to nothing
    assert (world.resume(run).state, size_of(world)) == ("succeeded", 4)


def test_a_request_that_nobody_confirmed_goes_on_and_shows_what_it_did(world):
    deny_one_write(world)
    resize(world, 4)
    grow_by_hand(world, 10)

    run = resize(world, 4)

    assert (run.state, changes(run)) == ("succeeded", [("size_per_zone", 10, 4)])
    assert "run.amended" in [event.type for event in world.moorage.events(run.id)]


def test_a_pool_added_after_a_clusters_deletion_was_approved_is_asked_about(bare):
    cluster = stack(main=classic_cluster())
    bare.apply(cluster)
    require(bare, "delete")
    deny_one_write(bare)
    failed = approve(bare, bare.destroy(cluster))
    bare.sim.seed_pool("shop", "payments")

    run = bare.resume(failed)

    assert (run.state, names(bare, "cluster")) == ("awaiting_approval", ["shop"])
    assert "pool payments" in run.operations[0].takes[-1]
    assert (approve(bare, run).state, names(bare, "cluster")) == ("succeeded", [])


def test_a_zone_that_the_plan_never_saw_is_not_removed_unasked(bare):
    def with_zones(count, name="shop", **more):
        pool = vpc_pool(1, zones=count, cluster="shop", **more)
        return stack(name, edge=pool)

    bare.apply(stack("base", main=vpc_cluster()))
    bare.apply(with_zones(1))
    require(bare, "delete")
    deny_one_write(bare)
    failed = bare.apply(with_zones(2))
    assert (failed.state, failed.operations[0].destructive) == ("failed", False)
    body = {"cluster": "shop", "workerPoolID": "edge", "id": "us-south-3", "subnetID": "other"}
    call = write("POST", "/v2/vpc/createWorkerPoolZone", body)
    assert (
        bare.client.session("us-south", bare.clock()).prepare(call).send(lambda: True).status < 300
    )
    bare.clock.sleep(60)

    assert bare.resume(failed).state == "awaiting_approval"
    assert "us-south-3" in pools(bare)["edge"]["zones"]


def test_a_roll_takes_down_only_the_workers_that_were_approved(world):
    world.act("update-master", cluster="shop", version="1.36")
    require(world, "replace")
    run = world.act("update-workers", cluster="shop", pool="edge", drain=False)
    world.moorage.acting_as("ben", "api").approve(run.id)
    world.work_until(lambda: world.moorage.summary(run.id).state == "running")
    grow_by_hand(world, 5)
    with world.sim.world() as state:
        first, *others = (state.things[w.id] for w in world.sim.inventory("worker"))
        for worker in others:
            worker.version = first.version

    assert world.finish(run).state == "awaiting_approval"
    assert not world.sim.disruptions()


def test_another_hash_does_not_revive_a_failed_run(world):
    deny_one_write(world)
    failed = world.destroy(edge(3))

    run = world.destroy(edge(3), confirmed_plan="not-a-hash")

    assert (run.refused, world.moorage.run(failed.id).state) == (True, "failed")
    assert "edge" in pools(world)
    revived = world.destroy(edge(3), confirmed_plan=failed.plan_hash)
    assert (revived.id, revived.state) == (failed.id, "succeeded")


def test_another_hash_does_not_revive_a_run_by_its_idempotency_key(world):
    deny_one_write(world)
    failed = world.destroy(edge(3), idempotency_key="k")

    run = world.destroy(edge(3), idempotency_key="k", confirmed_plan="not-a-hash")

    assert (run.id, run.state, "edge" in pools(world)) == (failed.id, "failed", True)


def test_another_hash_does_not_join_a_run_that_awaits_approval(world):
    require(world, "delete")
    world.destroy(edge(3))

    with pytest.raises(Conflict):
        world.destroy(edge(3), confirmed_plan="not-a-hash")


@pytest.mark.parametrize("stop", ["failed", "paused"])
def test_a_rule_made_while_a_run_stood_still_holds_for_its_resume(world, stop):
    deny_one_write(world)
    run = world.moorage.destroy(world.load(edge(3)))
    if stop == "paused":
        world.work_until(lambda: world.moorage.summary(run.id).state == "running")
        world.moorage.pause(run.id)
    assert world.finish(run).state == stop
    require(world, "delete")
    resize(world, 1, "default")  # its worker gives the ledger the rule

    assert world.resume(run).state == "awaiting_approval"


@pytest.fixture
def failed_roll(world):
    world.act("update-master", cluster="shop", version="1.36")
    deny_one_write(world)
    run = world.act("update-workers", cluster="shop")
    assert (run.state, len(cordoned(world))) == ("failed", 1)
    return run


def test_a_refused_request_cancels_nothing(world, failed_roll):
    assert world.act("update-master", cluster="shop", version="1.99").refused
    assert (world.moorage.run(failed_roll.id).state, len(cordoned(world))) == ("failed", 1)

    again = world.act("update-workers", cluster="shop")
    assert (again.id, again.state, versions(world)) == (failed_roll.id, "succeeded", (36, {36}))


def test_a_request_cancels_a_failed_run_only_once_it_is_approved(world, failed_roll):
    require(world, "replace")
    run = world.act("update-workers", cluster="shop", max_unavailable=2)
    assert (run.state, world.moorage.run(failed_roll.id).state) == ("awaiting_approval", "failed")

    assert approve(world, run).state == "succeeded"
    assert world.moorage.run(failed_roll.id).state == "cancelled"


def test_what_a_failed_run_made_unseen_does_not_refuse_its_successor(world):
    new = edge(1, worker_pool_name="new", zones=0) | {"stack": "new"}
    world.sim.add_faults(Fault("error_after_commit", write=True, times=1))
    run = world.moorage.apply(world.load(new))
    world.work_until(lambda: "new" in pools(world))
    world.sim.add_faults(Fault("forbidden", route="iks.*"))
    assert world.finish(run).state == "failed"
    world.sim.clear_faults()
    new["resources"]["edge"]["labels"] = {"a": "b"}

    assert world.apply(new).state == "succeeded"


def test_a_restored_run_meets_the_rules_that_its_backup_lacks(world, tmp_path):
    run = world.moorage.destroy(world.load(edge(3)))
    world.work_until(lambda: world.moorage.summary(run.id).state == "running")
    back_up(world.store, tmp_path / "backup")
    world.moorage.cancel(run.id)
    require(world, "delete")
    resize(world, 2, "default")
    require(world)

    restore(world.store, tmp_path / "backup", Caller("ada", "cli"), replace=True)

    assert (world.resume(run).state, "edge" in pools(world)) == ("awaiting_approval", True)

"""Workers enforce approvals, so these hold at every door."""

import pytest

from moorage.errors import Conflict, Forbidden
from moorage.workflows.model.approvals import ApprovalRule
from support.api import pool_stack
from support.iks_stacks import VPC_ZONES, classic_cluster, names, subnets, vpc_cluster, vpc_pool
from support.world import load

HOUR = 3600


def require(world, *risks):
    world.approvals = ApprovalRule(frozenset(risks), HOUR)
    world.restart()
    world.moorage = world.moorage.acting_as("ana", "cli")


def someone(world, name, via="api"):
    return world.moorage.acting_as(name, via)


def writes(world):
    return world.sim.count("iks.*", write=True)


@pytest.fixture
def waiting(world):
    """Ana's request to destroy a pool."""
    world.sim.seed_cluster("dev")
    require(world, "delete", "replace")
    assert world.apply(pool_stack()).state == "succeeded"
    return world.destroy(pool_stack())


def test_a_run_waits_with_its_plan_and_writes_nothing_until_approved(world, waiting):
    before = writes(world)
    world.work_for(HOUR / 2)

    run = world.moorage.run(waiting.id)
    assert (run.state, writes(world)) == ("awaiting_approval", before)
    assert [(op.action, op.resource) for op in run.operations] == [("delete", "edge")]
    assert (run.approve_before - run.created_at).total_seconds() == pytest.approx(HOUR, abs=60)
    run = world.finish(someone(world, "ben").approve(run.id))
    assert (run.state, run.approved_by) == ("succeeded", "ben")
    assert names(world, "pool") == ["default"]
    approvals = [e.by for e in world.moorage.events(run.id) if e.type == "run.approved"]
    assert approvals == ["ben via api"]


@pytest.mark.parametrize("name", ["ana", "Ana"])
def test_the_requester_cannot_approve_through_another_door(world, waiting, name):
    with pytest.raises(Forbidden, match="Someone else"):
        someone(world, name, "slack").approve(waiting.id)


def test_whoever_joins_the_request_cannot_approve_it(world, waiting):
    ben = someone(world, "ben")

    assert ben.destroy(load(pool_stack())).id == waiting.id
    with pytest.raises(Forbidden):
        ben.approve(waiting.id)


def test_pausing_and_resuming_neither_skips_approval_nor_allows_ones_own(world, waiting):
    ben = someone(world, "ben")
    ben.pause(waiting.id)

    assert world.finish(ben.resume(waiting.id)).state == "awaiting_approval"
    with pytest.raises(Forbidden):
        ben.approve(waiting.id)
    assert world.finish(someone(world, "cy").approve(waiting.id)).state == "succeeded"


def test_a_request_that_nobody_approves_expires(world, waiting):
    world.clock.sleep(HOUR + 1)

    with pytest.raises(Conflict, match="has passed"):
        someone(world, "ben").approve(waiting.id)
    world.work_for(1)
    assert world.moorage.run(waiting.id).state == "cancelled"
    assert "edge" in names(world, "pool")


def test_an_approval_that_no_worker_used_in_time_is_asked_for_again(world, waiting):
    someone(world, "ben").approve(waiting.id)
    world.clock.sleep(HOUR + 1)

    run = world.finish(waiting)

    assert (run.state, run.approved_by) == ("awaiting_approval", None)
    assert "edge" in names(world, "pool")


def test_approval_is_asked_for_again_when_the_cloud_has_changed(world):
    cluster = {"stack": "shop", "resources": {"main": classic_cluster(name="dev")}}
    require(world, "delete")
    world.apply(cluster)
    seen, ben = world.destroy(cluster), someone(world, "ben")
    world.sim.seed_pool("dev", "added-since")

    again = world.finish(ben.approve(seen.id, seen.plan_hash))

    assert (again.state, again.approved_by) == ("awaiting_approval", None)
    assert any("added-since" in taken for taken in again.operations[0].takes)
    with pytest.raises(Conflict, match="has changed"):
        ben.approve(seen.id, seen.plan_hash)
    assert world.finish(ben.approve(seen.id, again.plan_hash)).state == "succeeded"


@pytest.mark.parametrize(
    "change",
    [
        lambda world: world.act("replace-pool", cluster="dev", pool="default", flavor="m3c.8x64"),
        lambda world: world.act("upgrade-cluster", cluster="dev", version="1.34"),
        lambda world: world.apply(pool_stack(machine_type="m3c.8x64")),
        lambda world: world.apply(pool_stack(), replace=["edge"]),
    ],
    ids=["replace-pool", "upgrade-cluster", "machine type", "--replace"],
)
def test_what_takes_workers_down_counts_as_replace(world, change):
    world.sim.seed_cluster("dev", version="1.33")
    require(world, "replace")
    world.apply(pool_stack())
    before = writes(world)

    assert change(world).state == "awaiting_approval"
    assert writes(world) == before


def test_a_roll_of_workers_counts_as_replace_and_the_master_does_not(world):
    world.sim.seed_cluster("dev", version="1.33")
    require(world, "replace")

    assert world.act("update-master", cluster="dev", version="1.34").state == "succeeded"
    roll = world.act("update-workers", cluster="dev")
    assert roll.state == "awaiting_approval"
    assert world.finish(someone(world, "ben").approve(roll.id)).state == "succeeded"


def test_all_covers_any_write_but_not_a_plan_or_an_empty_run(world):
    world.sim.seed_cluster("dev", size=2)
    require(world, "all")

    def resize(size, **options):
        return world.act("resize-pool", cluster="dev", pool="default", size=size, **options).state

    assert resize(2) == "succeeded"
    assert resize(3, dry_run=True) == "succeeded"
    assert resize(3) == "awaiting_approval"


def config_map(name, **data):
    manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}
    return {"kind": "kubernetes_manifest", "cluster": "dev", "manifest": manifest}


def addons(*names):
    listed = [{"name": name} for name in names]
    return {"kind": "ibm_container_addons", "cluster": "dev", "addons": listed}


@pytest.mark.parametrize(
    "versions",
    [
        [config_map("a", key="1"), config_map("a", key="2"), config_map("b", key="2")],
        [addons("debug-tool", *more) for more in ([], ["cluster-autoscaler"], [])],
        [vpc_pool(cluster="dev", zones=count) for count in (1, 2, 1)],
        [vpc_cluster(zones=subnets(*VPC_ZONES[:count])) for count in (1, 2, 1)],
    ],
    ids=["an object", "an add-on", "a pool's zone", "a cluster's zone"],
)
def test_an_update_that_deletes_a_part_counts_as_delete(world, versions):
    world.apply({"stack": "base", "resources": {"main": vpc_cluster(name="dev")}})
    require(world, "delete")

    runs = [world.apply({"stack": "s", "resources": {"it": it}}) for it in versions]

    assert [run.state for run in runs] == ["succeeded", "succeeded", "awaiting_approval"]

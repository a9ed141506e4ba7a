"""What a plan may touch: only what its stack owns, and what the user has allowed."""

import pytest

from moorage import Conflict, NotFound
from moorage.simulator import Fault
from support.iks_stacks import classic_cluster, classic_pool, names


def stack(name="shop", **resources):
    return {"stack": name, "resources": resources}


def actions(run):
    assert run.state == "succeeded", run.error
    return {operation.resource: operation.action for operation in run.operations}


def refusal(run):
    assert (run.state, run.refused) == ("failed", True)
    return run.error


@pytest.fixture
def seeded(world):
    world.sim.seed_cluster("shop", size=1)
    return world


def test_someone_elses_pool_is_refused_until_it_is_adopted(seeded):
    seeded.sim.seed_pool("shop", "edge")

    assert "adopt: true" in refusal(seeded.apply(stack(edge=classic_pool(zones=0))))
    assert seeded.destroy(stack(edge=classic_pool())).operations == []
    assert actions(seeded.apply(stack(edge=classic_pool(zones=0, adopt=True)))) == {"edge": "adopt"}
    assert seeded.sim.effects() == []


def test_adopt_never_takes_another_stacks_resource(seeded):
    seeded.apply(stack("one", edge=classic_pool()))

    assert "stack one" in refusal(seeded.apply(stack("two", mine=classic_pool(adopt=True))))


def test_a_removed_resource_is_listed_and_deleted_only_with_prune(seeded):
    db = classic_pool(worker_pool_name="db", zones=0)
    seeded.apply(stack(edge=classic_pool(zones=0), db=db))

    kept = seeded.apply(stack(db=db))

    assert (kept.operations, kept.unpruned) == ([], ["edge"])
    assert actions(seeded.apply(stack(db=db), prune=True)) == {"edge": "delete"}
    assert names(seeded, "pool") == ["db", "default"]


def test_protect_is_remembered_until_it_is_set_to_false(seeded):
    seeded.apply(stack(edge=classic_pool(protect=True)))
    seeded.apply(stack(edge=classic_pool()))

    assert "protected" in refusal(seeded.destroy(stack(edge=classic_pool())))
    assert actions(seeded.apply(stack(edge=classic_pool(protect=False)))) == {}
    assert actions(seeded.destroy(stack(edge=classic_pool()))) == {"edge": "delete"}


def test_moved_from_renames_without_a_write(seeded):
    seeded.apply(stack(edge=classic_pool()))
    writes = len(seeded.sim.effects())

    assert "moved_from: edge" in refusal(seeded.apply(stack(front=classic_pool()), prune=True))
    assert actions(seeded.apply(stack(front=classic_pool(moved_from="edge")), prune=True)) == {}

    owned = [each.resource for each in seeded.moorage.stacks()[0].resources]
    assert (owned, len(seeded.sim.effects())) == (["front", "front.zones[dal10]"], writes)


def test_a_destructive_change_needs_replace_and_recreates_the_children(world):
    def shop(name):
        return stack(main=classic_cluster(name=name), edge=classic_pool(cluster="${main.id}"))

    world.apply(shop("old"))

    assert "--replace 'main'" in refusal(world.apply(shop("new")))
    run = world.apply(shop("new"), replace=["main"])

    assert [(op.resource, op.action) for op in run.operations] == [
        ("main", "delete"),
        ("main", "create"),
        ("edge", "create"),
        ("edge.zones[dal10]", "create"),
    ]
    assert (names(world, "cluster"), names(world, "pool")) == (["new"], ["default", "edge"])
    assert actions(world.apply(shop("new"))) == {}


def test_a_delete_that_would_take_another_stacks_pool_is_refused(world):
    base = stack("base", main=classic_cluster())
    world.apply(base)
    world.apply(stack("team", edge=classic_pool()))

    assert "edge of stack team" in refusal(world.destroy(base))
    world.moorage.forget("team")
    assert actions(world.destroy(base)) == {"main": "delete"}
    assert world.moorage.stacks() == []


def test_forget_gives_up_ownership_and_deletes_nothing(seeded):
    run = seeded.moorage.apply(seeded.load(stack(edge=classic_pool())))
    seeded.work_for(60)
    with pytest.raises(Conflict, match=run.id):
        seeded.moorage.forget("shop")
    seeded.finish(run)

    with pytest.raises(NotFound, match="edge"):
        seeded.moorage.forget("shop", "egde")
    assert seeded.moorage.forget("shop", "edge") == ["edge", "edge.zones[dal10]"]
    assert seeded.destroy(stack(edge=classic_pool())).operations == []
    assert "edge" in names(seeded, "pool")


def test_ownership_is_kept_per_account(seeded):
    seeded.apply(stack(edge=classic_pool()))
    seeded.sim.add_key("another-key", "another-account")
    seeded.restart(IBMCLOUD_API_KEY="another-key")

    assert seeded.destroy(stack(edge=classic_pool())).operations == []
    assert "edge" in names(seeded, "pool")
    with pytest.raises(NotFound):
        seeded.moorage.forget("shop")


def test_account_id_refuses_another_accounts_key(seeded):
    run = seeded.apply(stack(edge=classic_pool()) | {"account_id": "production"})

    assert "is for account production" in refusal(run)


def test_read_only_plans_but_never_writes(seeded):
    seeded.restart(MOORAGE_READ_ONLY="1")

    assert len(seeded.plan(stack(edge=classic_pool())).operations) == 2
    assert "MOORAGE_READ_ONLY" in seeded.apply(stack(edge=classic_pool())).error
    assert seeded.sim.count("iks.*", write=True) == 0


def test_a_failed_read_only_run_does_not_hold_up_one_that_may_write(seeded):
    seeded.restart(MOORAGE_READ_ONLY="1")
    assert seeded.apply(stack(edge=classic_pool())).state == "failed"

    seeded.restart(MOORAGE_READ_ONLY="")
    assert seeded.apply(stack(edge=classic_pool())).state == "succeeded"


def test_a_rule_cannot_be_adopted_from_another_stack_under_another_identity(world):
    network = {"kind": "ibm_is_vpc", "name": "shop"}
    rule = {"kind": "ibm_is_security_group_rule", "direction": "inbound", "protocol": "udp"}
    named = rule | {"group": "${network.default_security_group}", "name": "dns"}
    outputs = {"outputs": {"group": "${network.default_security_group}"}}
    group = world.apply(stack("one", network=network, dns=named) | outputs).outputs["group"]

    run = world.apply(stack("two", dns=rule | {"group": group, "adopt": True}))

    assert "dns of stack one" in refusal(run)


def test_a_create_that_is_cut_short_and_then_renamed_leaves_no_orphan(world):
    run = world.moorage.apply(world.load(stack(network={"kind": "ibm_is_vpc", "name": "old"})))
    world.work_until(lambda: world.sim.effects())
    world.finish(world.moorage.cancel(run.id))

    assert world.apply(stack(network={"kind": "ibm_is_vpc", "name": "new"})).state == "succeeded"
    assert names(world, "vpc") == ["new"]


@pytest.mark.parametrize("made", [{"kind": "ibm_is_vpc", "name": "shop"}, classic_cluster()])
def test_a_resource_group_that_is_named_later_is_not_passed_over(world, made):
    world.apply(stack(main=made))
    [item] = world.sim.inventory("vpc") or world.sim.inventory("cluster")
    elsewhere = stack(main=made) | {"resource_group_id": world.sim.add_resource_group("team")}

    assert "resource group" in refusal(world.apply(elsewhere))
    assert world.apply(elsewhere, replace=["main"]).state == "succeeded"
    assert item.id not in [each.id for each in world.sim.inventory()]
    assert actions(world.apply(elsewhere)) == {}


def test_an_attribute_that_a_cancelled_run_was_setting_is_not_dropped_in_silence(seeded):
    seeded.apply(stack(edge=classic_pool()))
    newer = stack(edge=classic_pool(operating_system="UBUNTU_26_64"))
    seeded.sim.add_faults(Fault("error_lands_later", write=True, seconds=100))
    run = seeded.moorage.apply(seeded.load(newer))
    seeded.work_until(lambda: seeded.sim.count(status=500))
    seeded.finish(seeded.moorage.cancel(run.id))

    assert "operating_system was removed" in refusal(seeded.apply(stack(edge=classic_pool())))


def test_what_an_unfinished_action_left_is_not_called_a_stacks(world):
    cluster = stack(main=classic_cluster())
    world.apply(cluster)
    world.apply(stack("other", edge=classic_pool()))
    world.moorage.forget("other")
    world.sim.add_faults(Fault("worker_fails", times=1))
    failed = world.act("replace-pool", cluster="shop", pool="edge", flavor="big", new_name="left")
    world.finish(world.moorage.cancel(failed.id))
    declaring = stack("other", left=classic_pool(worker_pool_name="left", zones=0, adopt=True))

    for refused in (refusal(world.destroy(cluster)), refusal(world.apply(declaring))):
        assert "unfinished action left" in refused
        assert "/left" in refused
        assert "run it again" in refused
        assert "@actions" not in refused
    world.moorage.forget("@actions")
    assert world.destroy(cluster).state == "succeeded"

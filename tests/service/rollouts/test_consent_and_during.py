"""One approval for a whole rollout, what goes beyond it, `during`, and a restore."""

import pytest

from moorage.errors import Conflict, Forbidden
from moorage.service.admin.backup import back_up, restore
from moorage.service.runs.starting import Caller
from moorage.simulator import Fault
from support.rollouts import (
    CANARY,
    DEV,
    HEALTHY,
    NIGHTLY,
    PROD,
    approve,
    changes,
    configure,
    disruptive_writes,
    hour_of,
    roll_out,
    start,
    states,
    upgraded,
)

RULES = {"rules": [{"accounts": ["prod"], "required_for": ["replace"]}], "expiry": "1h"}
DURING = {
    "stack": "quiet",
    "resources": {"net": {"kind": "ibm_is_vpc", "name": "quiet-${cluster.name}"}},
}
SHRINK = {"action": "resize-pool", "params": {"pool": "default", "size": 1}}


def networks(world):
    return [each.name for each in world.sim.inventory("vpc")]


def test_one_approval_covers_every_child_and_lasts_through_the_waits(seeded):
    world = seeded(approvals=RULES)
    assert roll_out(world, CANARY, rollout="only-dev").state == "succeeded"
    run = roll_out(world, DEV, PROD, window=NIGHTLY)
    assert run.state == "awaiting_approval" and upgraded(world.sim) == ["dev-01"]
    with pytest.raises(Forbidden):
        world.moorage.approve(run.id)

    run = approve(world, run)

    assert (run.state, run.approved_by) == ("succeeded", "bob")
    assert {world.moorage.run(op.run).approved_by for op in run.operations} == {"bob"}


def test_a_stage_asks_for_its_own_approval(seeded):
    world = seeded(approvals=RULES)
    first = roll_out(world, CANARY, PROD | {"approve": True})
    run = approve(world, first)
    assert (run.state, run.detail) == ("awaiting_approval", "Stage prod needs its own approval.")
    assert upgraded(world.sim) == ["dev-01"]
    with pytest.raises(Conflict, match="has changed since you saw it"):
        world.moorage.acting_as("bob", "api").approve(run.id, first.plan_hash)
    world.work_for(5 * 86400)

    run = approve(world, run, "carol")
    assert (run.state, run.stages[1].approved_by) == ("succeeded", "carol")


def test_the_hash_covers_the_window_the_gates_and_during(five):
    variants = [
        {},
        {"window": NIGHTLY},
        {"window": NIGHTLY | {"timezone": "Asia/Tokyo"}},
        {"freeze": {"from": "2030-01-01", "to": "2030-01-02"}},
        {"healthy": HEALTHY},
        {"healthy": HEALTHY, "connections": {"shop": {"url": "http://127.0.0.1:9/other"}}},
        {"during": DURING},
        {"during": DURING | {"resources": {"net": {"kind": "ibm_is_vpc", "name": "other"}}}},
    ]
    hashes = [roll_out(five, CANARY, how={"dry_run": True}, **each).plan_hash for each in variants]
    assert len({*hashes} - {None}) == len(variants)
    assert roll_out(five, CANARY, how={"dry_run": True}).plan_hash == hashes[0]


@pytest.mark.parametrize("approved", [False, True])
def test_a_child_that_would_lose_more_asks_again(seeded, approved):
    world = seeded(size=2, approvals={"required_for": ["replace"] * approved})
    run = start(world, DEV, **SHRINK)
    if approved:
        world.moorage.acting_as("bob", "cli").approve(world.finish(run).id)
    world.work_until(lambda: disruptive_writes(world.sim))
    world.sim.autoscale("dev-02", "default", enabled=False, size=5)

    run = world.finish(run)

    assert run.state == ("awaiting_approval" if approved else "paused")
    assert "dev-02/default would now go beyond" in (run.error or run.detail)
    assert run.operations[1].changes[0].before == 5
    assert len(disruptive_writes(world.sim)) == 1
    assert (approve(world, run) if approved else world.resume(run)).state == "succeeded"


def test_a_rule_that_comes_later_asks_once_for_the_rest(seeded, tmp_path):
    world = seeded()
    run = start(world, CANARY, PROD)
    world.work_until(lambda: upgraded(world.sim))
    world.moorage.pause(run.id)
    world.finish(run)
    configure(world, tmp_path, approvals=RULES)

    run = world.resume(run)
    assert run.state == "awaiting_approval" and upgraded(world.sim) == ["dev-01"]
    assert approve(world, run).state == "succeeded"


def test_during_is_not_applied_outside_the_window_after_a_pause(five):
    run = start(five, CANARY, during=DURING, window=NIGHTLY)
    five.work_until(lambda: five.moorage.run(run.id).operations_total)
    five.work_until(lambda: five.moorage.run(run.id).operations[0].started_at)
    five.moorage.pause(run.id)
    five.work_for(3 * 3600)
    assert not networks(five)

    five.moorage.resume(run.id)
    five.work_until(lambda: networks(five))

    assert hour_of(five.store.now()) == 22
    assert five.finish(run).state == "succeeded"


def test_during_is_there_for_each_cluster_and_gone_afterwards(five):
    run = start(five, DEV, during=DURING)
    for name in ("dev-01", "dev-02"):
        five.work_until(lambda name=name: name in upgraded(five.sim))
        assert networks(five) == [f"quiet-{name}"]
    assert five.finish(run).state == "succeeded"
    assert not networks(five) and not five.moorage.stacks()


def test_during_is_removed_after_a_failure_and_put_back_for_the_retry(five):
    five.sim.add_faults(Fault("error", status=400, route="iks.update_master", times=1))
    run = roll_out(five, CANARY, during=DURING)
    assert run.state == "failed" and not networks(five)

    five.moorage.resume(run.id)
    five.work_until(lambda: upgraded(five.sim))
    assert networks(five) == ["quiet-dev-01"]
    assert five.finish(run).state == "succeeded" and not networks(five)


@pytest.mark.parametrize("effects", [1, 3, 4])
def test_during_is_removed_after_a_cancel(five, effects):
    run = start(five, PROD, during=DURING)
    five.work_until(lambda: len(five.sim.effects()) >= effects)
    assert five.finish(five.moorage.cancel(run.id)).state == "cancelled"
    assert not networks(five) and not five.step()


def test_a_removal_that_fails_is_retried_without_the_work(five):
    five.sim.add_faults(Fault("error", status=400, route="vpc.delete_vpc", times=1))
    run = roll_out(five, CANARY, during=DURING)
    assert "`during` could not be removed" in run.error and networks(five)

    again = five.resume(run)
    assert (again.state, again.operations[0].run) == ("succeeded", run.operations[0].run)
    assert not networks(five)


def test_rules_about_deletes_cover_the_removal_of_during(seeded):
    world = seeded(approvals={"required_for": ["delete"]})
    run = roll_out(world, CANARY, during=DURING)
    assert run.state == "awaiting_approval"
    assert approve(world, run).state == "succeeded" and not networks(world)


@pytest.mark.parametrize("lost", [0, 2], ids=["at once", "after two more clusters"])
def test_a_backup_taken_in_mid_rollout_restores_and_finishes(seeded, tmp_path, lost):
    world = seeded(size=2, approvals=RULES)
    run = roll_out(world, healthy=HEALTHY)
    world.moorage.acting_as("bob", "cli").approve(run.id)
    world.work_until(lambda: len(changes(world.sim)[1]) == 3)
    back_up(world.store, tmp_path / "backup")
    world.work_until(lambda: len(upgraded(world.sim)) >= 2 + lost)
    world.store.redis.flushall()

    restored = restore(world.store, tmp_path / "backup", Caller("root", "cli"))

    assert restored.paused == [run.id] and not world.step()
    run = world.resume(run)
    assert set(states(run).values()) == {"succeeded"}, run.error
    masters, workers = changes(world.sim)
    assert (list(masters.values()), list(workers.values())) == ([1] * 5, [1] * 10)

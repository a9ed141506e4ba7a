"""`replace-worker`, `reboot-worker`, `reload-worker` and `rebalance-pool`."""

from collections import Counter

import pytest

from moorage.errors import InvalidInput
from moorage.service.admin.backup import back_up, restore
from moorage.simulator import Fault
from moorage.simulator.iks import fleet
from support.running_clusters import (
    PROVIDERS,
    TROUBLES,
    cancel_after,
    cordoned,
    die_at_writes,
    seed,
    unbalance,
    versions,
    workers,
)
from support.vpc_stacks import succeeded

both = pytest.mark.parametrize("provider", PROVIDERS)
troubled = pytest.mark.parametrize("trouble", [*TROUBLES, "none"])
EFFECTS = {"replace-worker": "replace", "reboot-worker": "os_reboot", "reload-worker": "reload"}
each_repair = pytest.mark.parametrize("action", EFFECTS)
METAL = "bx2d.metal.96x384"


def ids(world):
    return [worker.id for worker in workers(world)]


def start(world, action, **params):
    return world.moorage.act(action, {"cluster": "shop", **params})


def act(world, action, **params):
    return world.finish(start(world, action, **params))


def judge(world, run, verdict):
    return world.resume(run, assume=verdict, operation=run.operations[0].resource)


def done_to_workers(world):
    return [(effect.verb, effect.id) for effect in world.sim.effects(type="worker")]


def assert_whole(world, number):
    assert [worker.usable for worker in workers(world)] == [True] * number
    assert not cordoned(world)


@both
@each_repair
@troubled
def test_a_repair_drains_first_and_takes_effect_once(world, provider, action, trouble):
    seed(world, provider, size=2, flavor=METAL)
    worker = workers(world)[0]
    TROUBLES.get(trouble, id)(world)

    run = succeeded(act(world, action, worker=worker.ip))

    assert run.operations[0].destructive
    assert done_to_workers(world) == [(EFFECTS[action], worker.id)]
    order = [effect.type for effect in world.sim.effects()]
    assert order[:3] == ["node", "pod", "worker"]
    assert_whole(world, 4)
    assert (worker.id in ids(world), worker.boots) == (
        (False, 1) if action == "replace-worker" else (True, 2)
    )


@each_repair
def test_a_death_just_before_the_call_asks_a_person_and_never_guesses(world, action):
    seed(world, "classic")
    worker = ids(world)[0]
    die_at_writes(world, before=True)

    run = act(world, action, worker=worker)

    assert (run.state, run.pause_reason, done_to_workers(world)) == ("paused", "doubt", [])
    succeeded(judge(world, run, "not-done"))
    assert done_to_workers(world) == [(EFFECTS[action], worker)]
    assert_whole(world, 2)


@each_repair
def test_without_a_drain_kubernetes_is_never_called(world, action):
    seed(world, "classic")
    TROUBLES["lost answers"](world)
    succeeded(act(world, action, worker=ids(world)[0], drain=False))
    assert (world.sim.count("kube.*"), len(done_to_workers(world))) == (0, 1)
    assert all(worker.usable for worker in workers(world))


@each_repair
def test_a_sick_worker_is_healthy_when_its_repair_ends(world, action):
    seed(world, "classic")
    world.sim.break_worker(sick := ids(world)[0])
    world.sim.add_faults(Fault("stale_read", seconds=30, probability=0.5))
    succeeded(act(world, action, worker=sick))
    assert_whole(world, 2)


@each_repair
def test_a_cancel_during_the_drain_lifts_the_cordon(world, action):
    seed(world, "classic")
    run = cancel_after(world, start(world, action, worker=ids(world)[0]), 1)
    assert (run.state, done_to_workers(world), cordoned(world)) == ("cancelled", [], [])


@pytest.mark.parametrize("drain", [True, False])
def test_a_reboot_that_nobody_saw_is_known_by_the_boot_id_or_else_asked_about(world, drain):
    seed(world, "classic")
    die_at_writes(world, lambda request: request.method == "PUT")
    run = start(world, "reboot-worker", worker=ids(world)[0], drain=drain)
    world.work_until(lambda: done_to_workers(world))
    world.clock.sleep(3600)

    run = world.finish(run)

    assert run.state == ("succeeded" if drain else "paused")
    if not drain:
        succeeded(judge(world, run, "done"))
    assert len(done_to_workers(world)) == 1


def test_an_accepted_reboot_that_never_happens_is_no_success(world, monkeypatch):
    seed(world, "classic")
    monkeypatch.setattr(fleet, "reboot", lambda *_: None)
    run = act(world, "reboot-worker", worker=ids(world)[0])
    assert (run.state, "has not restarted" in run.error) == ("failed", True)


@each_repair
def test_a_restored_run_does_not_repeat_what_the_lost_ledger_did(world, action, tmp_path):
    seed(world, "classic")
    run = start(world, action, worker=ids(world)[0], drain=False)
    world.work_until(lambda: world.moorage.summary(run.id).state == "running")
    back_up(world.store, tmp_path / "backup")
    succeeded(world.finish(run))
    restore(world.store, tmp_path / "backup", world.service.caller, replace=True)

    run = world.resume(run)
    if action != "replace-worker":
        assert (run.pause_reason, "out of a backup" in run.error) == ("doubt", True)
        run = judge(world, run, "done")

    succeeded(run)
    assert len(done_to_workers(world)) == 1


@both
def test_unhealthy_workers_are_replaced_up_to_the_limit(world, provider):
    seed(world, provider, size=3)
    sick = sorted(ids(world))[1:4]
    for worker in sick:
        world.sim.break_worker(worker)

    first = succeeded(act(world, "replace-worker", unhealthy=True, limit=2))

    assert done_to_workers(world) == [("replace", worker) for worker in sick[:2]]
    assert first.next_steps == ["Unhealthy workers past the limit of 2: 1. Run this again."]
    succeeded(act(world, "replace-worker", unhealthy=True))
    assert world.sim.disruptions() == dict.fromkeys(sick, 1)
    assert_whole(world, 6)
    assert not act(world, "replace-worker", unhealthy=True).operations


def test_a_worker_that_recovers_before_its_turn_is_spared(world):
    seed(world, "vpc-gen2")
    first, second = sorted(ids(world))
    for worker in (first, second):
        world.sim.break_worker(worker)
    run = start(world, "replace-worker", unhealthy=True)
    world.work_until(lambda: done_to_workers(world))
    world.sim.repair_workers()

    assert "no longer needs it" in succeeded(world.finish(run)).operations[1].detail
    assert done_to_workers(world) == [("replace", first)]


def test_a_failed_successor_stops_the_rest_and_its_cure_cures_it(world):
    seed(world, "vpc-gen2")
    for worker in ids(world):
        world.sim.break_worker(worker)
    world.sim.add_faults(Fault("worker_fails", times=1))
    run = act(world, "replace-worker", unhealthy=True)
    [bad] = [worker.id for worker in workers(world) if worker.state == "provision_failed"]

    assert (run.state, len(done_to_workers(world))) == ("failed", 1)
    assert f"--worker {bad}`" in run.error
    succeeded(act(world, "replace-worker", worker=bad))
    succeeded(world.resume(run))
    assert_whole(world, 2)


def test_a_repair_gets_past_the_roll_that_its_worker_has_paused(world):
    seed(world, "vpc-gen2", version="1.35")
    world.act("update-master", cluster="shop", version="1.36")
    world.sim.seed_pool("shop", "new", zones=["us-south-1"])
    world.sim.break_worker(ids(world)[-1])
    roll = act(world, "update-workers", timeout="30m")
    assert roll.state == "paused"

    succeeded(act(world, "replace-worker", unhealthy=True))

    assert succeeded(world.resume(roll)) and versions(world) == (36, {36})


@pytest.mark.parametrize(("update", "minors"), [(False, {35}), (True, {35, 36})])
def test_a_successor_keeps_its_minor_version_unless_asked(world, update, minors):
    seed(world, "vpc-gen2", version="1.35")
    world.act("update-master", cluster="shop", version="1.36")
    succeeded(act(world, "replace-worker", worker=ids(world)[0], update=update))
    assert versions(world) == (36, minors)


def test_what_cannot_work_is_refused_with_its_cure(world):
    seed(world, "vpc-gen2")
    world.sim.seed_pool("shop", "elastic", autoscale=True)
    worker = ids(world)[0]
    refusals = {
        "has no worker 'nope'": act(world, "replace-worker", worker="nope"),
        "Pool elastic of cluster shop has no": act(
            world, "replace-worker", worker=worker, pool="elastic"
        ),
        "replace-worker --cluster": act(world, "reload-worker", worker=worker),
        "autoscaled": act(world, "rebalance-pool", pool="elastic"),
    }
    for words, run in refusals.items():
        assert (run.refused, words in run.error) == (True, True), run.error
    with pytest.raises(InvalidInput, match="give a worker, or unhealthy"):
        start(world, "replace-worker")
    assert not world.sim.effects()


def test_an_error_inside_a_graphql_answer_is_a_refusal(world):
    seed(world, "vpc-gen2", flavor=METAL)
    run = start(world, "reload-worker", worker=ids(world)[0])
    world.work_until(world.sim.effects)
    workers(world)[0].pool.flavor = "bx2.4x16"
    assert "cannot be reinitialized" in world.finish(run).error


@both
@troubled
def test_a_rebalance_drains_the_surplus_and_fills_the_gaps(world, provider, trouble):
    seed(world, provider, size=2)
    unbalance(world.sim, "shop", "default")
    newest = ids(world)[-1]
    TROUBLES.get(trouble, id)(world)

    run = succeeded(act(world, "rebalance-pool", pool="default"))

    assert run.operations[0].destructive
    assert [(e.verb, e.type) for e in world.sim.effects()][1:] == [
        ("evict", "pod"),
        ("delete", "worker"),
        ("rebalance", "pool"),
    ]
    assert newest not in ids(world)
    assert set(Counter(worker.zone for worker in workers(world)).values()) == {2}
    assert_whole(world, 4)
    assert not act(world, "rebalance-pool", pool="default").operations


@both
def test_a_rebalance_survives_a_death_before_each_write(world, provider):
    seed(world, provider, size=2)
    unbalance(world.sim, "shop", "default")
    die_at_writes(world, before=True)
    succeeded(act(world, "rebalance-pool", pool="default"))
    assert len(done_to_workers(world)) == 1
    assert_whole(world, 4)


def test_a_pool_that_makes_no_successor_is_rebalanced_first_even_with_a_sick_worker(world):
    seed(world, "vpc-gen2", size=2)
    sick = workers(world)[0]
    world.sim.break_worker(sick.id)
    sick.pool.zones[sick.zone].autobalance = False

    run = act(world, "replace-worker", unhealthy=True)

    assert (run.state, "rebalance-pool" in run.error, world.sim.effects()) == ("failed", True, [])
    assert not succeeded(act(world, "rebalance-pool", pool="default")).operations[0].destructive
    succeeded(act(world, "replace-worker", unhealthy=True))
    assert_whole(world, 4)


def test_a_classic_pool_that_makes_no_successor_says_so_and_its_cure_cures_it(world):
    seed(world, "classic")
    run = start(world, "replace-worker", worker=ids(world)[0])
    world.work_until(world.sim.effects)
    for zone in workers(world)[0].pool.zones.values():
        zone.autobalance = False

    assert "no successor came" in world.finish(run).error
    succeeded(act(world, "rebalance-pool", pool="default"))
    succeeded(world.resume(run))
    assert_whole(world, 2)


def test_a_surplus_that_appears_after_the_confirmation_is_asked_about(world):
    seed(world, "classic", size=2)
    unbalance(world.sim, "shop", "default")
    params = {"cluster": "shop", "pool": "default"}
    plan = world.act("rebalance-pool", dry_run=True, **params)
    run = world.moorage.act("rebalance-pool", params, confirmed_plan=plan.plan_hash)
    world.work_until(world.sim.effects)
    unbalance(world.sim, "shop", "default")

    run = world.finish(run)

    assert (run.pause_reason, len(done_to_workers(world))) == ("changed", 1)
    succeeded(world.resume(run))
    assert_whole(world, 4)

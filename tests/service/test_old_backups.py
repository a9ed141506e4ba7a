"""A backup from before writes that then happened leads to no duplicate and no deletion."""

import pytest

from moorage.service.admin.backup import back_up, restore
from moorage.service.runs.starting import Caller
from moorage.simulator import Fault
from moorage.simulator.tables import DURATIONS
from moorage.workflows.model.approvals import ApprovalRule
from support.iks_stacks import classic_pool, names
from support.running_clusters import PROVIDERS, cordoned, pools, seed
from support.samples import CLOUD_KINDS, SAMPLES, lay_ground, sample_of, stack_of
from support.world import World

QUICK = {name: seconds / 50 for name, seconds in DURATIONS.items()}
STACK = {"stack": "shop", "resources": {"edge": classic_pool()}}
REPLACE = {"cluster": "shop", "pool": "default", "flavor": "big", "timeout": "12m"}
both = pytest.mark.parametrize("provider", PROVIDERS)


@pytest.fixture
def world(redis_server, tmp_path):
    world = World(redis_server.client, durations=QUICK)
    world.folder = tmp_path
    return world


def backup(world):
    path = world.folder / f"{len(list(world.folder.iterdir()))}.backup"
    back_up(world.store, path)
    return path


def go_back(world, path):
    world.store.redis.flushall()
    restore(world.store, path, Caller("admin", "test"))


def backups_along(world, run):
    """Finishes the run, with a backup before it is planned, once it is, and after each write."""
    files, seen = [], None
    while not world.moorage.summary(run.id).stopped:
        if seen != (seen := (world.moorage.summary(run.id).state, len(world.sim.effects()))):
            files.append(backup(world))
        world.step()
    assert world.moorage.run(run.id).state == "succeeded"
    return files


def resume_each(world, run, files, but=()):
    """The cloud must stay as it is."""
    effects, results = len(world.sim.effects()), []
    for path in files:
        go_back(world, path)
        results.append(world.resume(run))
        later = [each for each in world.sim.effects()[effects:] if each.type not in but]
        assert later == [], path.name
    return results


@pytest.mark.parametrize("kind", CLOUD_KINDS)
def test_no_kind_is_made_twice_or_deleted_once_it_has_been_made_again(world, kind):
    ground, address = lay_ground(world.sim, world.clock.sleep), sample_of(kind)
    stack = stack_of("sample", {address: SAMPLES[address].resource | {"timeout": "12m"}}, ground)
    making = world.moorage.apply(world.load(stack))
    files = backups_along(world, making)[:3]
    made = backup(world)
    for run in resume_each(world, making, files):
        assert run.state == "succeeded" or "adopt: true" in run.error

    go_back(world, made)
    destroying = world.moorage.destroy(world.load(stack))
    files = backups_along(world, destroying)[:3]
    assert world.apply(stack).state == "succeeded"
    resume_each(world, destroying, files)


def test_after_redis_is_lost_the_plan_says_how_to_adopt_and_a_destroy_deletes_nothing(world):
    seed(world, "classic")
    world.apply(STACK)
    effects = len(world.sim.effects())
    world.store.redis.flushall()

    assert "adopt: true" in world.plan(STACK).error
    assert world.destroy(STACK).operations == []
    adopted = world.apply({"stack": "shop", "resources": {"edge": classic_pool(adopt=True)}})
    assert adopted.state == "succeeded", adopted.error
    assert len(world.sim.effects()) == effects


@both
def test_a_pool_that_was_replaced_since_is_left_alone(world, provider):
    seed(world, provider, zones=1)
    run = world.moorage.act("replace-pool", REPLACE)
    files = backups_along(world, run)
    world.act("replace-pool", **REPLACE | {"flavor": "bigger"})

    results = resume_each(world, run, files)

    assert "may have been carried out since" in results[0].detail
    assert pools(world)["default"]["flavor"] == "bigger"


def outdated(world, provider):
    seed(world, provider, zones=2, version="1.35")
    world.act("update-master", cluster="shop", version="1.36")
    return world.moorage.act("update-workers", {"cluster": "shop"})


@both
def test_a_worker_that_was_replaced_since_is_not_replaced_again(world, provider):
    run = outdated(world, provider)

    resume_each(world, run, backups_along(world, run), but=("node", "pod"))

    assert list(world.sim.disruptions().values()) == [1, 1]
    assert not cordoned(world)


def test_a_worker_replace_that_has_yet_to_show_is_not_sent_again(world):
    run = outdated(world, "vpc-gen2")
    world.sim.add_faults(Fault("error_lands_later", "iks.replace_worker", seconds=250, times=1))
    world.work_until(lambda: world.sim.effects(type="pod"))
    path = backup(world)
    assert world.sim.count("iks.replace_worker") == 0
    world.work_until(lambda: world.sim.count("iks.replace_worker"))

    go_back(world, path)

    assert world.resume(run).state == "succeeded"
    assert world.sim.count("iks.replace_worker") == 2
    assert list(world.sim.disruptions().values()) == [1, 1]


def test_a_delete_by_name_waits_for_a_person_to_vouch_for_it(world):
    ground = lay_ground(world.sim, world.clock.sleep)
    stack = stack_of("sample", {"tls": SAMPLES["tls"].resource}, ground)
    world.apply(stack)
    run = world.moorage.destroy(world.load(stack))
    world.work_until(lambda: world.moorage.summary(run.id).state == "running")
    go_back(world, backup(world))

    for _ in range(2):
        run = world.resume(run)
        assert (run.state, run.pause_reason) == ("paused", "doubt")
        assert "--assume not-done 'tls'" in run.error
    assert names(world, "secret") == ["theirs", "tls"]

    assert world.resume(run, assume="not-done", operation="tls").state == "succeeded"
    assert names(world, "secret") == ["theirs"]


def test_a_delete_by_id_carries_on_when_resumed_and_only_then(world):
    seed(world, "classic")
    world.apply(STACK)
    run = world.moorage.destroy(world.load(STACK))
    world.work_until(lambda: world.moorage.summary(run.id).state == "running")
    go_back(world, backup(world))

    assert world.destroy(STACK).pause_reason == "restored"
    assert world.resume(run).state == "succeeded"
    assert names(world, "pool") == ["default"]


def test_an_approval_does_not_survive_a_restore(world):
    seed(world, "classic")
    world.apply(STACK)
    world.approvals = ApprovalRule(frozenset({"delete"}))
    world.restart()
    run = world.destroy(STACK)
    world.moorage.acting_as("second", "test").approve(run.id)
    go_back(world, backup(world))

    assert world.resume(run).state == "awaiting_approval"
    assert (
        world.finish(world.moorage.acting_as("second", "test").approve(run.id)).state == "succeeded"
    )

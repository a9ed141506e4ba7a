import pytest

from moorage.errors import InvalidInput
from moorage.providers.ibm.iks.reads.versions import Minor
from moorage.simulator import Fault
from support.running_clusters import PROVIDERS, TROUBLES, cordoned, seed, versions

both = pytest.mark.parametrize("provider", PROVIDERS)


@both
@pytest.mark.parametrize("trouble", TROUBLES)
def test_the_master_moves_one_minor_version_at_a_time(world, provider, trouble):
    seed(world, provider, version="1.33")
    TROUBLES[trouble](world)
    run = world.act("update-master", cluster="shop", version="1.36")
    assert run.state == "succeeded", run.error
    assert versions(world) == (36, {33})
    assert world.sim.count("iks.update_master") == 3
    assert 'kube_version = "1.36"' in run.next_steps[-1]
    assert not world.act("update-master", cluster="shop", version="1.36").operations


@both
def test_a_master_back_on_its_old_version_is_a_failure_and_resume_tries_again(world, provider):
    seed(world, provider, version="1.35")
    world.sim.add_faults(Fault("master_update_fails", times=1))
    run = world.act("upgrade-cluster", cluster="shop", version="1.36")
    assert run.state == "failed"
    assert "the update to 1.36 failed" in run.error
    assert not world.sim.disruptions()
    assert world.resume(run).state == "succeeded"
    assert versions(world) == (36, {36})


def test_an_update_that_failed_unseen_is_not_sent_again_without_a_verdict(world):
    seed(world, "classic", version="1.35")
    world.sim.add_faults(Fault("master_update_fails"), Fault("drop_after_commit", method="PUT"))
    run = world.moorage.act("update-master", {"cluster": "shop", "version": "1.36"})
    world.work_until(world.sim.effects)
    world.clock.sleep(3600)

    assert world.finish(run).pause_reason == "doubt"
    assert len(world.sim.effects()) == 1


def test_an_update_that_a_cancelled_run_sent_is_awaited_not_repeated(world):
    seed(world, "classic", version="1.35")
    run = world.moorage.act("update-master", {"cluster": "shop", "version": "1.36"})
    world.work_until(world.sim.effects)
    world.moorage.cancel(run.id)
    assert world.act("update-master", cluster="shop", version="1.36").state == "succeeded"
    assert versions(world)[0] == 36
    assert len(world.sim.effects()) == 1


@pytest.mark.parametrize(
    ("provider", "start", "target", "skew"),
    [("classic", "1.33", "1.36", 2), ("vpc-gen2", "4.19_openshift", "4.21", 1)],
)
def test_an_upgrade_rolls_on_the_way_to_stay_within_the_skew(world, provider, start, target, skew):
    seed(world, provider, version=start)
    run = world.moorage.act("upgrade-cluster", {"cluster": "shop", "version": target})
    gaps = set()

    def stopped():
        master, minors = versions(world)
        gaps.add(master - min(minors))
        return world.moorage.summary(run.id).stopped

    world.work_until(stopped)
    assert world.finish(run).state == "succeeded"
    assert max(gaps) == skew
    assert versions(world) == (int(target[2:]), {int(target[2:])})
    assert world.sim.capacity("shop").highest_unavailable == 1
    assert not cordoned(world)
    assert not world.act("upgrade-cluster", cluster="shop", version=target).operations


@pytest.mark.parametrize(
    ("version", "reason"),
    [
        ("1.30", "cannot go back to 1.30"),
        ("1.99", "After 1.32 there are: 1.33"),
        ("4.21_openshift", "such as 1.33"),
        ("1.36", "upgrade-cluster"),
    ],
)
def test_a_version_that_the_master_cannot_reach_is_refused(world, version, reason):
    seed(world, "classic", version="1.32")
    run = world.act("update-master", cluster="shop", version=version)
    assert run.refused
    assert reason in run.error


@pytest.mark.parametrize(
    ("master", "skew"), [("1.27", 2), ("1.28", 3), ("4.20_openshift", 2), ("4.21_openshift", 1)]
)
def test_workers_may_trail_as_far_as_upstream_says(master, skew):
    assert Minor.of(master).working_skew == skew


def test_an_odd_openshift_master_may_not_get_two_ahead_of_its_workers(world):
    seed(world, "vpc-gen2", version="4.19_openshift")
    run = world.act("update-master", cluster="shop", version="4.21")
    assert run.refused
    assert "may stop working past 1" in run.error


@pytest.mark.parametrize(
    ("params", "reason"),
    [
        ({"version": 1.3}, "as text"),
        ({"version": "latest"}, "not a version"),
        ({"version": "1.36", "timeout": "soon"}, "not a duration"),
        ({"version": "1.36", "max_unavailable": 0}, "max_unavailable"),
    ],
)
def test_bad_parameters_start_no_run(world, params, reason):
    with pytest.raises(InvalidInput, match=reason):
        world.act("upgrade-cluster", cluster="shop", **params)

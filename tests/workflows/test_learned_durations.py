"""Poll gaps follow how long such waits have taken, in virtual time."""

import pytest

from support.iks_stacks import classic_pool

LISTED, DEPLOY = 20, 120


def make_pool(world, name, seconds):
    """How late the run ends, as a share of the cloud's time, and its reads."""
    with world.sim.world() as cloud:
        cloud.durations = {**cloud.durations, "iks.worker_provision": seconds - LISTED - DEPLOY}
    before = world.sim.count(write=False)
    pool = classic_pool(worker_pool_name=name, zones=1)
    run = world.apply({"stack": name, "resources": {"pool": pool}})
    assert run.state == "succeeded"
    took = (run.stopped_at - run.created_at).total_seconds()
    return took / seconds - 1, world.sim.count(write=False) - before


@pytest.fixture(autouse=True)
def _cluster(world):
    world.sim.seed_cluster("shop")


def test_a_familiar_wait_takes_fewer_reads_and_ends_on_time(world):
    (_, first_reads), *_, (late, reads) = [make_pool(world, f"p{n}", 1200) for n in range(4)]

    assert late < 0.015
    assert reads < 0.8 * first_reads


def test_a_cloud_that_has_become_quicker_is_learned_from_one_run(world):
    for number in range(3):
        make_pool(world, f"p{number}", 1200)

    surprised, _ = make_pool(world, "quick", 600)
    prepared, _ = make_pool(world, "again", 600)

    assert surprised < 0.12
    assert prepared < 0.03

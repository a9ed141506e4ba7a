from collections import Counter

import pytest

from moorage.simulator import Fault
from support.iks_stacks import (
    CLASSIC_ZONES,
    VPC_ZONES,
    classic_cluster,
    classic_pool,
    names,
    ready_workers,
    subnets,
    vpc_cluster,
    vpc_pool,
)
from support.vpc_stacks import converge, said, stack, succeeded, writes
from support.world import EXAMPLES


@pytest.fixture(params=["classic", "vpc"])
def pool(request, world):
    """Declares a pool in a cluster of another stack, which has one worker in each of 3 zones."""
    if request.param == "classic":
        world.sim.seed_cluster("shop", zones=CLASSIC_ZONES, size=1, flavor="b3c.4x16")
        return classic_pool
    succeeded(world.apply(stack("base", main=vpc_cluster(zones=subnets(*VPC_ZONES)))))
    return lambda **changes: vpc_pool(**{"cluster": "shop"} | changes)


@pytest.mark.parametrize(
    ("example", "zones"), [("worker-pools.yaml", 11), ("vpc-worker-pools.yaml", 0)]
)
def test_the_example_creates_each_pool_and_zone_once_through_500s(world, example, zones):
    world.sim.add_preset("worker-pools")

    sent = Counter(converge(world, EXAMPLES / example))

    assert (sent["iks.create_pool"], sent["iks.add_zone"]) == (5, zones)
    assert ready_workers(world) == 18
    before = len(writes(world))
    succeeded(world.destroy(EXAMPLES / example))
    assert [route for route in writes(world, before) if "iks" in route] == ["iks.delete_cluster"]
    assert not world.sim.inventory()


def test_five_pools_in_three_zones_take_few_reads(world, pool):
    source = stack(**{f"p{n}": pool(worker_pool_name=f"p{n}", zones=3) for n in range(5)})

    def reads_to_apply():
        before = world.sim.count("iks.*", write=False)
        succeeded(world.apply(source))
        return world.sim.count("iks.*", write=False) - before

    first, second = reads_to_apply(), reads_to_apply()
    assert first <= 100
    assert ready_workers(world) == 18
    assert second <= 5


def test_a_pool_is_changed_in_place_and_destroyed(world, pool):
    converge(world, stack(edge=pool(size=2, zones=2, labels={"old": "x"})))
    taints = [{"key": "b", "effect": "NoExecute"}, {"key": "a", "effect": "NoSchedule"}]
    source = stack(edge=pool(zones=2, taints=taints, operating_system="UBUNTU_20_64"))

    assert len(converge(world, source)) == 4
    assert len(world.sim.inventory("worker")) == ready_workers(world) == 3 + 2

    succeeded(world.destroy(source))
    assert names(world, "pool") == ["default"]
    assert len(world.sim.inventory("worker")) == 3


def test_taints_are_set_before_any_worker_is_ready(world, pool):
    converge(world, stack(edge=pool(taints={"key": "a", "effect": "NoSchedule"})))

    [tainted] = world.sim.calls("iks.set_pool_taints")
    assert tainted.time < max(worker.usable_at for worker in world.sim.inventory("worker")) - 60


def test_an_autoscaled_size_is_not_drift_and_its_delete_is_explained(world, pool):
    source = stack(edge=pool())
    converge(world, source)
    world.sim.autoscale("shop", "edge", size=7)

    assert converge(world, source) == []
    assert "iks-ca-configmap" in said(world.destroy(source))


def test_someone_elses_pool_is_taken_only_with_adopt(world, pool):
    world.sim.seed_pool("shop", "edge", zones=[])
    before = len(writes(world))

    assert "adopt: true" in said(world.apply(stack(edge=pool())))
    assert writes(world, before) == []
    assert "iks.create_pool" not in converge(world, stack(edge=pool(size=2, adopt=True)))
    assert ready_workers(world) == 3 + 2


def test_a_failed_worker_is_named_and_resume_finishes_after_the_repair(world, pool):
    world.sim.add_faults(Fault("worker_fails", times=1))

    run = world.apply(stack(edge=pool()))

    [failed] = [worker for worker in world.sim.inventory("worker") if not worker.usable]
    assert run.state == "failed"
    assert failed.id in said(run)
    world.sim.repair_workers()
    succeeded(world.resume(run))
    assert ready_workers(world) == 3 + 1


def test_a_pool_whose_workers_failed_is_still_ours(world, pool):
    world.sim.add_faults(Fault("worker_fails"))
    source = stack(edge=pool())
    assert world.apply(source).state == "failed"

    succeeded(world.destroy(source))

    assert names(world, "pool") == ["default"]


def test_a_pool_that_stays_invisible_after_a_500_is_not_created_again(world, pool):
    world.sim.add_faults(
        Fault("invisible", route="iks.create_pool", seconds=120),
        Fault("error_after_commit", route="iks.create_pool"),
    )

    assert converge(world, stack(edge=pool())).count("iks.create_pool") == 1


def test_a_stray_404_on_the_pool_list_is_not_absence(world, pool):
    source = stack(edge=pool())
    converge(world, source)
    world.sim.add_faults(Fault("stray_404", route="iks.list_pools", times=2))

    assert not succeeded(world.plan(source)).operations


def test_deleting_the_last_pool_is_explained(world):
    world.sim.seed_cluster("shop", size=1, flavor="b3c.4x16")
    source = stack(last=classic_pool(worker_pool_name="default", zones=0, adopt=True))
    converge(world, source)

    assert "Add workers in another pool" in said(world.destroy(source))
    assert ready_workers(world) == 1


def test_lists_that_lag_fail_nothing(world, pool):
    world.sim.add_faults(Fault("stale_read", route="iks.list_*", seconds=60, probability=0.5))
    taint = {"key": "a", "effect": "NoSchedule"}
    pools = {f"p{n}": pool(worker_pool_name=f"p{n}", zones=2, taints=taint) for n in range(3)}

    succeeded(world.apply(stack(**pools)))

    assert ready_workers(world) == 3 + 6


def test_a_missing_cluster_is_named(world):
    assert "no cluster 'shop'" in said(world.apply(stack(edge=classic_pool())))


def test_a_pool_of_the_wrong_flavour_is_pointed_to_the_right_kind(world):
    world.sim.seed_cluster("shop", "vpc-gen2")

    assert "ibm_container_vpc_worker_pool" in said(world.apply(stack(edge=classic_pool())))


def test_a_vpc_zone_cannot_move_to_another_subnet(world):
    converge(world, stack(main=vpc_cluster(), edge=vpc_pool()))
    moved = vpc_pool() | {"zones": {"name": "us-south-1", "subnet_id": "other"}}

    assert "another subnet" in said(world.apply(stack(main=vpc_cluster(), edge=moved)))


def test_a_vpc_pool_in_a_new_zone_waits_for_its_albs(world):
    encrypted = {"crk": "key", "kms_instance_id": "vault", "secondary_storage": "900gb.5iops-tier"}

    converge(world, stack(main=vpc_cluster(), edge=vpc_pool(zones=2, **encrypted)))

    assert len(world.sim.inventory("alb")) == 4


def test_replacing_a_classic_pool_attaches_its_zones_again(world):
    def source(**changes):
        return stack(main=classic_cluster(), edge=classic_pool(cluster="${main.id}", **changes))

    converge(world, source())

    sent = converge(world, source(hardware="dedicated"), replace=["edge"])

    assert sent == ["iks.delete_pool", "iks.create_pool", "iks.add_zone"]
    assert ready_workers(world) == 2

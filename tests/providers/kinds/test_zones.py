import pytest

from moorage.errors import InvalidInput
from moorage.simulator import Fault
from support.iks_stacks import attachment, classic_cluster, classic_pool, ready_workers
from support.vpc_stacks import converge, said, stack, succeeded, writes
from support.world import load


def without_vlans(zone, **changes):
    return {k: v for k, v in attachment(zone, **changes).items() if "vlan" not in k}


def test_a_zone_is_added_once_through_a_500_and_done_with_its_albs(world):
    world.sim.seed_cluster("shop")
    world.sim.add_faults(Fault("error_after_commit", route="iks.add_zone"))
    source = stack(zone=attachment())

    assert converge(world, source) == ["iks.add_zone"]
    assert ready_workers(world) == 4
    assert len(world.sim.inventory("alb")) == 4

    succeeded(world.destroy(source))
    assert len(world.sim.inventory("worker")) == 2


def test_a_private_only_cluster_waits_for_no_public_alb(world):
    world.sim.seed_cluster("shop", private_only=True)

    converge(world, stack(zone=attachment(public_vlan_id="")))

    assert len(world.sim.inventory("alb")) == 2


def test_wait_till_albs_can_be_turned_off(world):
    world.sim.seed_cluster("shop")

    converge(world, stack(zone=attachment(wait_till_albs=False)))

    assert world.sim.count("iks.list_albs") == 0


def test_vlans_change_in_place(world):
    world.sim.seed_cluster("shop")
    converge(world, stack(zone=attachment()))

    assert converge(world, stack(zone=attachment(private_vlan_id="7"))) == ["iks.update_zone"]


def test_a_pool_may_be_named_by_name_or_by_either_id(world):
    def source(reference):
        zone = attachment(cluster="${main.name}", worker_pool=reference)
        pool = classic_pool(zones=0, cluster="${main.id}")
        return stack(main=classic_cluster(), edge=pool, zone=zone)

    converge(world, source("${edge.id}"))

    assert converge(world, source("${edge.worker_pool_id}")) == []
    assert converge(world, source("edge")) == []


def test_someone_elses_zone_is_taken_only_with_adopt(world):
    world.sim.seed_cluster("shop")

    assert "adopt: true" in said(world.apply(stack(zone=without_vlans("dal10"))))
    converge(world, stack(zone=without_vlans("dal10", adopt=True)))
    assert writes(world) == []


def test_a_missing_pool_is_named_with_those_that_exist(world):
    world.sim.seed_cluster("shop")

    run = world.apply(stack(zone=attachment(worker_pool="defualt")))

    assert "it has default" in said(run)


@pytest.mark.parametrize(
    ("zones", "message"),
    [
        (["dal10"], "each entry needs a zone"),
        ([{"zone": "dal10"}, {"zone": "dal10"}], "given twice"),
        ([{"zone": "dal10", "public_vlan_id": "1"}], "add private_vlan_id"),
    ],
)
def test_a_bad_zones_shorthand_says_what_is_wrong(zones, message):
    with pytest.raises(InvalidInput, match=message):
        load(stack(edge=classic_pool() | {"zones": zones}))

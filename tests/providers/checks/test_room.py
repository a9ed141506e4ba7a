import pytest

from moorage.simulator import Fault
from support.findings import assert_refused, found, levels
from support.iks_stacks import (
    VPC_ZONES,
    attachment,
    classic_cluster,
    classic_pool,
    vpc_cluster,
    vpc_pool,
)
from support.running_clusters import INSTANT, seed
from support.vpc_stacks import converge, network, stack, subnet, succeeded
from support.world import World

FLAVORS = ["b3c.4x16", "bx2.4x16", "bx2.8x32"]


@pytest.mark.parametrize(
    "resources",
    [
        {"main": vpc_cluster(flavor="bx2.8x23")},
        {"main": vpc_cluster(), "edge": vpc_pool(flavor="bx2.8x23")},
    ],
    ids=["a cluster", "a pool of a cluster that is yet to be made"],
)
def test_a_flavor_that_is_not_on_offer_is_refused_before_anything_is_made(world, resources):
    world.sim.set_flavors(FLAVORS)
    assert_refused(world, world.apply(stack(**resources)), "us-south-1", "bx2.8x32")


def test_a_flavor_is_checked_in_each_zone_that_it_would_reach(world):
    seed(world, "classic", zones=1)
    world.sim.set_flavors(FLAVORS)
    world.sim.set_flavors(["m3c.8x64"], "dal12")
    for resource in (classic_pool(zones=2), attachment()):
        assert_refused(world, world.apply(stack(edge=resource)), "dal12 does not offer")
    run = world.act("replace-pool", cluster="shop", pool="default", flavor="m3c.8x64")
    assert_refused(world, run, "dal10 does not offer")
    assert succeeded(world.apply(stack(edge=classic_pool()))).findings == []


def test_a_withdrawn_flavor_does_not_stop_a_pool_that_has_it(world):
    seed(world, "classic", zones=1)
    succeeded(world.apply(stack(edge=classic_pool())))
    world.sim.set_flavors(["m3c.8x64"])
    assert succeeded(world.apply(stack(edge=classic_pool(size=2)))).findings == []


@pytest.mark.parametrize("fault", ["forbidden", "stray_404", "error", "not_json", "spoiled"])
def test_a_catalogue_that_cannot_be_read_stops_nothing(world, fault):
    seed(world, "vpc-gen2", zones=1)
    world.sim.set_flavors(FLAVORS[1:2])
    for route in ("iks.list_flavors", "iks.get_quota", "iks.list_subnets"):
        world.sim.add_faults(Fault(fault, route=route))
    run = succeeded(
        world.act("replace-pool", cluster="shop", pool="default", flavor="bx2.4x16", new_name="b")
    )
    assert levels(run) == {}
    if fault != "spoiled":  # which may hit a field that is not read
        assert {each.check for each in run.findings} == {"flavor", "quota", "subnet-addresses"}


def test_a_plans_workers_are_counted_together_against_the_quota(redis_server):
    world = World(redis_server.client, quotas={"iks.workers_per_region": 6, "iks.clusters": 1})
    seed(world, "classic", zones=1, size=2)
    pools = {name: classic_pool(size=2, worker_pool_name=name) for name in "abc"}
    assert levels(world.plan(stack(a=pools["a"], b=pools["b"]))) == {}
    finding = found(world.plan(stack(**pools)), "quota")
    assert (finding.level, len(finding.resources)) == ("warning", 3)
    assert "room for 4, and the plan adds 6" in finding.text

    run = world.act("resize-pool", dry_run=True, cluster="shop", pool="default", size=7)
    assert "the plan adds 5" in found(run, "quota").text
    run = world.plan(stack(main=classic_cluster(name="second")))
    assert "1 classic clusters in us-south leaves room for 0" in found(run, "quota").text


def test_a_subnet_too_small_for_the_new_workers_is_named(world):
    zones = [{"name": "us-south-1", "subnet_id": "${front.id}"}]
    placed = {"vpc_id": "${net.id}", "zones": zones}
    base = {
        "net": network(),
        "front": subnet(ipv4_cidr_block="10.240.0.0/29"),
        "main": vpc_cluster(worker_count=2, **placed),
    }
    succeeded(world.apply(stack(**base)))
    assert levels(world.plan(stack(**base, edge=vpc_pool(size=1) | placed))) == {}
    run = world.plan(stack(**base, edge=vpc_pool(size=2) | placed))
    assert "has 1 free addresses, and the plan adds 2" in found(run, "subnet-addresses").text
    run = world.act("replace-pool", dry_run=True, cluster="shop", pool="default", flavor="big")
    assert levels(run) == {"subnet-addresses": "warning"}


def test_the_temporary_pool_counts_against_the_limit_of_coreos_zones(world):
    openshift = {"kube_version": "4.21_openshift", "cos_instance_crn": "crn:v1:cos"}
    coreos = {"operating_system": "RHCOS", "zones": vpc_pool(zones=len(VPC_ZONES))["zones"]}
    resources = {"main": vpc_cluster(**openshift, **coreos)}
    resources |= {name: vpc_pool(worker_pool_name=name) | coreos for name in "abc"}
    fifth = {"d": vpc_pool(worker_pool_name="d") | coreos}
    assert "15 zones" in found(world.plan(stack(**resources, **fifth)), "coreos-limit").text
    assert levels(succeeded(world.apply(stack(**resources)))) == {}
    run = world.act("replace-pool", dry_run=True, cluster="shop", pool="a", flavor="big")
    assert "15 zones" in found(run, "coreos-limit").text


def test_a_regions_first_classic_cluster_is_warned_of_and_its_refusal_explained(world):
    world.sim.seed_cluster("elsewhere", zones=["fra02"])
    world.sim.add_faults(Fault("classic_restricted"))
    run = world.apply(stack(main=classic_cluster()))
    assert levels(run) == {"classic-restriction": "warning"}
    assert (run.state, run.refused) == ("failed", False)
    assert "E501e" in run.error
    assert "Declare an ibm_container_vpc_cluster" in run.error

    world.sim.seed_cluster("neighbour")
    assert levels(world.plan(stack("other", main=classic_cluster()))) == {}
    succeeded(world.resume(run))


def test_a_plan_with_nothing_to_do_makes_no_check_of_room(world):
    converge(world, source := stack(main=vpc_cluster(), edge=vpc_pool()))
    before = len(world.sim.calls())
    assert world.plan(source).findings == []
    routes = {call.route for call in world.sim.calls()[before:]}
    assert not routes & {"iks.list_flavors", "iks.get_quota", "iks.list_subnets"}


@pytest.mark.parametrize(("provider", "version"), [("classic", ""), ("vpc-gen2", "4.21_openshift")])
def test_checks_share_their_reads(redis_server, provider, version):
    world = World(redis_server.client, durations=INSTANT)
    world.sim.set_flavors(FLAVORS)
    resources = {}
    for name in (f"c{number}" for number in range(120)):
        world.sim.seed_cluster(name, provider, size=1, version=version)
        own = {"vpc_id": f"vpc-{name}", "zones": [{"name": "us-south-1", "subnet_id": name}]}
        pool = classic_pool() if provider == "classic" else vpc_pool() | own
        resources[name] = pool | {"cluster": name}
    run = succeeded(world.plan(stack(**resources)))
    assert {each.resource for each in run.operations} >= resources.keys()
    assert not any(each.check in ("flavor", "quota") for each in run.findings)
    assert len(world.sim.calls()) <= 300

"""Behaviour that must not depend on how generous the simulator is."""

import pytest

from moorage.providers.ibm.iks.reads.calls import write
from moorage.sdk.bodies import dig
from moorage.simulator import Fault
from support import running_clusters as running
from support.iks_stacks import (
    classic_cluster,
    classic_pool,
    names,
    ready_workers,
    vpc_cluster,
    vpc_pool,
)
from support.plain_cloud import Plain, Rewriting, put_behind
from support.vpc_stacks import converge, said, stack, succeeded
from support.world import World

TAINT = {"key": "a", "effect": "NoSchedule"}
FLAVOURS = {
    "classic": (classic_cluster, classic_pool, {"machine_type": "m3c.8x64"}),
    "vpc": (vpc_cluster, vpc_pool, {"flavor": "bx2.8x32"}),
}


@pytest.fixture
def world(redis_server):
    return World(redis_server.client, durations=running.BRISK)


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_a_whole_life_on_a_cloud_that_says_little_and_forgets_nothing(world, flavour):
    cluster, pool, larger = FLAVOURS[flavour]
    put_behind(world, Plain)

    def source(**changes):
        usual = {"cluster": "${main.id}", "taints": TAINT, "operating_system": "UBUNTU_24_64"}
        return stack(main=cluster(), edge=pool(zones=2, drain=False, **usual | changes))

    assert "iks.update_zone" not in converge(world, source(size=2))
    converge(world, source(operating_system="UBUNTU_20_64"))
    converge(world, source(operating_system="UBUNTU_20_64", **larger))
    assert names(world, "pool") == ["default", "edge"]
    assert ready_workers(world) == 3
    converge(world, stack(main=cluster()), prune=True)
    assert names(world, "pool") == ["default"]
    succeeded(world.destroy(stack(main=cluster())))
    assert not world.sim.inventory()


def test_vlans_that_are_not_reported_are_changed_once_and_together(world):
    running.seed(world, "classic")
    put_behind(world, Plain)
    source = stack(edge=classic_pool())
    converge(world, source)
    source["resources"]["edge"]["zones"][0]["public_vlan_id"] = "2999"

    assert converge(world, source) == ["iks.update_zone"]
    network = {"privateVLAN": "1010", "publicVLAN": "2999"}
    assert running.pools(world)["edge"]["zones"] == {"dal10": network}


def test_the_taints_of_five_classic_pools_take_one_read(world):
    running.seed(world, "classic")
    pools = {f"p{n}": classic_pool(worker_pool_name=f"p{n}", taints=TAINT) for n in range(5)}
    succeeded(world.apply(stack(**pools)))
    before = world.sim.count("iks.*", write=False)

    assert not succeeded(world.apply(stack(**pools))).operations
    assert world.sim.count("iks.*", write=False) - before <= 3


def test_a_pool_that_is_deleted_during_a_wait_fails_long_before_the_deadline(world):
    running.seed(world, "classic")
    run = world.moorage.apply(world.load(stack(edge=classic_pool())))
    world.work_until(lambda: len(world.sim.inventory("worker")) == 3)
    world.moorage.pause(run.id)
    call = write("DELETE", "/v1/clusters/shop/workerpools/edge")
    assert world.client.session("us-south", 0).prepare(call).send(lambda: True).status == 204
    world.work_for(600)
    resumed_at = world.clock()

    run = world.resume(run)

    assert run.state == "failed"
    assert "pool edge of cluster shop is no longer listed" in said(run)
    assert world.clock() - resumed_at < 600


def test_an_autoscaled_pool_with_uneven_zones_can_be_adopted(world):
    running.seed(world, "classic", zones=2, size=2, flavor="b3c.4x16")
    world.sim.autoscale("shop", "default")
    put_behind(
        world, Rewriting, lambda body: body | {"sizePerZone": 1} if "sizePerZone" in body else body
    )

    source = stack(main=classic_pool(worker_pool_name="default", zones=0, adopt=True))

    assert converge(world, source) == []


def test_a_drain_without_a_kubernetes_api_names_the_way_out(world):
    running.seed(world, "classic", flavor="b3c.4x16")
    world.sim.add_faults(Fault("stray_404", route="iks.get_kubeconfig"))

    run = world.act(
        "replace-pool", cluster="shop", pool="default", flavor="m3c.8x64", timeout="20m"
    )

    assert run.state == "paused"
    assert "--no-drain" in said(run)
    assert "default" in names(world, "pool")


@pytest.mark.parametrize("provider", running.PROVIDERS)
def test_a_cordon_that_reads_as_a_warning_neither_stalls_a_roll_nor_lifts_its_limit(
    world, provider
):
    def warn(body):
        [interface] = body.get("networkInterfaces", [{}])
        address = body.get("privateIP") or interface.get("ipAddress")
        if not address or address not in running.cordoned(world):
            return body
        if dig(body, "health.state") == "normal":
            return body | {"health": {"state": "warning", "message": "SchedulingDisabled"}}
        if body.get("state") == "normal":
            return body | {"state": "warning", "status": "SchedulingDisabled"}
        return body

    running.seed(world, provider, version="1.35")
    succeeded(world.act("update-master", cluster="shop", version="1.36"))
    put_behind(world, Rewriting, warn)
    run = world.moorage.act("update-workers", {"cluster": "shop", "timeout": "20m"})
    world.work_until(lambda: world.sim.effects(type="node"))
    world.sim.break_worker(running.workers(world)[1].id)

    assert world.finish(run).state == "paused"
    assert not world.sim.disruptions()
    world.sim.repair_workers()
    succeeded(world.resume(run))
    assert running.versions(world) == (36, {36})
    assert not running.cordoned(world)

import json

import pytest

from moorage.simulator.iks.controls import named_cluster
from moorage.simulator.kube import autoscaler, catalog
from moorage.simulator.kube.store import Stores
from support.findings import assert_refused, found, levels
from support.iks_stacks import classic_pool, vpc_cluster, vpc_pool
from support.running_clusters import (
    PROVIDERS,
    TROUBLES,
    cordoned,
    pools,
    seed,
    unbalance,
    versions,
    workers,
)
from support.vpc_stacks import converge, stack, succeeded

OPENSHIFT = {"kube_version": "4.21_openshift", "cos_instance_crn": "crn:v1:cos", "worker_count": 2}
WEB = {"cluster": "shop", "pool": "web", "flavor": "bx2.8x32"}


def cluster_of(world):
    with world.sim.world() as state:
        return named_cluster(state, "shop")


def store_of(world):
    cordoned(world)  # a call brings the cluster's objects up to date
    with world.sim.world() as state:
        return state.service(Stores)[named_cluster(state, "shop")]


def outdated(world, provider="vpc-gen2", versions=("1.35", "1.36"), **options):
    seed(world, provider, version=versions[0], **options)
    succeeded(world.act("update-master", cluster="shop", version=versions[1]))


def stop_rebalancing(world):
    for zone in cluster_of(world).pools["default"].zones.values():
        zone.autobalance = False


def test_a_roll_that_would_lose_workers_is_refused_and_its_cure_works(world):
    seed(world, "vpc-gen2", version="1.35")
    stop_rebalancing(world)
    run = world.act("upgrade-cluster", cluster="shop", version="1.36")
    assert_refused(world, run, "make no new one", "moorage run rebalance-pool")
    run = world.act("replace-worker", cluster="shop", worker=workers(world)[0].id)
    assert_refused(world, run, "rebalance-pool")

    succeeded(world.act("rebalance-pool", cluster="shop", pool="default"))
    succeeded(world.act("upgrade-cluster", cluster="shop", version="1.36"))
    assert (versions(world), len(workers(world))) == ((36, {36}), 2)


def test_a_roll_stops_when_rebalancing_is_turned_off_under_it(world):
    outdated(world)
    run = world.moorage.act("update-workers", {"cluster": "shop"})
    world.work_until(lambda: world.sim.effects(type="node"))
    stop_rebalancing(world)
    assert "rebalance-pool" in world.finish(run).error
    assert not world.sim.disruptions()


@pytest.mark.parametrize("provider", PROVIDERS)
def test_an_unbalanced_pool_is_reported_to_whatever_would_wait_for_it(world, provider):
    seed(world, provider)
    unbalance(world.sim, "shop", "default")
    run = world.act("resize-pool", dry_run=True, cluster="shop", pool="default", size=1)
    assert "moorage run rebalance-pool" in found(run, "balance").cure


def test_an_adoption_reports_an_unbalanced_pool(world):
    seed(world, "classic")
    world.sim.seed_pool("shop", "edge")
    unbalance(world.sim, "shop", "edge")
    run = world.plan(stack(edge=classic_pool(zones=2, adopt=True)))
    assert levels(run) == {"balance": "warning"}


def autoscaled_web(world, entry_name):
    seed(world, "vpc-gen2", zones=1)
    pool_id = world.sim.seed_pool("shop", "web", autoscale=True)
    store = store_of(world)
    autoscaler.mirror(store)
    config = store.get("configmaps", "kube-system", "iks-ca-configmap")
    entry = {"name": entry_name or pool_id, "minSize": 1, "maxSize": 7, "enabled": True}
    store.amend(config, data={"workerPoolsConfig.json": json.dumps([entry])})
    return lambda: json.loads(config.document["data"]["workerPoolsConfig.json"])


def test_an_autoscalers_entry_that_names_its_pool_by_id_is_handed_over(world):
    entries = autoscaled_web(world, None)
    assert levels(succeeded(world.act("replace-pool", **WEB))) == {}
    assert pools(world)["web"]["autoscale"]
    assert entries() == [{"name": "web", "minSize": 1, "maxSize": 7, "enabled": True}]


def test_an_autoscaled_pool_without_an_entry_is_a_warning(world):
    autoscaled_web(world, "another")
    assert levels(world.act("replace-pool", dry_run=True, **WEB)) == {"autoscaler": "warning"}


def test_deleting_an_autoscaled_pool_is_a_warning(world):
    seed(world, "classic")
    succeeded(world.apply(source := stack(edge=classic_pool())))
    world.sim.autoscale("shop", "edge")
    assert levels(world.destroy(source, dry_run=True)) == {"autoscaler": "warning"}


def run_storage(world, labels, hosts):
    store = store_of(world)
    for worker in hosts:
        owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "storage", "uid": "storage"}
        pod = {
            "metadata": {"labels": labels, "ownerReferences": [owner]},
            "spec": {"nodeName": worker.ip},
            "status": {"phase": "Running"},
        }
        store.seed(catalog.POD, "kube-system", f"storage-{worker.ip}", pod)


def test_portworx_stops_a_roll_but_not_the_repair_of_one_worker(world):
    outdated(world)
    run_storage(world, {"name": "portworx"}, workers(world))
    run = world.act("update-workers", cluster="shop")
    assert run.refused
    assert "Portworx" in run.error
    assert "--ignore-storage" in run.error
    assert not world.sim.disruptions()

    one = world.act("reboot-worker", dry_run=True, cluster="shop", worker=workers(world)[0].id)
    assert levels(succeeded(one)) == {"storage": "warning"}
    run = succeeded(world.act("update-workers", cluster="shop", ignore_storage=True))
    assert levels(run) == {"storage": "warning"}


def test_odf_stops_only_the_pools_that_hold_its_data(world):
    seed(world, "vpc-gen2", version="4.21_openshift")
    holders = workers(world)
    world.sim.seed_pool("shop", "web")
    addons = [{"name": "openshift-data-foundation"}]
    odf = {"kind": "ibm_container_addons", "cluster": "shop", "addons": addons}
    succeeded(world.apply(stack(odf=odf)))
    run_storage(world, {"app": "rook-ceph-osd"}, holders)

    assert levels(world.act("replace-pool", dry_run=True, **WEB)) == {}
    for request in (WEB | {"pool": "default"}, WEB | {"drain": False}):
        run = world.act("replace-pool", dry_run=True, **request)
        assert levels(run) == {"storage": "refusal"}
        assert "(ODF)" in run.error


@pytest.mark.parametrize(("given", "kept"), [("cloud_pak", "cloud_pak"), ("none", "")])
def test_a_pools_licence_is_not_dropped_unasked(world, given, kept):
    seed(world, "vpc-gen2", version="4.21_openshift")
    world.sim.seed_pool("shop", "web")
    cluster_of(world).pools["web"].entitlement = "cloud_pak"
    assert_refused(world, world.act("replace-pool", **WEB), "--entitlement cloud_pak")
    succeeded(world.act("replace-pool", entitlement=given, **WEB))
    assert cluster_of(world).pools["web"].entitlement == kept


def test_a_move_to_coreos_takes_a_new_pool_and_keeps_capacity(world):
    def source(system):
        return stack(main=vpc_cluster(**OPENSHIFT), edge=vpc_pool(operating_system=system))

    succeeded(world.apply(source("REDHAT_8_64")))
    assert converge(world, source("RHEL_9_64")) == ["iks.set_pool_operating_system"]
    old = cluster_of(world).pools["edge"].id
    world.sim.mark("shop")
    assert [each.action for each in world.plan(source("RHCOS")).operations] == ["replace"]
    converge(world, source("RHCOS"))
    new = cluster_of(world).pools["edge"]
    assert (new.id != old, new.operating_system) == (True, "RHCOS")
    assert world.sim.capacity("shop").lowest_ready == 3


@pytest.mark.parametrize("trouble", TROUBLES)
def test_replace_pool_changes_only_the_system_when_asked(world, trouble):
    TROUBLES[trouble](world)
    seed(world, "vpc-gen2", version="4.21_openshift")
    cluster_of(world).pools["default"].operating_system = "REDHAT_9_64"
    before = pools(world)
    request = {"cluster": "shop", "pool": "default", "operating_system": "RHCOS"}
    run = succeeded(world.act("replace-pool", **request))
    assert 'operating_system = "RHCOS"' in run.next_steps[0]
    assert pools(world) == before
    assert cluster_of(world).pools["default"].operating_system == "RHCOS"
    assert not world.act("replace-pool", **request).operations


def test_a_classic_pools_new_system_makes_its_workers_outdated(world):
    seed(world, "classic")
    succeeded(world.apply(stack(edge=classic_pool(operating_system="UBUNTU_20_64"))))
    succeeded(world.apply(stack(edge=classic_pool(operating_system="UBUNTU_24_64"))))
    succeeded(world.act("update-workers", cluster="shop"))
    assert list(world.sim.disruptions().values()) == [1]
    assert not world.act("update-workers", cluster="shop").operations

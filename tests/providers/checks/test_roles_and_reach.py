import pytest

from moorage.service.admin import health
from moorage.simulator import Fault
from support.findings import assert_refused, found, levels
from support.iks_stacks import vpc_cluster
from support.kube_stacks import config_map, stack_of
from support.running_clusters import PROVIDERS, seed, versions, workers
from support.vpc_stacks import stack, succeeded

UPGRADE = {"cluster": "shop", "version": "1.36"}


@pytest.mark.parametrize("provider", PROVIDERS)
def test_an_upgrade_that_could_not_drain_writes_nothing_and_each_cure_works(world, provider):
    seed(world, provider, zones=1, version="1.34")
    world.sim.set_role("Operator")
    run = world.act("upgrade-cluster", **UPGRADE)
    assert_refused(world, run, "Administrator platform role", "--no-drain")

    succeeded(world.act("upgrade-cluster", cluster="shop", version="1.35", drain=False))
    world.sim.set_role("Administrator")
    assert succeeded(world.act("upgrade-cluster", **UPGRADE)).findings == []
    assert versions(world) == (36, {36})


@pytest.mark.parametrize("action", ["replace-pool", "replace-worker", "reboot-worker"])
def test_every_action_that_drains_asks_first(world, action):
    seed(world, "vpc-gen2")
    world.sim.set_role("Operator")
    pool = {"pool": "default", "flavor": "bx2.8x32"}
    params = pool if action == "replace-pool" else {"worker": workers(world)[0].id}
    assert_refused(world, world.act(action, cluster="shop", **params), "Administrator")


@pytest.mark.parametrize(
    "change", [{"kube_version": "1.36", "update_all_workers": True}, {"flavor": "bx2.8x32"}]
)
def test_a_stack_that_would_drain_asks_too(world, change):
    succeeded(world.apply(stack(main=vpc_cluster(kube_version="1.35"))))
    world.sim.set_role("Operator")
    before = len(world.sim.effects())
    run = world.apply(stack(main=vpc_cluster(**{"kube_version": "1.35"} | change)))
    assert run.refused
    assert "Administrator" in run.error
    assert len(world.sim.effects()) == before


def test_a_kubeconfig_that_the_worker_still_holds_does_not_hide_a_lost_role(world):
    seed(world, "classic", version="1.35")
    assert world.act("upgrade-cluster", dry_run=True, **UPGRADE).findings == []
    world.sim.set_role("Operator")
    assert_refused(world, world.act("upgrade-cluster", **UPGRADE), "Administrator")


def test_an_operator_may_update_a_master_and_is_told_what_was_not_checked(world):
    seed(world, "vpc-gen2", version="4.20_openshift")
    world.sim.set_role("Operator")
    run = succeeded(world.act("update-master", cluster="shop", version="4.21"))
    assert {(each.check, each.level) for each in run.findings} == {
        ("removed-apis", "not_made"),
        ("openshift-upgradeable", "not_made"),
    }
    assert "Administrator" in run.findings[0].text


@pytest.mark.parametrize("trouble", [Fault("drop", route="kube.*"), Fault("kube_forbidden")])
def test_an_api_server_that_does_not_serve_is_a_warning(world, trouble):
    seed(world, "classic", version="1.35")
    world.sim.add_faults(trouble)
    run = succeeded(world.act("upgrade-cluster", dry_run=True, **UPGRADE))
    assert levels(run) == {"kubernetes-access": "warning"}
    assert found(run, "disruption-budgets").level == "not_made"


def test_a_kubeconfig_that_is_only_late_is_a_check_not_made(world):
    seed(world, "classic", version="1.35")
    world.sim.add_faults(Fault("error", route="iks.get_kubeconfig", status=503))
    run = succeeded(world.act("upgrade-cluster", dry_run=True, **UPGRADE))
    assert found(run, "kubernetes-access").level == "not_made"


def test_a_manifests_forbidden_is_only_a_warning(world):
    seed(world, "classic")
    world.sim.add_faults(Fault("kube_forbidden"))
    run = succeeded(world.plan(stack_of(config_map())))
    assert levels(run) == {"kubernetes-access": "warning"}


def test_add_ons_and_a_clusters_deletion_name_their_role(world):
    succeeded(world.apply(cluster := stack(main=vpc_cluster())))
    world.sim.set_role("Operator")
    addons = {"kind": "ibm_container_addons", "cluster": "shop", "addons": [{"name": "istio"}]}
    assert "changing add-ons" in found(world.plan(stack("more", addons=addons)), "role").text
    assert "deleting a cluster" in found(world.destroy(cluster, dry_run=True), "role").text


def test_a_forbidden_write_names_the_role_that_it_takes(world):
    seed(world, "classic")
    world.sim.set_role("Viewer")
    run = world.act("resize-pool", cluster="shop", pool="default", size=3)
    assert "Operator platform role" in run.error


def abilities(world):
    findings = health._check_abilities(world.settings, world.client, "key")
    return {each.check.removeprefix("key: "): each for each in findings}


def test_doctor_lists_what_the_key_can_do(world):
    seed(world, "vpc-gen2")
    listed = abilities(world)
    assert {"clusters", "operate shop", "administer shop", "reach shop", "VPCs"} <= listed.keys()
    assert all(each.detail.startswith("Can ") for each in listed.values())
    assert world.sim.calls(write=True) == []


def test_doctor_lists_what_the_key_cannot_do_and_what_no_read_tells(world):
    seed(world, "vpc-gen2")
    world.sim.set_role("Viewer")
    world.sim.add_faults(Fault("forbidden", route="vpc.*"))
    listed = abilities(world)
    assert {name for name, each in listed.items() if each.status == "warning"} == {
        "administer shop",
        "VPCs",
    }
    assert "Administrator platform role" in listed["administer shop"].detail
    assert listed["operate shop"].detail.startswith("Not known")

import pytest

from moorage.simulator import Fault
from moorage.simulator.kube import set_disruption_budget
from support.findings import assert_refused, found, levels
from support.running_clusters import seed, versions
from support.vpc_stacks import succeeded


def openshift(world, version="4.20"):
    seed(world, "vpc-gen2", version=f"{version}_openshift")


def update(world, version="4.21", **options):
    return world.act("update-master", cluster="shop", version=version, **options)


@pytest.mark.parametrize(
    ("start", "removal", "before_it", "after_it"),
    [("1.33", "1.35", "1.34", "1.35"), ("4.18_openshift", "1.33", "4.19", "4.20")],
)
def test_an_api_in_use_is_named_only_if_the_new_version_removes_it(
    world, start, removal, before_it, after_it
):
    seed(world, "vpc-gen2", version=start)
    world.sim.add_faults(Fault("removed_api_in_use", state=removal))
    assert update(world, before_it, dry_run=True).findings == []
    finding = found(succeeded(update(world, after_it)), "removed-apis")
    assert finding.level == "warning"
    assert "flowschemas.v1beta3.flowcontrol.apiserver.k8s.io" in finding.text


def test_a_budget_that_can_never_drain_is_a_warning(world):
    seed(world, "classic", version="1.35")
    request = {"dry_run": True, "cluster": "shop", "version": "1.36"}
    set_disruption_budget(world.sim, "shop", 0)
    run = succeeded(world.act("upgrade-cluster", **request))
    assert levels(run) == {"disruption-budgets": "warning"}
    assert "default/web can never allow an eviction" in run.warnings[0]
    assert levels(world.act("update-master", **request)) == {}
    set_disruption_budget(world.sim, "shop", 1)
    assert world.act("upgrade-cluster", **request).findings == []


def test_without_draining_no_check_calls_kubernetes(world):
    openshift(world)
    run = succeeded(world.act("upgrade-cluster", cluster="shop", version="4.21", drain=False))
    assert {each.level for each in run.findings} == {"not_made"}
    assert world.sim.count("kube.*") + world.sim.count("iks.get_kubeconfig") == 0


def test_an_update_that_ibm_would_cancel_is_refused(world):
    openshift(world)
    world.sim.add_faults(Fault("not_upgradeable"))
    assert_refused(world, update(world), "Upgradeable", "must acknowledge")
    world.sim.clear_faults()
    succeeded(update(world))


def test_an_objection_to_the_second_update_stops_it_unsent(world):
    openshift(world, "4.18")
    run = world.moorage.act("update-master", {"cluster": "shop", "version": "4.20"})
    world.work_until(world.sim.effects)
    world.sim.add_faults(Fault("not_upgradeable"))
    assert "must acknowledge" in world.finish(run).error
    assert world.sim.count("iks.update_master") == 1
    world.sim.clear_faults()
    succeeded(world.resume(run))
    assert versions(world)[0] == 20


def test_a_degraded_operator_is_a_warning(world):
    openshift(world)
    world.sim.add_faults(Fault("operator_degraded", contains="ingress"))
    assert succeeded(update(world)).warnings[0].count("not finish: ingress.") == 1


def test_a_second_update_waits_for_the_operators_of_the_first(world):
    openshift(world, "4.18")
    world.sim.add_faults(Fault("operators_lag", seconds=1200))
    succeeded(update(world, "4.20"))
    assert versions(world)[0] == 20
    assert world.sim.count("iks.update_master") == 2


def test_a_key_that_cannot_look_gets_ibms_reason_and_can_resume(world):
    openshift(world, "4.18")
    world.sim.set_role("Operator")
    world.sim.add_faults(Fault("operators_lag", seconds=1200))
    run = update(world, "4.20")
    assert "CAE012" in run.error
    world.work_for(1200)
    succeeded(world.resume(run))
    assert versions(world)[0] == 20


def test_an_update_waits_for_a_rotation_of_the_authority(world):
    seed(world, "classic", version="1.35")
    world.sim.rotate_ca("shop")
    assert levels(succeeded(update(world, "1.36"))) == {"ca-rotation": "warning"}
    assert world.sim.count("iks.update_master") == 1

import pytest

from moorage.simulator import Fault
from support.iks_stacks import classic_cluster, names, ready_workers, subnets, vpc_cluster
from support.vpc_stacks import converge, said, stack, succeeded, writes

either = pytest.mark.parametrize("cluster", [classic_cluster, vpc_cluster])
SIZE = {classic_cluster: "default_pool_size", vpc_cluster: "worker_count"}
LABELS = {classic_cluster: "labels", vpc_cluster: "worker_labels"}
TAINT = {"key": "dedicated", "value": "db", "effect": "NoSchedule"}


def outputs(world, cluster, *wanted):
    source = stack(main=cluster) | {"outputs": {name: f"${{main.{name}}}" for name in wanted}}
    return succeeded(world.apply(source)).outputs


@either
def test_a_cluster_is_created_once_through_a_500_and_destroyed(world, cluster):
    world.sim.add_faults(Fault("error_after_commit", route="iks.create_cluster"))
    source = stack(main=cluster(**{SIZE[cluster]: 2}))

    assert converge(world, source) == ["iks.create_cluster"]
    assert ready_workers(world) == 2
    assert len(world.sim.inventory("alb")) == 2

    succeeded(world.destroy(source))
    assert writes(world, 1) == ["iks.delete_cluster"]
    assert not world.sim.inventory()


@either
@pytest.mark.parametrize(
    "fault",
    [
        Fault("odd_cluster_state", state="critical"),
        Fault("odd_worker_state", state="pondering"),
        Fault("stray_404", route="iks.*", probability=0.2),
        Fault("invisible", route="iks.create_cluster", seconds=120),
    ],
    ids=lambda fault: fault.kind,
)
def test_odd_readings_during_a_create_are_waited_out(world, cluster, fault):
    world.sim.add_faults(fault)

    assert converge(world, stack(main=cluster())) == ["iks.create_cluster"]
    assert ready_workers(world) == 1


def test_a_private_only_cluster_is_done_with_its_private_alb(world):
    found = outputs(world, classic_cluster(public_vlan_id=""), "albs", "ingress_hostname")

    assert [alb["alb_type"] for alb in found["albs"]] == ["private"]
    assert found["ingress_hostname"] == ""


def test_an_openshift_cluster_is_never_asked_for_albs(world):
    cluster = vpc_cluster(kube_version="4.20_openshift", cos_instance_crn="crn:c", worker_count=2)

    assert outputs(world, cluster, "albs") == {"albs": []}
    assert world.sim.count("iks.list_albs") == 0


@pytest.mark.parametrize(
    ("stage", "workers"), [("masternodeready", 0), ("OneWorkerNodeReady", 1), ("Normal", 1)]
)
def test_wait_till_ends_a_create_before_the_albs(world, stage, workers):
    assert outputs(world, classic_cluster(wait_till=stage), "albs") == {"albs": []}
    assert ready_workers(world) == workers


@either
def test_size_labels_and_taints_act_on_the_default_pool(world, cluster):
    converge(world, stack(main=cluster()))
    changes = {SIZE[cluster]: 3, LABELS[cluster]: {"tier": "db"}, "taints": TAINT}

    assert len(converge(world, stack(main=cluster(**changes)))) == 3
    assert ready_workers(world) == 3
    assert len(converge(world, stack(main=cluster()))) == 3
    assert len(world.sim.inventory("worker")) == 1


def test_a_vpc_cluster_moves_zone_without_losing_capacity(world):
    converge(world, stack(main=vpc_cluster()))
    world.sim.mark("shop")

    moved = converge(world, stack(main=vpc_cluster(zones=subnets("us-south-2"))))

    assert moved == ["iks.add_zone", "iks.remove_zone"]
    assert world.sim.capacity("shop").lowest_ready == 1


def test_settings_are_applied_changed_and_not_repeated(world):
    def source(key, **more):
        kms = [{"instance_id": "vault", "crk_id": key}]
        return stack(main=vpc_cluster(kms_config=kms, tags=["Env:Prod"], **more))

    assert converge(world, source("one"))[1:] == ["iks.enable_kms", "tags.attach"]
    assert converge(world, source("two")) == ["iks.enable_kms"]
    more = {"image_security_enforcement": True, "disable_outbound_traffic_protection": True}
    assert converge(world, source("two", **more)) == [
        "iks.set_image_security",
        "iks.set_outbound_protection",
    ]


def test_force_delete_storage_reaches_the_delete(world):
    converge(world, stack(main=classic_cluster()))
    source = stack(main=classic_cluster(force_delete_storage=True))
    assert converge(world, source) == []

    succeeded(world.destroy(source))

    assert "deleteResources=true" in world.sim.calls("iks.delete_cluster")[0].target


def test_someone_elses_cluster_is_taken_only_with_adopt(world):
    world.sim.seed_cluster("shop", flavor="b3c.4x16")
    cluster = {k: v for k, v in classic_cluster().items() if "vlan" not in k}

    assert "adopt: true" in said(world.apply(stack(main=cluster)))
    assert converge(world, stack(main=cluster | {"adopt": True})) == []


def test_a_failed_cluster_is_reported_and_still_ours(world):
    world.sim.add_faults(Fault("cluster_fails"))
    source = stack(main=vpc_cluster())

    run = world.apply(source)

    assert run.state == "failed"
    assert "deploy_failed" in said(run)
    succeeded(world.destroy(source))
    assert names(world, "cluster") == []

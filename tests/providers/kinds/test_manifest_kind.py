"""Manifests on the simulated cloud. tests/kubernetes holds those on a real API server."""

import pytest

from moorage.simulator import Fault
from support.kube_stacks import config_map, deployment, secret, stack_of
from support.vpc_stacks import Outsider, converge, said, succeeded, writes
from support.world import EXAMPLES

CASE = EXAMPLES / "cluster-and-crds.yaml"


@pytest.fixture
def cluster(world):
    return world.sim.seed_cluster("shop")


def objects(world):
    return world.sim.inventory("kube_object")


def test_one_apply_makes_the_cluster_the_crd_and_then_its_resource(world):
    variables = dict(zip(("vpc", "subnet"), Outsider(world).network(), strict=True))
    world.sim.add_preset("cluster-and-crds")

    planned = world.plan(CASE, variables)
    assert [operation.action for operation in planned.operations] == ["create", "create"]
    succeeded(world.apply(CASE, variables))
    made = [effect.name for effect in world.sim.effects("create", "kube_object")]
    assert [name.rpartition("/")[2] for name in made] == [
        "backups",
        "backups.example.com",
        "nightly",
    ]

    sent = writes(world)
    assert not succeeded(world.apply(CASE, variables)).operations
    assert writes(world) == sent
    succeeded(world.destroy(CASE, variables))
    assert objects(world) == []
    succeeded(world.apply(CASE, variables))
    assert len(objects(world)) == 3


@pytest.mark.parametrize(
    "fault",
    [
        Fault("kube_forbidden", times=3),
        Fault("kube_webhook_down", times=8),
        Fault("error_after_commit", write=True),
        Fault("drop", write=True, times=2),
    ],
    ids=lambda fault: fault.kind,
)
def test_passing_trouble_is_ridden_out(world, cluster, fault):
    source = stack_of(deployment(), config_map(mode="fast"))
    world.sim.add_faults(fault)

    converge(world, source)
    assert [item.usable for item in objects(world)] == [True, True]
    succeeded(world.destroy(source))
    assert objects(world) == []


def test_a_failed_rollout_is_named_and_its_objects_stay_owned(world, cluster):
    world.sim.add_faults(Fault("kube_workload_fails"))

    run = world.apply(stack_of(deployment()))

    assert run.state == "failed"
    assert "Deployment default/web failed" in said(run)
    succeeded(world.destroy(stack_of(deployment())))
    assert objects(world) == []


def test_a_plan_says_so_when_it_could_not_compare(world, cluster):
    source = stack_of(config_map(mode="fast"))
    converge(world, source)
    world.sim.add_faults(Fault("error", route="kube.*", status=503))

    [operation] = world.plan(source).operations

    assert "when the cluster's API answers" in operation.detail


def test_a_refused_kubeconfig_gives_a_plain_message(world, cluster):
    world.sim.add_faults(Fault("error", route="iks.get_kubeconfig", status=403))

    run = world.apply(stack_of(config_map()))

    assert run.state == "failed"
    assert "getKubeconfig answered 403" in said(run)
    assert "Give the API key's identity the access" in said(run)


def test_an_unset_secret_is_refused_before_any_write(world, cluster):
    run = world.apply(stack_of(secret(password="${secret.NEVER_SET}")))

    assert "Set MOORAGE_SECRET_NEVER_SET" in said(run)
    assert writes(world) == []


def test_another_stacks_object_cannot_be_adopted(world, cluster):
    converge(world, stack_of(config_map(mode="fast")))

    run = world.apply(stack_of(config_map(mode="slow"), name="other", adopt=True))

    assert "belongs to app of stack apps" in said(run)
    assert len(writes(world)) == 1


@pytest.mark.parametrize("skip", range(8))
def test_a_stray_404_neither_fails_an_apply_nor_leaves_an_object_behind(world, cluster, skip):
    source = stack_of(deployment(), config_map())
    for work in (world.apply, world.destroy):
        world.sim.clear_faults()
        world.sim.add_faults(Fault("stray_404", route="kube.*", skip=skip, times=1))
        succeeded(work(source))
        world.clock.sleep(600)

    assert objects(world) == []


def test_a_refusal_after_a_lost_answer_fails_instead_of_being_sent_for_ever(world, cluster):
    world.sim.add_faults(Fault("drop", write=True, times=1), Fault("error", write=True, status=422))

    run = world.apply(stack_of(config_map()))

    assert run.state == "failed"
    assert "422" in said(run)
    assert len(writes(world)) == 2

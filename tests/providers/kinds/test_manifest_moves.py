"""An object that moves between the manifests of one stack, on the simulated cloud."""

import pytest

from moorage.simulator import Fault
from support.kube_stacks import config_map, delete_as_another, document, job, stack_of
from support.vpc_stacks import succeeded
from support.world import load

A, B, C = (config_map(name, mode="x") for name in "abc")


@pytest.fixture(autouse=True)
def _cluster(world):
    world.sim.seed_cluster("shop")


def holding(*documents, **options):
    return stack_of(*documents, **options)["resources"]["app"]


def stack(**resources):
    return stack_of(A) | {"resources": resources}


def deleted(world):
    return [effect.name for effect in world.sim.effects("delete", "kube_object")]


def test_two_objects_can_swap_places(world):
    succeeded(world.apply(stack(one=holding(A), two=holding(B))))

    succeeded(world.apply(stack(one=holding(B), two=holding(A))))
    assert deleted(world) == []

    succeeded(world.apply(stack(one=holding(B)), prune=True))
    assert deleted(world) == ["ConfigMap/default/a"]


def test_a_pruned_resource_deletes_only_what_nobody_declares(world):
    succeeded(world.apply(stack(one=holding(A, B), two=holding(C))))

    succeeded(world.apply(stack(two=holding(C, A)), prune=True))

    assert deleted(world) == ["ConfigMap/default/b"]


@pytest.mark.parametrize("is_new", [True, False])
def test_an_object_moves_although_its_content_is_not_known_yet(world, is_new):
    succeeded(world.apply(stack(one=holding(A, B), **({} if is_new else {"two": holding(C)}))))
    late = holding(config_map("a", mode="${made.id}"), C)

    run = succeeded(world.apply(stack(one=holding(B), made=holding(config_map()), two=late)))

    assert deleted(world) == [] and not any(each.destructive for each in run.operations)


def test_a_namesake_in_another_cluster_is_another_object(world):
    world.sim.seed_cluster("other")
    succeeded(world.apply(stack(one=holding(A, B))))

    succeeded(world.apply(stack(one=holding(B), two=holding(A, cluster="other"))))

    assert deleted(world) == ["ConfigMap/default/a"]
    assert len(world.sim.inventory("kube_object")) == 2


def test_a_job_that_has_gone_is_not_run_again_by_its_new_owner(world):
    fleeting = job(ttlSecondsAfterFinished=600)
    succeeded(world.apply(stack(one=holding(A, fleeting))))
    delete_as_another(world, "/apis/batch/v1/namespaces/default/jobs/migrate")

    succeeded(world.apply(stack(one=holding(A), two=holding(fleeting))))

    assert len(world.sim.effects("create", "kube_object")) == 2


SPACE = document("Namespace", "web")
INSIDE = A | {"metadata": {"name": "a", "namespace": "web"}}


@pytest.mark.parametrize(
    ("before", "after", "options", "refusal"),
    [
        (holding(A, B), (holding(A, B), holding(A, C)), {}, "Keep it in one of the two"),
        (holding(A, B, protect=True), (holding(B), holding(A, C)), {}, "`protect: true` too"),
        (holding(A, B), (holding(B), holding(A, C)), {"replace": ["two"]}, "without --replace"),
        (holding(SPACE, INSIDE, B), (holding(B), holding(INSIDE, C)), {}, "would take two"),
    ],
    ids=["in both", "out of protection", "into a replacement", "out of its namespace"],
)
def test_a_move_that_could_lose_the_object_is_refused(world, before, after, options, refusal):
    succeeded(world.apply(stack(one=before, two=holding(C))))

    run = world.apply(stack(one=after[0], two=after[1]), **options)

    assert run.refused and refusal in run.error


def test_a_name_with_a_colon_applies(world):
    roles = (document("ClusterRole", n, "rbac.authorization.k8s.io/v1") for n in ("plain", "a:b"))

    succeeded(world.apply(stack(one=holding(next(roles)), two=holding(*roles, depends_on="one"))))

    assert len(world.sim.inventory("kube_object")) == 2


@pytest.mark.parametrize("ending", ["cancel", "refusal"])
def test_an_object_that_a_stopped_run_made_and_never_saw_is_still_pruned(world, ending):
    world.sim.add_faults(Fault("invisible", write=True, contains='"b"', seconds=100))
    if ending == "refusal":
        world.sim.add_faults(Fault("error", status=400, write=True, contains='"c"'))
    run = world.moorage.apply(load(stack(one=holding(A, B, C))))
    world.work_until(lambda: world.sim.effects("create", "kube_object"))
    world.finish(world.moorage.cancel(run.id) if ending == "cancel" else run)

    succeeded(world.apply(stack(one=holding(A)), prune=True))

    assert [each.name for each in world.sim.inventory("kube_object")] == ["ConfigMap/default/a"]

"""A Namespace or CRD is not deleted while it holds what is another stack's, or is protected."""

import pytest

from support.kube_stacks import config_map, document, stack_of

NAMESPACE = document("Namespace", "web")
IN_IT = config_map() | {"metadata": {"name": "settings", "namespace": "web"}}
CRD = document(
    "CustomResourceDefinition",
    "widgets.example.com",
    "apiextensions.k8s.io/v1",
    spec={
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": True, "storage": True}],
    },
)
OF_IT = document("Widget", "one", "example.com/v1")
OTHER = config_map("other")
both = pytest.mark.parametrize(("container", "content"), [(NAMESPACE, IN_IT), (CRD, OF_IT)])


@pytest.fixture(autouse=True)
def _cluster(world):
    world.sim.seed_cluster("shop")


def with_content(stack, *documents, **options):
    resource = stack_of(*documents, depends_on="app", **options)["resources"]["app"]
    return stack | {"resources": stack["resources"] | {"content": resource}}


@both
def test_another_stacks_object_stops_a_destroy_and_an_update(world, container, content):
    base, tenant = stack_of(container, OTHER), stack_of(content, name="tenant")
    assert world.apply(base).state == world.apply(tenant).state == "succeeded"

    for run in (world.destroy(base), world.apply(stack_of(OTHER))):
        assert run.refused
        assert "app of stack tenant" in run.error

    assert world.destroy(tenant).state == world.destroy(base).state == "succeeded"


@both
def test_a_protected_object_stops_it_too(world, container, content):
    stack = with_content(stack_of(container, OTHER), content, protect=True)
    assert world.apply(stack).state == "succeeded"

    run = world.apply(with_content(stack_of(OTHER), content))

    assert run.refused
    assert "content, which is protected" in run.error


def test_a_manifest_that_is_partly_inside_is_still_deleted_whole(world):
    before = world.sim.inventory("kube_object")
    stack = with_content(stack_of(NAMESPACE), IN_IT, OTHER)
    assert world.apply(stack).state == "succeeded"

    assert world.destroy(stack).state == "succeeded"

    names = {each.name for each in world.sim.inventory("kube_object") if each not in before}
    assert not [name for name in names if "other" in name]
    assert world.moorage.stacks() == []

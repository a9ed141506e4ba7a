"""One rule gives an operation's risk, for stacks and actions alike."""

import pytest

from moorage.errors import InvalidInput
from support.consent import approve, edge, require, resize, size_of, stack
from support.iks_stacks import classic_cluster, names, subnets, vpc_cluster, vpc_pool
from support.kube_stacks import config_map, document, stack_of

SHRINKS = {
    "stack": lambda world: world.apply(edge(1)),
    "protected stack": lambda world: world.apply(edge(1, protect=True)),
    "action": lambda world: resize(world, 1),
}


@pytest.mark.parametrize("shrink", SHRINKS.values(), ids=SHRINKS)
def test_a_shrink_waits_for_approval(world, shrink):
    require(world, "replace")
    run = shrink(world)

    assert (run.state, size_of(world)) == ("awaiting_approval", 3)
    assert [op.destructive for op in run.operations] == [True]
    assert (approve(world, run).state, size_of(world)) == ("succeeded", 1)


def test_growth_needs_no_approval(world):
    require(world, "delete", "replace")
    run = world.apply(edge(4))

    assert (run.state, run.operations[0].destructive) == ("succeeded", False)


def test_adopting_a_larger_pool_is_a_shrink(world):
    world.moorage.forget("shop")
    require(world, "replace")

    assert world.apply(edge(1, zones=0, adopt=True)).state == "awaiting_approval"


@pytest.mark.parametrize(
    ("cluster", "size"), [(classic_cluster, "default_pool_size"), (vpc_cluster, "worker_count")]
)
def test_shrinking_a_clusters_own_pool_waits_for_approval(bare, cluster, size):
    assert bare.apply(stack(main=cluster(**{size: 3}))).state == "succeeded"
    require(bare, "replace")

    assert bare.apply(stack(main=cluster(**{size: 2}))).state == "awaiting_approval"
    assert len(bare.sim.inventory("worker")) == 3


@pytest.mark.parametrize("rule", ["delete", "replace"])
def test_an_operation_with_two_risks_meets_either_rule(bare, rule):
    assert bare.apply(stack(main=vpc_cluster(), edge=vpc_pool(3, zones=2))).state == "succeeded"
    require(bare, rule)
    run = bare.apply(stack(main=vpc_cluster(), edge=vpc_pool(2, zones=1)))

    assert run.state == "awaiting_approval"
    assert approve(bare, run).state == "succeeded"


def test_a_pool_that_grows_and_loses_a_zone_in_one_plan_asks_once(bare):
    assert bare.apply(stack(main=vpc_cluster(), edge=vpc_pool(1, zones=2))).state == "succeeded"
    require(bare, "delete")
    moved = vpc_pool(2) | {"zones": subnets("us-south-1", "us-south-3")}

    assert approve(bare, bare.apply(stack(main=vpc_cluster(), edge=moved))).state == "succeeded"


def test_going_back_after_a_failed_update_counts_what_that_took_over(world):
    payments, mine = document("Namespace", "payments"), config_map("mine")
    assert world.apply(stack_of(payments, name="earlier")).state == "succeeded"
    world.moorage.forget("earlier")
    require(world, "delete")
    assert world.apply(stack_of(mine, adopt=True)).state == "succeeded"
    homeless = config_map() | {"metadata": {"name": "lost", "namespace": "nowhere"}}
    assert world.apply(stack_of(mine, payments, homeless, adopt=True)).state == "failed"

    run = world.apply(stack_of(mine, adopt=True))

    assert (run.state, run.operations[0].destructive) == ("awaiting_approval", True)
    assert any("payments" in name for name in names(world, "kube_object"))


def test_an_edit_cannot_delete_an_object_of_a_protected_manifest(world):
    assert (
        world.apply(stack_of(document("Namespace", "payments"), protect=True)).state == "succeeded"
    )

    run = world.apply(stack_of(document("Namespace", "payment"), protect=True))

    assert run.refused
    assert "protected, and this would delete Namespace payments" in run.error
    lifted = world.apply(stack_of(document("Namespace", "payment"), protect=False))
    assert (lifted.state, lifted.operations[0].destructive) == ("succeeded", True)


@pytest.mark.parametrize("size", ["+1", " +1", "-0", True])
def test_a_size_that_reads_as_a_difference_is_refused(world, size):
    with pytest.raises(InvalidInput, match="to end up with"):
        resize(world, size)

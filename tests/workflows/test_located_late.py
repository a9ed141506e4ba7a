"""A resource that refers to a new one is located while running, by the planner's own rules."""

from support.identities import limited, misrecord, stack
from support.iks_stacks import attachment, classic_cluster, classic_pool
from support.vpc_stacks import converge, network, succeeded

# A new pool's hardware is the cloud's choice, so the plan cannot know that this is `shared`.
LATE = "${own.hardware}"


def own():
    return classic_pool(cluster="dev", zones=0)


def pools_in(world, cluster):
    return sorted(pool.name for pool in world.sim.inventory("pool") if pool.parent == cluster)


def test_the_name_of_a_stacks_new_cluster_means_no_namesake_without_a_stated_region(world):
    other = world.sim.seed_cluster("shop", zones=["fra02"])

    converge(world, stack(main=classic_cluster(), edge=classic_pool(cluster="${main.name}")))

    assert pools_in(world, other) == ["default"]


def test_a_stack_adds_a_pool_with_zones_to_its_cluster_once_that_has_a_namesake(world):
    ours = world.sim.seed_cluster("shop")
    converge(world, stack(edge=classic_pool()))
    world.sim.seed_cluster("shop", zones=["fra02"])

    converge(world, stack(edge=classic_pool(), more=classic_pool(worker_pool_name="more")))

    assert pools_in(world, ours) == ["default", "edge", "more"]


def test_a_cluster_out_of_reach_is_answered_like_one_that_does_not_exist(world):
    world.sim.seed_cluster("dev")
    source = stack(own=own(), it=attachment(cluster=LATE, worker_pool="nope"))

    absent = limited(world, source, ["dev"]).error
    succeeded(world.destroy(source))
    world.sim.seed_cluster("shared")

    assert "there is no cluster 'shared'" in absent
    assert limited(world, source, ["dev"]).error == absent


def test_an_adoption_makes_no_second_owner(world):
    world.sim.seed_cluster("dev")
    converge(world, stack("a", "us-south", net=network(name="shared")))
    misrecord(world, "a", {"us-south": "eu-de"})

    run = world.apply(stack("b", own=own(), net=network(name=LATE, adopt=True)))

    assert "belongs to net of stack a" in run.error

"""No spelling gives an object a second owner, and no two resources set one attribute."""

import pytest

from support.identities import act, estate, limited, misrecord, refusal, stack
from support.iks_stacks import (
    attachment,
    classic_cluster,
    classic_pool,
    names,
    ready_workers,
    vpc_cluster,
    vpc_pool,
)
from support.vpc_stacks import (
    Outsider,
    converge,
    group,
    network,
    resource,
    subnet,
    succeeded,
    writes,
)

KEYED_IN_FRANKFURT = {"us-south": "eu-de"}


def id_of(world, type, name):
    return next(item.id for item in world.sim.inventory(type) if item.name == name)


def keys_of(world, stack_name):
    return [key for held in estate(world).holdings(stack_name).values() for key in held.objects]


def test_a_pools_id_is_no_second_name_for_it(world):
    cluster = world.sim.seed_cluster("shop")
    converge(world, stack("a", db=classic_pool(zones=0)))
    pool = id_of(world, "pool", "edge")

    for name in (pool, f"{cluster}/{pool}", f"shop/{pool}", "shop/edge"):
        rival = classic_pool(zones=0, worker_pool_name=name, adopt=True)
        assert "belongs to db of stack a" in refusal(world.apply(stack("b", x=rival)))


def test_a_pool_adopted_by_its_id_is_owned_replaced_and_deleted_under_its_name(world):
    cluster = world.sim.seed_cluster("shop")
    pool = classic_pool(zones=0, worker_pool_name=world.sim.seed_pool("shop", "edge"), adopt=True)

    converge(world, stack(x=pool))
    converge(world, stack(x=pool | {"machine_type": "b3c.8x32", "drain": False}))

    assert keys_of(world, "shop") == [f"us-south/pool/{cluster}/edge"]
    assert names(world, "pool") == ["default", "edge"]
    succeeded(world.destroy(stack(x=pool)))
    assert names(world, "pool") == ["default"]


def test_neither_a_clusters_id_nor_another_region_makes_a_second_owner(world):
    converge(world, stack("a", "us-south", main=classic_cluster()))
    rival = classic_cluster(adopt=True, ignore_changes=["name", "datacenter"])
    by_id = rival | {"name": id_of(world, "cluster", "shop")}

    assert "of stack a" in refusal(world.apply(stack("b", x=by_id)))
    for each in (rival, by_id, rival | {"datacenter": "fra02"}):
        assert "us-south" in refusal(world.apply(stack("b", "eu-de", x=each)))


def test_a_rename_behind_the_stacks_back_makes_no_second_owner(world):
    converge(world, stack("a", net=network()))
    outsider = Outsider(world)
    outsider.call("PATCH", f"/vpcs/{outsider.only('/vpcs')['id']}", {"name": "other"})

    for region in ("us-south", "eu-de"):
        rival = stack("b", region, net=network(name="other", adopt=True))
        assert "belongs to net of stack a" in refusal(world.apply(rival))


def test_one_plan_cannot_adopt_a_rule_by_its_name_and_by_its_content(world):
    rule = resource("security_group_rule", group="${web.id}", direction="inbound", protocol="tcp")
    parts = {"net": network(), "web": group("web")}
    converge(world, stack(**parts, it=rule | {"name": "all"}))
    world.moorage.forget("shop", "it")

    twins = stack(**parts, a=rule | {"name": "all", "adopt": True}, b=rule | {"adopt": True})

    assert "the same object as a" in refusal(world.apply(twins))


def test_a_cluster_recorded_under_another_region_keeps_its_owner(world):
    main = classic_cluster(protect=True)
    converge(world, stack("a", "us-south", main=main))
    misrecord(world, "a", KEYED_IN_FRANKFURT)

    rival = stack("b", "us-south", x=classic_cluster(adopt=True))
    assert "belongs to main of stack a" in refusal(world.apply(rival))
    assert "may not reach" in refusal(limited(world, stack("b", edge=classic_pool())))
    replaced = act(world, "replace-pool", cluster="shop", pool="default", flavor="b3c.8x32")
    assert "stack a protects" in refusal(replaced)


@pytest.mark.parametrize("region", ["eu-de", "us-south"])
def test_a_cluster_recorded_under_another_region_is_changed_and_destroyed(world, region):
    converge(world, stack("a", "us-south", main=classic_cluster()))
    misrecord(world, "a", KEYED_IN_FRANKFURT)
    ours, namesake = (
        id_of(world, "cluster", "shop"),
        world.sim.seed_cluster("shop", zones=["fra02"]),
    )
    edge = classic_pool(cluster="${main.id}")
    source = stack("a", region, main=classic_cluster(default_pool_size=2), edge=edge)

    converge(world, source)

    assert estate(world).holdings("a")["main"].objects == {"us-south/cluster/shop": ours}
    succeeded(world.destroy(source))
    assert [cluster.id for cluster in world.sim.inventory("cluster")] == [namesake]


@pytest.mark.parametrize("changed_first", [False, True])
def test_a_pool_recorded_under_its_id_keeps_its_owner_and_is_destroyed(world, changed_first):
    world.sim.seed_cluster("shop")
    converge(world, stack("a", x=classic_pool(zones=0, protect=True)))
    pool = id_of(world, "pool", "edge")
    misrecord(world, "a", {"edge": pool})
    source = stack("a", x=classic_pool(2, zones=0, worker_pool_name=pool, protect=False))

    rival = stack("b", x=classic_pool(zones=0, adopt=True))
    assert "belongs to x of stack a" in refusal(world.apply(rival))
    refusal(act(world, "replace-pool", cluster="shop", pool="edge", flavor="b3c.8x32"))

    if changed_first:
        assert converge(world, source) == ["iks.patch_pool"]
    succeeded(world.destroy(source))
    assert names(world, "pool") == ["default"]
    assert not keys_of(world, "a")


def test_of_two_recorded_owners_only_the_last_deletes(world):
    main = classic_cluster(adopt=True)
    converge(world, stack("b", "us-south", main=main))
    misrecord(world, "b", KEYED_IN_FRANKFURT | {id_of(world, "cluster", "shop"): "hidden"})
    converge(world, stack("a", "us-south", main=main))
    misrecord(world, "b", {"hidden": id_of(world, "cluster", "shop")})
    second = stack("b", "eu-de", main=main | {"default_pool_size": 2})

    assert "belongs to main of stack a" in refusal(world.apply(second))
    assert "given up and not deleted" in succeeded(world.destroy(second)).notes[0]
    assert names(world, "cluster") == ["shop"]
    succeeded(world.destroy(stack("a", "us-south", main=main)))
    assert not names(world, "cluster")


def default_pool(size, cluster):
    return vpc_pool(size, cluster=cluster, worker_pool_name="default", adopt=True)


@pytest.mark.parametrize("first_size", [1, 2])
def test_a_pool_resource_takes_the_default_pool_over_from_its_cluster(world, first_size):
    main = vpc_cluster(worker_count=1, worker_labels={"from": "cluster"})
    converge(world, stack(main=main, pool=default_pool(first_size, "${main.id}")))

    pool = default_pool(3, "${main.id}") | {"labels": {"from": "pool"}}
    converge(world, stack(main=main, pool=pool))

    assert ready_workers(world) == 3
    edited = succeeded(world.apply(stack(main=main | {"worker_count": 2}, pool=pool)))
    assert not edited.operations
    assert "the new worker_count changes nothing" in edited.warnings[0]
    succeeded(world.destroy(stack(main=main, pool=pool)))
    assert not world.sim.inventory()


def test_the_apply_that_adopts_a_grown_default_pool_does_not_shrink_it_first(world):
    main = vpc_cluster(worker_count=1)
    converge(world, stack(main=main))
    succeeded(act(world, "resize-pool", cluster="shop", pool="default", size=3))

    assert converge(world, stack(main=main, pool=default_pool(3, "${main.id}"))) == []


def test_another_stack_may_take_the_default_pool_and_its_zone_over(world):
    owner = stack("a", main=classic_cluster(default_pool_size=1))
    converge(world, owner)
    pool = classic_pool(3, zones=0, worker_pool_name="default", adopt=True)
    zone = attachment("dal10", private_vlan_id="77", adopt=True)
    converge(world, stack("b", pool=pool, zone=zone))

    assert converge(world, owner) == []


def test_a_balancer_leaves_attached_what_a_target_resource_attaches(world):
    parts = {"net": network(), "front": subnet(), "own": group("own")}
    parts["lb"] = resource("lb", name="web", subnets=["${front.id}"], security_groups=["${own.id}"])
    parts["too"] = resource(
        "security_group_target", security_group="${net.default_security_group}", target="${lb.id}"
    )

    converge(world, stack(**parts))

    assert len(Outsider(world).only("/load_balancers")["security_groups"]) == 2


def test_a_vpc_leaves_its_default_groups_name_to_the_resource_that_adopts_it(world):
    net = network(default_security_group_name="usual")
    converge(world, stack(net=net))
    converge(world, stack(net=net, it=group("usual", adopt=True)))
    before = len(writes(world))

    converge(world, stack(net=net, it=group("renamed", adopt=True)))

    assert len(writes(world, before)) == 1

import pytest

from moorage.errors import InvalidInput
from moorage.simulator import Fault
from support.vpc_stacks import (
    Outsider,
    converge,
    group,
    network,
    resource,
    said,
    stack,
    subnet,
    succeeded,
    writes,
)
from support.world import World


@pytest.fixture
def world(redis_server):
    """With pages so short that most lists have several."""
    return World(redis_server.client, quotas={"vpc.page_size": 2})


@pytest.fixture
def outsider(world):
    return Outsider(world)


def prefix(**changes):
    usual = {"vpc": "${net.id}", "name": "one", "zone": "us-south-1", "cidr": "10.240.0.0/16"}
    return resource("vpc_address_prefix", **usual | changes)


def gateway(**changes):
    usual = {"vpc": "${net.id}", "name": "out", "zone": "us-south-1"}
    return resource("public_gateway", **usual | changes)


def rule(**changes):
    return resource(
        "security_group_rule", **{"group": "${web.id}", "direction": "inbound"} | changes
    )


def everything(suffix="", **shared):
    return stack(
        net=network(name=f"shop{suffix}", address_prefix_management="manual", **shared),
        range=prefix(name=f"one{suffix}", **shared),
        out=gateway(name=f"out{suffix}", **shared),
        front=subnet(name=f"front{suffix}", public_gateway="${out.id}", **shared),
        web=group(f"web{suffix}", **shared),
        ping=rule(name=f"ping{suffix}", icmp={"type": 8}, **shared),
    )


def test_a_network_is_made_in_order_without_being_told_and_destroyed(world):
    assert len(converge(world, everything())) == 6

    succeeded(world.destroy(everything()))

    assert world.sim.inventory() == []
    assert world.sim.count(status=409) == 0


def test_every_kind_is_renamed_in_place(world):
    converge(world, everything())
    ids = {item.id for item in world.sim.inventory()}

    sent = converge(world, everything("-new"))

    assert len(sent) == 6
    assert {item.id for item in world.sim.inventory()} == ids


def test_every_kind_is_adopted_without_a_write(world):
    converge(world, everything())

    world.moorage.forget("shop")

    assert converge(world, everything(adopt=True)) == []


def test_a_foreign_vpc_on_a_later_page_is_refused(world, outsider):
    for name in ("shop", "b", "c", "d", "e"):
        outsider.make("/vpcs", name=name)
    before = len(writes(world))

    run = world.apply(stack(net=network()))

    assert run.state == "failed"
    assert "adopt" in said(run)
    assert writes(world, before) == []


def test_a_failed_page_or_stray_404_is_not_absence(world):
    source = stack(
        net=network(tags=["a"]), ping=rule(), web=group("web"), b=group("b"), c=group("c")
    )
    converge(world, source)
    world.sim.add_faults(
        Fault("error", route="vpc.list_security_group", contains="start=", times=4),
        Fault("stray_404", route="vpc.list_security_group_rule", times=1),
        Fault("stray_404", route="vpc.list_vpc", times=1),
        Fault("stray_404", route="tags.list", times=1),
    )

    assert not succeeded(world.apply(source)).operations


def test_lost_answers_and_lagging_lists_make_nothing_twice(world):
    world.sim.add_faults(
        Fault("error_after_commit", route="vpc.create_*"), Fault("vpc_list_lags", seconds=60)
    )
    source = everything()
    del source["resources"]["ping"]["name"]

    sent = converge(world, source)

    assert len(sent) == len(set(sent)) == 6


def test_a_name_that_is_being_deleted_is_waited_for(world, outsider):
    old = outsider.make("/vpcs", name="shop")
    outsider.call("DELETE", f"/vpcs/{old}")

    assert converge(world, stack(net=network())) == ["vpc.create_vpc"]
    assert outsider.only("/vpcs")["id"] != old


def test_a_failed_subnet_fails_the_run_and_can_be_replaced(world):
    world.sim.add_faults(Fault("vpc_resource_fails", contains="subnet", times=1))
    source = stack(net=network(), front=subnet())

    run = world.apply(source)

    assert run.state == "failed"
    assert "--replace front" in said(run)
    assert converge(world, source, replace=["front"]) == ["vpc.delete_subnet", "vpc.create_subnet"]


def test_a_blocked_delete_waits_and_names_the_blocker(world, outsider):
    converge(world, stack(net=network()))
    vpc = {"id": outsider.only("/vpcs")["id"]}
    theirs = outsider.make("/subnets", name="theirs", vpc=vpc, ipv4_cidr_block="10.240.0.0/24")

    run = world.destroy(stack(net=network()))

    assert run.state == "paused"
    assert "subnet theirs" in said(run)
    outsider.call("DELETE", f"/subnets/{theirs}")
    succeeded(world.destroy(stack(net=network())))


def test_a_gateway_is_attached_and_detached_in_place(world, outsider):
    converge(world, stack(net=network(), front=subnet()))

    converge(world, stack(net=network(), out=gateway(), front=subnet(public_gateway="${out.id}")))
    assert outsider.only("/subnets")["public_gateway"]["name"] == "out"

    converge(world, stack(net=network(), front=subnet()), prune=True)
    assert "public_gateway" not in outsider.only("/subnets")
    assert world.sim.inventory("public_gateway") == []


def test_a_subnet_by_count_comes_from_the_default_prefix(world, outsider):
    sized = subnet(total_ipv4_address_count=64)
    del sized["ipv4_cidr_block"]
    manual = network(address_prefix_management="manual")
    converge(world, stack(net=manual, range=prefix()))

    converge(world, stack(net=manual, range=prefix(is_default=True), front=sized))

    assert outsider.only("/subnets")["ipv4_cidr_block"] == "10.240.0.0/26"


def test_dns_and_the_default_groups_name_change_in_place(world, outsider):
    dns = {"resolver": {"type": "manual", "manual_servers": [{"address": "10.0.0.53"}]}}
    converge(world, stack(net=network(default_security_group_name="base")))

    converge(world, stack(net=network(default_security_group_name="main", dns=dns)))
    vpc = outsider.only("/vpcs")
    assert vpc["default_security_group"]["name"] == "main"
    assert vpc["dns"]["resolver"]["type"] == "manual"

    converge(world, stack(net=network(default_security_group_name="main")))
    assert outsider.only("/vpcs")["dns"]["resolver"]["type"] == "system"


def test_an_unnamed_rule_changes_in_place(world, outsider):
    def source(**changes):
        return stack(net=network(), web=group("web"), ssh=rule(protocol="tcp", **changes))

    converge(world, source(port_min=22, port_max=22))
    [web] = [item for item in world.sim.inventory("security_group") if item.name == "web"]
    rules = f"/security_groups/{web.id}/rules"
    first = outsider.only(rules)

    converge(world, source(port_min=22, port_max=23, remote="10.0.0.4"))
    second = outsider.only(rules)
    converge(world, source(remote="${web.id}"))
    third = outsider.only(rules)

    assert first["id"] == second["id"] == third["id"]
    assert (second["port_max"], second["remote"]) == (23, {"address": "10.0.0.4"})
    assert (third["port_max"], third["remote"]["id"]) == (65535, web.id)


@pytest.mark.parametrize(("adopt", "created"), [(True, 0), (False, 1)])
def test_an_equal_rule_of_another_name_is_taken_only_on_request(world, adopt, created):
    out = rule(group="${net.default_security_group}", direction="outbound", adopt=adopt)

    sent = converge(world, stack(net=network(), out=out))

    assert sent.count("vpc.create_security_group_rule") == created


def test_groups_that_name_each_other_can_be_deleted(world):
    rules = {"there": rule(remote="${db.id}"), "back": rule(group="${db.id}", remote="${web.id}")}
    converge(world, stack(net=network(), web=group("web"), db=group("db"), **rules))

    converge(world, stack(net=network()), prune=True)

    assert len(world.sim.inventory("security_group")) == 1


def test_only_the_stacks_own_tags_are_touched(world, outsider):
    converge(world, stack(net=network()))
    assert world.sim.count(route="tags.*") == 0
    crn = outsider.only("/vpcs")["crn"]
    theirs = {"tag_names": ["billing"], "resources": [{"resource_id": crn}]}
    outsider.send("POST", "/v3/tags/attach", theirs)

    def attached():
        items = outsider.send("GET", f"/v3/tags?attached_to={crn}").json()["items"]
        return {item["name"] for item in items}

    converge(world, stack(net=network(tags=["Env:Dev", "shop"])))
    converge(world, stack(net=network(tags=["env:prod", "shop"])))
    assert attached() == {"billing", "env:prod", "shop"}
    converge(world, stack(net=network()))
    assert attached() == {"billing"}


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"access_tags": ["prod"]}, "key:value"),
        ({"access_tags": ["env: "]}, "key:value"),
        ({"access_tags": ["a:b:c"]}, "key:value"),
        ({"access_tags": ["a:b/c"]}, "not a tag"),
        ({"access_tags": [f"n:{n}" for n in range(251)]}, "250 of these"),
        ({"tags": [f"n{n}" for n in range(1001)]}, "1,000 of these"),
    ],
)
def test_tags_that_the_service_would_refuse_start_no_run(world, attributes, reason):
    with pytest.raises(InvalidInput, match=reason):
        world.apply(stack(net=network(**attributes)))


def test_the_stacks_resource_group_is_found_by_name(world, outsider):
    group_id = world.sim.add_resource_group("payments")

    assert "'payments'" in said(world.apply(stack(net=network()) | {"resource_group": "pay"}))
    converge(world, stack(net=network()) | {"resource_group": "payments"})

    assert outsider.only("/vpcs")["resource_group"]["id"] == group_id

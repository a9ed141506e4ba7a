"""A refusal's cure does cure it, and no plan starts a delete that its own stack blocks."""

import re

import pytest

from moorage.simulator import Fault
from support.samples import SAMPLES
from support.vpc_stacks import (
    Outsider,
    converge,
    group,
    network,
    resource,
    said,
    stack,
    subnet,
    writes,
)


def follow_advice(world, source, **options):
    """Add each flag that a refusal asks for, until the apply works. Gives the flags."""
    before, options = len(writes(world)), {"replace": []} | options
    while (run := world.apply(source, **options)).state != "succeeded":
        assert run.refused and not writes(world, before), said(run)
        asked = re.findall(r"--replace '([^']+)'", run.error)
        more = {"replace": sorted({*options["replace"], *asked})}
        more |= {"prune": True} if "Add --prune" in run.error else {}
        assert options | more != options, f"the advice leads nowhere: {run.error}"
        options |= more
    assert not world.apply(source).operations
    return options


def prefix(cidr="10.8.0.0/24", **changes):
    usual = {"vpc": "${net.id}", "name": "wide", "zone": "us-south-1", "cidr": cidr}
    return resource("vpc_address_prefix", **usual | changes)


def ranges(**more):
    resources = {
        "net": network(),
        "prefix": prefix(),
        "front": subnet(ipv4_cidr_block="10.8.0.0/26"),
    }
    return stack(**{name: each for name, each in (resources | more).items() if each})


def test_a_prefix_is_widened_only_together_with_the_subnet_in_it(world):
    lb = resource("lb", name="shop", subnets=["${front.id}"])
    converge(world, ranges(lb=lb))

    options = follow_advice(world, ranges(lb=lb, prefix=prefix("10.8.0.0/20")))

    assert options == {"replace": ["front", "lb", "prefix"]}


def test_what_has_left_the_file_and_is_in_the_way_needs_prune(world):
    converge(world, ranges())

    assert follow_advice(world, ranges(prefix=prefix("10.8.0.0/20"), front=None))["prune"]


def test_a_prefix_is_not_pruned_from_under_a_subnet(world):
    converge(world, ranges())

    refused = world.apply(ranges(prefix=None), prune=True)

    assert refused.refused and "while front uses it" in refused.error
    converge(world, ranges(prefix=None, front=None), prune=True)


@pytest.mark.parametrize("how", ["by its id", "by ignore_changes"])
def test_a_gateway_is_not_pruned_while_a_subnet_keeps_it(world, how):
    out = resource("public_gateway", vpc="${net.id}", name="out", zone="us-south-1")
    converge(world, stack(net=network(), out=out, front=subnet(public_gateway="${out.id}")))
    kept = {"public_gateway": Outsider(world).only("/public_gateways")["id"]}
    front = subnet(**kept if how == "by its id" else {"ignore_changes": ["public_gateway"]})

    refused = world.apply(stack(net=network(), front=front), prune=True)

    assert refused.refused and "while front uses it" in refused.error


def test_a_range_and_the_default_pass_from_one_prefix_to_another(world):
    net = network(address_prefix_management="manual")
    converge(world, stack(net=net, a=prefix(), b=prefix("10.9.0.0/24", name="b", is_default=True)))

    wider = prefix("10.8.0.0/20", name="wider", is_default=True)
    converge(world, stack(net=net, b=prefix("10.9.0.0/24", name="b"), c=wider), prune=True)

    assert all(call.status < 400 for call in world.sim.calls(write=True))


def test_nothing_is_deleted_for_a_successor_whose_name_is_taken(world):
    converge(world, stack(net=network()))
    Outsider(world).make("/vpcs", name="theirs")

    refused = world.apply(stack(net=network(name="theirs", classic_access=True)), replace=["net"])

    assert refused.refused and "this stack did not create it" in refused.error
    assert len(world.sim.inventory("vpc")) == 2
    converge(world, stack(net=network(name="theirs", adopt=True)), replace=["net"])


def test_two_resources_swap_their_names_and_keep_their_objects(world):
    converge(world, stack(net=network(), a=group("red"), b=group("blue")))
    before = {each.name: each.id for each in world.sim.inventory("security_group")}

    converge(world, stack(net=network(), a=group("blue"), b=group("red")))

    after = {each.name: each.id for each in world.sim.inventory("security_group")}
    assert (after["red"], after["blue"]) == (before["blue"], before["red"])


def rules(*allowed):
    numbered = {
        f"allow_{number}": resource(
            "security_group_rule",
            group="${web.id}",
            direction="inbound",
            **{"udp" if port < 1000 else "tcp": {"port_min": port, "port_max": port}},
        )
        for number, port in enumerate(allowed)
    }
    return stack(net=network(), web=group("web"), **numbered)


@pytest.mark.parametrize(
    ("after", "verbs"),
    [
        ((7000, 9000, 53, 9100), ["create"]),
        ((53, 9100), ["delete"]),
        ((9100, 9000, 53), []),
        ((53, 9100, 7000), ["update"]),
        ((9100,), ["delete", "delete"]),
    ],
)
def test_rules_that_shift_in_a_list_keep_their_objects(world, after, verbs):
    converge(world, rules(9000, 53, 9100))

    sent = converge(world, rules(*after), prune=True)

    assert sent == [f"vpc.{verb}_security_group_rule" for verb in verbs]
    [web] = (
        g for g in Outsider(world).get("/security_groups")["security_groups"] if g["name"] == "web"
    )
    assert sorted(rule["port_min"] for rule in web["rules"]) == sorted(after)


def test_a_rule_comes_back_beside_the_one_that_it_was_edited_into(world):
    converge(world, rules(9000))
    converge(world, rules(7000))

    assert converge(world, rules(9000, 7000)) == ["vpc.create_security_group_rule"]


@pytest.mark.parametrize("adopt", [True, False])
def test_a_name_that_something_unseen_holds_is_looked_for_and_then_reported(world, adopt):
    source = stack(main=SAMPLES["classic"].resource | {"adopt": adopt})
    world.sim.add_faults(Fault("invisible", route="iks.create*", seconds=3600, times=1))
    theirs = {"name": "made", "dataCenter": "dal10", "machineType": "b3c.4x16", "workerNum": 1}
    theirs |= {"privateVlan": "1001", "publicVlan": "2001", "masterVersion": "1.34"}
    assert Outsider(world).send("POST", "/global/v1/clusters", theirs).status == 201
    began = world.clock()

    run = world.apply(source)

    assert run.state == "failed" and 60 <= world.clock() - began < 300
    assert "held by a cluster that this key cannot see" in said(run)
    assert "adopt" not in said(run) and len(writes(world, 1)) == 1
    world.work_for(3600)
    run = world.resume(run)
    assert run.state == "succeeded" if adopt else "`adopt: true`" in said(run), said(run)


@pytest.mark.parametrize("adopt", [True, False])
def test_what_holds_a_name_and_shows_late_is_foreign(world, adopt):
    world.sim.add_faults(Fault("invisible", route="vpc.create_vpc", seconds=70, times=1))
    Outsider(world).start("/vpcs", name="shop")

    run = world.apply(stack(net=network(adopt=adopt)))

    assert run.state == "succeeded" if adopt else "`adopt: true`" in said(run), said(run)
    assert len(world.sim.inventory("vpc")) == 1

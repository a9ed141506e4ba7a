"""In a plan, what is not known yet becomes a reference if the configuration shows its source."""

import pytest

from support.terraform_json import attributes, imported, resource, subnet, vpc


def new(stored, module="", **expressions):
    """A resource to be created, in which each attribute given is unknown and names those."""
    values = {k: v for k, v in stored["values"].items() if k not in ("id", "crn", *expressions)}
    return stored | {
        "values": values,
        "module_address": module,
        "change": {
            "actions": ["create"],
            "after_unknown": dict.fromkeys(["id", "crn", "tags", *expressions], True),
        },
        "expressions": {name: {"references": named} for name, named in expressions.items()},
    }


def plan(*resources, calls=None, **more):
    modules = [{"address": each["module_address"], "resources": [each]} for each in resources]
    root = {"resources": [each for each in resources if not each["module_address"]]}
    return {
        "format_version": "1.2",
        "planned_values": {"root_module": {"child_modules": modules}},
        "resource_changes": resources,
        "configuration": {"root_module": root | {"module_calls": calls or {}}},
        **more,
    }


def counted(index, **expressions):
    stored = subnet("s", name=f"s{index}", zone=f"eu-de-{index + 1}") | {"index": index}
    return new(stored, **expressions)


@pytest.mark.parametrize("named", [["ibm_is_vpc.net"], ["ibm_is_vpc.net.id", "ibm_is_vpc.net"]])
def test_an_unknown_id_becomes_a_reference_in_old_and_new_plans(named):
    result = imported(plan(new(vpc()), new(subnet(), vpc=named)))

    assert attributes(result, "front")["vpc"] == "${net.id}"
    assert "Terraform has yet to create it" in result.notes[0]


def test_references_are_followed_through_module_outputs_and_variables():
    network, user = new(vpc(), "module.a"), new(subnet(), "module.b", vpc=["var.vpc_id"])
    output = {"expression": {"references": ["ibm_is_vpc.net.id"]}}
    calls = {
        "a": {"module": {"resources": [network], "outputs": {"id": output}}},
        "b": {
            "expressions": {"vpc_id": {"references": ["module.a.id", "module.a"]}},
            "module": {"resources": [user]},
        },
    }

    assert attributes(imported(plan(network, user, calls=calls)), "b_front")["vpc"] == "${a_net.id}"


def test_counted_resources_pair_up_and_a_list_takes_them_all():
    gateways = [
        new(resource("ibm_is_public_gateway.g", name=f"g{n}", vpc="v", zone="eu-de-1"))
        | {"index": n}
        for n in (0, 1)
    ]
    subnets = [
        counted(n, public_gateway=["ibm_is_public_gateway.g", "count.index"]) for n in (0, 1)
    ]
    lb = new(resource("ibm_is_lb.lb", name="lb"), subnets=["ibm_is_subnet.s"])

    result = imported(plan(*gateways, *subnets, lb))

    assert attributes(result, "s_1")["public_gateway"] == "${g_1.id}"
    assert attributes(result, "lb")["subnets"] == ["${s_0.id}", "${s_1.id}"]


def test_each_zone_of_a_cluster_gets_the_subnet_in_that_zone():
    zones = [{"name": "eu-de-2"}, {"name": "eu-de-1"}]
    values = {"name": "c", "vpc_id": "v", "flavor": "bx2.4x16", "zones": zones}
    cluster = new(resource("ibm_container_vpc_cluster.c", **values))
    cluster["change"]["after_unknown"]["zones"] = [{"subnet_id": True}] * 2
    cluster["expressions"]["zones"] = [
        {"subnet_id": {"references": [f"ibm_is_subnet.s[{n}].id", "ibm_is_subnet.s"]}}
        for n in (0, 1)
    ]

    declared = attributes(imported(plan(counted(0), counted(1), cluster)), "c")

    assert [zone["subnet_id"] for zone in declared["zones"]] == ["${s_1.id}", "${s_0.id}"]


def test_what_cannot_be_traced_is_left_out_with_all_that_needs_it():
    rule = resource("ibm_is_security_group_rule.r", group="g", direction="inbound")
    result = imported(
        plan(
            new(resource("ibm_is_lb.lb", name="lb"), subnets=["ibm_is_subnet.front.id"]),
            new(subnet(), vpc=["local.vpc_id"]),
            new(subnet("back"), routing_table=["ibm_is_vpc_routing_table.t"]),
            new(rule, remote=["ibm_is_instance.web.id"]),
        )
    )

    assert list(result.document["resources"]) == ["back"]
    assert [note.partition(" is not known")[0] for note in result.notes if "known" in note] == [
        "ibm_is_lb.lb: left out: its subnets",
        "ibm_is_subnet.front: left out: its vpc",
        "ibm_is_subnet.back: routing_table is left out: it",
        "ibm_is_security_group_rule.r: left out: its remote",
    ]


def test_a_sensitive_variable_is_hidden_where_the_plan_marks_only_the_variable():
    document = plan(new(vpc(tags=["key:hush-hush"])), variables={"key": {"value": "hush-hush"}})
    document["configuration"]["root_module"]["variables"] = {"key": {"sensitive": True}}
    document["resource_changes"][0]["change"]["after_unknown"] = {}

    result = imported(document)

    assert "hush" not in result.text + str(result.notes)
    assert "ibm_is_vpc.net: tags is left out: it is sensitive." in result.notes

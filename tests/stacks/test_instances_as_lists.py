import pytest

from moorage.errors import InvalidInput
from moorage.stacks.loader.loading import load_object
from support.running_clusters import pools
from support.vpc_stacks import converge, network, resource, stack, subnet

ZONES = {f"us-south-{n}": f"10.240.{(n - 1) * 64}.0/24" for n in (1, 2, 3)}


def subnets(count=2):
    each = {"for_each": dict(list(ZONES.items())[:count]), "ipv4_cidr_block": "${each.value}"}
    return subnet(name="in-${each.key}", zone="${each.key}", **each)


def loaded(outputs=None, **more):
    source = stack(**more, net=network(), subnets=subnets())
    return load_object(source | {"outputs": outputs or {}})


@pytest.mark.parametrize("written", ["${subnets}", "${subnets[*]}", "${subnets[*].id}"])
def test_a_resource_with_for_each_is_the_list_of_its_ids(written):
    lb = loaded(lb=resource("lb", name="lb", subnets=written)).resources["lb"]
    assert lb.attributes["subnets"] == ["${subnets[us-south-1].id}", "${subnets[us-south-2].id}"]
    assert lb.needs == ["subnets[us-south-1]", "subnets[us-south-2]"]


def test_for_each_can_follow_a_resource_that_is_declared_later():
    lb = resource("lb", for_each="${subnets}", name="lb-${each.key}", subnets=["${each.value.id}"])
    one = loaded(lbs=lb).resources["lbs[us-south-2]"]
    assert one.attributes == {"name": "lb-us-south-2", "subnets": ["${subnets[us-south-2].id}"]}
    assert one.needs == ["subnets[us-south-2]"]


def test_an_instance_that_is_called_star_is_still_one_instance():
    nets = network(for_each=["*", "a b"])
    result = loaded({"one": "${nets[*].id}", "all": "${nets}"}, nets=nets).outputs
    assert result == {"one": "${nets[*].id}", "all": ["${nets[*].id}", '${nets["a b"].id}']}


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"a": network(name="x-${subnets}")}, "cannot be part of a text"),
        ({"a": network(tags="${subnets[*].nmae}")}, "Did you mean"),
        ({"a": network(tags="${net[*].name}")}, "net has no for_each"),
        ({"a": network(for_each="${b}"), "b": network(for_each="${a}")}, "in a circle"),
        ({"a": network(for_each="${subnets[*].id}")}, "must be known before"),
        ({f"n{n}": network(for_each=f"${{n{n + 1}}}") for n in range(2000)}, "for_each cannot"),
    ],
)
def test_a_misused_list_is_explained(more, message):
    with pytest.raises(InvalidInput, match=message):
        loaded(**more)


def test_one_file_serves_two_zones_and_three(world):
    cluster = {"kind": "ibm_container_vpc_cluster", "name": "shop", "vpc_id": "${net.id}"}
    cluster |= {"flavor": "bx2.4x16", "zones": "${subnets}"}
    for count in (2, 3, 2):
        source = stack(main=cluster, net=network(), subnets=subnets(count))
        source["outputs"] = {"ranges": "${subnets[*].ipv4_cidr_block}"}
        converge(world, source, prune=True)
        assert list(pools(world)["default"]["zones"]) == list(ZONES)[:count]
        assert world.apply(source).outputs == {"ranges": list(ZONES.values())[:count]}

import pytest
from pydantic import ValidationError

from moorage.sdk.registry import kind_named

RULE = {"group": "g", "direction": "inbound"}
SUBNET = {"vpc": "v", "name": "a", "zone": "us-south-1"}
LISTENER = {"lb": "l", "protocol": "http"}


def spec(kind, attributes):
    return kind_named(f"ibm_is_{kind}").spec.model_validate(attributes)


@pytest.mark.parametrize(
    ("older", "flat"),
    [
        (
            {"tcp": {"port_min": "80", "port_max": "81"}},
            {"protocol": "tcp", "port_min": 80, "port_max": 81},
        ),
        (
            {"udp": [{"port_min": 53, "port_max": 53}], "tcp": [], "icmp": []},
            {"protocol": "udp", "port_min": 53, "port_max": 53},
        ),
        ({"icmp": [{"type": 0, "code": 0}]}, {"protocol": "icmp", "type": 0, "code": 0}),
        ({"tcp": {}}, {"protocol": "tcp"}),
        ({"tcp": None}, {"protocol": "tcp"}),
        ({"protocol": "all"}, {"protocol": "icmp_tcp_udp"}),
    ],
)
def test_older_spellings_of_a_rule_mean_the_flat_form(older, flat):
    assert spec("security_group_rule", RULE | older).declared() == RULE | flat


@pytest.mark.parametrize(
    ("kind", "attributes", "words"),
    [
        ("vpc", {"name": "Shop_1"}, "lower-case"),
        ("vpc", {"name": "a", "tags": ["a/b"]}, "not a tag"),
        ("vpc", {"name": "a", "dns": {"resolver": {"type": "manual"}}}, "manual_servers"),
        ("subnet", SUBNET, "give ipv4_cidr_block or"),
        ("subnet", SUBNET | {"ipv4_cidr_block": "10.0.0.1/24"}, "did you mean 10.0.0.0/24"),
        ("subnet", SUBNET | {"total_ipv4_address_count": 100}, "power of two"),
        ("security_group_rule", RULE | {"tcp": {}, "udp": {}}, "protocol is given twice"),
        ("security_group_rule", RULE | {"tcp": {"port": 1}}, "port_min and port_max"),
        ("security_group_rule", RULE | {"tcp": {"port_min": 22}}, "both port_min and port_max"),
        ("security_group_rule", RULE | {"port_min": 22, "port_max": 22}, "need protocol"),
        ("security_group_rule", RULE | {"remote": "10.0.0.256"}, "not an IPv4 address"),
        ("lb_pool_member", {"lb": "l", "pool": "p", "port": 80}, "exactly one"),
        ("lb_listener", LISTENER, "give port"),
        ("lb_listener", LISTENER | {"port": 1, "protocol": "https"}, "certificate_instance"),
    ],
)
def test_a_spec_that_cannot_work_says_why(kind, attributes, words):
    with pytest.raises(ValidationError, match=words):
        spec(kind, attributes)


def test_a_block_is_a_map_or_a_list_of_one():
    redirect = {"http_status_code": 301, "listener": {"id": "l/other"}}
    listed = [redirect | {"listener": [{"id": "other"}]}]

    first, second = (
        spec("lb_listener", LISTENER | {"port": 80, "https_redirect": form})
        for form in (redirect, listed)
    )

    assert first.declared() == second.declared()


def test_tags_are_compared_as_the_service_stores_them():
    assert spec("vpc", {"name": "a", "tags": ["Env : Prod", "b", "B"]}).tags == ["b", "env:prod"]


@pytest.mark.parametrize(
    ("subnet", "follows"),
    [
        ({"ipv4_cidr_block": "10.0.1.0/24"}, True),
        ({"ipv4_cidr_block": "10.1.1.0/24"}, False),
        ({"ipv4_cidr_block": "10.0.1.0/24", "vpc": "${other.id}"}, False),
        ({"total_ipv4_address_count": "16"}, True),
        ({"total_ipv4_address_count": "16", "zone": "us-south-2"}, False),
    ],
)
def test_a_subnet_follows_only_a_prefix_that_may_hold_it(subnet, follows):
    place = {"vpc": "${net.id}", "zone": "us-south-1"}
    prefix = place | {"cidr": "10.0.0.0/16"}

    assert kind_named("ibm_is_subnet").runs_after(place | subnet, prefix) is follows

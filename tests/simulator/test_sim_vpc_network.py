from urllib.parse import parse_qs, urlsplit

import pytest

from moorage.simulator import Fault
from support.sim_vpc import VpcCloud

ZONE = {"name": "us-south-1"}


@pytest.fixture
def cloud():
    return VpcCloud()


def test_a_vpc_is_pending_then_usable_and_holds_its_name_while_deleting(cloud):
    vpc = cloud.start("/vpcs", name="shop")
    assert cloud.get(f"/vpcs/{vpc}")["status"] == "pending"
    assert not cloud.simulator.inventory("vpc")[0].usable
    cloud.wait()
    assert cloud.simulator.inventory("vpc")[0].usable

    assert [cloud.call("DELETE", f"/vpcs/{vpc}").status for _ in range(2)] == [204, 204]
    assert cloud.get(f"/vpcs/{vpc}")["status"] == "deleting"
    assert cloud.refusal("POST", "/vpcs", {"name": "shop"}) == (400, "validation_unique_failed")
    cloud.wait()
    assert cloud.refusal("GET", f"/vpcs/{vpc}") == (404, "not_found")
    assert cloud.simulator.inventory() == []
    assert [effect.verb for effect in cloud.simulator.effects()] == ["create", "delete"]


@pytest.mark.parametrize(("management", "prefixes"), [("auto", 3), ("manual", 0)])
def test_a_vpc_brings_its_defaults(cloud, management, prefixes):
    vpc = cloud.make("/vpcs", address_prefix_management=management)
    group = cloud.get(f"/vpcs/{vpc}")["default_security_group"]["id"]
    assert cloud.get(f"/vpcs/{vpc}/address_prefixes")["total_count"] == prefixes
    rules = f"/security_groups/{group}/rules"
    assert [r["protocol"] for r in cloud.get(rules)["rules"]] == ["icmp_tcp_udp"] * 2
    assert [r["protocol"] for r in cloud.get(rules, version="2025-01-01")["rules"]] == ["all"] * 2
    assert cloud.refusal("DELETE", f"/security_groups/{group}")[1] == "security_group_vpc_default"


@pytest.mark.parametrize(
    ("version", "code"),
    [("", "missing_version"), ("soon", "invalid_version"), ("2099-01-01", "invalid_version_range")],
)
def test_a_bad_version_is_refused(cloud, version, code):
    assert cloud.refusal("GET", "/vpcs", version=version) == (400, code)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"name": "Shop"}, "validation_invalid_name"),
        ({"nmae": "shop"}, "bad_request"),
        ({"ipv4_cidr_block": "10.240.1.1/24"}, "bad_request"),
        ({"ipv4_cidr_block": "10.240.1.0/30"}, "bad_request"),
        ({"ipv4_cidr_block": "10.240.0.128/25"}, "subnet_conflict"),
        ({"ipv4_cidr_block": "10.9.0.0/24"}, "not_in_address_prefix"),
        ({"zone": {"name": "us-south-2"}}, "not_in_address_prefix"),
        ({"total_ipv4_address_count": 256}, "validation_required_field"),
    ],
)
def test_a_refused_subnet_leaves_nothing(cloud, change, code):
    vpc, _ = cloud.network()
    before = cloud.simulator.inventory(), cloud.simulator.effects()
    body = {"vpc": {"id": vpc}, "ipv4_cidr_block": "10.240.1.0/24", **change}
    assert cloud.refusal("POST", "/subnets", body)[1] == code
    assert (cloud.simulator.inventory(), cloud.simulator.effects()) == before


def test_a_subnet_by_count_takes_the_first_free_block(cloud):
    vpc, _ = cloud.network()
    subnet = cloud.make("/subnets", vpc={"id": vpc}, zone=ZONE, total_ipv4_address_count=64)
    assert cloud.get(f"/subnets/{subnet}")["ipv4_cidr_block"] == "10.240.1.0/26"


def test_what_is_in_use_stays_until_its_user_is_gone(cloud):
    vpc, subnet = cloud.network()
    gateway = cloud.make("/public_gateways", vpc={"id": vpc}, zone=ZONE)
    assert cloud.call("PUT", f"/subnets/{subnet}/public_gateway", {"id": gateway}).status == 201
    prefixes = cloud.get(f"/vpcs/{vpc}/address_prefixes")["address_prefixes"]
    (prefix,) = (each["id"] for each in prefixes if each["has_subnets"])
    blocked = {
        f"/vpcs/{vpc}/address_prefixes/{prefix}": "address_prefix_in_use",
        f"/public_gateways/{gateway}": "public_gateway_in_use",
        f"/vpcs/{vpc}": "vpc_in_use",
    }
    cloud.call("DELETE", f"/subnets/{subnet}")
    for path, code in blocked.items():
        assert cloud.refusal("DELETE", path) == (409, code)
    for path in blocked:
        cloud.wait()
        assert cloud.call("DELETE", path).status == 204


def test_a_cluster_needs_a_fitting_subnet_and_then_blocks_its_delete(cloud):
    vpc, subnet = cloud.network()

    def create(zone):
        zones = [{"id": zone, "subnetID": subnet}]
        pool = {"vpcID": vpc, "flavor": "bx2.4x16", "workerCount": 2, "zones": zones}
        body = {"name": "shop", "provider": "vpc-gen2", "workerPool": pool}
        return cloud.send("POST", "/global/v2/vpc/createCluster", body).status

    assert (create("us-south-2"), create("us-south-1")) == (400, 201)
    cloud.wait(3000)
    assert cloud.refusal("DELETE", f"/subnets/{subnet}") == (
        409,
        "subnet_in_use_iks_worker_node_exists",
    )


def test_identical_rules_pile_up_unless_named(cloud):
    vpc, _ = cloud.network()
    rules = f"/security_groups/{cloud.make('/security_groups', vpc={'id': vpc})}/rules"
    rule = {"direction": "inbound", "protocol": "tcp", "port_min": 80, "port_max": 80}
    bodies = [rule, rule, rule | {"name": "web"}, rule | {"name": "web"}]
    assert [cloud.call("POST", rules, body).status for body in bodies] == [201, 201, 201, 400]


def test_a_rule_patch_clears_ports_and_frees_the_group_it_referred_to(cloud):
    vpc, _ = cloud.network()
    ours, theirs = (cloud.make("/security_groups", vpc={"id": vpc}) for _ in range(2))
    rules = f"/security_groups/{ours}/rules"
    rule = cloud.make(
        rules, direction="inbound", protocol="tcp", port_min=1, port_max=2, remote={"id": theirs}
    )
    other_path = f"/security_groups/{theirs}"
    assert cloud.refusal("DELETE", other_path)[1] == "security_group_remoting_rules"
    assert cloud.refusal("GET", f"{other_path}/rules/{rule}")[0] == 404
    patch = {"port_min": None, "port_max": None, "remote": {"address": "192.0.2.1"}}
    changed = cloud.call("PATCH", f"{rules}/{rule}", patch).json()
    assert "port_min" not in changed and changed["remote"] == patch["remote"]
    assert cloud.call("DELETE", other_path).status == 204


def test_pages_cover_everything_though_an_item_goes_between_them():
    cloud = VpcCloud(quotas={"vpc.page_size": 2})
    ids = [cloud.make("/vpcs") for _ in range(5)]
    pages = [cloud.get("/vpcs", limit=100)]
    cloud.call("DELETE", f"/vpcs/{pages[0]['vpcs'][0]['id']}")
    cloud.wait()
    while "next" in pages[-1]:
        (start,) = parse_qs(urlsplit(pages[-1]["next"]["href"]).query)["start"]
        pages.append(cloud.get("/vpcs", start=start))
    assert [[vpc["id"] for vpc in page["vpcs"]] for page in pages] == [
        [ids[4], ids[3]],
        [ids[2], ids[1]],
        [ids[0]],
    ]


def test_a_lagging_list_hides_what_holds_its_name(cloud):
    cloud.simulator.add_faults(Fault("vpc_list_lags", seconds=40))
    vpc = cloud.start("/vpcs", name="shop")
    assert cloud.get("/vpcs")["vpcs"] == []
    assert cloud.get(f"/vpcs/{vpc}")["name"] == "shop"
    assert cloud.refusal("POST", "/vpcs", {"name": "shop"})[0] == 400
    cloud.wait(40)
    assert cloud.get("/vpcs")["total_count"] == 1


def test_a_resource_fails_on_demand(cloud):
    cloud.simulator.add_faults(Fault("vpc_resource_fails", contains="subnet"))
    _, subnet = cloud.network()
    assert cloud.get(f"/subnets/{subnet}")["status"] == "failed"
    assert [item.id for item in cloud.simulator.inventory() if not item.usable] == [subnet]


def test_another_account_sees_nothing(cloud):
    vpc, _ = cloud.network()
    cloud.simulator.add_key("other", "f" * 32)
    cloud.log_in("other")
    assert cloud.get("/subnets")["subnets"] == []
    assert cloud.refusal("DELETE", f"/vpcs/{vpc}")[0] == 404


def test_a_seed_gives_the_same_cloud():
    first, again, other = (VpcCloud(seed=seed).network() for seed in (1, 1, 2))
    assert first == again != other

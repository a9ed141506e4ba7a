"""IBM's own SDK as a second opinion on the simulator's paths, bodies and shapes."""

import itertools

import pytest
from ibm_cloud_sdk_core import ApiException
from ibm_cloud_sdk_core.authenticators import IAMAuthenticator
from ibm_vpc import vpc_v1 as sdk

from moorage.simulator import API_KEY, Simulator
from moorage.simulator.server import Server
from support.sim_vpc import POOL

ZONE = {"name": "us-south-1"}


@pytest.fixture
def client():
    # Each call finds the clock a second on, which at this scale ends every earlier change.
    simulator = Simulator(itertools.count().__next__, 0.001, quotas={"vpc.page_size": 2})
    with Server(simulator) as server:
        client = sdk.VpcV1(authenticator=IAMAuthenticator(API_KEY, url=server.url))
        client.set_service_url(f"{server.url}/v1")
        yield client
        client.get_http_client().close()


def test_the_sdk_creates_reads_and_lists_every_kind(client):
    def round_trip(name, model, collection, /, *parents, plural=None, **request):
        created = getattr(client, f"create_{name}")(*parents, **request).get_result()
        read = getattr(client, f"get_{name}")(*parents, created["id"]).get_result()
        listed = getattr(client, f"list_{plural or name + 's'}")(*parents).get_result()
        assert model.from_dict(created).id == model.from_dict(read).id
        assert read["id"] in str(collection.from_dict(listed).to_dict())
        assert read.get("status", "available") == "available"
        assert read.get("provisioning_status", "active") == "active"
        return read["id"]

    vpc = round_trip("vpc", sdk.VPC, sdk.VPCCollection, address_prefix_management="manual")
    round_trip(
        "vpc_address_prefix",
        sdk.AddressPrefix,
        sdk.AddressPrefixCollection,
        vpc,
        plural="vpc_address_prefixes",
        cidr="10.0.0.0/16",
        zone=ZONE,
    )
    in_vpc = {"vpc": {"id": vpc}}
    gateway = round_trip(
        "public_gateway", sdk.PublicGateway, sdk.PublicGatewayCollection, zone=ZONE, **in_vpc
    )
    prototype = in_vpc | {"ipv4_cidr_block": "10.0.0.0/24", "public_gateway": {"id": gateway}}
    subnet = round_trip("subnet", sdk.Subnet, sdk.SubnetCollection, subnet_prototype=prototype)
    group = round_trip("security_group", sdk.SecurityGroup, sdk.SecurityGroupCollection, **in_vpc)
    rule = {"direction": "inbound", "protocol": "tcp", "remote": {"id": group}}
    round_trip(
        "security_group_rule",
        sdk.SecurityGroupRule,
        sdk.SecurityGroupRuleCollection,
        group,
        security_group_rule_prototype=rule | {"port_min": 80, "port_max": 80},
    )
    balancer = round_trip(
        "load_balancer",
        sdk.LoadBalancer,
        sdk.LoadBalancerCollection,
        is_public=True,
        subnets=[{"id": subnet}],
    )
    pool = round_trip(
        "load_balancer_pool", sdk.LoadBalancerPool, sdk.LoadBalancerPoolCollection, balancer, **POOL
    )
    round_trip(
        "load_balancer_pool_member",
        sdk.LoadBalancerPoolMember,
        sdk.LoadBalancerPoolMemberCollection,
        balancer,
        pool,
        port=80,
        target={"address": "10.0.0.9"},
    )
    round_trip(
        "load_balancer_listener",
        sdk.LoadBalancerListener,
        sdk.LoadBalancerListenerCollection,
        balancer,
        protocol="http",
        port=80,
        default_pool={"id": pool},
    )
    target = sdk.SecurityGroupTargetReferenceLoadBalancerReference
    for call in (client.create_security_group_target_binding, client.get_security_group_target):
        assert target.from_dict(call(group, balancer).get_result()).id == balancer
    whole = sdk.LoadBalancer.from_dict(client.get_load_balancer(balancer).get_result())
    assert (len(whole.security_groups), len(whole.pools), len(whole.listeners)) == (2, 1, 1)


def test_the_sdk_pages_patches_and_reads_errors(client):
    ids = {client.create_vpc(name=f"net-{n}").get_result()["id"] for n in range(5)}
    assert {vpc["id"] for vpc in sdk.VpcsPager(client=client).get_all()} == ids
    id = min(ids)
    etag = client.get_vpc(id).get_headers()["ETag"]
    assert client.update_vpc(id, {"name": "shop"}, if_match=etag).get_result()["name"] == "shop"
    with pytest.raises(ApiException, match="not unique") as refusal:
        client.create_vpc(name="shop")
    assert refusal.value.status_code == 400

from functools import partial

import pytest

from moorage.ledger.rate_limit import RateLimit
from moorage.providers.ibm.api.services import TAGGING
from moorage.simulator import Fault
from moorage.transport.session import Client
from support.findings import found
from support.iks_stacks import vpc_cluster
from support.lb_stacks import backends, bare, members, pool
from support.vpc_stacks import Outsider, converge, network, said, stack, subnet, succeeded
from support.world import World


@pytest.fixture
def sent(world, monkeypatch):
    requests, handle = [], world.sim.handle
    monkeypatch.setattr(world.sim, "handle", lambda each: requests.append(each) or handle(each))
    return requests


def test_a_destroy_names_the_endpoint_gateways_that_outlive_a_cluster(world):
    world.sim.add_faults(Fault("endpoint_gateways_stay"))
    zones = [{"name": "us-south-1", "subnet_id": "${front.id}"}]
    source = stack(net=network(), front=subnet(), main=vpc_cluster(vpc_id="${net.id}", zones=zones))
    succeeded(world.apply(source))
    outsider = Outsider(world)
    gateway = outsider.only("/endpoint_gateways")

    run = world.destroy(source)
    assert gateway["id"] in found(run, "endpoint-gateways").text
    assert run.state == "failed"
    assert f"{gateway['name']} ({gateway['id']})" in run.error
    assert world.sim.count("vpc.delete_vpc") + world.sim.count("vpc.delete_endpoint_gateway") == 0

    outsider.call("DELETE", f"/endpoint_gateways/{gateway['id']}")
    succeeded(world.resume(run))
    assert world.sim.inventory() == []


def test_a_key_that_may_not_list_endpoint_gateways_still_deletes_a_vpc(world):
    succeeded(world.apply(source := stack(net=network())))
    world.sim.add_faults(Fault("forbidden", contains="/endpoint_gateways"))
    assert found(succeeded(world.destroy(source)), "endpoint-gateways").level == "not_made"


def test_outbound_protection_is_read_on_adoption_and_as_drift(world):
    succeeded(world.apply(stack(main=vpc_cluster())))
    world.moorage.forget("shop")
    source = stack(main=vpc_cluster(adopt=True, disable_outbound_traffic_protection=True))
    assert len(converge(world, source)) == 1
    [cluster] = world.sim.inventory("cluster")
    with world.sim.world() as state:
        assert not state.things[cluster.id].outbound_protection
        state.things[cluster.id].outbound_protection = True
    assert len(converge(world, source)) == 1


ALB = {"kind": "ibm_container_alb", "cluster": "shop", "zone": "dal10", "type": "private"}


def test_an_alb_whose_health_is_warning_is_done_and_says_so(world):
    world.sim.add_faults(Fault("alb_warning"))
    world.sim.seed_cluster("shop")
    assert "two workers" in said(succeeded(world.apply(stack(alb=ALB))))


def test_a_classic_albs_calls_name_its_region(world, sent):
    world.sim.seed_cluster("shop", zones=["fra02"])
    for enable in (True, False):
        alb = ALB | {"zone": "fra02", "enable": enable}
        succeeded(world.apply(stack(alb=alb) | {"region": "eu-de"}))
    albs = [request for request in sent if "/v1/alb/albs" in request.target]
    regions = {(request.method, request.headers.get("x-region")) for request in albs}
    assert regions == {(method, "eu-de") for method in ("GET", "POST", "DELETE")}


def test_many_tagged_resources_stay_within_taggings_own_limit(redis_server, monkeypatch):
    world = World(redis_server.client, rate_limit=True, quotas={"vpc.vpcs": 40})
    limit = RateLimit(world.store, "tagging", *TAGGING.rate_limit(world.settings), world.clock)
    limited = partial(Client, limiter=lambda api: limit.take() if api is TAGGING else 0)
    monkeypatch.setattr("support.world.Client", limited)
    world.restart()
    networks = {f"n{n}": network(name=f"n{n}", tags=["team:web"]) for n in range(40)}
    succeeded(world.apply(stack(**networks)))
    assert world.sim.count("tags.*") > 100
    assert world.sim.count("tags.*", status=429) == 0


@pytest.mark.parametrize("existing_pool", [False, True])
def test_a_weight_is_sent_only_if_it_is_declared(world, sent, existing_pool):
    web = pool(algorithm="weighted_round_robin")
    if existing_pool:
        converge(world, bare(web=web))
    for hosts in (members(4), members(4, 5, 6, 7)):
        converge(world, bare(web=web, hosts=hosts))
    assert not any(b'"weight"' in request.body for request in sent)

    for declared, weight in (({"weight": 7}, 7), ({}, 50)):
        converge(world, bare(web=web, hosts=members(4, 5, 6, 7, **declared)))
        assert {each["weight"] for each in backends(Outsider(world)).values()} == {weight}

"""A run ends, or says what it waits for; and what it says is true."""

import json

import pytest

from moorage.errors import Conflict
from moorage.ledger import leases
from moorage.ledger.rate_limit import RateLimit
from moorage.providers.ibm.vpc.security_group import SecurityGroup
from moorage.sdk.kind import Place
from moorage.sdk.registry import APIS
from moorage.simulator import Fault, kube
from moorage.transport.session import Client
from moorage.workflows.executor.resource_driver import ResourceDriver
from support.consent import deny_one_write, edge, stack
from support.running_clusters import BRISK, INSTANT, pools, seed
from support.world import World

CRN = "crn:v1:bluemix:public:secrets-manager:us-south:a/0000:1111:secret:1"


@pytest.fixture
def world(redis_server):
    world = World(redis_server.client, durations=BRISK)
    seed(world, "classic", zones=1, size=3, version="1.35")
    return world


def running(world, run):
    world.work_until(lambda: world.moorage.summary(run.id).state == "running")
    return run


def test_a_plan_waits_for_the_rate_limiter_and_reads_each_thing_once(world, monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 3600)  # in place of the heartbeat
    limits = {
        each: RateLimit(world.store, each.name, 20, 10, world.clock) for each in APIS.values()
    }
    client = Client(
        world.settings,
        APIS,
        limiter=lambda service: limits[service].take(),
        transport=world.transport,
        clock=world.clock,
        sleep=world.clock.sleep,
    )
    world.engine = world.new_engine(client)
    usual = {"kind": "ibm_container_alb_cert", "cluster_id": "shop", "cert_crn": CRN}
    began = world.clock()

    run = world.plan(stack(**{f"s{n}": usual | {"secret_name": f"s{n}"} for n in range(70)}))

    reads = world.sim.count("iks.*")
    assert (run.state, len(run.operations)) == ("succeeded", 70)
    assert 70 <= reads < 80
    assert world.clock() - began == pytest.approx(reads // 20 * 10, abs=1)


def test_one_failed_read_does_not_shorten_a_steps_deadline(redis_server):
    world = World(redis_server.client, durations=INSTANT | {"iks.master_update": 110 * 60})
    seed(world, "classic", zones=1, version="1.35")
    run = world.moorage.act("update-master", {"cluster": "shop", "version": "1.36"})
    world.work_for(92 * 60)
    world.sim.add_faults(Fault("error", write=False, route="iks.*", times=3))

    assert world.finish(run).state == "succeeded"


def test_an_operation_that_cannot_be_read_pauses_its_run_which_can_be_ended(world):
    run = running(world, world.moorage.apply(world.load(edge(1, zones=0))))
    name = f"moorage:op:{run.id}:0"
    newer = json.loads(world.store.redis.hget(name, "definition")) | {"risk": "unheard of"}
    world.store.redis.hset(name, "definition", json.dumps(newer))

    world.work_until(lambda: world.moorage.summary(run.id).stopped)

    assert world.moorage.summary(run.id).state == "paused"
    assert "cannot read the operation" in world.moorage.run(run.id).error
    assert world.finish(world.moorage.cancel(run.id)).state == "cancelled"
    assert world.apply(edge(1, zones=0)).state == "succeeded"


def test_a_value_that_could_not_be_read_back_is_never_stored(world, monkeypatch):
    locate, spoiled = SecurityGroup.locate, [True, True]

    def spoil(*arguments):
        place = locate(*arguments)
        return Place(place.key, within=(None,)) if spoiled and spoiled.pop() else place

    monkeypatch.setattr(SecurityGroup, "locate", spoil)
    vpc = {"kind": "ibm_is_vpc", "name": "v"}
    group = {"kind": "ibm_is_security_group", "name": "g", "vpc": "${v.id}"}

    assert (world.apply(stack(v=vpc, g=group)).state, spoiled) == ("succeeded", [])
    assert world.destroy(stack(v=vpc, g=group)).state == "succeeded"


def test_a_paused_roll_says_which_workers_it_has_taken_down(world):
    world.act("update-master", cluster="shop", version="1.36")
    run = world.moorage.act("update-workers", {"cluster": "shop"})
    world.work_until(lambda: len(world.sim.disruptions()) == 2)
    kube.set_disruption_budget(world.sim, "shop", 0)

    error = world.finish(run).error

    assert "nothing" not in error.lower()
    assert all(f"update worker {worker}" in error for worker in world.sim.disruptions())


def test_what_an_action_works_on_cannot_be_forgotten(world):
    world.apply(edge(1))
    params = {"cluster": "shop", "pool": "edge", "flavor": "big"}
    run = running(world, world.moorage.act("replace-pool", params))

    with pytest.raises(Conflict, match=run.id):
        world.moorage.forget("shop")
    assert world.finish(run).state == "succeeded"
    assert "edge" in world.moorage.forget("shop")


def test_forgetting_ends_a_failed_action_that_would_write_into_the_stack(world):
    world.apply(edge(1))
    deny_one_write(world)
    run = world.act("replace-pool", cluster="shop", pool="edge", flavor="big")

    world.moorage.forget("shop")

    assert (run.state, world.finish(run).state) == ("failed", "cancelled")
    assert world.moorage.stacks() == []


def test_a_refused_commit_leaves_no_success_in_the_history(world, monkeypatch):
    world.apply(edge(1, zones=0))
    [taken] = world.moorage.stacks()[0].resources[0].objects
    finish = ResourceDriver.finish

    def claim_anothers(work):
        work.own(taken, "an id")
        return finish(work)

    monkeypatch.setattr(ResourceDriver, "finish", claim_anothers)
    run = world.apply(stack("net", v={"kind": "ibm_is_vpc", "name": "v"}))

    assert (run.state, "belongs to edge of stack shop" in run.error) == ("failed", True)
    assert "operation.succeeded" not in [event.type for event in world.moorage.events(run.id)]


@pytest.mark.parametrize("change", [{"adopt": True}, {"protect": True}, {"moved_from": "edge"}])
def test_a_read_only_apply_records_no_ownership(world, change):
    world.apply(edge(1, zones=0))
    if "adopt" in change:
        world.moorage.forget("shop")
    before = world.moorage.stacks()
    world.restart(MOORAGE_READ_ONLY="1")
    resource = edge(1, zones=0, **change)["resources"]["edge"]

    run = world.apply(stack(**{"renamed" if "moved_from" in change else "edge": resource}))

    assert world.moorage.stacks() == before
    assert "read-only" in " ".join([run.error or "", *run.warnings])


def test_a_scheduled_check_does_not_take_a_run_under_way_for_drift(world):
    run = running(world, world.moorage.apply(world.load(edge(2))))
    schedule = world.moorage.acting_as("schedule nightly", "schedule")

    shown = world.plan(edge(2))
    check = world.finish(schedule.apply(world.load(edge(2)), dry_run=True))

    assert shown.warnings == [f"Run {run.id} is at work on this just now."]
    assert (check.state, check.operations, pools(world)["edge"]["size"]) == ("succeeded", [], 2)

"""Rolls and replacements, while the autoscaler or a person changes the pool."""

import pytest

from moorage.providers.ibm.iks.reads.calls import write
from moorage.simulator import Fault
from moorage.simulator.iks import fleet, lifecycle
from support.running_clusters import PROVIDERS, cordoned, pools, seed, versions, workers

both = pytest.mark.parametrize("provider", PROVIDERS)
VPC = "vpc-gen2"


def start_roll(world, provider, size=3, autoscaled=False, **params):
    seed(world, provider, zones=1, size=size, version="1.35")
    world.sim.autoscale("shop", "default", autoscaled)
    world.act("update-master", cluster="shop", version="1.36")
    return workers(world), world.moorage.act("update-workers", {"cluster": "shop"} | params)


def until_taken(world, count=1):
    world.work_until(lambda: world.sim.disruptions().total() >= count)


def by_hand(world, route, worker, **more):
    call = write("POST", route, {"cluster": "shop", "workerID": worker.id, **more})
    assert world.client.session("us-south", 0).prepare(call).send(lambda: True).status == 204


def remove(world, worker):
    """As the autoscaler does: the pool's size, which is for all zones, stays."""
    with world.sim.world() as state:
        fleet.retire(state, worker)


def assert_rolled(world, run):
    run = world.finish(run)
    assert run.state == "succeeded", run.error
    staying = [worker for worker in workers(world) if not worker.leaving]
    assert all(worker.usable and worker.version.startswith("1.36") for worker in staying)
    assert set(world.sim.disruptions().values()) == {1}
    assert not {*cordoned(world)} & {worker.ip for worker in staying}
    return run


@both
@pytest.mark.parametrize("autoscaled", [False, True])
@pytest.mark.parametrize("size", [0, 1, 5])
@pytest.mark.parametrize("taken", [1, 3])
def test_a_roll_ends_when_its_pool_is_resized(world, provider, autoscaled, size, taken):
    _, run = start_roll(world, provider, autoscaled=autoscaled, drain=False)
    until_taken(world, taken)
    world.sim.autoscale("shop", "default", autoscaled, size=size)
    assert_rolled(world, run)
    assert world.sim.capacity("shop").ready == size
    assert world.sim.capacity("shop").highest_unavailable <= max(1, size - 2)


def test_an_extra_node_is_not_taken_for_the_successor(world):
    old, run = start_roll(world, VPC, size=2, autoscaled=True, drain=False)
    until_taken(world)
    world.sim.autoscale("shop", "default", size=3)
    world.sim.mark("shop")
    assert_rolled(world, run)
    assert world.sim.capacity("shop").lowest_ready == len(old)


@both
@pytest.mark.parametrize("after", [0, 60])
def test_the_autoscaler_may_remove_the_node_that_the_roll_waits_for(world, provider, after):
    _, run = start_roll(world, provider, autoscaled=True)
    until_taken(world)
    world.work_for(after)
    [awaited] = [w for w in workers(world) if not (w.usable or w.leaving)]
    remove(world, awaited)
    assert_rolled(world, run)
    assert world.sim.capacity("shop").ready == 2


def test_a_gap_that_the_roll_made_in_a_fixed_pool_stops_it(world):
    _, run = start_roll(world, VPC, drain=False)
    until_taken(world)
    remove(world, workers(world)[-1])
    assert "is not listed yet" in world.finish(run).error
    assert world.sim.disruptions().total() == 1


@both
def test_the_autoscaler_may_remove_a_node_once_it_is_drained(world, provider):
    old, run = start_roll(world, provider, autoscaled=True)
    world.work_until(lambda: cordoned(world))
    remove(world, next(worker for worker in old if worker.ip in cordoned(world)))
    assert_rolled(world, run)
    assert world.sim.disruptions().total() == 2


def test_a_call_for_a_node_that_has_just_gone_does_not_fail_the_roll(world, monkeypatch):
    old, run = start_roll(world, VPC, autoscaled=True, drain=False)
    handle = world.transport.handle_request

    def too_late(request):
        if "replaceWorker" in request.url.path and not old[0].leaving:
            remove(world, old[0])
            world.clock.sleep(400)
        return handle(request)

    monkeypatch.setattr(world.transport, "handle_request", too_late)
    assert_rolled(world, run)


@pytest.mark.parametrize("update", [False, True])
@pytest.mark.parametrize("taken", [1, 2])
def test_a_person_may_replace_a_node_that_the_roll_has_yet_to_take(world, update, taken):
    old, run = start_roll(world, VPC, drain=False)
    until_taken(world, taken)
    by_hand(world, "/v2/vpc/replaceWorker", old[-1], update=update)
    assert_rolled(world, run)
    assert world.sim.disruptions().total() == (3 if update else 4)


def test_the_roll_does_not_end_before_someone_elses_successor_is_listed(world):
    [old], run = start_roll(world, VPC, size=1)
    world.work_until(lambda: cordoned(world))
    by_hand(world, "/v2/vpc/replaceWorker", old, update=False)
    assert_rolled(world, run)
    assert versions(world) == (36, {36})


def test_a_node_that_a_person_is_reloading_is_updated_afterwards(world):
    old, run = start_roll(world, "classic", size=2, drain=False, max_unavailable=2)
    with world.sim.world() as state:
        fleet.reload(state, old[0], update=False)
    until_taken(world)
    assert list(world.sim.disruptions()) == [old[1].id]
    assert_rolled(world, run)


def test_a_new_patch_does_not_make_the_roll_take_nodes_that_were_current(world):
    old, run = start_roll(world, VPC, size=2, drain=False)
    until_taken(world)
    world.sim.seed_pool("shop", "new")
    workers(world)[-1].version = "1.36.0_1000"
    assert world.finish(run).state == "succeeded"
    assert set(world.sim.disruptions()) == {worker.id for worker in old}


def start_move(world, provider):
    seed(world, provider, zones=1)
    world.sim.seed_pool("shop", "web")
    request = {"cluster": "shop", "pool": "web", "flavor": "big", "new_name": "large"}
    run = world.moorage.act("replace-pool", request)
    world.work_until(lambda: cordoned(world))
    return next(w.pool for w in workers(world) if w.pool.name == "web"), run


def grow(world, pool):
    world.sim.autoscale("shop", "web", False, size=3)


def add_zone(world, pool):
    zone = "us-south-2" if pool.cluster.provider == VPC else "dal12"
    with world.sim._at_once() as state:
        lifecycle.add_zones(state, pool, {zone: next(iter(pool.zones.values())).network})


def relabel(world, pool):
    pool.labels["tier"], pool.taints["only"] = "web", "web:NoSchedule"


def autoscale(world, pool):
    world.sim.autoscale("shop", "web", size=2)


@both
@pytest.mark.parametrize("change", [grow, add_zone, relabel, autoscale])
def test_a_change_to_a_pool_during_its_drain_reaches_its_replacement(world, provider, change):
    pool, run = start_move(world, provider)
    change(world, pool)
    wanted, nodes = pools(world)["web"] | {"flavor": "big"}, {w.ip for w in pool.workers.values()}
    world.sim.add_faults(Fault("error_after_commit", write=True))
    world.work_until(lambda: pool.deleting)
    assert nodes <= {effect.name for effect in world.sim.effects(type="node")}
    assert world.finish(run).state == "succeeded"
    assert pools(world)["large"] == wanted

import httpx
import pytest

from moorage.providers.ibm.iks.reads.calls import write
from moorage.simulator import Fault, kube
from support.running_clusters import (
    PROVIDERS,
    cordoned,
    die_at_writes,
    lose_answers_and_die,
    seed,
    versions,
    workers,
)

both = pytest.mark.parametrize("provider", PROVIDERS)


def outdated(world, provider, zones=2, size=1):
    seed(world, provider, zones, size, version="1.35")
    assert world.act("update-master", cluster="shop", version="1.36").state == "succeeded"
    return [worker.id for worker in workers(world)]


def roll(world, **params):
    return world.act("update-workers", cluster="shop", **params)


def assert_rolled(world, ids, limit):
    assert world.sim.disruptions() == dict.fromkeys(ids, 1)
    assert world.sim.capacity("shop").highest_unavailable == limit
    assert world.sim.capacity("shop").unavailable == 0
    assert versions(world) == (36, {36})
    assert not cordoned(world)


@both
def test_twelve_workers_are_each_taken_once_and_never_three_at_a_time(world, provider):
    ids = outdated(world, provider, zones=3, size=4)
    zone_of = {worker.id: worker.zone for worker in workers(world)}
    lose_answers_and_die(world)
    run = roll(world, max_unavailable=2)
    assert run.state == "succeeded", run.error
    assert_rolled(world, ids, 2)
    order = [zone_of[effect.id] for effect in world.sim.effects(type="worker")]
    assert all(len(set(order[n : n + 2])) == 2 for n in range(11))
    assert not roll(world).operations


@both
def test_a_bad_successor_stops_the_roll_until_it_is_repaired(world, provider):
    ids = outdated(world, provider, size=3)
    world.sim.add_faults(Fault("worker_fails", times=1))
    run = roll(world, max_unavailable=2)
    assert run.state == "failed"
    assert "_failed" in run.error
    assert len(world.sim.disruptions()) == 1  # the first goes alone
    assert world.resume(run).state == "failed"
    world.sim.repair_workers()
    assert world.resume(run).state == "succeeded"
    assert_rolled(world, ids, 2)


@both
def test_the_repair_may_replace_the_successor(world, provider):
    ids = outdated(world, provider)
    world.sim.add_faults(Fault("worker_fails", times=1))
    run = roll(world)
    [bad] = [worker.id for worker in workers(world) if worker.state.endswith("_failed")]
    replace_by_hand(world, provider, bad)
    assert world.resume(run).state == "succeeded"
    assert world.sim.disruptions().total() == len(ids) + 1
    assert world.sim.capacity("shop").highest_unavailable == 1
    assert versions(world) == (36, {36})


def replace_by_hand(world, provider, worker):
    route = "/v2/replaceWorker" if provider == "classic" else "/v2/vpc/replaceWorker"
    call = write("POST", route, {"cluster": "shop", "workerID": worker, "update": True})
    assert world.client.session("us-south", 0).prepare(call).send(lambda: True).status == 204


@both
def test_an_unhealthy_worker_goes_first_and_uses_up_the_limit(world, provider):
    ids = outdated(world, provider, size=2)
    world.sim.break_worker(ids[-1])
    assert roll(world).state == "succeeded"
    assert world.sim.effects(type="worker")[0].id == ids[-1]
    assert_rolled(world, ids, 1)


@both
def test_an_unhealthy_worker_elsewhere_holds_the_roll_and_is_named(world, provider):
    outdated(world, provider)
    world.sim.seed_pool("shop", "new")
    ill = workers(world)[-1].id
    world.sim.break_worker(ill)
    run = roll(world, timeout="5m")
    assert run.state == "paused"
    assert "after 5 min" in run.error
    assert f"{ill} is critical" in run.error
    assert not world.sim.disruptions()


@both
def test_a_worker_that_falls_ill_during_a_drain_is_counted(world, provider):
    ids = outdated(world, provider)
    run = world.moorage.act("update-workers", {"cluster": "shop"})
    world.work_until(lambda: world.sim.effects(type="node"))
    world.sim.break_worker(ids[1])
    assert world.finish(run).state == "paused"
    assert not world.sim.disruptions()
    world.sim.repair_workers()
    assert world.resume(run).state == "succeeded"
    assert_rolled(world, ids, 1)


@both
@pytest.mark.parametrize("verdict", ["not-done", "done"])
def test_a_call_that_left_no_trace_waits_for_a_persons_verdict(world, provider, verdict):
    ids = outdated(world, provider)
    fault = Fault("error", route="iks.*_worker", write=True, times=1)
    if verdict == "done":
        fault = Fault("error_lands_later", route="iks.*_worker", write=True, times=1, seconds=900)
    world.sim.add_faults(fault)
    run = roll(world)
    assert (run.state, run.pause_reason) == ("paused", "doubt")
    assert world.sim.count("iks.*_worker", write=True) == 1
    run = world.resume(run, assume=verdict, operation=run.operations[0].resource)
    assert run.state == "succeeded"
    assert_rolled(world, ids, 1)


def test_a_death_before_the_call_never_leads_to_a_blind_second_one(world):
    outdated(world, "vpc-gen2")
    die_at_writes(world, lambda request: "replaceWorker" in request.url.path, before=True)
    assert roll(world).pause_reason == "doubt"
    assert not world.sim.disruptions()


@both
def test_a_cancelled_roll_uncordons_and_a_new_one_takes_only_the_rest(world, provider):
    ids = outdated(world, provider, size=2)
    run = world.moorage.act("update-workers", {"cluster": "shop", "max_unavailable": 2})
    world.work_until(world.sim.disruptions)
    kube.set_disruption_budget(world.sim, "shop", 0)
    world.work_until(lambda: len(world.sim.effects(type="node")) == 2)
    world.moorage.cancel(run.id)
    assert world.finish(run).state == "cancelled"
    assert not {*cordoned(world)} & {w.ip for w in workers(world) if not w.leaving}
    kube.set_disruption_budget(world.sim, "shop", 4)
    assert roll(world).state == "succeeded"
    assert_rolled(world, ids, 1)


def test_a_paused_roll_takes_no_further_worker(world):
    ids = outdated(world, "vpc-gen2")
    run = world.moorage.act("update-workers", {"cluster": "shop"})
    world.work_until(world.sim.disruptions)
    world.moorage.pause(run.id)
    world.work_for(3600)
    assert len(world.sim.disruptions()) == 1
    assert world.resume(run).state == "succeeded"
    assert_rolled(world, ids, 1)


def test_one_pool_can_be_rolled_without_calling_kubernetes(world):
    seed(world, "classic", zones=1, version="1.35")
    world.sim.seed_pool("shop", "web")
    world.act("update-master", cluster="shop", version="1.36")
    before = world.sim.count("kube.*")
    assert roll(world, pool="web", drain=False).state == "succeeded"
    assert list(world.sim.disruptions()) == [w.id for w in workers(world) if w.pool.name == "web"]
    assert world.sim.count("kube.*") == before


@both
def test_late_and_spoilt_readings_never_make_room_that_is_not_there(world, provider):
    ids = outdated(world, provider, size=2)
    world.sim.add_faults(
        Fault("stale_read", route="iks.*", probability=0.4, seconds=90),
        Fault("stray_404", route="iks.*", probability=0.1),
    )
    assert roll(world, drain=False).state == "succeeded"
    world.sim.clear_faults()
    assert_rolled(world, ids, 1)


def test_a_stale_list_does_not_pass_off_an_earlier_successor_as_the_next(world, monkeypatch):
    ids = outdated(world, "vpc-gen2", zones=1, size=2)
    handle, lists = world.transport.handle_request, []

    def is_about_to_replace_the_second():
        details = [operation.detail for operation in world.moorage.run(run.id).operations]
        return details == [f"next: replace worker {ids[1]}"]

    def stale_just_then(request):
        response = handle(request)
        if request.url.path.endswith("/getWorkers"):
            lists.append(response.read())
            if is_about_to_replace_the_second():
                return httpx.Response(200, content=lists[0])
        return response

    monkeypatch.setattr(world.transport, "handle_request", stale_just_then)
    run = world.moorage.act("update-workers", {"cluster": "shop", "drain": False})
    world.work_until(is_about_to_replace_the_second)
    world.clock.sleep(3)  # too long for the last read to be shared

    assert world.finish(run).state == "succeeded"
    assert_rolled(world, ids, 1)

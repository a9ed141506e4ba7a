"""Every kind and action, while reads are answered with bodies of the wrong shape."""

from collections import Counter

import httpx
import pytest

from moorage.errors import InvalidInput
from moorage.sdk.registry import ACTIONS
from moorage.simulator import Fault
from moorage.simulator.tables import DURATIONS
from moorage.transport import sending, shapes
from support import running_clusters as running
from support.iks_stacks import classic_pool, names, ready_workers
from support.plain_cloud import Rewriting, put_behind
from support.samples import CLOUD_KINDS, CRN, SAMPLES, lay_ground, sample_of, stack_of
from support.vpc_stacks import converge, stack, succeeded
from support.world import World

QUICK = {name: seconds / 50 for name, seconds in DURATIONS.items()}
REQUESTS = {
    "resize-pool": {"pool": "default", "size": 2},
    "replace-pool": {"pool": "default", "flavor": "m3c.8x64"},
    **{f"{verb}-worker": {"worker": "10.0.0.5"} for verb in ("replace", "reboot", "reload")},
    "rebalance-pool": {"pool": "default"},
    "sleep-cluster": {"size": 1},
    "wake-cluster": {},
    "update-master": {"version": "1.36"},
    "update-workers": {},
    "upgrade-cluster": {"version": "1.36"},
    "rotate-certificate": {"secret": "tls", "namespace": "web", "crn": f"{CRN}2"},
}
ADDONS = {"kind": "ibm_container_addons", "cluster": "shop", "addons": [{"name": "istio"}]}


@pytest.fixture(autouse=True)
def every_read_has_a_shape(monkeypatch):
    unchecked = set()

    def judge(call, body):
        if call.api.shape_of(call) is None:
            unchecked.add(f"{call.api} {call}")
        return shapes.judge(call, body)

    monkeypatch.setattr(sending, "judge", judge)
    yield
    assert not unchecked, "Say what these reads rely on, in their service's api/shapes*.py."


@pytest.fixture
def world(redis_server):
    return World(redis_server.client, durations=running.BRISK)


def troubled(world, share, start):
    """Run with this share of reads spoiled for an hour at most, and then with none."""
    world.sim.add_faults(Fault("spoiled", probability=share))
    run, until = start(), world.clock() + 3600
    world.work_until(lambda: world.moorage.summary(run.id).stopped or world.clock() > until)
    world.sim.clear_faults()
    return succeeded(world.finish(run))


def effects_since(world, earlier):
    return Counter((effect.verb, effect.type) for effect in world.sim.effects()[earlier:])


def life(redis, address, share, seed=0):
    world, sample = World(redis, seed, durations=QUICK), SAMPLES[address]
    ground = lay_ground(world.sim, world.clock.sleep)
    theirs, earlier = {item.id for item in world.sim.inventory()}, len(world.sim.effects())

    def ours(type=None):
        return [item for item in world.sim.inventory(type) if item.id not in theirs]

    resource = sample.resource
    for edit in ({}, *sample.edits):
        resource = resource | edit
        source = stack_of("sample", {address: resource}, ground)
        troubled(world, share, lambda source=source: world.moorage.apply(world.load(source)))
        assert [item.usable for item in ours(sample.type)] == [True] * (sample.type != "alb")
        assert all(worker.usable for worker in ours("worker"))
        assert not world.plan(source).operations

    troubled(world, share, lambda: world.moorage.destroy(world.load(source)))
    assert [item for item in ours() if item.type != "alb"] == []
    assert theirs <= {item.id for item in world.sim.inventory()}
    assert world.moorage.stacks() == []
    return effects_since(world, earlier)


def acted(redis, action, provider, share, seed=0):
    world = World(redis, seed, durations=QUICK)
    flavor = "bx2d.metal.96x384" if action == "reload-worker" else ""
    size = 2 if action in ("sleep-cluster", "wake-cluster") else 1
    running.seed(world, provider, version="1.35", flavor=flavor, size=size)
    if action == "wake-cluster":
        succeeded(world.act("sleep-cluster", cluster="shop"))
    if action == "rebalance-pool":
        running.unbalance(world.sim, "shop", "default")
    if action == "update-workers":
        succeeded(world.act("update-master", cluster="shop", version="1.36"))
    if action == "rotate-certificate":
        secret = SAMPLES["tls"].resource | {"cluster": "shop"}
        succeeded(world.apply(stack("certificates", tls=secret)))
        world.moorage.forget("certificates")
    earlier, params = len(world.sim.effects()), {"cluster": "shop"} | REQUESTS[action]

    troubled(world, share, lambda: world.moorage.act(action, params))

    state = running.pools(world), running.versions(world), ready_workers(world)
    return (
        effects_since(world, earlier),
        state,
        running.cordoned(world),
        world.sim.disruptions().total(),
    )


@pytest.mark.parametrize("kind", CLOUD_KINDS)
def test_a_kind_does_the_same_through_spoiled_answers(redis_server, kind):
    redis, address = redis_server.client, sample_of(kind)
    assert life(redis, address, 0.3) == life(redis, address, 0)


@pytest.mark.parametrize("provider", running.PROVIDERS)
@pytest.mark.parametrize("action", ACTIONS)
def test_an_action_does_the_same_through_spoiled_answers(redis_server, action, provider):
    redis = redis_server.client
    assert acted(redis, action, provider, 0.3) == acted(redis, action, provider, 0)


class Nulls(httpx.BaseTransport):
    """Answers `null` to reads of these paths: always, or as Go does, for an empty list."""

    def __init__(self, inner, endings, only_if_empty=False):
        self.inner, self.endings, self.only_if_empty = inner, endings, only_if_empty

    def handle_request(self, request):
        response = self.inner.handle_request(request)
        chosen = request.method == "GET" and request.url.path.lower().endswith(self.endings)
        if chosen and (response.read() == b"[]" or not self.only_if_empty):
            return httpx.Response(200, content=b"null")
        return response


def held_up(world, run):
    """The run is not done after ten minutes. Then answers are clean again, and it succeeds."""
    world.work_for(600)
    state = world.moorage.summary(run.id).state
    assert state != "succeeded"
    world.transport = world.transport.inner
    world.restart()
    # A planner gives up on a read much sooner than an operation does.
    succeeded(world.resume(run) if state == "failed" else world.finish(run))


@pytest.mark.parametrize("endings", [("pools",), ("workers",), ("pools", "workers", "clusters")])
def test_null_lists_never_end_the_destroy_of_a_pool(world, endings):
    running.seed(world, "classic")
    source = stack(edge=classic_pool())
    converge(world, source)
    put_behind(world, Nulls, endings)

    held_up(world, world.moorage.destroy(world.load(source)))

    assert (names(world, "pool"), len(names(world, "worker"))) == (["default"], 2)


def test_a_null_list_does_not_hide_a_pool_of_a_cluster_without_workers(world):
    running.seed(world, "classic")
    source = stack(edge=classic_pool(zones=0))
    converge(world, source)
    put_behind(world, Rewriting, lambda body: body | {"workerCount": 0} if "crn" in body else body)
    put_behind(world, Nulls, ("pools",))

    held_up(world, world.moorage.destroy(world.load(source)))

    assert names(world, "pool") == ["default"]


@pytest.mark.parametrize("zones", [None, []])
@pytest.mark.parametrize("provider", running.PROVIDERS)
def test_lost_zones_never_end_a_resize(world, provider, zones):
    def without_zones(body):
        return body | {"zones": zones} if "zones" in body and world.sim.effects() else body

    running.seed(world, provider)
    put_behind(world, Rewriting, without_zones)

    params = {"cluster": "shop", "pool": "default", "size": 3}
    held_up(world, world.moorage.act("resize-pool", params))

    assert ready_workers(world) == 6


def test_a_null_list_does_not_stand_for_the_removal_of_an_add_on(world):
    running.seed(world, "classic")
    converge(world, stack(extras=ADDONS))
    put_behind(world, Nulls, ("addons",))

    succeeded(world.destroy(stack(extras=ADDONS)))

    assert world.sim.count("iks.configure_addons") == 2
    assert not any(addon.usable for addon in world.sim.inventory("addon"))


def test_a_null_list_only_delays_the_update_of_an_add_on(world):
    def istio(version):
        return stack(extras=ADDONS | {"addons": [{"name": "istio", "version": version}]})

    running.seed(world, "classic")
    converge(world, istio("1.22"))
    put_behind(world, Nulls, ("addons",))
    run = world.moorage.apply(world.load(istio("1.23")))

    held_up(world, run)

    assert not world.plan(istio("1.23")).operations


@pytest.mark.parametrize("answers_lost", [False, True])
def test_lists_that_are_null_when_empty_hold_nothing_up(world, answers_lost):
    running.seed(world, "classic")
    put_behind(world, Rewriting, lambda body: {k: None if v == [] else v for k, v in body.items()})
    put_behind(world, Nulls, ("",), True)
    if answers_lost:
        running.lose_every_answer(world)
    tls = SAMPLES["tls"].resource | {"cluster": "shop"}
    made = SAMPLES["classic"].resource
    source = stack(edge=classic_pool(zones=0), extras=ADDONS, tls=tls, made=made)

    converge(world, source)
    succeeded(world.destroy(source))

    assert (names(world, "cluster"), names(world, "pool")) == (["shop"], ["default"])
    assert not world.sim.inventory("addon")


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("[" * 2000, "is nested too deeply"),
        ('{"a":' * 900 + "1" + "}" * 900, "is nested too deeply"),
        ("{", "is not JSON"),
    ],
    ids=["open", "closed", "cut short"],
)
def test_parameters_that_cannot_be_read_are_refused_by_name(text, why):
    addon = {"name": "istio", "version": "1.23", "parameters_json": text}
    with pytest.raises(InvalidInput, match=f"parameters_json.*{why}"):
        World.load(stack(extras=ADDONS | {"addons": [addon]}))

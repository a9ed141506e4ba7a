"""Kinds and actions of another provider, and which of them a limited token may use."""

import json
import sys
from types import SimpleNamespace

import httpx
import pytest

from moorage.errors import Forbidden, NotFound
from moorage.providers.ibm.api.services import IKS
from moorage.sdk import registry
from moorage.sdk.action import Action, ActionPart
from moorage.sdk.attributes import Change, Spec, attribute
from moorage.sdk.clusters import ClusterRef, InCluster
from moorage.sdk.kind import Found, Kind, Place, key
from moorage.sdk.scope import ClusterScope, StackScope
from moorage.sdk.steps import Effect, Seen, Send, Step
from moorage.service.access.permissions import GrantedService
from moorage.service.configuration.loading import Configuration
from moorage.service.configuration.sections import Grant
from moorage.service.runs.starting import Start
from moorage.transport.calls import Call
from support.identities import refusal, stack
from support.vpc_stacks import converge, succeeded

CLOSED = "may not use it"
# Clusters that the simulator has never heard of.
RACKS = [ClusterRef("rack-1", "dev", "us-south"), ClusterRef("rack-2", "prod", "us-south")]
IN_A_RACK = ClusterScope(
    called=lambda _, named: [rack for rack in RACKS if named in (rack.id, rack.name)],
    with_id=lambda _, id: next((rack for rack in RACKS if rack.id == id), None),
    list_command="racks ls",
)


def write(context, name, method, done, effect):
    def look(_):
        there = name in context.cloud.get(Call(IKS, "GET", "/widgets"))
        return Seen(name) if there is done else Send(Call(IKS, method, f"/widgets/{name}"))

    return Step(name=f"{method} {name}", look=look, effect=effect)


class WidgetSpec(Spec):
    name: str = attribute("Its name.", Change.RECREATE)
    cluster: str | None = attribute("Its rack.", Change.RECREATE, None)


class Unscoped(Kind[WidgetSpec]):
    name = "unscoped"
    spec = WidgetSpec
    outputs = {"id": "Its id."}

    def locate(self, cloud, spec):
        return Place(key("widget", spec.name), run_locks={key("widget", spec.name): "shared"})

    def read(self, context):
        name, names = context.spec.name, context.cloud.get(Call(IKS, "GET", "/widgets"))
        return Found(name, {}, {"id": name}) if name in names else None

    def apply(self, context):
        yield write(context, context.spec.name, "POST", True, Effect.CREATE)

    def delete(self, context):
        yield write(context, context.spec.name, "DELETE", False, Effect.DELETE)


class InAStack(Unscoped):
    name = "in_a_stack"
    scope = StackScope()


class LocksNoRack(Unscoped, InCluster):
    name = "locks_no_rack"
    scope = IN_A_RACK


class InARack(LocksNoRack):
    name = "in_a_rack"

    def locate(self, cloud, spec):
        rack = IN_A_RACK.with_id(cloud, spec.cluster)
        return Place(key("widget", spec.name), {"cluster_id": rack.id}, (), {rack.lock: "shared"})


class Ring(Action):
    """Ring a bell."""

    name = "ring"
    bell: str

    def subject(self):
        return self.bell

    def locks(self, context):
        return {}

    def plan(self, context):
        place = Place(key("bell", self.bell), run_locks=self.locks(context))
        return [ActionPart(resource=self.bell, summary="rings", place=place, next_steps=["Wait."])]

    def steps(self, context):
        yield write(context, "rung", "POST", True, Effect.CHANGE)


class RingRack(Ring):
    name = "ring-rack"
    scope = IN_A_RACK

    def locks(self, context):
        return {context.cluster(self.bell).lock: "shared"}


class RingProd(RingRack):
    name = "ring-prod"

    def locks(self, context):
        return super().locks(context) | {RACKS[1].lock: "shared"}


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    def forget():
        for each in (registry.KINDS, registry.ACTIONS):
            vars(each).pop("_sources", None)

    def parts(*classes):
        return {each.name: f"widgets:{each.__name__}" for each in classes}

    kinds, actions = (
        parts(Unscoped, InAStack, LocksNoRack, InARack),
        parts(Ring, RingRack, RingProd),
    )
    everything = [*registry.providers(), registry.Provider("widgets", kinds, actions)]
    monkeypatch.setitem(sys.modules, "widgets", SimpleNamespace(**globals()))
    monkeypatch.setattr(registry, "providers", lambda: everything)
    forget()
    yield
    forget()


@pytest.fixture(autouse=True)
def widgets(world, monkeypatch):
    """The names of the widgets that exist."""
    names, simulator = [], world.transport.handle_request

    def handle(request):
        _, is_ours, name = request.url.path.partition("/widgets")
        if not is_ours:
            return simulator(request)
        if request.method != "GET":
            (names.append if request.method == "POST" else names.remove)(name[1:])
        return httpx.Response(200, content=json.dumps(names))

    monkeypatch.setattr(world.transport, "handle_request", handle)
    return names


def token(world, **limits):
    grant = Grant(name="ci", role="operator", **limits)
    return GrantedService(world.service, Configuration(), grant, "test")


def shop(kind, cluster="dev"):
    return stack(it={"kind": kind, "name": "one", "cluster": cluster})


def send(world, source, action="apply", **limits):
    access = token(world, stacks=["shop"], **limits)
    return world.finish(access.start_stack(action, world.load(source), Start()))


@pytest.mark.parametrize("kind", ["unscoped", "in_a_stack", "locks_no_rack", "in_a_rack"])
def test_a_kind_is_applied_and_destroyed(world, widgets, kind):
    source = shop(kind) | {"region": "us-south", "resource_group": "unknown to this provider"}

    converge(world, source)
    assert widgets == ["one"]

    succeeded(world.destroy(source))
    assert widgets == []


@pytest.mark.parametrize("limits", [{}, {"clusters": ["*"]}])
@pytest.mark.parametrize("kind", ["unscoped", "locks_no_rack"])
def test_a_kind_that_names_no_scope_is_closed_to_a_limited_token(world, widgets, kind, limits):
    assert CLOSED in refusal(send(world, shop(kind), **limits))
    assert widgets == []

    converge(world, shop(kind))
    emptied = stack(other={"kind": "in_a_stack", "name": "two"})
    assert CLOSED in refusal(send(world, emptied, "destroy", **limits))
    assert widgets == ["one"]


@pytest.mark.parametrize("listed", ["dev", "rack-1"])
@pytest.mark.parametrize("kind", ["in_a_stack", "in_a_rack"])
def test_a_limited_token_uses_a_kind_within_its_scope(world, widgets, kind, listed):
    succeeded(send(world, shop(kind), clusters=[listed]))
    assert widgets == ["one"]

    succeeded(send(world, shop(kind), "destroy", clusters=[listed]))
    assert widgets == []


def test_a_token_with_clusters_does_not_see_anothers_run_of_a_kind_with_no_scope(world):
    access = token(world, stacks=["shop"], clusters=["dev"])
    assert access.run(world.plan(shop("in_a_stack")).id).state == "succeeded"

    with pytest.raises(NotFound):
        access.run(world.plan(shop("unscoped")).id)


def test_a_kind_is_refused_in_a_cluster_that_the_token_does_not_list(world, widgets):
    run = send(world, shop("in_a_rack", "prod"), clusters=["dev"])

    assert "there is no cluster 'prod'" in refusal(run)
    assert widgets == []


def test_an_action_needs_no_cluster(world, widgets):
    run = world.act("ring", bell="front")

    assert (run.state, list(run.next_steps), widgets) == ("succeeded", ["Wait."], ["rung"])
    assert [each.id for each in world.moorage.runs(subject="front")] == [run.id]


def test_an_action_with_no_scope_is_closed_to_a_limited_token(world, widgets):
    access = token(world, clusters=["dev"])
    with pytest.raises(Forbidden, match=CLOSED):
        access.act("ring", {"bell": "dev"}, Start())
    assert widgets == []

    with pytest.raises(NotFound):
        access.run(world.act("ring", bell="dev").id)


def test_a_limited_token_runs_an_action_only_within_its_clusters(world, widgets):
    access = token(world, clusters=["dev*"])

    def run(action, bell):
        return world.finish(access.act(action, {"bell": bell}, Start()))

    with pytest.raises(Forbidden, match="may not reach"):
        run("ring-rack", "prod")
    assert "`racks ls`" in refusal(run("ring-rack", "dev-2"))
    assert CLOSED in refusal(run("ring-prod", "dev"))
    assert widgets == []

    succeeded(run("ring-rack", "dev"))
    assert widgets == ["rung"]

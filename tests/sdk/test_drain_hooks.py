"""The service's hooks run once before and once after each node's drain, whoever drains it."""

import pytest

from moorage.errors import InvalidInput
from moorage.sdk import Action, Refused, python_step
from moorage.service.configuration.loading import load_configuration
from support.plugins import installed
from support.running_clusters import INSTANT, PROVIDERS, cordoned, seed, workers
from support.world import Death, World

FILE = """
hooks:
  before_drain:
    - action: note
      params: {text: "before ${node.id}", place: "${cluster.region}/${cluster.name}/${node.ip}"}
  after_drain:
    - {action: note, params: {text: "after ${node.id}"}, clusters: "SH*"}
    - {action: note, params: {text: elsewhere}, clusters: [payments]}
"""


class Storage:
    """What the hooks write to."""

    def __init__(self, world):
        self.world, self.notes, self.after_write = world, [], lambda text: None

    def write(self, id, text, place=""):
        with self.world.sim.world():
            done = [(e.verb, e.type) for e in self.world.sim.effects()]
        self.notes.append({"id": id, "text": text, "place": place, "effects": done})
        self.after_write(text)

    def has(self, id):
        return any(note["id"] == id for note in self.notes)

    @property
    def texts(self):
        return [note["text"] for note in self.notes]


@pytest.fixture
def world(redis_server):
    return World(redis_server.client, durations=INSTANT)


@pytest.fixture
def storage(world):
    storage = Storage(world)

    class Note(Action):
        """Take a note."""

        name = "note"
        text: str
        place: str = ""
        copies: int = 1

        def subject(self):
            return self.text

        def steps(self, context):
            yield self._write(context.operation_id, self.text)

        def undo(self, context):
            yield self._write(f"{context.operation_id} undone", f"undo {self.text}")

        def _write(self, id, text):
            send = lambda: storage.write(id, text, self.place)  # noqa: E731
            return python_step("take a note", find=lambda: storage.has(id), send=send)

    with installed(Note):
        yield storage


@pytest.fixture
def configure(world, storage, tmp_path):
    def configure(text=FILE):
        (tmp_path / "moorage.yaml").write_text(text)
        world.hooks = load_configuration(tmp_path / "moorage.yaml").hooks.listed()
        world.restart()

    return configure


def outdated(world, provider="classic"):
    seed(world, provider, version="1.35")
    assert world.act("update-master", cluster="shop", version="1.36").state == "succeeded"
    return {worker.id: worker.ip for worker in workers(world)}


def around(ids):
    return sorted(f"{when} {id}" for id in ids for when in ("before", "after"))


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("mishap", [Death(), TimeoutError()], ids=repr)
def test_each_hook_runs_once_around_each_drain(world, storage, configure, provider, mishap):
    def strike(_):
        raise mishap

    nodes, storage.after_write = outdated(world, provider), strike
    configure()

    run = world.act("update-workers", cluster="shop")

    assert run.state == "succeeded", run.error
    assert sorted(storage.texts) == around(nodes)
    assert run.notes == [f"{w} any node's drain, it runs note." for w in ("Before", "After")]
    for before, after in zip(storage.notes[::2], storage.notes[1::2], strict=True):
        id = before["text"].removeprefix("before ")
        assert (after["text"], before["place"]) == (f"after {id}", f"us-south/shop/{nodes[id]}")
        between = after["effects"][len(before["effects"]) :]
        assert between[0][0] == "cordon"
        assert all(type != "worker" for _, type in between)  # it is taken down only afterwards


def test_a_node_that_is_drained_twice_gets_its_hooks_twice(world, storage, configure):
    seed(world, "classic", zones=1, version="1.33")
    [node] = workers(world)
    configure()

    run = world.act("upgrade-cluster", cluster="shop", version="1.36")

    assert run.state == "succeeded", run.error
    drains = world.sim.disruptions()[node.id]
    assert drains > 1
    assert storage.texts == [f"before {node.id}", f"after {node.id}"] * drains


def test_they_run_when_a_pool_is_replaced(world, storage, configure):
    seed(world, "classic")
    ids = [worker.id for worker in workers(world)]
    configure()

    run = world.act(
        "replace-pool", cluster="shop", pool="default", flavor="c3c.16x16", new_name="b"
    )

    assert run.state == "succeeded", run.error
    assert sorted(storage.texts) == around(ids)


def test_they_run_when_a_stack_rolls_its_cluster(world, storage, configure):
    cluster = {"kind": "ibm_container_cluster", "name": "shop", "datacenter": "dal10"}
    cluster |= {"machine_type": "b3c.4x16", "private_vlan_id": "1", "public_vlan_id": "2"}
    stack = {"stack": "shop", "resources": {"main": cluster | {"kube_version": "1.35"}}}
    configure()
    assert world.apply(stack).notes == []
    ids = [worker.id for worker in workers(world)]

    stack["resources"]["main"] |= {"kube_version": "1.36", "update_all_workers": True}
    run = world.apply(stack)

    assert run.state == "succeeded", run.error
    assert sorted(storage.texts) == around(ids)
    assert len(world.moorage.stacks()[0].resources[0].objects) == 1


def test_without_a_drain_there_is_no_hook(world, storage, configure):
    outdated(world)
    configure()

    assert world.act("update-workers", cluster="shop", drain=False).state == "succeeded"
    assert storage.notes == []


def test_a_refused_hook_keeps_the_node_as_it_is_until_a_resume(world, storage, configure):
    def refuse(_):
        storage.notes.pop()
        raise Refused("the storage is not healthy")

    nodes, storage.after_write = outdated(world), refuse
    configure()

    run = world.act("update-workers", cluster="shop")

    assert run.state == "failed"
    assert "the storage is not healthy" in run.error
    assert (cordoned(world), world.sim.disruptions()) == ([], {})

    storage.after_write = lambda _: None
    world.hooks = ()  # the plan has them, whichever worker goes on
    world.restart()
    assert world.resume(run).state == "succeeded"
    assert sorted(storage.texts) == around(nodes)


def test_a_cancel_undoes_the_hooks_of_the_drain_that_it_cuts_short(world, storage, configure):
    outdated(world)
    configure()
    run = world.moorage.act("update-workers", {"cluster": "shop"})
    world.work_until(lambda: len(storage.notes) == 3)

    world.moorage.cancel(run.id)
    world.work_for(3600)

    assert storage.texts[3:] == [f"undo {storage.texts[2]}"]
    assert cordoned(world) == []


def test_a_run_that_began_without_hooks_ends_without_them(world, storage, configure):
    outdated(world)
    run = world.moorage.act("update-workers", {"cluster": "shop"})
    world.work_until(world.sim.disruptions)
    configure()

    assert world.finish(run).state == "succeeded"
    assert storage.notes == []


def test_a_hook_that_no_worker_has_refuses_only_what_would_drain(world, configure):
    outdated(world)
    configure("hooks: {before_drain: [{action: nite}]}")

    run = world.act("update-workers", cluster="shop")

    assert (run.refused, world.sim.disruptions()) == (True, {})
    assert "No worker has the action nite" in run.error
    assert "Did you mean 'note'?" in run.error
    assert world.act("resize-pool", cluster="shop", pool="default", size=2).state == "succeeded"


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("{action: note, params: {text: '${node.name}'}}", "no variable 'node.name'"),
        ("{action: note, params: {text: a, txet: '${node.id}'}}", "Did you mean 'text'"),
        ("{action: note}", "text"),
        ("{action: note, params: {text: a, copies: many}}", "copies"),
        ("{action: note, params: {text: a}, clusters: }", "`clusters` is empty"),
        ("{action: resize-pool}", "cannot be a hook"),
        ("{actoin: note}", "Did you mean 'action'"),
        ("note", "before_drain"),
    ],
)
def test_a_wrong_hook_is_reported_with_its_line(configure, entry, said):
    with pytest.raises(InvalidInput, match=rf"moorage.yaml:3: .*{said}"):
        configure(f"hooks:\n  before_drain:\n    - {entry}\n")


def test_other_dollar_signs_stay_as_they_are(world, storage, configure):
    outdated(world)
    configure("hooks: {after_drain: [{action: note, params: {text: '$5 $$ $${node.id} ${'}}]}")

    assert world.act("update-workers", cluster="shop").state == "succeeded"
    assert set(storage.texts) == {"$5 $$ ${node.id} ${"}

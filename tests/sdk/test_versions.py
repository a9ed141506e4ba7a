"""A kind's stored attributes follow its versions, in a fleet that is upgraded worker by worker."""

import random
from collections import Counter
from contextlib import contextmanager, nullcontext

import pytest

from moorage import sdk
from moorage.errors import InvalidInput
from moorage.ledger.leases import Leases, WorkerInfo
from support.plugins import installed
from support.world import Death


class Service:
    def __init__(self):
        self.queues, self.effects, self.mishap = {}, Counter(), lambda: None

    def write(self, name, seconds):
        self.effects[name, seconds] += 1
        self.queues[name] = seconds
        self.mishap()


SERVICE = Service()


@pytest.fixture(autouse=True)
def _no_queues():
    SERVICE.__init__()


class InMinutes(sdk.Spec):
    name: str = sdk.attribute("Its name.", sdk.Change.RECREATE)
    minutes: int = sdk.attribute("How long it keeps a message.", sdk.Change.UPDATE)

    @property
    def seconds(self):
        return self.minutes * 60


class InSeconds(sdk.Spec):
    name: str = sdk.attribute("Its name.", sdk.Change.RECREATE)
    seconds: int = sdk.attribute("How long it keeps a message.", sdk.Change.UPDATE)


class First(sdk.Kind):
    name, spec, outputs = "queue", InMinutes, {"id": "Its name."}

    def locate(self, cloud, spec):
        return sdk.Place(sdk.key("queue", spec.name))

    def read(self, context):
        name = context.spec.name
        return SERVICE.queues.get(name) and sdk.Found(name, {}, {"id": name})

    def apply(self, context):
        effect = sdk.Effect.CREATE if context.action == "create" else sdk.Effect.CHANGE
        yield self._write(context.spec.name, context.spec.seconds, effect)

    def delete(self, context):
        yield self._write(context.spec.name, None, sdk.Effect.DELETE)

    def _write(self, name, seconds, effect):
        return sdk.python_step(
            "write",
            find=lambda: SERVICE.queues.get(name) == seconds and name,
            send=lambda: SERVICE.write(name, seconds),
            effect=effect,
        )


class Second(First):
    version, spec = 2, InSeconds

    def migrate(self, version, attributes):
        attributes["seconds"] = int(attributes.pop("minutes")) * 60
        return attributes


class Faulty(Second):
    def migrate(self, version, attributes):
        return attributes["hours"]


@contextmanager
def worker_with(world, kind):
    with installed(kind) if kind else nullcontext():
        world.restart()
        yield


def stack(names="a", **attributes):
    resources = {name: {"kind": "queue", "name": name, **attributes} for name in names}
    return {"stack": "mail", "resources": resources}


@pytest.fixture
def applied(world):
    with worker_with(world, First):
        assert world.apply(stack(minutes=2)).state == "succeeded"


def test_what_an_earlier_version_applied_is_current_after_an_upgrade(world, applied):
    with worker_with(world, Second):
        assert world.plan(stack(seconds=120)).operations == []
        [change] = world.apply(stack(seconds=5)).operations[0].changes

    assert (change.attribute, change.before, change.after) == ("seconds", 120, 5)


def test_an_earlier_version_never_reads_what_a_later_one_stored(world):
    with worker_with(world, Second):
        world.apply(stack(seconds=5))
    with worker_with(world, First):
        run = world.destroy(stack(minutes=1))

    assert (run.refused, SERVICE.queues) == (True, {"a": 5})
    assert "needs version 2 of the kind queue" in run.error


def test_a_migration_that_raises_changes_nothing_and_says_where(world, applied):
    with worker_with(world, Faulty):
        run = world.apply(stack(seconds=5))
    assert "cannot migrate from version 1: it raised KeyError at test_versions.py" in run.error

    with worker_with(world, First):
        assert world.plan(stack(minutes=2)).operations == []


def test_without_its_plug_in_a_stack_can_still_be_listed_and_forgotten(world, applied):
    with worker_with(world, None):
        with pytest.raises(InvalidInput, match="Unknown kind 'queue'"):
            world.apply(stack(minutes=2))
        assert [each.kind for each in world.moorage.stacks()[0].resources] == ["queue"]
        world.moorage.forget("mail")

        assert (world.moorage.stacks(), SERVICE.queues) == ([], {"a": 120})


@pytest.mark.parametrize("seed", range(10))
def test_each_write_takes_effect_once_in_a_mixed_fleet_whose_workers_die(world, seed):
    """Each turn goes to a worker with the old version, the new one, or no plug-in."""
    rng = random.Random(seed)
    upgraded = Leases(world.store, "upgraded", has={"kind queue": 2})

    def mishap():
        if error := rng.choice((Death, TimeoutError, None)):
            raise error

    def finish(run):
        for _ in range(2000):
            upgraded.heartbeat(WorkerInfo("upgraded", world.service.stored(run.id).lane, "", ""))
            with worker_with(world, rng.choice((None, First, First, Second))):
                if world.moorage.summary(run.id).stopped:
                    break
                world.step()
        with worker_with(world, Second):
            run = world.finish(run)
        assert run.state == "succeeded", run.error

    SERVICE.mishap = mishap
    for verb, minutes in (("apply", 1), ("apply", 2), ("destroy", 2)):
        kind = rng.choice((First, Second))
        attributes = {"minutes": minutes} if kind is First else {"seconds": minutes * 60}
        with worker_with(world, kind):
            run = getattr(world.moorage, verb)(world.load(stack("ab", **attributes)))
        finish(run)

    assert SERVICE.effects == {(name, seconds): 1 for name in "ab" for seconds in (60, 120, None)}

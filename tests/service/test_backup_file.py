"""A backup holds the whole ledger, and a restore takes all of it or changes nothing."""

import hashlib
import os
import stat

import pytest

from moorage.errors import Conflict, InvalidInput, Unavailable
from moorage.ledger.keys import FORMAT, key
from moorage.service.admin.backup import back_up, restore
from moorage.service.runs.starting import Caller
from support import format_fixture
from support.iks_stacks import classic_pool, names
from support.notified import Jobs

STACK = {"stack": "shop", "resources": {"edge": classic_pool()}}
ADMIN = Caller("admin", "test")


@pytest.fixture
def file(world, tmp_path):
    world.sim.seed_cluster("shop", size=1)
    world.moorage = world.moorage.acting_as('Zoë "\\ \u2028 🚀', "python")
    world.apply(STACK, idempotency_key="once")
    back_up(world.store, tmp_path / "ledger.backup")
    return tmp_path / "ledger.backup"


def contents(world):
    """Read without the code under test."""
    redis = world.store.redis
    read = {
        "string": redis.get,
        "hash": redis.hgetall,
        "set": redis.smembers,
        "list": lambda name: redis.lrange(name, 0, -1),
        "zset": lambda name: redis.zrange(name, 0, -1, withscores=True),
    }
    lasting = (name for name in redis.scan_iter() if redis.ttl(name) < 0 and name != key("changes"))
    return {name: read[redis.type(name)](name) for name in lasting}


def resealed(data):
    body = b"".join(data.splitlines(keepends=True)[:-1])
    return body + b'{"sha256":"%s"}\n' % hashlib.sha256(body).hexdigest().encode()


def test_everything_comes_back_and_only_the_owner_can_read_the_file(world, file):
    before = contents(world)
    world.store.redis.flushall()

    done = restore(world.store, file, ADMIN)

    assert contents(world) == before
    assert (done.runs, done.resources, done.paused) == (1, 2, [])
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert not world.plan(STACK).operations


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: b"".join(data.splitlines(keepends=True)[:-1]), "cut short"),
        (lambda data: data.splitlines()[0], "cut short"),
        (lambda data: data.replace(b"edge", b"edgy", 1), "damaged"),
        (lambda data: data + b"more\n", "damaged"),
        (lambda data: resealed(data.replace(b'"type":"zset"', b'"type":"list"')), "damaged"),
        (lambda data: data.replace(b'backup":%d' % FORMAT, b'backup":99'), "Upgrade Moorage"),
        (lambda data: b"", "not a file that"),
        (lambda data: b"\xff\xfestack: shop", "not a file that"),
    ],
)
def test_a_bad_file_is_refused_and_nothing_is_lost(world, file, spoil, message):
    file.write_bytes(spoil(file.read_bytes()))
    before = contents(world)

    with pytest.raises(InvalidInput, match=message):
        restore(world.store, file, ADMIN, replace=True)

    assert contents(world) == before


def test_a_ledger_in_use_is_replaced_only_when_told_to(world, file):
    at_backup = contents(world)
    world.destroy(STACK)
    world.store.redis.set("another-application", "its own")
    before = contents(world)

    with pytest.raises(Conflict, match="--replace"):
        restore(world.store, file, ADMIN)
    assert contents(world) == before

    restore(world.store, file, ADMIN, replace=True)
    assert contents(world) == at_backup | {"another-application": "its own"}


def test_a_ledger_of_a_newer_format_is_refused(world):
    world.store.redis.set(key("format"), FORMAT + 1)
    with pytest.raises(Unavailable, match="Upgrade Moorage"):
        world.restart()


def test_a_backup_that_fails_leaves_the_earlier_one_whole(world, file, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    earlier = file.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InvalidInput, match="No space left"):
        back_up(world.store, file)

    assert file.read_bytes() == earlier
    assert list(file.parent.iterdir()) == [file]


def test_a_backup_overwrites_no_other_file_and_no_good_copy_with_an_empty_one(world, file):
    stack = file.with_name("shop.yaml")
    stack.write_text("stack: shop")
    for path in (stack, file.parent, file.parent / "missing" / "x"):
        with pytest.raises(InvalidInput, match=r"not a backup|Cannot write"):
            back_up(world.store, path)
    back_up(world.store, file)
    earlier = file.read_bytes()
    world.store.redis.flushall()

    with pytest.raises(Conflict, match="ledger is empty"):
        back_up(world.store, file)
    assert (stack.read_text(), file.read_bytes()) == ("stack: shop", earlier)


@pytest.mark.parametrize("restored", [True, False])
def test_schedules_and_notifications_do_not_repeat_the_past(world, file, receiver, restored):
    resize = {"action": "resize-pool", "params": {"cluster": "shop", "pool": "default", "size": 1}}
    schedule = {"name": "hourly", "cron": "@hourly", "missed": "run-once", **resize}
    hooks = {"webhooks": [receiver.webhook]}
    jobs = Jobs(world, file.parent, schedules=[schedule], notifications=hooks)

    def pass_a_slot():
        world.sim.autoscale("shop", "default", enabled=True, size=2)  # gives the slot work to do
        world.sim.autoscale("shop", "default", enabled=False)
        world.clock.sleep(3600)
        jobs.tick()
        world.finish(world.moorage.runs()[0])
        jobs.tick()

    jobs.scheduler.tick()
    back_up(world.store, file)  # its run has yet to be told of
    pass_a_slot()
    assert receiver.types() == ["run.succeeded"] * 2
    world.store.redis.flushall()
    jobs.tick()  # a worker that was left running
    if restored:
        restore(world.store, file, ADMIN)
    jobs.tick()
    assert (len(world.moorage.runs()), len(receiver.types())) == (restored, 2)

    pass_a_slot()
    assert (len(world.moorage.runs()), len(receiver.types())) == (restored + 1, 3)


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_backup_of_every_released_format_opens_and_its_runs_finish(world, version):
    format_fixture.rebuild_cloud(world, version)

    done = restore(world.store, format_fixture.backup_of(version), ADMIN)

    assert len(done.paused) == 3
    assert not world.step(), "nothing moves until a person says so"
    for run in map(world.moorage.run, done.paused):
        assert (run.state, run.pause_reason) == ("paused", "restored")
        finished = world.resume(run)
        assert finished.state == "succeeded", finished.error
        assert "operation.recovered" not in [event.type for event in world.moorage.events(run.id)]
    created = sorted(effect.name for effect in world.sim.effects("create", "pool"))
    assert created == ["default", "default-temp", "edge", "kept", "late"]
    assert names(world, "pool") == ["default"] * 3 + ["edge", "kept", "late"]
    assert [stack.stack for stack in world.moorage.stacks()] == ["done", "shop", "unplanned"]

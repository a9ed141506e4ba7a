"""Workers of the first release, beside this one."""

import json

import pytest

from moorage.errors import Unavailable
from moorage.ledger.keys import FORMAT, key
from moorage.ledger.leases import Leases, WorkerInfo
from moorage.service.admin.backup import restore
from moorage.service.admin.health import check_releases
from moorage.service.admin.upgrading import wait_for_older_workers
from moorage.service.runs.starting import Caller
from support import format_fixture, rollouts
from support.iks_stacks import classic_pool
from support.notified import target_of

WINDOW = {"cron": "0 22 * * tue", "lasts": "5h"}
CONFIG_MAP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "namespace": "b"}}


def old_heartbeat(world, name="old-1"):
    """All that such a worker leaves in the ledger."""
    entry = {"name": name, "lane": target_of(world).lane, "queue": f"moorage.{name}"}
    entry |= {"cloud_label": "", "problem": "", "alive_until": world.clock() + 10}
    world.store.redis.hset(key("workers"), name, json.dumps(entry))


def stored_format(world):
    return int(world.store.redis.get(key("format")) or 1)


def test_a_new_worker_waits_until_the_old_have_gone_and_then_keeps_them_out(world, caplog):
    old_heartbeat(world)
    began, formats = world.clock(), set()

    def sleep(seconds):
        world.clock.sleep(seconds)
        formats.add(stored_format(world))
        if world.clock() < began + 60:
            old_heartbeat(world)

    assert check_releases(world.store).status == "warning"
    wait_for_older_workers(world.store, sleep)

    assert 67 <= world.clock() - began < 80
    assert (formats, stored_format(world)) == ({1}, FORMAT)
    assert caplog.text.count("earlier release are at work: old-1. Stop them") == 1
    assert check_releases(world.store) is None
    old_heartbeat(world)
    assert check_releases(world.store).status == "problem"


def test_an_old_worker_that_only_lost_redis_is_heard_before_the_upgrade(world):
    old_heartbeat(world)
    world.clock.sleep(600)
    events = [lambda: old_heartbeat(world), lambda: world.store.redis.delete(key("workers"))]

    wait_for_older_workers(world.store, lambda _: events.pop(0)())

    assert not events


def test_workers_of_this_release_wait_for_nobody(world):
    Leases(world.store, "new").heartbeat(WorkerInfo("new", target_of(world).lane, "q", ""))

    wait_for_older_workers(world.store, pytest.fail)

    assert stored_format(world) == FORMAT


def test_what_the_first_release_could_ask_for_starts_and_keeps_its_format(world):
    old_heartbeat(world)

    world.moorage.apply(world.load({"stack": "shop", "resources": {"edge": classic_pool()}}))
    for action, params in {
        "resize-pool": {"pool": "default", "size": 2},
        "replace-pool": {"pool": "default", "flavor": "m3c.8x64"},
        "update-master": {"version": "1.35"},
        "update-workers": {},
        "upgrade-cluster": {"version": "1.35"},
    }.items():
        world.moorage.act(action, {"cluster": action, **params})

    assert (len(world.moorage.runs()), stored_format(world)) == (6, 1)


def with_a_window(world):
    return world.moorage.act("update-workers", {"cluster": "dev", "window": WINDOW})


def by_a_new_action(world):
    return world.moorage.act("sleep-cluster", {"cluster": "dev"})


def through_a_connection(world):
    manifest = {"kind": "kubernetes_manifest", "connection": "lab", "manifest": CONFIG_MAP}
    return world.moorage.apply(world.load({"stack": "lab", "resources": {"a": manifest}}))


def as_a_rollout(world):
    return rollouts.start(world, {"name": "all", "clusters": ["dev"]})


@pytest.mark.parametrize(
    "start", [with_a_window, by_a_new_action, through_a_connection, as_a_rollout]
)
def test_what_it_would_misread_is_refused_while_it_lives_and_then_keeps_it_out(world, start):
    old_heartbeat(world)
    with pytest.raises(Unavailable, match="Upgrade or stop old-1"):
        start(world)
    assert (world.moorage.runs(), stored_format(world)) == ([], 1)

    world.clock.sleep(11)
    start(world)

    assert (len(world.moorage.runs()), stored_format(world)) == (1, FORMAT)


def test_an_old_backup_lets_no_old_worker_back_in(world):
    wait_for_older_workers(world.store)

    restore(world.store, format_fixture.backup_of(1), Caller("admin", "cli"))

    assert stored_format(world) == FORMAT

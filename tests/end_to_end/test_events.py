"""Celery's events, which only Flower hears, are neither kept for ever nor dropped at a stop."""

import base64
import json
import signal

from moorage.simulator import Fault
from support.iks_stacks import classic_pool
from support.redis_server import wait_for
from support.world import load

STACK = {"stack": "shop", "resources": {"edge": classic_pool()}}


def start(fleet):
    fleet.sim.seed_cluster("shop", size=1)
    return fleet.moorage.apply(load(STACK))


def listen(fleet):
    listener = fleet.enter_context(fleet.redis.client.pubsub(ignore_subscribe_messages=True))
    listener.psubscribe("*task.multi")
    listener.get_message(timeout=60)
    return listener


def heard(listener):
    while message := listener.get_message(timeout=0.3):
        yield from json.loads(base64.b64decode(json.loads(message["data"])["body"]))


def test_a_link_that_ends_while_its_worker_stops_is_reported(fleet):
    fleet.sim.add_faults(Fault("hold", route="iks.create_pool", times=1))
    worker, listener = fleet.worker(), listen(fleet)
    run = start(fleet)
    wait_for(fleet.sim.held)
    worker.send_signal(signal.SIGTERM)
    wait_for(lambda: "Warm shutdown" in worker.log.read_text())
    fleet.sim.release()
    worker.wait(60)

    ended = [each["uuid"] for each in heard(listener) if each["type"] == "task-succeeded"]
    assert f"{run.id}.0.0.submit" in ended


def test_events_that_redis_refuses_are_not_hoarded(fleet):
    fleet.redis.client.execute_command("ACL", "SETUSER", "default", "resetchannels")
    worker = fleet.worker()
    run = fleet.finish(start(fleet))
    assert run.state == "succeeded"

    # From here on, Redis takes what the worker still holds and a listener hears it.
    worker.send_signal(signal.SIGSTOP)
    fleet.redis.client.execute_command("ACL", "SETUSER", "default", "allchannels")
    listener = listen(fleet)
    worker.send_signal(signal.SIGCONT)
    later = fleet.finish(fleet.moorage.apply(load(STACK), dry_run=True))
    rows = set()
    wait_for(lambda: rows.update(e["uuid"] for e in heard(listener)) or later.id in str(rows))
    assert f"{run.id}.plan.0.plan" not in rows and f"{later.id}.plan.0.plan" in rows
    assert worker.log.read_text().count("Flower") == 1

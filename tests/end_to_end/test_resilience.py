"""What real workers do when Redis, the broker, their clocks or they themselves go wrong."""

import json
import resource
import signal

import pytest

from moorage import Unavailable
from moorage.config.settings import Settings
from moorage.ledger import reading
from moorage.ledger.keys import key
from moorage.simulator import Fault
from moorage.tasks.app import make_app
from support.iks_stacks import classic_pool
from support.redis_server import wait_for
from support.world import load

CREATE = "iks.create_pool"
# So that a test need not sit through whole leases.
SHORT_LEASES = """
from moorage.ledger import leases
leases.LEASE_SECONDS = leases.CLAIM_SECONDS = 3.0
leases.HEARTBEAT_SECONDS = 0.3
"""


@pytest.fixture(autouse=True)
def _cluster(fleet):
    fleet.sim.seed_cluster("shop", size=1)


def start(fleet, *pools):
    resources = {name: classic_pool(worker_pool_name=name) for name in pools}
    return fleet.moorage.apply(load({"stack": pools[0], "resources": resources}))


def patched_worker(fleet, code, *arguments):
    """A worker that runs this code first."""
    folder = fleet.folder / f"patch-{len(fleet.logs)}"
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(code)
    return fleet.worker(*arguments, env={"PYTHONPATH": str(folder)})


def hold_the_create(fleet, times=1):
    fleet.sim.add_faults(Fault("hold", route=CREATE, times=times))


def event_types(fleet, run):
    return {event.type for event in fleet.moorage.events(run.id)}


def assert_done_once(fleet, run):
    run = fleet.finish(run)
    assert run.state == "succeeded", run.error
    assert fleet.sim.count(CREATE) == fleet.sim.count("iks.add_zone") == len(run.operations) / 2


def test_a_worker_reconnects_after_redis_is_killed_mid_write(fleet):
    hold_the_create(fleet)
    worker = patched_worker(fleet, SHORT_LEASES)
    run = start(fleet, "edge")
    wait_for(fleet.sim.held)

    fleet.redis.kill()
    fleet.sim.release()
    wait_for(lambda: "Redis cannot be reached" in worker.log.read_text())
    fleet.redis.start()

    assert_done_once(fleet, run)


def test_runs_continue_from_the_ledger_when_the_brokers_queues_are_wiped(fleet):
    patched_worker(fleet, SHORT_LEASES)
    [worker] = reading.live_workers(fleet.store)
    redis = fleet.redis.client
    # A second reader of the queue takes messages away as they are published.
    run, lost = start(fleet, "edge", "db"), 0
    while lost < 3:
        lost += bool(redis.brpop([worker.queue], timeout=10))
    for name in redis.scan_iter():
        if not name.startswith(key()):
            redis.delete(name)

    assert_done_once(fleet, run)


def test_at_maxmemory_nothing_new_is_sent_and_the_run_goes_on_afterwards(fleet):
    hold_the_create(fleet)
    worker = patched_worker(fleet, SHORT_LEASES)
    run = start(fleet, "edge")
    wait_for(fleet.sim.held)

    fleet.redis.client.config_set("maxmemory", 1)
    fleet.sim.release()

    wait_for(lambda: worker.log.read_text().count("at its maxmemory") >= 2)
    with pytest.raises(Unavailable, match="maxmemory"):
        start(fleet, "db")
    assert fleet.sim.count("iks.add_zone") == 0
    fleet.redis.client.config_set("maxmemory", 0)
    assert_done_once(fleet, run)


def test_on_a_full_disk_nothing_new_is_sent_and_the_run_goes_on_afterwards(fleet):
    hold_the_create(fleet)
    worker = patched_worker(fleet, SHORT_LEASES)
    run = start(fleet, "edge")
    wait_for(fleet.sim.held)

    # No file may grow. With `appendfsync always`, Redis stops rather than lose a write.
    resource.prlimit(fleet.redis.process.pid, resource.RLIMIT_CORE, (0, 0))
    resource.prlimit(fleet.redis.process.pid, resource.RLIMIT_FSIZE, (1, 1))
    fleet.sim.release()
    fleet.redis.process.wait()

    wait_for(lambda: "disk" in worker.log.read_text())
    assert fleet.sim.count("iks.add_zone") == 0
    fleet.redis.start()
    assert_done_once(fleet, run)


def test_sigterm_lets_a_call_in_flight_finish(fleet):
    hold_the_create(fleet)
    old = fleet.worker()
    run = start(fleet, "edge")
    wait_for(fleet.sim.held)

    old.terminate()
    fleet.worker()
    assert old.poll() is None
    fleet.sim.release()

    assert old.wait() == 0
    entries = [json.loads(line) for line in old.log.read_text().splitlines()]
    assert any("shutdown" in entry["message"] for entry in entries)
    assert_done_once(fleet, run)
    assert not event_types(fleet, run) & {"operation.recovered", "write.unknown", "write.found"}


def test_a_worker_that_froze_past_its_lease_wakes_and_changes_nothing(fleet):
    hold_the_create(fleet)
    frozen = patched_worker(fleet, SHORT_LEASES)
    run = start(fleet, "edge")
    wait_for(fleet.sim.held)
    frozen.send_signal(signal.SIGSTOP)
    fleet.sim.release()
    fleet.worker()
    assert_done_once(fleet, run)
    history = fleet.moorage.events(run.id)

    frozen.send_signal(signal.SIGCONT)
    wait_for(lambda: len(reading.live_workers(fleet.store)) == 2)
    frozen.terminate()

    assert frozen.wait() == 0
    assert fleet.moorage.events(run.id) == history


def test_clocks_that_are_minutes_apart_do_no_harm(fleet):
    fleet.sim.add_preset("worker-pools")
    for minutes in (-20, 90):
        skew = f"import time; real = time.time; time.time = lambda: real() + {minutes} * 60"
        patched_worker(fleet, skew, "--threads", 2)

    run = start(fleet, "edge", "db", "web", "batch")

    assert_done_once(fleet, run)
    assert "operation.recovered" not in event_types(fleet, run)


def test_slow_calls_on_every_thread_starve_neither_heartbeats_nor_other_runs(fleet):
    hold_the_create(fleet, times=2)
    patched_worker(fleet, SHORT_LEASES, "--threads", 2)
    slow = start(fleet, "edge", "db")
    wait_for(lambda: len(fleet.sim.held()) == 2)
    held_since = fleet.store.now()
    other = start(fleet, "web")
    fleet.worker()

    assert fleet.finish(other).state == "succeeded"
    wait_for(lambda: fleet.store.now() > held_since + 4, "a whole lease to pass")
    fleet.sim.release()

    assert fleet.finish(slow).state == "succeeded"
    assert "operation.recovered" not in event_types(fleet, slow)


POISON = """
import os
from moorage.workflows.engine import LINKS
from moorage.workflows.model import pacing
pacing.MAX_CRASHES = 3
submit = LINKS["submit"]
LINKS["submit"] = lambda work: os._exit(9) if work.operation.resource == "poison" else submit(work)
"""


def test_a_step_that_kills_its_worker_pauses_its_own_run_and_spares_the_others(fleet):
    worker = patched_worker(fleet, SHORT_LEASES + POISON)
    poisoned, innocent = start(fleet, "poison"), start(fleet, "edge")

    def both_stopped():
        nonlocal worker
        if worker.poll() is not None:
            worker = fleet.spawn("worker", env={"PYTHONPATH": str(fleet.folder / "patch-0")})
        return all(fleet.moorage.summary(run.id).stopped for run in (poisoned, innocent))

    wait_for(both_stopped)

    poisoned = fleet.moorage.run(poisoned.id)
    assert (poisoned.state, poisoned.pause_reason) == ("paused", "crashes")
    assert fleet.moorage.run(innocent.id).state == "succeeded"


def test_many_waits_on_few_threads_share_tasks_and_all_finish(fleet):
    fleet.worker("--threads", 2)

    assert_done_once(fleet, start(fleet, *(f"pool{number}" for number in range(12))))

    messages = b"".join(path.read_bytes() for path in fleet.redis.folder.rglob("*.aof"))
    assert b"moorage.watch" in messages


@pytest.mark.timeout(60)
def test_a_heartbeat_that_redis_cannot_take_does_not_keep_a_worker_from_stopping(fleet):
    app = make_app(Settings.from_env(fleet.env))
    with app.connection_for_write() as connection:
        events = app.events.Dispatcher(connection)
        events.send("worker-online")
        fleet.redis.kill()

        events.send("worker-heartbeat", retry=True)  # as Celery's own timer does

        assert len(events._outbound_buffer) == 1

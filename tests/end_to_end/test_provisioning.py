"""The command line, real Celery workers, a real Redis and HTTP."""

import subprocess
from pathlib import Path

import pytest
import yaml

from moorage.simulator import API_KEY, Fault, Simulator
from moorage.simulator.server import Server
from support.fleet import Fleet
from support.iks_stacks import classic_pool
from support.redis_server import wait_for
from support.world import EXAMPLES

CREATE = "iks.create_pool"


def pool_stack(fleet, **changes):
    fleet.sim.seed_cluster("shop", size=1)
    file = fleet.folder / "shop.yaml"
    file.write_text(
        yaml.safe_dump({"stack": "shop", "resources": {"edge": classic_pool(**changes)}})
    )
    return file


def descendants(pid):
    table = subprocess.run(["ps", "-eo", "pid=,ppid="], capture_output=True, text=True).stdout
    children = [int(row.split()[0]) for row in table.splitlines() if int(row.split()[1]) == pid]
    return [each for child in children for each in (child, *descendants(child))]


@pytest.mark.parametrize(
    ("example", "zone_calls", "workers"), [("worker-pools", 11, 18), ("vpc-worker-pools", 0, 18)]
)
def test_pools_are_created_once_through_500s_and_no_credential_leaks(
    fleet, example, zone_calls, workers
):
    file = EXAMPLES / f"{example}.yaml"
    fleet.sim.add_preset("worker-pools")
    fleet.worker(), fleet.worker()

    applied = fleet.run("apply", file, "--yes", "--json")

    assert (applied.code, applied.json["state"]) == (0, "succeeded")
    assert (fleet.sim.count(CREATE), fleet.sim.count("iks.add_zone")) == (5, zone_calls)
    assert [worker.usable for worker in fleet.sim.inventory("worker")] == [True] * workers
    writes = len(fleet.sim.effects())
    assert fleet.run("apply", file, "--yes", "--json").json["operations"] == []
    assert len(fleet.sim.effects()) == writes
    assert fleet.run("destroy", file, "--yes").code == 0
    assert fleet.sim.inventory() == []

    # The append-only file holds every write that Redis took, Celery's messages included.
    files = [*fleet.logs, *(path for path in fleet.redis.folder.rglob("*.aof"))]
    everything = b"".join(Path(path).read_bytes() for path in files)
    assert b"moorage.poll" in everything
    assert API_KEY.encode() not in everything
    assert b"Bearer" not in everything
    assert b"eyJhbGci" not in everything  # how a token begins


@pytest.mark.parametrize("moment", ["before the answer", "while waiting"])
def test_another_worker_carries_on_after_kill_9(fleet, moment):
    file = pool_stack(fleet)
    if moment == "before the answer":
        fleet.sim.add_faults(Fault("hold", route=CREATE, times=1))
    else:
        fleet.sim.add_faults(Fault("hold", route="iks.list_workers", skip=2, times=1))
    first = fleet.worker()
    run_id = fleet.run("apply", file, "--yes", "--detach", "--json").json["id"]
    wait_for(fleet.sim.held)
    fleet.worker()

    first.kill()

    assert fleet.run("watch", run_id).code == 0
    assert (fleet.sim.count(CREATE), fleet.sim.count("iks.add_zone")) == (1, 1)
    assert "operation.recovered" in [event.type for event in fleet.moorage.events(run_id)]


def test_the_same_command_finishes_the_same_run_after_kill_9_of_everything(tmp_path):
    with Fleet(tmp_path, embedded=True) as fleet:
        file = pool_stack(fleet)
        fleet.sim.add_faults(Fault("hold", route=CREATE, times=1))
        command = fleet.spawn("apply", file, "--yes")
        wait_for(fleet.sim.held)
        subprocess.run(["kill", "-9", *map(str, [command.pid, *descendants(command.pid)])])
        command.wait()

        again = fleet.run("apply", file, "--yes", "--json")

        assert again.json["state"] == "succeeded"
        assert again.json["id"] in command.log.read_text()
        assert [run["id"] for run in fleet.run("runs", "--json").json] == [again.json["id"]]
        assert fleet.sim.count(CREATE) == 1


def test_two_applies_at_once_are_one_run(fleet):
    file = pool_stack(fleet)
    commands = [fleet.spawn("apply", file, "--yes") for _ in range(2)]
    wait_for(lambda: all("No worker can take" in each.log.read_text() for each in commands))
    fleet.worker()

    assert [command.wait() for command in commands] == [0, 0]
    assert len(fleet.moorage.runs()) == fleet.sim.count(CREATE) == 1


def test_a_failed_worker_stops_the_run_and_its_pool_is_still_ours(fleet):
    file = pool_stack(fleet)
    fleet.sim.add_faults(Fault("worker_fails", times=1))
    fleet.worker()

    failed = fleet.run("apply", file, "--yes", "--json")

    [worker] = [each for each in fleet.sim.inventory("worker") if not each.usable]
    assert (failed.code, failed.json["state"]) == (1, "failed")
    assert worker.id in failed.json["error"]
    assert fleet.run("destroy", file, "--yes").code == 0
    assert [pool.name for pool in fleet.sim.inventory("pool")] == ["default"]


@pytest.mark.parametrize("holder", ["command", "worker"])
def test_a_wrong_key_fails_the_run_and_resume_finishes_it(fleet, holder):
    file = pool_stack(fleet)
    wrong = {"IBMCLOUD_API_KEY": "a-mistyped-key"}
    worker = fleet.worker(env=wrong)

    failed = fleet.run("apply", file, "--yes", "--json", env=wrong if holder == "command" else None)

    assert failed.code == 1
    for part in ("/identity/token", "BXNIM0415E", "incident id", "IBMCLOUD_API_KEY"):
        assert part in failed.json["error"]
    assert "a-mistyped-key" not in failed.out + failed.err + worker.log.read_text()
    worker.terminate()
    assert worker.wait() == 0
    fleet.worker()
    assert fleet.run("resume", failed.json["id"]).code == 0


@pytest.mark.parametrize("other", ["cloud", "account"])
def test_a_worker_for_another_target_never_takes_the_run(fleet, other):
    file = pool_stack(fleet)
    production = Simulator()
    fleet.sim.add_key("production-key", "production")
    elsewhere = fleet.enter_context(Server(production)).environment()
    fleet.worker(env=elsewhere if other == "cloud" else {"IBMCLOUD_API_KEY": "production-key"})

    command = fleet.spawn("apply", file, "--yes")

    wait_for(lambda: "No worker can take" in command.log.read_text())
    assert production.count("iks.*") == fleet.sim.count("iks.*") == 0
    fleet.worker()
    assert command.wait() == 0
    assert production.count("iks.*") == 0
    assert len({call.caller for call in fleet.sim.calls("iks.*")}) == 1

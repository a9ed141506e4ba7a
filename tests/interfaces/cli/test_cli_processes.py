"""The command line as a process of its own, with real workers."""

import json
import os
import signal
import subprocess
from dataclasses import replace

import pytest

from moorage.interfaces.cli import entry
from moorage.interfaces.cli.commands.servers import demo_cases
from moorage.simulator import Fault
from support.fleet import Fleet
from support.iks_stacks import classic_pool
from support.redis_server import wait_for


@pytest.fixture
def embedded(tmp_path):
    stack = {"stack": "shop", "resources": {"edge": classic_pool()}}
    (tmp_path / "stack.json").write_text(json.dumps(stack))
    with Fleet(tmp_path, embedded=True) as fleet:
        fleet.sim.seed_cluster("shop")
        yield fleet


def stuck_apply(fleet, **options):
    """An apply that has made its pool, and cannot attach the zone until the faults are cleared."""
    fleet.sim.add_faults(Fault("rate_limited", route="iks.add_zone", seconds=100))
    process = fleet.spawn("apply", "stack.json", "--yes", **options)
    wait_for(lambda: fleet.sim.count("iks.add_zone") or process.poll() is not None)
    return process


def test_a_plan_on_its_own_redis_starts_a_worker_only_if_it_must_try_again(embedded):
    logs = embedded.folder / "home" / "logs"
    alone = embedded.run("plan", "stack.json", "--json")
    assert (alone.code, alone.err, list(logs.glob("worker*"))) == (0, "", [])

    embedded.sim.add_faults(Fault("rate_limited", route="iks.list_pools", seconds=100, times=1))
    helped = embedded.run("plan", "stack.json", "--json")

    assert list(logs.glob("worker*"))
    assert helped.json["hash"] == alone.json["hash"]
    assert len(alone.json["operations"]) == 2


def test_ctrl_c_pauses_an_embedded_run_and_the_same_command_finishes_it(embedded):
    process = stuck_apply(embedded)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    (run,) = embedded.run("runs", "--json").json
    assert (run["state"], run["pause_reason"]) == ("paused", "interrupted")
    assert f"moorage resume {run['id']}" in process.log.read_text()

    embedded.sim.clear_faults()
    again = embedded.run("apply", "stack.json", "--yes", "--json", "--debug-http")
    assert (again.code, again.json["id"]) == (0, run["id"])
    assert embedded.sim.count("iks.create_pool") == 1
    assert f"POST {embedded.server.url}/global/v1/clusters/" in again.err
    assert embedded.env["IBMCLOUD_API_KEY"] not in again.err


def test_a_read_only_run_stays_so_and_its_advice_leads_to_the_write(embedded):
    apply = ("apply", "stack.json", "--yes", "--json")
    failed = embedded.run(*apply, env={"MOORAGE_READ_ONLY": "1"})
    assert (failed.code, failed.json["read_only"]) == (1, True)
    assert failed.err.endswith("run the same command without MOORAGE_READ_ONLY.\n")

    resumed = embedded.run("resume", failed.json["id"])
    assert (resumed.code, embedded.sim.count("iks.create_pool")) == (1, 0)
    assert "No worker can take" not in resumed.err

    written = embedded.run(*apply)
    assert (written.code, written.json["read_only"]) == (0, False)
    assert embedded.sim.count("iks.create_pool") == 1


def test_the_death_of_an_embedded_worker_ends_the_wait(embedded):
    process = stuck_apply(embedded)
    (lock,) = (embedded.folder / "home" / "run").glob("worker-*.lock")
    os.kill(int(lock.read_text().split()[0]), signal.SIGKILL)
    assert process.wait() == 1
    assert "worker has stopped" in process.log.read_text()


def test_a_reader_that_goes_away_does_not_stop_the_run(embedded):
    process = embedded.spawn("apply", "stack.json", "--yes", stdout=subprocess.PIPE)
    process.stdout.close()
    process.stdout = None
    assert (process.wait(), process.log.read_text()) == (0, "")
    assert embedded.sim.count("iks.add_zone") == 1


def test_settings_come_from_dotenv_and_an_unreachable_redis_exits_1(embedded):
    (embedded.folder / ".env").write_text(f"MOORAGE_REDIS_URL=unix://{embedded.folder}/none.sock")
    failed = embedded.run("runs", "--json")
    assert failed.code == 1
    assert "Redis cannot be reached" in failed.json["error"]
    assert "Traceback" not in failed.err


def test_missing_credentials_get_a_plain_message(embedded):
    refused = embedded.run("plan", "stack.json", env={"IBMCLOUD_API_KEY": ""})
    assert refused.code == 2
    assert "Set IBMCLOUD_API_KEY" in refused.err


def test_simulate_prints_its_variables_at_once_and_stops_cleanly(embedded):
    process = embedded.spawn("simulate", "--time-scale", "0.5", stdout=subprocess.PIPE)
    rows = iter(process.stdout.readline, "")
    assert next(rows).startswith("export IBMCLOUD_API_KEY=")
    assert "export MOORAGE_TIME_SCALE=0.5\n" in rows
    process.terminate()
    assert process.wait() == 0


@pytest.mark.parametrize(
    ("case", "creates"), [("worker-pools", 17), ("ingress-certificate", 1), ("cluster-and-crds", 4)]
)
def test_the_demo_ignores_the_users_settings(case, creates, tmp_path, monkeypatch, capsys):
    hurried = replace(demo_cases.CASES[case], time_scale=0.001)
    monkeypatch.setitem(demo_cases.CASES, case, hurried)
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_bytes(b"\xff\0")
    for name in ("IC_API_KEY", "IBMCLOUD_REGION", "MOORAGE_REDIS_URL", "MOORAGE_READ_ONLY"):
        monkeypatch.setenv(name, "not usable")
    monkeypatch.setenv("MOORAGE_HOME", str(tmp_path / "home"))

    assert entry.run(["demo", case, "--json"]) == 0
    out, err = capsys.readouterr()
    report = json.loads(out)["simulator"]
    assert (report["creates_received"], report["duplicates"]) == (creates, 0)
    assert report["errors"]
    assert f"It received {creates} create" in err
    assert not (tmp_path / "home").exists()

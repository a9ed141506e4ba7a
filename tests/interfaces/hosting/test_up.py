import os
import signal
import socket
import subprocess
from contextlib import suppress

import pytest

from moorage.errors import InvalidInput
from moorage.interfaces.cli.entry import run as command
from moorage.interfaces.processes.supervisor import ChildProcess, Restarts
from moorage.ledger import reading
from moorage.ledger.connection import connect
from moorage.ledger.store import Store
from moorage.simulator import Fault
from support.fleet import Fleet
from support.hosting import POOL, printed, status_of
from support.redis_server import wait_for


def start_up(fleet):
    up = fleet.spawn("up", "--api-port", 0, "--flower-port", 0)
    up.api, up.flower = printed(up, r"API +(http\S+)  "), printed(up, r"Flower +(\S+)/tasks")
    return up


def processes():
    """Each live process's parent and command line, by its id."""
    listed = subprocess.check_output(["ps", "-Aww", "-o", "pid=,ppid=,stat=,args="], text=True)
    rows = (line.split(None, 3) for line in listed.splitlines())
    return {int(pid): (int(parent), args) for pid, parent, state, args in rows if state[0] != "Z"}


def children_of(process):
    return {pid: args for pid, (parent, args) in processes().items() if parent == process.pid}


def test_up_serves_other_commands_restarts_what_dies_and_lets_a_call_finish(tmp_path):
    with Fleet(tmp_path, embedded=True) as fleet:
        fleet.sim.seed_cluster("shop")
        up = start_up(fleet)
        login = printed(up, r"Login +(\S+)")
        store = Store(connect("unix://" + printed(up, r"Redis +(\S+)")))
        assert status_of(f"{up.api}/readyz") == 200
        assert status_of(f"{up.flower}/tasks") == 401
        assert status_of(up.flower.replace("//", f"//{login}@") + "/tasks") == 200
        children = children_of(up)
        assert not any(login.split(":")[1] in args for args in children.values())

        [first] = reading.live_workers(store)
        [api] = [pid for pid, args in children.items() if " api " in args]
        # With no flag, since a command's own worker is told to fire no schedules.
        [worker] = [pid for pid, args in children.items() if args.endswith(" worker")]
        for pid in (api, worker):
            os.kill(pid, signal.SIGKILL)
        wait_for(lambda: {w.name for w in reading.live_workers(store)} - {first.name}, "a worker")
        wait_for(lambda: status_of(f"{up.api}/readyz") == 200, "the API")
        children = children_of(up)

        fleet.sim.add_faults(Fault("hold", route="iks.create_pool"))
        (tmp_path / "pool.yaml").write_text(POOL)
        run = fleet.run("apply", "pool.yaml", "--yes", "--detach", "--json").json["id"]
        wait_for(fleet.sim.held)
        up.send_signal(signal.SIGINT)
        # Longer than a command's own worker is given.
        with suppress(subprocess.TimeoutExpired):
            up.wait(5)
        assert up.poll() is None
        fleet.sim.release()
        assert up.wait(120) == 0
        assert not children.keys() & processes().keys()
        assert "write.accepted" in fleet.run("show", run, "--json").out


def test_children_do_not_outlive_a_killed_up(fleet):
    up = start_up(fleet)
    children = children_of(up)
    assert len(children) == 3
    up.kill()
    wait_for(lambda: not children.keys() & processes().keys(), "the children to stop")
    assert reading.live_workers(fleet.store) == []


@pytest.mark.parametrize("flag", ["--api-port", "--flower-port"])
def test_a_taken_port_is_named_before_anything_starts(flag, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MOORAGE_HOME", str(tmp_path))
    monkeypatch.setattr("moorage.config.logs.set_up_logging", lambda: None)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        other = "--flower-port" if flag == "--api-port" else "--api-port"
        assert command(["up", other, "0", flag, str(port)]) == 2
    error = capsys.readouterr().err
    assert f"port {port}: it is in use" in error and flag in error
    assert not (tmp_path / "redis").exists()


@pytest.mark.parametrize(
    "configuration",
    [
        "tokens: [{name: ci, role: viewer, token_env: UNSET_SECRET}]",
        "slack: {bot_token_env: HOME, signing_secret_env: UNSET_SECRET}",
        "notifications: {webhooks: [{url: 'http://127.0.0.1:1', secret_env: UNSET_SECRET}]}",
    ],
)
def test_an_unset_secret_is_named_before_anything_starts(tmp_path, configuration):
    (tmp_path / "moorage.yaml").write_text(configuration)
    with Fleet(tmp_path, embedded=True, env={"MOORAGE_CONFIG": "moorage.yaml"}) as fleet:
        ended = fleet.run("up", "--api-port", 0, "--flower-port", 0)
    assert ended.code == 2 and "UNSET_SECRET is not set" in ended.err
    assert not (tmp_path / "home" / "redis").exists()


def test_a_child_that_cannot_start_is_reported_and_not_restarted():
    child = ChildProcess("The API", ["api", "--no-such-flag"], os.environ, grace_seconds=60)
    with pytest.raises(InvalidInput, match="The API could not start"):
        wait_for(child.check_started)
    child.finish()


def test_restarts_slow_down_while_a_child_keeps_dying_and_recover_afterwards():
    now = 0
    restarts = Restarts(lambda: now)
    allowed = []
    for now in (*range(100), 1000, 1001):
        if restarts.allow():
            allowed.append(now)
    assert allowed == [0, 1, 3, 7, 15, 31, 61, 91, 1000, 1001]

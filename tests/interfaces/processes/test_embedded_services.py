import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from moorage.config.redis_checks import durability_warnings
from moorage.config.settings import Credentials, Settings
from moorage.errors import Unavailable
from moorage.interfaces.processes.daemon import Daemon
from moorage.interfaces.processes.private_redis import server
from moorage.ledger.connection import connect
from support.stand_in_processes import services


@pytest.fixture
def active(tmp_path):
    return tmp_path / "active"


@pytest.fixture
def settings(tmp_path_factory, active, monkeypatch):
    monkeypatch.setenv("RUN_IS_ACTIVE_FILE", str(active))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
    settings = Settings(home=tmp_path_factory.mktemp("home"))
    yield settings
    active.unlink(missing_ok=True)
    wait_until(lambda: not alive(settings))


def alive(settings):
    """The id of each process that is running, by name."""
    found = {}
    for lock in settings.home.glob("run/*.lock"):
        with closing(Daemon(lock, lock, 0)) as daemon:
            while daemon.running() and not lock.read_text():
                time.sleep(0.01)
            if daemon.running():
                found[lock.stem] = int(lock.read_text().split()[0])
    return found


def kinds(settings):
    return sorted(name.partition("-")[0] for name in alive(settings))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def command(settings):
    code = "from support.stand_in_processes import run_command; run_command()"
    return subprocess.Popen(
        [sys.executable, "-P", "-c", code],
        env=settings.to_env(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A test runner in the background ignores Ctrl-C, and its children would too.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


@contextmanager
def started_command(settings):
    with command(settings) as process:
        yield process, process.stdout.readline().strip()


@pytest.mark.parametrize("folder", ["", "deep" * 40, "my #1 home?"])
def test_data_outlives_the_private_redis_wherever_the_home_is(settings, active, folder):
    settings = replace(settings, home=settings.home / folder)
    active.touch()  # an unfinished run keeps nothing running without --detach
    with services(settings) as first:
        connect(first.url).set("key", "kept")
        assert durability_warnings(connect(first.url)) == []
        assert connect(first.url).config_get("port") == {"port": "0"}
        assert (settings.home / "run").stat().st_mode & 0o777 == 0o700
        wait_until(lambda: first.url in first.worker_log.read_text())
    assert not alive(settings)
    with services(settings, worker=False) as second:
        assert connect(second.url).get("key") == "kept"
        assert kinds(settings) == ["keeper", "redis"]


def test_a_shared_redis_starts_nothing(settings):
    with services(replace(settings, redis_url="redis://shared.invalid")) as shared:
        shared.detach()
        shared.check()
    assert shared.url == "redis://shared.invalid"
    assert not list(settings.home.iterdir())


def test_commands_started_together_share_everything_until_the_last_leaves(settings):
    with command(settings) as one, command(settings) as two:
        assert one.stdout.readline() == two.stdout.readline()
        before = alive(settings)
        assert kinds(settings) == ["keeper", "redis", "worker"]
        with services(settings, worker=False):
            one.communicate()
            two.communicate()
            assert alive(settings) == before
    assert not alive(settings)


@pytest.mark.parametrize(
    "difference",
    [
        {"read_only": True},
        {"time_scale": 0.5},
        {"credentials": Credentials("other")},
        {"endpoints": {"iks": "http://other.invalid"}},
    ],
    ids=lambda difference: next(iter(difference)),
)
def test_a_command_with_other_settings_gets_a_worker_of_its_own(settings, difference):
    with services(settings):
        before = alive(settings)
        with services(replace(settings, **difference)):
            assert kinds(settings) == ["keeper", "redis", "worker", "worker"]
        assert alive(settings) == before


def test_after_detach_they_stay_until_no_run_is_active(settings, active):
    active.touch()
    with services(settings) as detached:
        detached.detach()
        before = alive(settings)
    with services(settings):
        pass
    assert alive(settings) == before
    active.unlink()
    wait_until(lambda: not alive(settings))


def test_deleting_the_home_stops_detached_processes(settings, active):
    active.touch()
    with services(settings) as detached:
        detached.detach()
    daemons = [Daemon(lock, lock, 0) for lock in settings.home.glob("run/*.lock")]
    wait_until(lambda: "watching" in (settings.home / "logs" / "keeper.log").read_text())
    shutil.rmtree(settings.home)
    wait_until(lambda: not any(daemon.running() for daemon in daemons))


@pytest.mark.parametrize(
    "victims", [(), ("keeper",), ("redis",), ("worker",), ("keeper", "redis", "worker")], ids=str
)
def test_the_next_command_just_works_after_kill_9(settings, victims):
    with started_command(settings) as (process, url):
        connect(url).set("key", "kept")
        doomed = {pid for name, pid in alive(settings).items() if name.startswith(victims)}
        for pid in (*doomed, process.pid):
            os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not doomed & set(alive(settings).values()))
    with services(settings) as again:
        again.check()
        assert connect(again.url).get("key") == "kept"
        assert kinds(settings) == ["keeper", "redis", "worker"]
    assert not alive(settings)


def test_a_killed_command_leaves_nothing_running(settings):
    with started_command(settings) as (process, _):
        assert alive(settings)
        process.kill()
    wait_until(lambda: not alive(settings))


def test_ctrl_c_reaches_the_command_but_not_redis(settings):
    with started_command(settings) as (process, _):
        os.killpg(process.pid, signal.SIGINT)
        assert process.stdout.read() == "Redis answers: True\n"
    assert not alive(settings)


def test_a_worker_that_dies_is_noticed_with_its_last_words(settings):
    with services(settings, command=["/bin/sh", "-c", "echo out of cheese"]) as started:
        wait_until(lambda: "worker" not in kinds(settings))
        with pytest.raises(Unavailable, match=r"(?s)worker has stopped.*out of cheese"):
            started.check()


def test_a_worker_that_will_not_stop_is_killed(settings):
    stubborn = ["/bin/sh", "-c", "trap '' TERM; echo ready; sleep 600"]
    with services(settings, command=stubborn) as started:
        wait_until(started.worker_log.read_text)
    assert not alive(settings)


def test_a_redis_that_cannot_start_says_why(settings, tmp_path, monkeypatch):
    broken = tmp_path / "redis-server"
    broken.write_text("#!/bin/sh\necho bad file format\n")
    broken.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with pytest.raises(Unavailable, match="bad file format"), services(settings):
        pass
    assert not alive(settings)


def test_a_home_that_is_a_file_is_named(settings, active):
    active.touch()
    with pytest.raises(Unavailable, match="MOORAGE_HOME"), services(replace(settings, home=active)):
        pass


def test_a_server_is_fetched_once_and_offline_the_install_command_is_named(tmp_path, monkeypatch):
    def fetch(prefix):
        (prefix / "bin").mkdir(parents=True)
        (prefix / "bin" / "valkey-server").touch()
        if len(said) == 1:
            raise RuntimeError("the network went away")

    said = []
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(server.platformdirs, "user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.setattr(server, "_fetch", fetch)
    with pytest.raises(Unavailable, match=r"(apt|brew) install"):
        server.find_server(said.append)
    assert server.find_server(said.append) == server.find_server(said.append)
    assert len(said) == 2

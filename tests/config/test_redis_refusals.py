"""A Redis that cannot serve Moorage, now or at all, gives an error that says what to do."""

import socket
from contextlib import closing

import pytest

from moorage import Moorage, Unavailable
from moorage.config.settings import Settings
from moorage.interfaces.processes.private_redis import server as programs
from moorage.ledger.connection import connect
from moorage.ledger.store import Store
from moorage.service.runs.run_service import RunService
from support.redis_server import RedisServer, wait_for


@pytest.fixture
def server():
    with RedisServer() as server:
        yield server


def write(client):
    Store(client).take_slot("any", 10**6, 1)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


@pytest.mark.parametrize(
    ("commands", "advice"),
    [
        (["CONFIG SET min-replicas-to-write 1"], "min-replicas-to-write"),
        (["CONFIG SET maxmemory 1"], "maxmemory"),
        (["ACL SETUSER default -evalsha"], "Give it the ACL"),
        (["ACL SETUSER default -lpush"], "Give it the ACL"),
        (["ACL SETUSER default resetkeys"], "Give it the ACL"),
        (["REPLICAOF 127.0.0.1 PORT"], "at the primary"),
        (["CONFIG SET replica-serve-stale-data no", "REPLICAOF 127.0.0.1 PORT"], "at the primary"),
    ],
)
def test_a_refusal_is_explained(server, commands, advice):
    with socket.create_server(("127.0.0.1", 0)) as silent_primary:
        for command in commands:
            words = command.replace("PORT", str(silent_primary.getsockname()[1])).split()
            server.client.execute_command(*words)
        with pytest.raises(Unavailable, match=advice):
            write(server.client)


def test_a_long_script_is_explained(server):
    server.client.config_set("lua-time-limit", 1)
    server.client.connection_pool.get_connection().send_command("EVAL", "while true do end", 0)
    with pytest.raises(Unavailable, match="busy with a script"):
        wait_for(lambda: write(server.client))


def test_loading_is_not_mistaken_for_an_outage(server):
    server.client.mset({f"key-{number}": "x" * 2000 for number in range(2000)})
    server.client.save()
    server.kill()
    server.options += ["--key-load-delay", "50000", "--rdbcompression", "no"]
    server.options += ["--loading-process-events-interval-bytes", "1024"]
    server._answers = lambda: (server.folder / "redis.sock").exists()
    (server.folder / "redis.sock").unlink()
    server.start()

    def loading():
        with pytest.raises(Unavailable) as refusal:
            write(server.client)
        return "cannot be reached" not in str(refusal.value) and str(refusal.value)

    assert "still loading" in wait_for(loading, seconds=30)


def test_a_database_that_does_not_exist_is_explained(server):
    with pytest.raises(Unavailable, match="no such database"):
        Moorage(f"{server.url}?db=99")


@pytest.mark.parametrize("database", [0, 1])
def test_redis_cluster_is_refused_at_the_start(database):
    options = ["--cluster-enabled", "yes", "--bind", "127.0.0.1"]
    options += ["--port", free_port(), "--cluster-port", free_port()]
    with RedisServer(*options) as server, pytest.raises(Unavailable, match="cluster mode"):
        Moorage(f"{server.url}?db={database}")


def test_a_redis_before_6_2_is_refused_at_the_start(server, monkeypatch):
    def start_on(version):
        with closing(connect(server.url)) as client:
            monkeypatch.setattr(client, "info", lambda _: {"redis_version": version})
            RunService.on(Store(client), Settings.from_env({}))

    start_on("6.2.0")
    start_on("10.0.1")
    with pytest.raises(Unavailable, match=r"version 6\.0\.16, and Moorage needs 6\.2"):
        start_on("6.0.16")


def test_a_user_who_may_not_ask_for_the_version_can_start(server):
    server.client.execute_command("ACL", "SETUSER", "default", "-info")
    assert Moorage(server.url).runs() == []


@pytest.mark.parametrize(("version", "chosen"), [("6.0.16", "valkey"), ("6.2.0", "redis")])
def test_an_old_server_on_the_path_is_passed_over(tmp_path, monkeypatch, version, chosen):
    for name, number in {"redis": version, "valkey": "8.0.1"}.items():
        program = tmp_path / f"{name}-server"
        program.write_text(f"#!/bin/sh\necho 'Server v={number} sha=00000000:0'\n")
        program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert programs.find_server() == str(tmp_path / f"{chosen}-server")

"""Independent operations on one worker: Moorage and its peers, each with its own store."""

import os
import shutil
import socket
import subprocess
import sys

from rig import HERE, Ours, Rig, cpu_seconds, free_port, widgets

from moorage.config.redis_url import broker_url
from support.redis_server import RedisServer, wait_for


def moorage(count):
    with Ours() as rig:
        return _per_operation(rig, count, **rig.timed([widgets("w", count)]))


def dbos(count):
    with Rig() as rig:
        data, port = rig.folder / "postgres", free_port()
        # Postgres refuses to run as root.
        user = {"user": "nobody"} if os.geteuid() == 0 else {}
        rig.folder.chmod(0o777)
        rig.spawn(_program("initdb"), "-U", "postgres", data, **user).wait()
        server = rig.spawn(_program("postgres"), "-D", data, "-p", port, "-k", data, **user)
        ready = [_program("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port)]
        wait_for(lambda: subprocess.run(ready).returncode == 0, "Postgres")
        return _peer(rig, "on_dbos", count, server, f"postgresql://postgres@127.0.0.1:{port}/dbos")


def temporal(count):
    with Rig() as rig:
        port = free_port()
        options = (
            "--headless",
            "--ip",
            "127.0.0.1",
            "--port",
            port,
            "--db-filename",
            "temporal.db",
        )
        server = rig.spawn(_program("temporal"), "server", "start-dev", *options)
        wait_for(lambda: _listens(port), "Temporal")
        return _peer(rig, "on_temporal", count, server, f"127.0.0.1:{port}")


def plain_celery(count):
    with Rig() as rig, RedisServer(durable=True) as redis:
        return _peer(rig, "on_celery", count, redis.process, broker_url(redis.url))


def no_engine(count):
    with Rig() as rig:
        return _peer(rig, "no_engine", count, None, "")


CONTENDERS = {
    "Moorage": moorage,
    "DBOS on Postgres": dbos,
    "Temporal": temporal,
    "Plain Celery": plain_celery,
    "No engine": no_engine,
}


def _peer(rig, script, count, store, store_url):
    env = {"STUB_URL": rig.url, "STORE_URL": store_url}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    worker = rig.spawn(sys.executable, HERE / "peers" / f"{script}.py", env=env, **pipes)
    stores = [store] if store else []

    def said(word):
        line = next((line for line in worker.stdout if line.startswith(word)), None)
        assert line, (rig.folder / "log").read_text()
        return line.split()

    said("ready")
    before = cpu_seconds(worker), cpu_seconds(*stores)
    print(count, file=worker.stdin, flush=True)
    seconds = float(said("done")[1])
    spent = cpu_seconds(worker) - before[0], cpu_seconds(*stores) - before[1]
    return _per_operation(rig, count, seconds, *spent)


def _per_operation(rig, count, seconds, worker_cpu, store_cpu):
    calls = rig.calls()
    assert calls["verify"] >= count and calls["poll"] >= 3 * count, calls
    return {
        "operations a second": count / seconds,
        "worker CPU ms each": 1000 * worker_cpu / count,
        "store CPU ms each": 1000 * store_cpu / count,
        "calls each": sum(calls.values()) / calls["create"],
    }


def _program(name):
    found = shutil.which(name)
    if not found:
        sys.exit(f"{name} is not on PATH. See docs/performance.md for how to install the peers.")
    return found


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0

"""Independent operations on one worker: Moorage and its peers, each with its own store."""

import subprocess
import sys

from rig import HERE, Ours, Rig, cpu_seconds, widgets
from stores import start_postgres, start_temporal

from moorage.config.redis_url import broker_url
from support.redis_server import RedisServer


def moorage(count):
    with Ours() as rig:
        return _per_operation(rig, count, **rig.timed([widgets("w", count)]))


def dbos(count):
    with Rig() as rig:
        return _peer(rig, "on_dbos", count, *start_postgres(rig))


def temporal(count):
    with Rig() as rig:
        return _peer(rig, "on_temporal", count, *start_temporal(rig))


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

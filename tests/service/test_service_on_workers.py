"""Schedules, `send_task`, notifications and backups on real workers."""

import re
import socket
import threading
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml
from celery import Celery

from moorage.config.redis_url import broker_url
from moorage.config.settings import Settings
from moorage.ledger import reading
from moorage.ledger.connection import connect
from moorage.ledger.keys import key
from moorage.ledger.store import Store
from moorage.service.moorage import Moorage
from moorage.service.runs.run_service import RunService
from support.fleet import Fleet
from support.iks_stacks import classic_pool
from support.notified import SECRET, URL_TOKEN, Receiver, write_configuration
from support.redis_server import RedisServer, wait_for
from support.scripted_http import self_signed

GROW = {"action": "resize-pool", "params": {"cluster": "shop", "pool": "default", "size": 2}}
STACK = {"stack": "shop", "resources": {"edge": classic_pool()}}


def configure(fleet, **sections):
    fleet.sim.seed_cluster("shop", size=1)
    fleet.env["MOORAGE_CONFIG"] = str(write_configuration(fleet.folder, **sections))


def a_minute_ago(now):
    """A cron expression whose only slot this year has just fallen."""
    moment = datetime.fromtimestamp(now - 60, UTC)
    return f"{moment.minute} {moment.hour} {moment.day} {moment.month} *"


def test_three_workers_fire_a_slot_once_and_tell_of_it_once(fleet, receiver):
    schedule = {"name": "grow", "cron": a_minute_ago(fleet.store.now()), **GROW}
    configure(fleet, schedules=[schedule], notifications={"webhooks": [receiver.webhook]})
    for _ in range(3):
        fleet.spawn("worker")

    def signed_in():
        return [w.lane for w in reading.live_workers(fleet.store) if not w.lane.endswith("/")]

    wait_for(lambda: len(signed_in()) == 3, "three workers")
    state = key("schedule", signed_in()[0], "grow")
    wait_for(lambda: fleet.redis.client.exists(state))
    fleet.redis.client.hset(state, "handled_to", fleet.store.now() - 180)

    run = fleet.finish(wait_for(fleet.moorage.runs, "the slot's run")[0])
    wait_for(receiver.types, "the webhook")
    [shown], table = fleet.run("schedules", "--json").json, fleet.run("schedules").out

    assert (run.state, run.requested_via) == ("succeeded", "schedule")
    assert len(fleet.moorage.runs()) == 1
    assert [(slot["run"], slot["state"]) for slot in shown["history"]] == [(run.id, "succeeded")]
    assert shown["next"] > shown["last"]["at"]
    assert f"run {run.id}" in table
    assert receiver.types() == ["run.succeeded"]


def test_another_celery_application_starts_runs_while_a_webhook_hangs(fleet, receiver):
    hanging, release = fleet.enter_context(Receiver()), threading.Event()
    fleet.callback(release.set)
    hanging.answer(lambda _: (release.wait(), (500, ""))[1])
    configure(fleet, notifications={"webhooks": [hanging.webhook, receiver.webhook]})
    (fleet.folder / "shop.yaml").write_text(yaml.safe_dump(STACK))
    app = fleet.enter_context(Celery("theirs", broker=broker_url(fleet.redis.url)))

    def send(**kwargs):
        told = len(receiver.received)
        app.send_task("moorage.start", kwargs=kwargs, queue="moorage")
        return lambda: wait_for(lambda: receiver.payloads()[told:], "a notification")[0]

    apply = {"action": "apply", "params": {"stack": STACK}, "idempotency_key": "deploy-1"}
    outcome = send(**apply)  # before there is a worker
    worker = fleet.worker()
    assert outcome()["type"] == "run.succeeded"
    send(**apply)
    assert send(**GROW)()["data"]["requested_via"] == "celery"

    for request, reason in [
        (GROW | {"idempotency_key": "deploy-1"}, "different request"),
        ({"action": "apply", "params": {"stack": "shop.yaml"}}, "not a name or a path"),
        ({"action": "apply", "params": {"file": "shop.yaml"}}, "file"),
        ({"acton": "apply"}, "action"),
    ]:
        refusal = send(**request)()
        assert refusal["type"] == "request.refused"
        assert reason in refusal["data"]["detail"]
    assert [run.state for run in fleet.moorage.runs()] == ["succeeded"] * 2
    log = worker.log.read_text()
    assert not any(text in log for text in (SECRET[6:], URL_TOKEN, "Traceback"))

    fleet.worker(env={"MOORAGE_READ_ONLY": "1"})
    assert "several clouds" in send(**GROW)()["data"]["detail"]


@pytest.mark.parametrize(("query", "database"), [("", 0), ("?db=3", 3)])
def test_the_documented_sender_reaches_a_socket(monkeypatch, query, database):
    page = (Path(__file__).parents[2] / "docs/schedules.md").read_text()
    [snippet] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    with RedisServer() as server:
        assert server.url.startswith("unix://")
        url = server.url.partition("?")[0] + query
        monkeypatch.setenv("MOORAGE_REDIS_URL", url)
        exec(snippet, names := {})
        names["app"].close()

        assert list(server.client.info("keyspace")) == [f"db{database}"]
        with connect(url) as client:
            assert client.llen("moorage") == 1


def test_the_private_redis_is_backed_up_and_its_worker_fires_no_schedule(tmp_path):
    with Fleet(tmp_path, embedded=True) as fleet:
        configure(fleet, schedules=[{"name": "grow", "cron": "* * * * *", **GROW}])
        (tmp_path / "shop.yaml").write_text(yaml.safe_dump(STACK))
        assert fleet.run("apply", "shop.yaml", "--yes").code == 0

        assert fleet.run("schedules", "--json").json[0]["account"] is None
        taken = fleet.run("backup", "ledger.backup", "--json").json
        refused = fleet.run("restore", "ledger.backup")
        fleet.env["MOORAGE_HOME"] = str(tmp_path / "elsewhere")
        restored = fleet.run("restore", "ledger.backup")

        assert (taken["runs"], taken["resources"]) == (1, 2)
        assert (refused.code, "--replace" in refused.err) == (2, True)
        assert "Restored 1 run and 2 owned resources" in restored.out
        assert [each["stack"] for each in fleet.run("stacks", "--json").json] == ["shop"]


@pytest.mark.parametrize("tls", [False, True], ids=["password", "tls"])
def test_a_worker_and_a_backup_work_on_a_protected_redis(fleet, tls):
    with closing(socket.create_server(("127.0.0.1", 0))) as probe:
        port = str(probe.getsockname()[1])
    options = ["--bind", "127.0.0.1", "--port", port]
    url = f"redis://:p%40ss%2Fword@127.0.0.1:{port}/2"
    if tls:
        certificate, private = self_signed(fleet.folder, "redis")
        options[2:3] = ["--tls-cert-file", certificate, "--tls-key-file", private, "--tls-port"]
        options += ["--tls-auth-clients", "no"]
        url = f"{url.replace('redis:', 'rediss:')}?ssl_ca_certs={certificate}"
    fleet.enter_context(RedisServer(*options)).client.config_set("requirepass", "p@ss/word")
    fleet.env["MOORAGE_REDIS_URL"] = url
    fleet.store = Store(fleet.enter_context(connect(url)))
    fleet.moorage = Moorage._around(RunService.on(fleet.store, Settings.from_env(fleet.env)))
    fleet.sim.seed_cluster("shop", size=1)
    fleet.worker()

    run = fleet.finish(fleet.moorage.act(GROW["action"], GROW["params"]))
    wrong = url.partition("?")[0] if tls else url.replace("p%40ss", "wrong")
    refused = fleet.run("backup", "ledger.backup", env={"MOORAGE_REDIS_URL": wrong})

    assert run.state == "succeeded"
    assert fleet.run("backup", "ledger.backup", "--json").json["runs"] == 1
    assert (refused.code, ("certificate" if tls else "password") in refused.err) == (1, True)
    assert not any(
        "ss%2Fword" in log.read_text() or "ss/word" in log.read_text() for log in fleet.logs
    )

"""Real workers, a real API and the command line, when an account has lost its worker."""

import signal

import pytest

from moorage.config.settings import Settings
from moorage.ledger import reading
from moorage.ledger.keys import key
from moorage.simulator.iam import ACCOUNT
from support import api
from support.notified import SECRET, Receiver
from support.redis_server import wait_for

PROD, PROD_KEY = "e" * 32, "the-key-of-prod-0123"
GROW = {"cluster": "shop", "pool": "default", "size": 2}


@pytest.fixture
def receiver(fleet):
    receiver = fleet.enter_context(Receiver())
    fleet.sim.add_key(PROD_KEY, PROD)
    fleet.sim.seed_cluster("shop", size=1, account=PROD)
    accounts = {"dev": {"id": ACCOUNT}, "prod": {"id": PROD, "key_env": "PROD_KEY"}}
    hooks = {"webhooks": [receiver.webhook]}
    path = api.write_configuration(fleet.folder, accounts=accounts, notifications=hooks)
    fleet.env |= api.ENVIRONMENT | {"MOORAGE_CONFIG": str(path), "HOOK_SECRET": SECRET}
    return receiver


def doctor(fleet, **env):
    finished = fleet.run("doctor", "--json", env=env)
    checks = finished.json["checks"]
    return finished.code, {each["check"]: f"{each['status']}: {each['detail']}" for each in checks}


def strand(fleet):
    """A run for prod, which has been seen without a worker for an hour."""
    run = fleet.moorage.act("resize-pool", GROW, account=PROD)
    noted = key("stranded", Settings.from_env(fleet.env).cloud_id)
    wait_for(lambda: fleet.redis.client.hexists(noted, run.id), "the run to be noticed")
    fleet.redis.client.hset(noted, run.id, repr(fleet.store.now() - 3600))
    return run


def test_another_account_s_worker_tells_of_a_stranded_run(fleet, receiver):
    fleet.worker()
    run = strand(fleet)
    [notice] = wait_for(receiver.payloads, "the notice")
    _, client = api.spawn_api(fleet)

    assert (notice["type"], notice["data"]["account"]) == ("run.stranded", "prod")
    assert "account prod" in fleet.run("show", run.id).err
    assert fleet.run("show", run.id, "--json").json["detail"].startswith("stranded: ")
    assert "stranded" in fleet.run("runs", "--account", "prod").out
    assert fleet.run("runs", "--account", "dev", "--json").json == []
    unready = api.problem(client.get("/readyz"), 503)
    assert "stranded" in unready and not any(name in unready for name in ("prod", PROD, run.id))
    code, checks = doctor(fleet, PROD_KEY=fleet.env["IBMCLOUD_API_KEY"])
    assert (code, checks["workers"][:2], checks["account dev"][:2]) == (1, "ok", "ok")
    assert checks["runs"].startswith(f"problem: Stranded: {run.id}")
    assert checks["account prod"].startswith("problem: PROD_KEY holds a key of account")
    assert doctor(fleet)[1]["account prod"].startswith("problem: No worker serves it")

    fleet.worker(env={"PROD_KEY": PROD_KEY})
    assert fleet.finish(run).state == "succeeded"
    wait_for(lambda: client.get("/readyz").status_code == 200, "readiness")
    code, checks = doctor(fleet, PROD_KEY=PROD_KEY)
    assert (code, checks["workers"]) == (0, "ok: 2 answered through the queue.")
    wait_for(lambda: "run.succeeded" in receiver.types(), "the ending")
    assert receiver.types() == ["run.stranded", "run.succeeded"]


def test_the_api_tells_of_it_when_no_worker_lives(fleet, receiver):
    process, client = api.spawn_api(fleet)
    run = strand(fleet)

    [notice] = wait_for(receiver.payloads, "the notice")
    assert (notice["type"], notice["data"]["id"]) == ("run.stranded", run.id)
    assert reading.live_workers(fleet.store) == []
    assert "stranded" in api.problem(client.get("/readyz"), 503)
    process.send_signal(signal.SIGTERM)
    process.wait(60)
    assert "Traceback" not in process.log.read_text()

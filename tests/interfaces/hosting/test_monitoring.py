import asyncio
import json
import re
import signal
from pathlib import Path

import httpx
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from moorage.config.settings import Settings
from moorage.errors import NO_KEY, ONLY_KEYLESS
from moorage.interfaces.api import probes
from moorage.interfaces.api.app import create_app
from moorage.interfaces.cli.entry import run as command
from moorage.ledger.leases import WorkerInfo
from moorage.ledger.store import Store
from moorage.service.admin.metrics import exposition
from moorage.service.configuration.loading import load_configuration
from moorage.simulator import Fault
from moorage.stacks.loader.loading import load_text
from support.fleet import Fleet
from support.hosting import POOL
from support.redis_server import RedisServer, wait_for

ALERTS = Path(__file__).parents[3] / "examples/service/alerts.yaml"


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """A worker that has finished one run."""
    with Fleet(tmp_path_factory.mktemp("monitoring"), time_scale=0.001) as fleet:
        fleet.sim.seed_cluster("shop")
        fleet.sim.add_faults(Fault("error_after_commit", route="iks.create_pool"))
        fleet.process = fleet.worker()
        fleet.finished = fleet.finish(fleet.moorage.apply(load_text(POOL)))
        yield fleet


class Api:
    def __init__(self, env):
        app = create_app(Settings.from_env(env), load_configuration(None))
        self.http = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://api")

    def get(self, path):
        return asyncio.run(self.http.get(path))


@pytest.fixture
def api(monkeypatch):
    monkeypatch.setattr(probes, "FRESH_SECONDS", 0)
    return Api


@pytest.fixture
def doctor(monkeypatch, capsys, tmp_path):
    def examine(env, *flags):
        monkeypatch.chdir(tmp_path)
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        code = command(["doctor", "--json", *flags])
        checks = json.loads(capsys.readouterr().out)["checks"]
        return code, {each["check"]: f"{each['status']}: {each['detail']}" for each in checks}

    return examine


def samples(text):
    return {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_metrics_agree_with_what_the_cloud_saw(busy, api):
    client = api(busy.env)

    def with_every_call():
        found = samples(client.get("/metrics").text)
        reads = sum(n for key, n in found.items() if key[2:] == ("GET", "iks"))
        return reads == busy.sim.count("iks.*", write=False) and found

    found = wait_for(with_every_call)
    assert found["moorage_cloud_calls_total", "500", "POST", "iks"] == 1
    assert found["moorage_adoptions_total",] == 1
    assert found["moorage_runs", "succeeded"] == 1
    assert found["moorage_workers", "ready"] == 1
    assert found["moorage_operation_duration_seconds_count", "ibm_container_worker_pool"] == 1
    assert found["moorage_operation_duration_seconds_sum", "ibm_container_worker_pool"] > 0
    rules = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
    used = {name for rule in rules for name in re.findall(r"moorage_\w+", rule["expr"])}
    assert used and used <= {key[0] for key in found}


def test_failures_and_durations_have_a_series_before_their_first_count(world):
    found = samples(exposition(world.store).decode())

    assert found["moorage_cloud_calls_total", "500", "POST", "iks"] == 0
    assert found["moorage_operation_duration_seconds_count", "ibm_container_worker_pool"] == 0


@pytest.mark.parametrize(
    ("problem", "needs_key", "state"),
    [
        (ONLY_KEYLESS, True, "ready"),
        (f"Signing in: {NO_KEY}", False, "ready"),
        (f"Signing in: {NO_KEY}", True, "cannot_sign_in"),
        ("IAM rejects the key", False, "cannot_sign_in"),
    ],
)
def test_a_worker_without_a_key_is_ready_unless_one_is_needed(
    world, tmp_path, monkeypatch, problem, needs_key, state
):
    accounts = {"accounts": {"dev": {"id": "0a1b2c"}}} if needs_key else {}
    (path := tmp_path / "moorage.yaml").write_text(yaml.safe_dump(accounts))
    worker = WorkerInfo("w", "lane", "queue", "cloud", problem)
    monkeypatch.setattr("moorage.ledger.reading.live_workers", lambda _: [worker])

    text = exposition(world.store, Settings.from_env({"MOORAGE_CONFIG": str(path)})).decode()

    assert samples(text)["moorage_workers", state] == 1


def test_lag_rises_with_no_worker_and_a_scrape_costs_the_same_for_many_runs(fleet):
    def commands_of_a_scrape():
        fleet.redis.client.config_resetstat()
        exposition(fleet.store)
        return fleet.redis.client.info("stats")["total_commands_processed"]

    def start(number):
        fleet.moorage.apply(load_text(POOL.replace("stack: shop", f"stack: s{number}")))

    start(0)
    for_one = commands_of_a_scrape()
    for number in range(1, 30):
        start(number)
    assert commands_of_a_scrape() == for_one
    later = Store(fleet.redis.client, lambda: fleet.store.now() + 600)
    found = samples(exposition(later).decode())
    assert found["moorage_timer_lag_seconds",] >= 600
    assert found["moorage_runs", "planning"] == 30


def test_readiness_needs_an_answer_and_not_only_a_heartbeat(busy, api, monkeypatch):
    client = api(busy.env)
    assert client.get("/readyz").status_code == 200
    monkeypatch.setattr("moorage.tasks.ping.PATIENCE_SECONDS", 0.3)
    busy.process.send_signal(signal.SIGSTOP)
    try:
        answer = client.get("/readyz")
    finally:
        busy.process.send_signal(signal.SIGCONT)
    assert answer.status_code == 503 and "No worker answered" in answer.text


def test_a_worker_for_another_cloud_does_not_make_the_api_ready(busy, api):
    answer = api(busy.env | {"MOORAGE_READ_ONLY": "1"}).get("/readyz")
    assert answer.status_code == 503 and "No worker serves" in answer.text


def test_without_redis_the_api_is_alive_but_not_ready(fleet, api):
    client = api(fleet.env)
    fleet.redis.kill()
    assert client.get("/healthz").status_code == 200
    for path in ("/readyz", "/metrics"):
        answer = client.get(path)
        assert answer.status_code == 503 and "redis.sock" not in answer.text


def test_a_worker_logs_json_with_run_and_operation(busy):
    entries = [json.loads(line) for line in busy.process.log.read_text().splitlines()]
    ids = {(entry["run"], entry["operation"]) for entry in entries if "run" in entry}
    assert ids == {(busy.finished.id, number) for number in ("plan", "0", "1")}


def test_the_api_logs_a_request_with_its_run_and_without_its_query(busy, api, caplog):
    with caplog.at_level("INFO", "moorage.api"):
        api(busy.env).get(f"/v1/runs/{busy.finished.id}?token=misplaced")
    [record] = [each for each in caplog.records if each.name == "moorage.api"]
    assert (record.run, record.status) == (busy.finished.id, 401)
    assert "misplaced" not in str(vars(record))


def test_doctor_passes_a_sound_service_and_writes_nothing(busy, doctor):
    writes = busy.sim.count("iks.*", write=True)
    code, checks = doctor(busy.env)
    assert code == 0 and all(text.startswith("ok") for text in checks.values()), checks
    assert {"persistence", "eviction", "workers", "credentials", "vpc endpoint"} <= set(checks)
    assert busy.sim.count("iks.*", write=True) == writes


def test_doctor_can_check_only_this_hosts_worker(busy, doctor, monkeypatch):
    assert doctor(busy.env, "--own-worker")[0] == 0
    monkeypatch.setattr("socket.gethostname", lambda: "elsewhere")
    assert doctor(busy.env, "--own-worker")[0] == 1


def test_doctor_names_every_problem_at_once(busy, doctor, tmp_path):
    (tmp_path / "moorage.yaml").write_text("tokns: []")
    with RedisServer("--maxmemory-policy", "allkeys-lru") as weak:
        wrong = {"IBMCLOUD_API_KEY": "wrong-key-0123", "MOORAGE_CONFIG": "moorage.yaml"}
        code, checks = doctor(busy.env | wrong | {"MOORAGE_REDIS_URL": weak.url})
    assert code == 1
    for check, advice in {
        "configuration": "tokens",
        "persistence": "appendonly yes",
        "eviction": "noeviction",
        "workers": "moorage worker",
        "credentials": "IBMCLOUD_API_KEY",
    }.items():
        assert checks[check].startswith("problem") and advice in checks[check]
    assert "wrong-key-0123" not in str(checks)


def test_doctor_still_checks_the_cloud_when_redis_is_down(fleet, doctor):
    fleet.redis.kill()
    fleet.sim.add_faults(Fault("forbidden", route="vpc.*"))
    code, checks = doctor(fleet.env | {"IBMCLOUD_CS_API_ENDPOINT": f"{fleet.server.url}/globl"})
    assert code == 1 and checks["redis"].startswith("problem")
    assert checks["iks endpoint"].startswith("problem")
    assert checks["vpc endpoint"].startswith("warning")

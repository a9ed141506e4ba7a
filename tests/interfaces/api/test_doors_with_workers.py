"""`moorage api`, a Celery worker and Redis as real processes."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from support.api import (
    ENVIRONMENT,
    applying,
    bearer,
    pool_stack,
    problem,
    resize,
    slack_id,
    spawn_api,
    write_configuration,
)
from support.fleet import Fleet
from support.iks_stacks import names
from support.redis_server import wait_for
from support.slack_standin import SlackStandIn, signed


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    with SlackStandIn() as slack:
        path = write_configuration(
            folder,
            {"api_url": slack.api_url, "signing_secret_env": "SLACK_SIGNING_SECRET"},
            approvals={"required_for": ["delete"]},
        )
        with Fleet(folder, env=ENVIRONMENT | {"MOORAGE_CONFIG": str(path)}) as fleet:
            fleet.slack = slack
            fleet.spawn("worker")
            _, fleet.api = spawn_api(fleet)
            yield fleet


def last_event(api, run_id):
    with api.stream("GET", f"/v1/runs/{run_id}/events", headers=bearer("dashboard")) as answer:
        return [json.loads(line[6:]) for line in answer.iter_lines() if line[:6] == "data: "][-1]


def test_http_plans_applies_and_destroys_with_approval(service):
    api, stack = service.api, pool_stack(cluster="by-http")
    service.sim.seed_cluster("by-http")

    plan = api.ask("ana", "/plans", applying(stack), params={"wait": 60}).json()
    applied = api.start("ana", applying(stack) | {"plan_hash": plan["hash"]})
    assert last_event(api, applied)["type"] == "run.succeeded"
    destroying = api.start("ana", applying(stack, "destroy"))
    assert last_event(api, destroying)["type"] == "run.awaiting_approval"
    problem(api.ask("ana", f"/runs/{destroying}/approve"), 403)
    assert "edge" in names(service, "pool")
    api.ask("ben", f"/runs/{destroying}/approve")

    assert last_event(api, destroying)["type"] == "run.succeeded"
    assert "edge" not in names(service, "pool")


def test_fifty_simultaneous_posts_with_one_key_make_one_run(service):
    cluster, together = service.sim.seed_cluster("crowded"), Barrier(50)
    writes = service.sim.count("iks.*", write=True)

    def post(_):
        together.wait()
        return service.api.start("jenkins", resize(cluster=cluster), key="build-1")

    with ThreadPoolExecutor(50) as pool:
        (run_id,) = set(pool.map(post, range(50)))

    assert last_event(service.api, run_id)["type"] == "run.succeeded"
    assert [run.id for run in service.moorage.runs(subject=cluster)] == [run_id]
    assert service.sim.count("iks.*", write=True) == writes + 1


def test_a_signed_slack_command_ends_in_one_message_that_says_so(service):
    cluster, slack = service.sim.seed_cluster("by-slack"), service.slack
    command = slack.command(slack_id("jenkins"), "resize-pool by-slack default 3")

    assert service.api.post("/slack/events", **signed(command)).status_code == 200

    wait_for(lambda: any("succeeded" in each["text"] for each in [*slack.messages.values()]))
    assert len(slack.messages) == 1
    assert service.sim.capacity(cluster).ready == 3


def test_an_open_stream_does_not_keep_the_api_from_stopping(tmp_path):
    path = write_configuration(tmp_path)
    with Fleet(tmp_path, env=ENVIRONMENT | {"MOORAGE_CONFIG": str(path)}) as fleet:
        process, api = spawn_api(fleet)
        run_id = api.start("ana", resize())

        with api.stream("GET", f"/v1/runs/{run_id}/events", headers=bearer("ana")):
            process.send_signal(signal.SIGTERM)
            assert process.wait(120) == 0
        assert "Traceback" not in process.log.read_text()


def test_no_token_reaches_a_log_or_redis(service):
    service.api.start("root", resize(cluster="absent"))
    kept = [*service.logs, *service.redis.folder.rglob("*.aof")]

    assert len(kept) > 2
    for path in kept:
        assert not [
            name for name, value in ENVIRONMENT.items() if value.encode() in path.read_bytes()
        ]

"""An `http_resource` on the service's connection, by the API, by chat and on a schedule."""

import json

import pytest

from moorage.interfaces.chat.commands import run_command
from moorage.service.access.permissions import GrantedService
from moorage.service.configuration.loading import load_configuration
from moorage.service.configuration.sections import Grant
from moorage.workflows.model.connections import Connections
from support.api import applying, finish, problem, serving, write_configuration
from support.http_runs import actions
from support.notified import Jobs
from support.widget_api import URL, widget

CONNECTIONS = {"widgets": {"url": URL, "headers": {"X-API-Key": "${secret.WIDGETS}"}}}
STACK = {
    "stack": "shop",
    "variables": {"size": 1},
    "resources": {"w": widget(body={"size": "${var.size}", "on": True, "code": "7"})},
}


@pytest.fixture
def configuration(world, api, tmp_path, monkeypatch):
    monkeypatch.setenv("MOORAGE_SECRET_WIDGETS", "key-of-widgets")
    (tmp_path / "shop.json").write_text(json.dumps(STACK))
    path = write_configuration(tmp_path, connections=CONNECTIONS, stacks={"shop": "shop.json"})
    world.connections = Connections(load_configuration(path).connections, False)
    world.restart(MOORAGE_CONFIG=str(path), IBMCLOUD_API_KEY="")
    return path


def made(api):
    assert {each.headers["x-api-key"] for each in api.requests} == {"key-of-widgets"}
    [only] = api.widgets.values()
    return json.dumps([only["size"], only["on"], only["code"]])


def test_by_the_api(world, api, configuration, redis_server):
    with serving(world, redis_server, configuration) as http:
        assert "connection" in problem(http.ask("jenkins", "/runs", applying(STACK)), 403)
        run = finish(world, http.start("root", applying(STACK, variables={"size": 2})))

        assert actions(run) == [("create", "w")] and made(api) == '[2, true, "7"]'
        assert http.read("root", f"/runs/{run.id}").json()["state"] == "succeeded"


def test_by_chat(world, api, configuration):
    grant = Grant(name="ana", role="operator", connections=["widgets"])
    ana = GrantedService(world.service, world.service.configuration, grant, "slack")

    run_command(ana, "apply shop size=3")

    [run] = world.moorage.runs()
    assert actions(world.finish(run)) and made(api) == '[3, true, "7"]'


def test_on_a_schedule(world, api, configuration, tmp_path):
    schedule = {"name": "s", "cron": "@hourly", "action": "apply", "params": {"file": "shop.json"}}
    jobs = Jobs(world, tmp_path, connections=CONNECTIONS, schedules=[schedule])
    jobs.tick()
    world.clock.sleep(3601)

    jobs.tick()

    [run] = world.moorage.runs()
    assert actions(world.finish(run)) and made(api) == '[1, true, "7"]'

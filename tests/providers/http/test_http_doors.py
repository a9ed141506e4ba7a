"""An `http_resource` on the service's connection, by the API, by chat and on a schedule."""

import json

import pytest

from moorage.errors import Forbidden
from moorage.interfaces.chat.commands import run_command
from moorage.interfaces.cli.render.plan_view import plan_lines
from moorage.service.access.permissions import GrantedService
from moorage.service.configuration.loading import load_configuration
from moorage.service.configuration.sections import Grant
from moorage.service.runs.starting import Start
from moorage.simulator import API_KEY
from moorage.workflows.model.connections import Connections
from support.api import applying, finish, problem, serving, write_configuration
from support.http_runs import actions, applied
from support.notified import Jobs
from support.sim_transport import SimulatorTransport
from support.widget_api import URL, widget
from support.world import load

CONNECTIONS = {"widgets": {"url": URL, "headers": {"X-API-Key": "${secret.WIDGETS}"}}}
STACK = {
    "stack": "shop",
    "variables": {"size": 1},
    "resources": {
        "w": widget(body={"size": "${var.size}", "on": True, "code": "7", "note": "n" * 40})
    },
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
    api.fallback = SimulatorTransport(world.sim)  # for the sign-in of `Jobs`
    world.restart(IBMCLOUD_API_KEY=API_KEY)
    schedule = {"name": "s", "cron": "@hourly", "action": "apply", "params": {"file": "shop.json"}}
    jobs = Jobs(world, tmp_path, connections=CONNECTIONS, schedules=[schedule])
    jobs.tick()
    world.clock.sleep(3601)

    jobs.tick()

    [run] = world.moorage.runs()
    assert actions(world.finish(run)) and made(api) == '[1, true, "7"]'


def test_a_plan_shows_the_field_that_changes(world, configuration):
    applied(world, STACK)

    shown = plan_lines(world.plan(STACK, {"size": "2"}).plan()).plain

    assert "~ update.body.size: 1 -> 2\n" in shown and "code" not in shown


@pytest.mark.parametrize("text", ["${secret.WIDGETS}", "${self.key}:${secret.WIDGETS}"])
def test_only_an_administrator_puts_a_secret_in_a_body(world, configuration, text):
    grant = Grant(name="ana", role="operator", connections=["widgets"])
    ana = GrantedService(world.service, world.service.configuration, grant, "api")
    stack = load(STACK | {"resources": {"w": widget(body={"note": text})}})

    with pytest.raises(Forbidden, match="secret"):
        ana.start_stack("apply", stack, Start())

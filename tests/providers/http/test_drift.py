"""What counts as a change to an object, and what is never kept of it."""

import json

import httpx
import pytest

from support.http_runs import actions, all_in, applied
from support.widget_api import lose_the_answer, stack_with, widget


def test_what_the_server_adds_rewrites_sorts_or_hides_is_no_drift(world, api):
    api.once("POST", lose_the_answer)
    body = {"colour": "red", "tags": ["b", "a"], "password": "x", "parts": [{"n": 1}]}
    stack = stack_with(w=widget(body=body))
    applied(world, stack)

    api.change(1, seen="today", parts=[{"n": 1, "serial": 7}])

    assert actions(world.apply(stack)) == [] and len(api.writes) == 1


@pytest.mark.parametrize(
    "change", [{"colour": "green"}, {"size": 9}, {"size": None}, {"tags": ["a"]}, {"on": 1}]
)
def test_a_change_by_someone_else_is_drift_and_is_undone(world, api, change):
    stack = stack_with(w=widget(body={"colour": "red", "size": 1, "tags": ["b", "a"], "on": True}))
    applied(world, stack)
    before = json.dumps([api.widgets[1][name] for name in change])
    api.change(1, **change)

    [operation] = world.plan(stack).operations
    applied(world, stack)

    assert [each.drift for each in operation.changes] == [True]
    assert json.dumps([api.widgets[1][name] for name in change]) == before
    assert actions(world.plan(stack)) == [] and len(api.writes) == 2


def test_one_that_was_deleted_is_made_again(world, api):
    applied(world, stack_with(w=widget()))
    api.remove(1)

    assert actions(world.apply(stack_with(w=widget()))) == [("create", "w")]


def test_without_update_it_is_current_and_an_edit_is_warned_of(world, api):
    applied(world, stack_with(w=widget(body={"size": 1}, update=None)))
    api.change(1, size=5)

    run = world.apply(stack_with(w=widget(body={"size": 2}, update=None)))

    assert actions(run) == [] and "changes nothing" in str(run.warnings)


@pytest.mark.parametrize("edit", [{"password": "new"}, {"colour": "Red"}, {"note": None}])
def test_an_edit_that_no_read_can_show_is_sent_once(world, api, edit):
    body = {"password": "old", "colour": "red", "note": "n"}
    applied(world, stack_with(w=widget(body=body)))
    stack = stack_with(w=widget(body=body | edit))

    applied(world, stack)

    [update] = (each for each in api.requests if each.method == "PUT")
    assert json.loads(update.content).items() >= edit.items()
    assert actions(world.apply(stack)) == [] and len(api.writes) == 2


def test_current_takes_the_place_of_comparing(world, api):
    update = {"patch": "/widgets/${self.id}", "body": {"size": 3}, "current": "size >= `3`"}
    stack = stack_with(w=widget(body={"size": 1}, update=update))

    applied(world, stack)
    api.change(1, size=8)
    assert actions(world.plan(stack)) == []
    api.change(1, size=2)
    applied(world, stack)

    assert api.writes[1:] == ["PATCH /v1/widgets/1"] * 2


def test_a_body_has_the_types_that_were_written(world, api):
    stack = """
stack: shop
connections: {widgets: {url: "http://widgets.test/v1"}}
variables: {size: 3, version: "1.30", flag: true}
resources:
  w:
    kind: http_resource
    connection: widgets
    find: {get: "/widgets/${self.key}"}
    create:
      post: /widgets
      body:
        name: ${self.key}
        values: [1, "1", 1.5, true, "true", no, null, 007, 2031-01-01, "", {}, []]
        filled: ["${var.size}", "${var.version}", "${var.flag}", "v${var.size}"]
"""
    applied(world, stack, {"size": "4"})

    values = [1, "1", 1.5, True, "true", "no", None, "007", "2031-01-01", "", {}, []]
    assert json.dumps(api.widgets[1]["values"]) == json.dumps(values)
    assert json.dumps(api.widgets[1]["filled"]) == json.dumps([4, "1.30", True, "v4"])


def test_no_secret_of_a_body_a_header_or_an_answer_is_stored_or_shown(
    world, api, monkeypatch, caplog
):
    caplog.set_level("DEBUG")
    monkeypatch.setenv("MOORAGE_SECRET_HOOK", "hunter-hook")
    monkeypatch.setenv("MOORAGE_SECRET_API", "hunter-api")

    def stack(size):
        body = {"hook": "${self.key}:${secret.HOOK}", "size": size}
        resource = widget(body=body, outputs={"whole": "@"})
        headers = {"X-Who": "${secret.API}"}
        return stack_with(connection={"headers": headers}, w=resource, outputs={"w": "${w.whole}"})

    runs = [applied(world, stack(1))]
    api.change(1, access_token="hunter-issued", nested=[{"clientSecret": "hunter-too"}])
    api.once("PUT", lambda request, _: httpx.Response(400, text=f"bad: {request.read()}"))
    runs += [world.plan(stack(2)), world.apply(stack(2)), applied(world, stack(2))]

    assert api.widgets[1]["hook"].endswith(":hunter-hook") and "bad: " in runs[2].error
    assert "hunter" not in all_in(world.store.redis) + str(runs) + caplog.text


def test_a_secret_that_the_worker_lacks_stops_the_plan(world, api):
    run = world.apply(stack_with(a=widget(), b=widget(body={"password": "${secret.UNSET}"})))

    assert "MOORAGE_SECRET_UNSET" in run.error and not api.writes

"""Server-sent events."""

import json
from contextlib import ExitStack

import pytest

from moorage import Unavailable
from moorage.interfaces.api import events as streaming
from moorage.service.runs.run_service import RunService
from support.api import bearer, finish, problem, resize
from support.redis_server import wait_for


def follow(api, run_id, after=None):
    headers = bearer("dashboard") | ({"Last-Event-ID": str(after)} if after else {})
    return api.stream("GET", f"/v1/runs/{run_id}/events", headers=headers)


def events(answer):
    for line in answer.iter_lines():
        if line.startswith("id: "):
            number = int(line[4:])
        elif line.startswith("data: "):
            event = json.loads(line[6:])
            assert event["id"] == number
            yield event


def test_a_stream_follows_the_run_and_closes_when_it_ends(api, world):
    run_id = api.start("jenkins", resize())

    with follow(api, run_id) as answer:
        stream = events(answer)
        first = next(stream)
        finish(world, run_id)
        seen = [first, *stream]

    assert answer.headers["content-type"].startswith("text/event-stream")
    assert seen == [event.model_dump(mode="json") for event in world.moorage.events(run_id)]
    assert seen[-1]["type"] == "run.succeeded"


@pytest.mark.parametrize("patience", [60, 0])
def test_a_stream_outlasts_a_failover_and_no_lasting_loss(api, world, monkeypatch, patience):
    run_id = api.start("jenkins", resize())
    refused = []

    def refuse(*_):
        refused.append(True)
        raise Unavailable("Redis cannot be reached.")

    monkeypatch.setattr(streaming, "_POLL_SECONDS", 0.02)
    monkeypatch.setattr(streaming, "REDIS_PATIENCE_SECONDS", patience)
    with follow(api, run_id) as answer:
        with monkeypatch.context() as outage:
            outage.setattr(RunService, "summary", refuse)
            wait_for(lambda: refused)
        finish(world, run_id)
        seen = [event["id"] for event in events(answer)]

    whole = [event.id for event in world.moorage.events(run_id)]
    assert seen == (whole if patience else whole[:1])


def test_a_stream_resumes_after_the_last_event_id(api, world):
    run_id = api.start("jenkins", resize())
    finish(world, run_id)
    last = len(world.moorage.events(run_id))

    with follow(api, run_id, after=2) as answer:
        assert [event["id"] for event in events(answer)] == list(range(3, last + 1))
    with follow(api, run_id, after=last) as answer:
        assert answer.status_code == 204


def test_more_streams_than_threads_hold_up_nothing_and_are_limited(serve):
    api = serve(api={"max_streams": 60})
    run_id = api.start("jenkins", resize())

    with ExitStack() as streams:
        assert {streams.enter_context(follow(api, run_id)).status_code for _ in range(60)} == {200}
        assert api.read("jenkins", f"/runs/{run_id}").status_code == 200
        assert "60" in problem(api.read("dashboard", f"/runs/{run_id}/events"), 429)

    api.ask("jenkins", f"/runs/{run_id}/cancel")
    wait_for(lambda: api.read("dashboard", f"/runs/{run_id}/events").status_code == 200)

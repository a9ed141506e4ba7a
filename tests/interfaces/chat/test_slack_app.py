"""The Slack app, against a stand-in for Slack."""

import json
import math
import threading
import time
from contextlib import contextmanager

import pytest
from slack_sdk import WebClient

from moorage.service.notifications.slack_messages import run_message, text_message
from moorage.service.notifications.slack_progress import ProgressMessages
from moorage.service.runs.run_service import RunService
from support.api import finish, problem, serving, slack_id, write_configuration
from support.redis_server import wait_for
from support.slack_standin import CHANNEL, buttons, signed

RESIZE = "resize-pool dev default 3"
BY_HTTP = {"signing_secret_env": "SLACK_SIGNING_SECRET"}


@pytest.fixture
def serve(world, redis_server, tmp_path, slack, sections):
    world.sim.seed_cluster("dev")

    @contextmanager
    def serve(**ways):
        path = write_configuration(tmp_path, {"api_url": slack.api_url, **ways}, **sections)
        with serving(world, redis_server, path) as api:
            yield api

    return serve


@pytest.fixture
def api(serve):
    with serve(**BY_HTTP) as api:
        yield api


def deliver(api, slack, payload):
    """What the person is told, with the acknowledgement or after it."""
    earlier = len(slack.responses)
    answer = api.post("/slack/events", **signed(payload))
    assert answer.status_code == 200
    if answer.content and answer.json()["text"] != "Working on it.":
        return answer.json()
    return wait_for(lambda: slack.responses[earlier:], "the answer")[0]


def say(api, slack, who, text):
    return deliver(api, slack, slack.command(slack_id(who), text))


def message_saying(slack, words):
    found = wait_for(lambda: [m for m in [*slack.messages.values()] if words in m["text"]], words)
    return found[0]


def only_run(world):
    (run,) = world.moorage.runs()
    return run


def test_forged_and_stale_requests_are_refused(api, slack, world):
    command = slack.command(slack_id("root"), RESIZE)
    altered = signed(command)
    altered["content"] = altered["content"].replace("default+3", "default+9")

    for request in (
        signed(command, secret="another"),
        signed(command, age=6 * 60),
        altered,
        {"content": signed(command)["content"]},
    ):
        assert "signature" in problem(api.post("/slack/events", **request), 401)
    for content in (b"\xff", b"{", b"payload=[]", b'{"user": 1, "team": 1}'):
        assert api.post("/slack/events", content=content).status_code in (400, 401)
    assert world.moorage.runs() == []


def test_slack_users_have_roles_and_limits(api, slack, world):
    assert "U0STRANGER" in say(api, slack, "stranger", "runs")["text"]
    assert "takes operator" in say(api, slack, "dashboard", RESIZE)["text"]
    assert "may not reach" in say(api, slack, "team", "resize-pool prod default 3")["text"]
    assert world.moorage.runs() == []


def test_a_redelivered_command_makes_one_run_and_one_message(api, slack, world):
    command = slack.command(slack_id("jenkins"), RESIZE)
    deliver(api, slack, command)
    message_saying(slack, "planning")
    finish(world, only_run(world).id)
    final = message_saying(slack, "succeeded")

    assert "succeeded" in deliver(api, slack, command)["text"]

    wait_for(lambda: not world.store.redis.exists("moorage:chat-messages"))
    assert list(slack.messages.values()) == [final]
    assert (final["channel"], buttons(final)) == (CHANNEL, [])
    assert only_run(world).requested_via == f"slack as U0JENKINS in {CHANNEL}"


def test_a_slow_start_is_acknowledged_first_and_answered_later(api, slack, monkeypatch):
    released, start = threading.Event(), RunService.start
    monkeypatch.setattr(RunService, "start", lambda *a, **k: released.wait(120) and start(*a, **k))

    answer = api.post("/slack/events", **signed(slack.command(slack_id("ana"), RESIZE)))
    released.set()

    assert answer.json()["text"] == "Working on it."
    assert "resize-pool dev: planning" in wait_for(lambda: slack.responses)[0]["text"]


def test_the_approve_button_works_once_and_not_for_the_requester(api, slack, world):
    say(api, slack, "ana", "replace-pool dev default m3c.8x64")
    run = finish(world, only_run(world).id)
    asking = message_saying(slack, "awaiting approval")

    def click(who, message=asking):
        return deliver(api, slack, slack.click(slack_id(who), message, "Approve"))["text"]

    outdated = json.loads(json.dumps(asking).replace(run.plan_hash, "0" * 16))
    assert "Someone else" in click("ana")
    assert "takes approver" in click("jenkins")
    assert "has changed" in click("ben", outdated)
    assert "planning" in click("ben")
    assert "ben has already approved it" in click("ben")
    assert finish(world, run.id).state == "succeeded"
    assert [e.type for e in world.moorage.events(run.id)].count("run.approved") == 1
    assert not any(response["replace_original"] for response in slack.responses)


def test_a_notification_loses_the_button_that_is_spent(api, slack, world):
    run = world.finish(
        world.moorage.act("replace-pool", {"cluster": "dev", "pool": "default", "flavor": "big"})
    )
    notification = run_message(run) | {"channel": CHANNEL}

    def replacements():
        return [response for response in slack.responses if response["replace_original"]]

    for who in ("stranger", "jenkins"):
        deliver(api, slack, slack.click(slack_id(who), notification, "Approve"))
    deliver(api, slack, slack.click(slack_id("ben"), notification, "Approve"))

    wait_for(lambda: "Approved by ben" in json.dumps(replacements()), "the replacement")
    (replacement,) = replacements()
    assert [button["action_id"] for button in buttons(replacement)] == ["cancel"]


def test_the_message_goes_on_after_a_restart_and_a_refusal(serve, slack, world):
    with serve(**BY_HTTP) as api:
        say(api, slack, "jenkins", RESIZE)
        first = message_saying(slack, "planning")
    slack.refusals.append((429, "ratelimited", {"Retry-After": "1"}))

    with serve(**BY_HTTP) as api:
        deliver(api, slack, slack.click(slack_id("jenkins"), first, "Cancel"))
        message_saying(slack, "cancelled")

    assert (len(slack.messages), slack.refusals) == (1, [])


def test_a_rate_limit_holds_back_every_message(api, slack):
    slack.refusals.append((429, "ratelimited", {"Retry-After": "2"}))
    before = time.monotonic()

    say(api, slack, "jenkins", RESIZE)
    say(api, slack, "jenkins", "resize-pool other default 3")
    message_saying(slack, "planning")

    assert time.monotonic() - before >= 2
    wait_for(lambda: len(slack.messages) == 2, "both messages")


def test_a_revoked_token_holds_back_every_message_for_ever_longer(world, slack, caplog):
    world.sim.seed_cluster("dev")
    progress = ProgressMessages(world.service, WebClient("xoxb-revoked", base_url=slack.api_url))
    run = world.moorage.act("resize-pool", {"cluster": "dev", "pool": "default", "size": 3})
    progress.follow(run.id, "C1", "U1")
    progress.follow(run.id, "C2", "U1")
    rests = []

    class Stopping:
        def wait(self, seconds):
            rests.extend([math.ceil(seconds / 10) * 10] if seconds > 1 else [])
            return len(rests) >= 11

    progress.keep_current(Stopping())

    assert rests[:11] == [10, 20, 40, 80, 160, 320, 640, 1280, 2560, 3600, 3600]
    assert len(slack.calls) == 11
    assert "refused the bot's token: invalid_auth" in caplog.text


def test_cancel_asks_first_and_each_drawing_has_its_own_block_id(world):
    run = world.moorage.act("resize-pool", {"cluster": "dev", "pool": "default", "size": 3})
    first, second = run_message(run), run_message(run, "A note.")

    assert run.id in buttons(first)[0]["confirm"]["text"]["text"]
    assert first["blocks"][-1]["block_id"] != second["blocks"][-1]["block_id"]


def test_a_rehearsal_says_which_cloud_it_answered_for(api, slack, world):
    answer = say(api, slack, "admin", "runs")

    assert answer["blocks"][-1]["text"]["text"] == f"Answered for {world.settings.cloud_label}."


def test_a_message_in_a_channel_that_was_archived_is_let_go(api, slack, world):
    say(api, slack, "jenkins", RESIZE)
    message_saying(slack, "planning")
    slack.closed_channels[CHANNEL] = "is_inactive"
    finish(world, only_run(world).id)

    wait_for(lambda: not world.store.redis.exists("moorage:chat-messages"))
    assert "succeeded" not in json.dumps(slack.messages)


def test_an_answer_that_slack_refuses_is_logged(api, slack, caplog):
    say(api, slack, "jenkins", RESIZE)
    slack.response_status = 404

    deliver(api, slack, slack.click(slack_id("ana"), message_saying(slack, "planning"), "Cancel"))

    wait_for(lambda: "did not take the answer to a command: status 404" in caplog.text)


@pytest.mark.parametrize("error", ["channel_not_found", "restricted_action_read_only_channel"])
def test_where_the_bot_may_not_post_the_person_gets_the_message(api, slack, error):
    slack.closed_channels[CHANNEL] = error

    say(api, slack, "jenkins", RESIZE)

    assert message_saying(slack, "planning")["channel"] == slack_id("jenkins")


def test_names_stay_text(api, slack, world):
    name = "<!channel><script>@here```"

    answers = [say(api, slack, "ana", f"resize-pool '{name}' default 3")]
    finish(world, only_run(world).id)
    answers += [message_saying(slack, "failed"), say(api, slack, "ana", "runs")]
    answers.append(say(api, slack, "ana", f"'{name}'"))

    assert only_run(world).cluster == name
    for message in answers:
        assert "&lt;!channel&gt;&lt;script&gt;" in json.dumps(message)
        assert "<" not in json.dumps(message)
        assert all(block["text"]["verbatim"] for block in message["blocks"] if "text" in block)


def test_a_long_text_is_cut_to_what_slack_takes():
    body = text_message("title\nx" + "<" * 5000)["blocks"][1]["text"]["text"]

    assert len(body) <= 3000
    assert body.endswith("&lt;\n… and more, cut short here\n```")


def test_socket_mode_takes_commands_and_buttons_and_opens_no_path(serve, slack, world):
    slack.refusals.append((503, "service_unavailable", {}))

    with serve(app_token_env="SLACK_APP_TOKEN") as api:
        slack.send_by_socket(slack.command(slack_id("jenkins"), RESIZE))
        message = message_saying(slack, "planning")
        slack.send_by_socket(slack.click(slack_id("jenkins"), message, "Cancel"))
        message_saying(slack, "cancelled")
        problem(api.post("/slack/events", **signed(slack.command("U0ROOT", RESIZE), "")), 404)

    assert only_run(world).state == "cancelled"

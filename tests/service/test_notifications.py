"""Every destination hears of every run that ends or needs a person, at least once."""

import base64
import json
from itertools import pairwise

import pytest
import standardwebhooks

from moorage.errors import InvalidInput
from moorage.ledger import outbox
from moorage.ledger.keys import key
from moorage.service.admin.retention import expire_notifications
from moorage.service.notifications import notifier
from moorage.service.notifications.notices import Notice, announce
from support import slack_standin
from support.notified import SECRET, URL_TOKEN, Jobs, Receiver, target_of
from support.scripted_http import DROP
from support.world import Death


@pytest.fixture
def worker(world, tmp_path, receiver):
    world.sim.seed_cluster("shop", size=1)

    def make(*receivers):
        webhooks = [each.webhook for each in receivers or [receiver]]
        return Jobs(world, tmp_path, notifications={"webhooks": webhooks})

    return make


def resize(world, cluster="shop"):
    size = len(world.moorage.runs()) + 2  # a run with nothing to do is not told of
    return world.act("resize-pool", cluster=cluster, pool="default", size=size)


def tick_after(world, jobs, seconds):
    world.clock.sleep(seconds)
    jobs.tick()


def test_runs_that_end_or_need_a_person_are_told_once_and_signed(world, worker, receiver):
    first, second = worker(), worker()
    done, failed = resize(world), resize(world, "nowhere")
    held = world.moorage.act("resize-pool", {"cluster": "shop", "pool": "default", "size": 2})
    world.moorage.pause(held.id)
    first.tick()
    world.moorage.cancel(held.id)
    world.act("resize-pool", dry_run=True, cluster="shop", pool="default", size=1)
    second.tick()
    tick_after(world, first, 3600)

    told = [(each["type"], each["data"]["id"]) for each in receiver.payloads()]
    assert told == [
        ("run.succeeded", done.id),
        ("run.failed", failed.id),
        ("run.paused", held.id),
        ("run.cancelled", held.id),
    ]
    assert receiver.payloads()[1]["data"]["error"] == failed.error
    assert len(set(receiver.ids())) == 4


def test_a_message_is_retried_ever_more_slowly_with_one_id_and_body(world, worker, receiver):
    jobs = worker()
    receiver.answer(
        (500, ""), DROP, (302, "", {"Location": "/x"}), (429, "", {"Retry-After": 40}), (200, "")
    )
    resize(world)
    arrivals = []
    for second in range(100):
        tick_after(world, jobs, 1)
        arrivals += [second] * (len(receiver.received) - len(arrivals))

    gaps = [later - earlier for earlier, later in pairwise(arrivals)]
    assert gaps in ([2, 4, 7, 40], [2, 4, 8, 40])  # by the jitter
    assert len({(each.headers["webhook-id"], each.body) for each in receiver.received}) == 1


def test_a_worker_that_dies_while_it_sends_loses_nothing(world, worker, receiver):
    dying, other = worker(), worker()

    def die(*_):
        raise Death

    dying.notifiers[0]._destination._post = die
    resize(world)
    with pytest.raises(Death):
        dying.tick()
    other.tick()
    assert receiver.types() == []

    tick_after(world, other, notifier.CLAIM_SECONDS + 1)
    assert receiver.types() == ["run.succeeded"]


def test_a_message_that_is_refused_does_not_hold_up_later_ones(world, worker, receiver):
    jobs = worker()
    receiver.answer(lambda request: (400 if b"run.failed" in request.body else 200, ""))
    resize(world, "nowhere")
    resize(world)
    jobs.tick()

    assert receiver.types() == ["run.failed", "run.succeeded"]


def test_retry_after_holds_back_the_other_messages_too(world, worker, receiver):
    jobs = worker()
    receiver.answer((429, "", {"Retry-After": 30}), (200, ""))
    resize(world, "nowhere")
    resize(world)
    jobs.tick()
    tick_after(world, jobs, 29)
    assert receiver.types() == ["run.failed"]

    tick_after(world, jobs, 2)
    assert sorted(receiver.types()[1:]) == ["run.failed", "run.succeeded"]


def test_a_dead_destination_is_given_up_on_aloud_and_without_its_secrets(
    world, worker, receiver, caplog
):
    with Receiver() as dead:
        dead.answer((503, f"cannot serve {URL_TOKEN}"), DROP)
        jobs = worker(dead, receiver)
        resize(world)
        jobs.tick()
        stored = [
            world.store.redis.hgetall(name) for name in world.store.redis.keys(key("outbox:*"))
        ]
        stored += [world.store.redis.hgetall(key("destinations")), world.store.redis.keys()]
        tick_after(world, jobs, notifier.GIVE_UP_SECONDS + 1)
        tick_after(world, jobs, 3600)

    assert (len(dead.received), len(receiver.received)) == (2, 1)
    assert f"Gave up on {dead.ids()[0]} to webhook 1 (127.0.0.1)" in caplog.text
    assert "run.succeeded" in str(stored)
    assert not any(secret in caplog.text + str(stored) for secret in (SECRET[6:], URL_TOKEN))


def test_trimming_never_passes_what_a_destination_has_yet_to_read(world, worker, receiver):
    jobs, target = worker(), target_of(world)
    jobs.tick()
    for number in range(outbox.BATCH + 5):
        announce(world.store, target, Notice(type="test", text="", data={"n": number}))

    outbox.trim_changes(world.store, keep_seconds=-1)
    jobs.tick()
    outbox.trim_changes(world.store, keep_seconds=-1)

    assert [each["data"]["n"] for each in receiver.payloads()] == list(range(outbox.BATCH + 5))
    assert world.store.redis.xlen(key("changes")) == 1


def test_a_destination_that_left_the_configuration_is_dropped_aloud(
    world, worker, receiver, caplog
):
    receiver.answer((500, ""))
    resize(world)
    worker().tick()
    expire_notifications(world.store)
    assert world.store.redis.keys(key("outbox*"))

    world.clock.sleep(notifier.GIVE_UP_SECONDS + 1)
    expire_notifications(world.store)

    assert not world.store.redis.keys(key("outbox*"))
    assert "with 1 queued messages" in caplog.text


@pytest.mark.parametrize("secret", ["", "whsec_", "whsec_a", "sécret", "password", "whsec_YQ=="])
def test_a_missing_or_bad_secret_is_named_and_loses_nothing(
    world, worker, receiver, monkeypatch, secret
):
    jobs = worker()
    resize(world)
    with monkeypatch.context() as patch, pytest.raises(InvalidInput, match="HOOK_SECRET"):
        patch.setenv("HOOK_SECRET", secret)
        jobs.tick()
    jobs.tick()

    assert receiver.types() == ["run.succeeded"]


def test_during_a_rotation_either_secret_verifies(world, worker, receiver, monkeypatch):
    new = "whsec_" + base64.b64encode(bytes(range(24))).decode()
    monkeypatch.setenv("HOOK_SECRET", f"{new} {SECRET}")
    jobs = worker()
    resize(world)
    jobs.tick()

    (request,) = receiver.received
    assert standardwebhooks.Webhook(new).verify(request.body, request.headers)
    assert receiver.types() == ["run.succeeded"]


def test_a_webhook_that_is_gone_gets_nothing_until_a_restart(world, worker, receiver, caplog):
    jobs = worker()
    receiver.answer((410, ""), (204, ""))
    resize(world, "nowhere")
    resize(world)
    jobs.tick()
    tick_after(world, jobs, 3600)
    assert receiver.types() == ["run.failed"]
    assert caplog.text.count("gets no more from this process") == 1

    worker().tick()
    assert sorted(receiver.types()[1:]) == ["run.failed", "run.succeeded"]


def test_a_backlog_comes_back_spread_out(world, worker, receiver):
    jobs = worker()
    receiver.answer((500, ""))
    for number in range(5):
        announce(world.store, target_of(world), Notice(type="x", text=str(number), data={}))
    jobs.tick()

    (due,) = world.store.redis.keys(key("outbox-due:*"))
    waits = {at - world.clock() for _, at in world.store.redis.zrange(due, 0, -1, withscores=True)}
    assert len(waits) == 5
    assert all(1.59 < wait <= 2 for wait in waits)


def test_runs_in_another_cloud_are_not_told(world, worker, receiver):
    jobs = worker()
    world.restart(IBMCLOUD_IS_NG_API_ENDPOINT="http://127.0.0.1:9/elsewhere/v1")
    assert resize(world).state == "succeeded"
    jobs.tick()

    assert receiver.types() == []


def test_slack_gets_text_as_text_after_its_refusals(world, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("SLACK_BOT_TOKEN", slack_standin.BOT_TOKEN)
    with slack_standin.SlackStandIn() as slack:
        slack.refusals += [(429, "ratelimited", {"Retry-After": 30}), (200, "not_in_channel", {})]
        wanted = {"slack": {"channel": slack_standin.CHANNEL}}
        jobs = Jobs(world, tmp_path, slack={"api_url": slack.api_url}, notifications=wanted)
        run = resize(world, "<!channel>")
        for seconds in (0, 29, 2):
            tick_after(world, jobs, seconds)
        assert not slack.messages
        tick_after(world, jobs, 5)

    [message] = map(json.dumps, slack.messages.values())
    assert run.id in message
    assert "&lt;!channel&gt;" in message
    assert "<!channel>" not in message
    assert "not_in_channel" in caplog.text

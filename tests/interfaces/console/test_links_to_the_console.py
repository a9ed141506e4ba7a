"""Notifications lead to a run's page, and Slack shows no button that no longer applies."""

from moorage.service.configuration.loading import load_configuration
from moorage.service.notifications.destinations import destinations
from moorage.service.notifications.notifier import Notifier
from support.api import finish, resize
from support.notified import SECRET, Receiver
from support.redis_server import wait_for
from support.slack_standin import CHANNEL, SlackStandIn, buttons


def test_a_notification_links_to_its_run_and_loses_each_button_in_turn(
    serve, world, tmp_path, monkeypatch
):
    monkeypatch.setenv("MOORAGE_PUBLIC_URL", "https://ops.example.com/moorage")
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    with SlackStandIn() as slack, Receiver() as receiver:
        api = serve(
            slack={"api_url": slack.api_url, "signing_secret_env": "SLACK_SIGNING_SECRET"},
            notifications={"slack": {"channel": CHANNEL}, "webhooks": [receiver.webhook]},
            approvals={"required_for": "replace"},
        )
        run = finish(world, api.start("jenkins", resize(1)))
        for each in destinations(load_configuration(tmp_path / "moorage.yaml")):
            Notifier(world.service, each).tick()
        ts = wait_for(lambda: next(iter(slack.messages), None), "the notification")

        def labels():
            return [each["text"]["text"] for each in buttons(slack.messages[ts])]

        link = f"https://ops.example.com/moorage/console/runs/{run.id}"
        assert wait_for(receiver.payloads)[0]["data"]["url"] == link
        assert f"<{link}|Open in the console>" in str(slack.messages[ts])
        assert labels() == ["Approve", "Cancel"]

        api.ask("ana", f"/runs/{run.id}/approve")
        wait_for(lambda: labels() == ["Cancel"], "Approve to go")
        finish(world, run.id)
        wait_for(lambda: labels() == [], "Cancel to go")
        wait_for(lambda: not world.store.redis.exists("moorage:chat-messages"), "the watch to end")

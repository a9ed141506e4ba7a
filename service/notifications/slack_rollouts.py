"""One Slack message follows a whole rollout. What needs a person also goes into its thread, since
an edit alerts nobody."""

import json
from typing import TYPE_CHECKING, Any

from ...digests import digest
from ...ledger.chat_messages import ChatMessages
from ...ledger.outbox import Message
from ..runs.models import Run
from ..runs.wording import headline
from .slack_messages import buttons_of, run_message, text_message

if TYPE_CHECKING:
    from slack_sdk import WebClient

_FOLLOWS = "follows_rollout"
_NEEDS_A_PERSON = ("paused", "failed", "awaiting_approval")
_REMEMBERED_SECONDS = 400 * 24 * 3600
_GONE = ("message_not_found", "cant_update_message", "edit_window_closed")


def rollout_body(run: Run, state: str) -> dict[str, Any]:
    """`run` is a rollout, or a child of one. `state` is the one that it went into."""
    if run.parent:
        return {_FOLLOWS: run.parent, "reply": run_message(run)}
    body = {_FOLLOWS: run.id, "main": run_message(run)}
    if state == run.state and state in _NEEDS_A_PERSON:
        body["reply"] = text_message(f"{headline(run)}\n{run.error or run.detail}")
    return body


def post(
    client: "WebClient", channel: str, message: Message, messages: ChatMessages, takes_clicks: bool
) -> None:
    """With `takes_clicks`, an API serves Slack, and it takes away buttons that no longer apply."""

    def post_new(new: dict[str, Any], **where: Any) -> None:
        posted = client.chat_postMessage(channel=channel, **where, **new)
        if takes_clicks and (buttons := buttons_of(new)):
            run_id, place = buttons[0].split()[1], (str(posted["channel"]), str(posted["ts"]))
            messages.watch_buttons(run_id, *place, digest(buttons))

    body = json.loads(message.body)
    if _FOLLOWS not in body:
        post_new(body)
        return
    kept = messages.place_of(body[_FOLLOWS], channel)
    # A message that had to be sent again must not put back an earlier state.
    if (main := body.get("main")) and message.id > kept.get("id", ""):
        if not (kept and _update(client, kept, main)):
            posted = client.chat_postMessage(channel=channel, **main)
            kept = {"channel": str(posted["channel"]), "ts": str(posted["ts"])}
            body.pop("reply", None)  # a new message alerts people by itself
        kept |= {"id": message.id, "digest": digest(main)}
        messages.keep_place(body[_FOLLOWS], channel, kept, _REMEMBERED_SECONDS)
    if "reply" in body:
        post_new(body["reply"], thread_ts=kept.get("ts"))


def _update(client: "WebClient", kept: dict[str, str], main: dict[str, Any]) -> bool:
    """False if the message is gone."""
    from slack_sdk.errors import SlackApiError

    try:
        if kept["digest"] != digest(main):
            client.chat_update(channel=kept["channel"], ts=kept["ts"], **main)
    except SlackApiError as error:
        if error.response.get("error") not in _GONE:
            raise
        return False
    return True

"""One Slack message follows a whole rollout. What needs a person also goes into its thread, since
an edit alerts nobody."""

import json
from typing import TYPE_CHECKING, Any

from ...ledger.chat_messages import ChatMessages
from ..runs.models import Run
from ..runs.wording import headline
from .slack_messages import run_message, text_message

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


def post(client: "WebClient", channel: str, text: str, messages: ChatMessages) -> None:
    from slack_sdk.errors import SlackApiError

    body = json.loads(text)
    if _FOLLOWS not in body:
        client.chat_postMessage(channel=channel, **body)
        return
    place = messages.place_of(body[_FOLLOWS], channel)
    if place and "main" in body:
        try:
            client.chat_update(channel=place["channel"], ts=place["ts"], **body["main"])
        except SlackApiError as error:
            if error.response.get("error") not in _GONE:
                raise
            place = {}
    if not place and "main" in body:
        posted = client.chat_postMessage(channel=channel, **body["main"])
        place = {"channel": str(posted["channel"]), "ts": str(posted["ts"])}
        messages.keep_place(body[_FOLLOWS], channel, place, _REMEMBERED_SECONDS)
    elif "reply" in body:
        client.chat_postMessage(channel=channel, thread_ts=place.get("ts"), **body["reply"])

"""One Slack message for each run, kept current. Redis remembers it, so any process can go on."""

import logging
import time
from collections.abc import Mapping
from threading import Event
from typing import Any

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from ...digests import digest
from ...errors import NotFound, Unavailable
from ...ledger.chat_messages import ChatMessages
from ...ledger.states import ENDED
from ...ledger.store import explained_failures
from ..runs.models import RunSummary
from ..runs.run_service import RunService
from ..runs.stranding import why_stranded, with_stranding
from .slack_messages import KEPT_CURRENT, TIMEOUT_SECONDS, buttons_of, run_message

log = logging.getLogger(__name__)

ROUND_SECONDS = 0.5
_UPDATE_GAP_SECONDS = 3.0  # while the state stays the same; Slack allows about 50 updates a minute
_RETRY_SECONDS = 10.0
_LONGEST_REST_SECONDS = 3600.0
_LOCK_SECONDS = 2 * TIMEOUT_SECONDS + 5
# Longer than Slack redelivers, so that a late copy of a command posts no second message.
_REMEMBERED_SECONDS = 3600
_BAD_TOKEN = ("invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive")
_CANNOT_POST = (
    "channel_not_found",
    "not_in_channel",
    "is_archived",
    "ekm_access_denied",
    "restricted_action",
    "restricted_action_read_only_channel",
    "restricted_action_thread_only_channel",
)
_GONE = (
    *_CANNOT_POST,
    "messages_tab_disabled",
    "message_not_found",
    "cant_update_message",
    "edit_window_closed",
    "is_inactive",  # what `chat.update` says of an archived channel
)


class ProgressMessages:
    def __init__(self, service: RunService, client: WebClient) -> None:
        self._service, self._store, self._client = service, service.store, client
        self._messages = ChatMessages(self._store)
        self._quiet_until = self._token_rest = 0.0

    def follow(self, run_id: str, channel: str, user: str) -> None:
        """A second call for the same run and channel adds no second message."""
        with explained_failures():
            self._messages.follow(run_id, channel, user)

    def keep_current(self, stopping: Event) -> None:
        while not stopping.wait(ROUND_SECONDS):
            try:
                with explained_failures():
                    self._refresh(stopping)
            except Unavailable as error:
                log.warning("Slack's progress messages wait: %s", error)
                stopping.wait(_RETRY_SECONDS)

    def _refresh(self, stopping: Event) -> None:
        for name in self._messages.followed():
            # Waiting here, the round goes on with the next message, so none is starved.
            if stopping.wait(max(0, self._quiet_until - time.monotonic())):
                return
            # Several processes may serve the API.
            if self._messages.lock(name, _LOCK_SECONDS):
                self._messages.unlock(name, self._attempt(name))

    def _attempt(self, name: str) -> float:
        """The seconds for which to leave this message alone."""
        try:
            if self._bring_up_to_date(name, self._messages.read(name)):
                self._let_go(name)
        except NotFound:
            self._let_go(name)
        except SlackApiError as error:
            code = error.response.get("error")
            if code in _BAD_TOKEN:
                self._rest_for_token(code)
                return 0  # another process may have the new token
            log.warning("Slack refused a progress message: %s", code)
            if code not in _GONE:
                headers = {each.lower(): value for each, value in error.response.headers.items()}
                rest = float(headers.get("retry-after", _RETRY_SECONDS))
                if error.response.status_code == 429:  # the limit is the app's, not this message's
                    self._quiet_until = time.monotonic() + rest
                return rest
            self._let_go(name)
        except Exception as error:  # one message's trouble must not stop the others
            log.warning("A progress message could not be sent to Slack: %r", error)
            return _RETRY_SECONDS
        return 0

    def _rest_for_token(self, code: str) -> None:
        """The token is the app's, so every message waits, and longer each time."""
        self._token_rest = min(2 * self._token_rest or _RETRY_SECONDS, _LONGEST_REST_SECONDS)
        self._quiet_until = time.monotonic() + self._token_rest
        log.error(
            "Slack refused the bot's token: %s. Give it a new one, and restart. "
            "Progress messages wait for %d s.",
            code,
            self._token_rest,
        )

    def _bring_up_to_date(self, name: str, kept: Mapping[str, str]) -> bool:
        """Whether the message is final."""
        summary, now = self._service.summary(kept.get("run", "")), self._store.now()
        if "buttons" in kept:
            return self._mend_buttons(name, kept, summary)
        still = summary.stopped or (summary.rollout and summary.waits_until)
        at_rest = still and kept.get("summary") == summary.model_dump_json()
        too_soon = kept.get("state") == summary.state and not summary.stopped
        if not at_rest and not (too_soon and now - float(kept["at"]) < _UPDATE_GAP_SECONDS):
            summary = self._show(name, kept, summary.id, now)
        return summary.stopped and summary.state in ENDED

    def _mend_buttons(self, name: str, kept: Mapping[str, str], summary: RunSummary) -> bool:
        """Of a notification. Whether it has none left."""
        standing = digest([summary.state, summary.plan_hash])
        if kept.get("standing") == standing:
            return False
        message = run_message(self._service.run(summary.id))
        buttons = buttons_of(message)
        if digest(buttons) != kept["buttons"]:
            self._client.chat_update(channel=kept["channel"], ts=kept["ts"], **message)
        self._messages.update(name, {"standing": standing, "buttons": digest(buttons)})
        return not buttons

    def _show(self, name: str, kept: Mapping[str, str], run_id: str, now: float) -> RunSummary:
        run = self._service.run(run_id)
        # Whoever reads the channel may have no right to know of other accounts.
        note = why_stranded(with_stranding(self._service, run, name_others=False))
        message = run_message(run, note, KEPT_CURRENT)
        summary = RunSummary.model_validate(dict(run))
        shown = {"state": run.state, "summary": summary.model_dump_json(), "at": now}
        if "ts" not in kept:
            posted = self._post(kept, message)
            shown |= {"channel": posted["channel"], "ts": posted["ts"]}
            self._token_rest = 0.0
        elif kept["digest"] != digest(message):
            self._client.chat_update(channel=kept["channel"], ts=kept["ts"], **message)
        self._messages.update(name, shown | {"digest": digest(message)})
        return summary

    def _post(self, kept: Mapping[str, str], message: dict[str, Any]) -> Any:
        """Where the bot may not write, such as a private channel, the person gets it directly."""
        try:
            return self._client.chat_postMessage(channel=kept["asked_in"], **message)
        except SlackApiError as error:
            if error.response.get("error") not in _CANNOT_POST:
                raise
        return self._client.chat_postMessage(channel=kept["user"], **message)

    def _let_go(self, name: str) -> None:
        self._messages.let_go(name, _REMEMBERED_SECONDS)

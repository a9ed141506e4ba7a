"""The slash command and the buttons, by HTTP and by Socket Mode."""

import logging
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event, Thread
from typing import Any, Self

from slack_bolt import Ack, App, Respond
from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_bolt.authorization import AuthorizeResult
from slack_sdk import WebClient

from ...errors import Forbidden, MoorageError
from ...service.access.permissions import GrantedService
from ...service.configuration.loading import Configuration, read_secret
from ...service.configuration.sections import Slack
from ...service.notifications.slack_messages import (
    KEPT_CURRENT,
    offers,
    run_message,
    slack_client,
    text_message,
)
from ...service.notifications.slack_progress import ProgressMessages
from ...service.runs.run_service import RunService
from ...service.runs.wording import headline
from .commands import run_command

log = logging.getLogger(__name__)
# Bolt warns when it finds SLACK_BOT_TOKEN and does not use it, which is as we want it.
logging.getLogger("slack_bolt.App").addFilter(lambda entry: "will be unused" not in str(entry.msg))

ANSWER_WITHIN_SECONDS = 1.5  # Slack allows 3, of which the network and Bolt take their share
_THREADS = 32
_LONGEST_RECONNECT_SECONDS = 60


class SlackApp:
    """While it is entered, it keeps progress messages current and Socket Mode connected."""

    @classmethod
    def if_configured(cls, service: RunService, configuration: Configuration) -> "SlackApp | None":
        """A bot with neither a signing secret nor an app token only posts notifications."""
        slack = configuration.slack
        if slack and (slack.signing_secret_env or slack.app_token_env):
            return cls(service, configuration, slack)
        return None

    def __init__(self, service: RunService, configuration: Configuration, slack: Slack) -> None:
        self._service, self._configuration = service, configuration
        self._users = {user.id: user for user in slack.users}
        client = slack_client(slack)
        self._progress = ProgressMessages(service, client)
        self._commands = ThreadPoolExecutor(_THREADS, "slack-command")
        self._stopping = Event()
        self.by_http = slack.signing_secret_env is not None
        self._app_token = slack.app_token_env and read_secret(slack.app_token_env, "Socket Mode")
        self.bolt = App(
            name="moorage",
            signing_secret=slack.signing_secret_env
            and read_secret(slack.signing_secret_env, "checking Slack's signatures"),
            # With a token, Bolt would first ask Slack who we are, within the 3 seconds.
            client=WebClient(base_url=client.base_url, timeout=client.timeout),
            authorize=lambda: AuthorizeResult(enterprise_id=None, team_id=None),
            listener_executor=ThreadPoolExecutor(_THREADS, "slack-listener"),
        )
        self.bolt.command(re.compile("/.*"))(self._on_command)
        self.bolt.action(re.compile("^(approve|cancel)$"))(self._on_button)

    def __enter__(self) -> Self:
        Thread(target=self._progress.keep_current, args=[self._stopping], daemon=True).start()
        if self._app_token:
            Thread(target=self._stay_connected, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._commands.shutdown()

    def _stay_connected(self) -> None:
        """Once it has connected, the handler reconnects by itself."""
        handler, pause = SocketModeHandler(self.bolt, self._app_token), 1
        while not self._stopping.is_set():
            try:
                handler.connect()
                self._stopping.wait()
            except Exception as error:
                log.warning("Socket Mode cannot connect, and tries again in %s s: %s", pause, error)
                self._stopping.wait(pause)
                pause = min(pause * 2, _LONGEST_RECONNECT_SECONDS)
        handler.close()

    def _on_command(self, ack: Ack, respond: Respond, command: dict[str, Any]) -> None:
        # The answer goes with the acknowledgement if it can: "started" then means stored.
        answer = self._commands.submit(
            self._answer,
            command["user_id"],
            _unescaped(command.get("text", "")),
            command.get("channel_id", ""),
            command.get("trigger_id"),  # one for each time a person sends a command
        )
        try:
            ack(**answer.result(ANSWER_WITHIN_SECONDS))
        except TimeoutError:
            ack(**text_message("Working on it."))
            _tell(respond, answer.result())

    def _on_button(self, ack: Ack, respond: Respond, body: dict[str, Any]) -> None:
        ack()
        button = body["actions"][0]
        text = shlex.join([button["action_id"], *button["value"].split()])
        user, channel = body["user"]["id"], body.get("channel", {}).get("id", "")
        _tell(respond, self._answer(user, text, channel))
        # Nothing else updates a notification or an answer, so its spent button would stay.
        if not button.get("block_id", "").startswith(KEPT_CURRENT):
            with suppress(MoorageError):  # the answer has said it
                run = self._access(user, channel).run(button["value"].partition(" ")[0])
                if not offers(message := run_message(run), button):
                    respond(**message, replace_original=True)

    def _answer(self, user: str, text: str, channel: str, key: str | None = None) -> dict[str, Any]:
        """What only that user sees."""
        answer, settings = self._outcome(user, text, channel, key), self._service.settings
        # Slack gives a command to any connection of the app, which may be a rehearsal's.
        if settings.cloud_id != "ibm":
            answer["blocks"] += text_message(f"Answered for {settings.cloud_label}.")["blocks"]
        return answer

    def _outcome(self, user: str, text: str, channel: str, key: str | None) -> dict[str, Any]:
        try:
            reply = run_command(self._access(user, channel), text, key and f"slack/{key}")
            if reply.run and reply.started:
                self._progress.follow(reply.run.id, channel, user)
                return text_message(headline(reply.run))
            return run_message(reply.run) if reply.run else text_message(reply.text)
        except MoorageError as error:
            return text_message(str(error))
        except Exception:
            log.exception("Unexpected error in a Slack command")
            return text_message("Moorage did not expect this. The API's log has the details.")

    def _access(self, user: str, channel: str) -> GrantedService:
        if user not in self._users:
            raise Forbidden(
                f"You have no role in Moorage. Ask an administrator to add {user} to `slack.users`."
            )
        via = f"slack as {user} in {channel}"
        return GrantedService(self._service, self._configuration, self._users[user], via)


def _tell(respond: Respond, answer: dict[str, Any]) -> None:
    """A response URL's refusal, as after its 30 minutes, raises nothing."""
    sent = respond(**answer, response_type="ephemeral", replace_original=False)
    if sent.status_code != 200:
        log.warning("Slack did not take the answer to a command: status %s", sent.status_code)


def _unescaped(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")

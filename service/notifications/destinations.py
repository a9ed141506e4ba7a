"""Where notifications go. A failure quotes no address or answer: either may hold a token."""

import base64
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial
from http.client import HTTPException
from typing import TYPE_CHECKING, Any, Protocol
from urllib.parse import urlsplit

import httpx
import standardwebhooks
from pydantic_core import to_json

from ...config.links import public_url, run_page
from ...credentials import remember
from ...errors import InvalidInput
from ...ledger.chat_messages import ChatMessages
from ...ledger.outbox import Message
from ...ledger.store import Store
from ...transport.connections import Connections
from ..configuration.loading import Configuration, read_secret
from ..configuration.sections import Slack, Webhook
from ..runs.models import Run
from .notices import Notice
from .slack_messages import run_message, slack_client, text_message
from .slack_rollouts import post, rollout_body

if TYPE_CHECKING:
    from slack_sdk import WebClient

# Both as Standard Webhooks asks.
TIMEOUT_SECONDS = 15
SHORTEST_SECRET_BYTES = 24


@dataclass(frozen=True)
class Happening:
    at: datetime
    notice: Notice
    run: Run | None = None  # as it stands now, which may be a later state

    @property
    def link(self) -> str | None:
        """To the page of the run that it is about, if it is about one."""
        run_id = self.notice.data.get("id") if self.notice.type.startswith("run.") else None
        return run_page(base, run_id) if run_id and (base := public_url()) else None


class NotDelivered(Exception):
    def __init__(self, why: str, headers: Mapping[str, Any] | None = None) -> None:
        super().__init__(why)
        asked = {name.lower(): str(value) for name, value in (headers or {}).items()}
        seconds = asked.get("retry-after", "")[:9]
        self.retry_after = int(seconds) if seconds.isdecimal() else 0


class Gone(NotDelivered):
    """The destination wants no more."""


class Destination(Protocol):
    address: str  # tells it from others; never stored or logged
    label: str  # for logs
    follows_rollouts: bool  # it hears of their progress, and not only of their stops

    def body(self, happening: Happening) -> str: ...

    def sender(self) -> Callable[[Message, Store], None]:
        """Raises InvalidInput if its secret is missing. The function raises NotDelivered."""
        ...


def destinations(configuration: Configuration) -> list[Destination]:
    wanted = configuration.notifications
    public_url()  # a bad one is refused now, and not as each message is made
    found: list[Destination] = [
        WebhookDestination(webhook, number) for number, webhook in enumerate(wanted.webhooks, 1)
    ]
    if wanted.slack and configuration.slack:
        found.append(SlackDestination(configuration.slack, wanted.slack.channel))
    return found


class WebhookDestination:
    follows_rollouts = False

    def __init__(self, webhook: Webhook, number: int) -> None:
        self.address, self._variable = webhook.url, webhook.secret_env
        self.label = f"webhook {number} ({urlsplit(webhook.url).hostname})"

    def body(self, happening: Happening) -> str:
        notice = happening.notice
        link = {"url": happening.link} if happening.link else {}
        payload = {"type": notice.type, "timestamp": happening.at, "data": notice.data | link}
        return to_json(payload).decode()

    def sender(self) -> Callable[[Message, Store], None]:
        secrets = read_secret(self._variable, self.label).split()  # several, during a rotation
        remember(*secrets)
        return partial(self._post, [self._signer(secret) for secret in secrets])

    def _signer(self, secret: str) -> standardwebhooks.Webhook:
        with suppress(ValueError):
            key = base64.b64decode(secret.removeprefix("whsec_") + "==")
            if len(key) >= SHORTEST_SECRET_BYTES:
                return standardwebhooks.Webhook(secret)
        raise InvalidInput(
            f"{self._variable} is not a webhook secret of at least {SHORTEST_SECRET_BYTES} bytes. "
            "Set it to whsec_ followed by the output of `openssl rand -base64 32`, and restart."
        )

    def _post(self, signers: list[standardwebhooks.Webhook], message: Message, _: Store) -> None:
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": message.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(s.sign(message.id, now, message.body) for s in signers),
        }
        try:
            # Streamed and left unread, so that an endless answer cannot hold the thread.
            with _http().stream("POST", self.address, content=message.body, headers=headers) as got:
                if got.status_code == httpx.codes.GONE:
                    raise Gone("it answered 410")
                if not got.is_success:
                    raise NotDelivered(f"it answered {got.status_code}", got.headers)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise NotDelivered(type(error).__name__) from None


class SlackDestination:
    follows_rollouts = True

    def __init__(self, slack: Slack, channel: str) -> None:
        self._slack, self._channel = slack, channel
        self.address, self.label = f"{slack.api_url} {channel}", f"Slack channel {channel}"

    def body(self, happening: Happening) -> str:
        run, notice = happening.run, happening.notice
        if run is None:
            return json.dumps(text_message(notice.text, happening.link))
        if run.rollout or run.parent:
            return json.dumps(rollout_body(run, notice.type.removeprefix("run.")))
        moved_on = notice.type != f"run.{run.state}"
        return json.dumps(run_message(run, f"{notice.text} earlier." if moved_on else None))

    def sender(self) -> Callable[[Message, Store], None]:
        return partial(self._post, slack_client(self._slack))

    def _post(self, client: "WebClient", message: Message, store: Store) -> None:
        from slack_sdk.errors import SlackApiError, SlackClientError

        try:
            takes_clicks = bool(self._slack.signing_secret_env or self._slack.app_token_env)
            post(client, self._channel, message, ChatMessages(store), takes_clicks)
        except SlackApiError as error:
            answer = error.response
            data = getattr(answer, "data", None)
            code = str(data.get("error", "")) if isinstance(data, dict) else ""
            why = f"it answered {code}" if code.isidentifier() else "its answer cannot be read"
            raise NotDelivered(why, getattr(answer, "headers", None)) from None
        except (SlackClientError, HTTPException, OSError, ValueError) as error:
            raise NotDelivered(type(error).__name__) from None


@cache
def _http() -> httpx.Client:
    return httpx.Client(
        transport=Connections(), timeout=TIMEOUT_SECONDS, headers={"user-agent": "moorage"}
    )

"""One HTTP exchange, always ending in an Answer, and the brief retries around it."""

import itertools
import logging
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import httpx

from ..config.settings import Settings
from ..errors import InvalidInput
from . import trace
from .answers import read_answer
from .api import Api
from .calls import Answer, Call, Outcome, refusal
from .redaction import Redactor, one_line

CONNECT_TIMEOUT_SECONDS = 10.0
ATTEMPTS = 3
FIRST_BACKOFF_SECONDS = 0.5
LONGEST_BACKOFF_SECONDS = 2.0  # for a longer Retry-After, the engine schedules a later attempt
RETRY_BUDGET_SECONDS = 15.0
NO_CONNECTION = "no connection"

_HEADERS = {
    "accept": "application/json",
    "accept-encoding": "gzip",
    "accept-language": "en",
    "user-agent": "moorage",
}
# UnicodeError is how the resolver rejects a host name.
NEVER_LEFT = (
    httpx.ConnectError,
    httpx.ConnectTimeout,
    httpx.PoolTimeout,
    httpx.ProxyError,
    UnicodeError,
)


class _TooLate(Exception):
    """The send-by time passed before the first byte left."""


@dataclass(frozen=True, repr=False)
class Outgoing:
    call: Call
    request: httpx.Request
    transport: httpx.BaseTransport


class Wire:
    def __init__(
        self,
        settings: Settings,
        clock: Callable[[], float],
        sleep: Callable[[float], object],
        on_answer: Callable[[Answer], None] | None,
    ) -> None:
        self._settings = settings
        self._clock = clock
        self._sleep = sleep
        self._on_answer = on_answer
        self._bases: dict[tuple[Api, str], str] = {}
        given = settings.credentials
        secrets = (given.api_key, given.access_token, given.refresh_token) if given else ()
        self.redactor = Redactor(*secrets)
        if settings.debug_http:
            trace.enable()

    def base_url(self, call: Call, region: str) -> str:
        key = (call.api, region)
        if key not in self._bases:
            try:
                self._bases[key] = call.api.address(self._settings, region)
            except InvalidInput as error:
                raise refusal(call, "no endpoint", "no endpoint may be used", str(error)) from None
        return self._bases[key]

    def request(
        self,
        call: Call,
        url: str,
        headers: Mapping[str, str],
        content: bytes | None,
        timeout: float,
    ) -> httpx.Request:
        headers = {**_HEADERS, **headers}
        connect = min(timeout, CONNECT_TIMEOUT_SECONDS)
        limits = {"connect": connect, "pool": connect, "read": timeout, "write": timeout}
        try:
            if not all(
                v.isascii() and v.isprintable() and v == v.strip() for v in headers.values()
            ):
                raise ValueError
            return _request(call.method, _parsed(url), headers, content or b"", limits)
        except (ValueError, httpx.InvalidURL):
            message = "its address or a header holds a character that HTTP cannot carry"
            raise refusal(call, "bad request", message, "Check the ids and names.") from None

    def exchange(self, outgoing: Outgoing, in_time: Callable[[], bool] | None = None) -> Answer:
        call, request, started = outgoing.call, outgoing.request, self._clock()
        try:
            if in_time:
                _check_until_sent(request, in_time)
            with closing(outgoing.transport.handle_request(request)) as response:
                content = response.read()
        except _TooLate:
            message = "its time to be sent had passed"
            return Answer(call, Outcome.NOT_TAKEN, code="too late", message=message, sent=False)
        except NEVER_LEFT as error:
            answer = self._unanswered(outgoing, Outcome.NOT_TAKEN, NO_CONNECTION, error)
        except httpx.TimeoutException as error:
            answer = self._unanswered(outgoing, Outcome.UNKNOWN, "timeout", error)
        except (httpx.HTTPError, OSError) as error:
            answer = self._unanswered(outgoing, Outcome.UNKNOWN, "connection lost", error)
        else:
            headers, scale = dict(response.headers.items()), self._settings.time_scale
            answer = read_answer(call, response.status_code, headers, content, self.redactor, scale)
        self._report(request, answer, started)
        return answer

    def retrying(self, attempt: Callable[[], Answer], again: Callable[[Answer], bool]) -> Answer:
        """The last answer of a few quick attempts."""
        give_up_at, scale = self._clock() + RETRY_BUDGET_SECONDS, self._settings.time_scale
        first = attempt()
        if not again(first):  # the usual case, which need not pay for tenacity's import and set-up
            return first
        import tenacity

        def latest(state: tenacity.RetryCallState) -> Answer:
            return state.outcome.result() if state.outcome else first

        backoff = tenacity.wait_exponential(multiplier=FIRST_BACKOFF_SECONDS * scale)
        return tenacity.Retrying(
            retry=tenacity.retry_if_result(again),
            wait=lambda state: max(backoff(state), latest(state).retry_after),
            stop=lambda state: (
                state.attempt_number >= ATTEMPTS
                or latest(state).retry_after > LONGEST_BACKOFF_SECONDS * scale
                or self._clock() >= give_up_at
            ),
            sleep=lambda seconds: self._sleep(float(seconds)),  # pyright: ignore[reportArgumentType]
            retry_error_callback=latest,
        )(next, itertools.chain([first], iter(attempt, None)))

    def _unanswered(
        self, outgoing: Outgoing, outcome: Outcome, code: str, why: Exception
    ) -> Answer:
        host = outgoing.request.url.netloc.decode()
        text = self.redactor.clean(f"{host}: {str(why) or type(why).__name__}", outgoing.call)
        return Answer(outgoing.call, outcome, code=code, message=one_line(text, 200))

    def _report(self, request: httpx.Request, answer: Answer, started: float) -> None:
        try:
            if self._settings.debug_http:
                trace.record(str(request.url), answer, self._clock() - started, self.redactor)
            if self._on_answer:
                self._on_answer(answer)
        except Exception as error:  # an observer's fault must not lose the answer to a write
            logging.getLogger(__name__).warning(
                "Could not record %s: %s", answer.call, type(error).__name__
            )


_parsed = lru_cache(maxsize=1024)(httpx.URL)  # a wait reads the same address again and again


def _request(
    method: str, url: httpx.URL, headers: dict[str, str], content: bytes, limits: dict[str, float]
) -> httpx.Request:
    """Given a stream, httpx adds no headers itself, which takes it longer than all else here."""
    own = {"host": url.netloc.decode()}
    if content or method in ("POST", "PUT", "PATCH"):
        own["content-length"] = str(len(content))
    stream = httpx.ByteStream(content)
    request = httpx.Request(
        method, url, headers=own | headers, stream=stream, extensions={"timeout": limits}
    )
    request.read()
    return request


def may_pass(answer: Answer) -> bool:
    """Whether a read that went like this is worth repeating at once."""
    return answer.outcome in (Outcome.UNKNOWN, Outcome.NOT_TAKEN)


def _check_until_sent(request: httpx.Request, in_time: Callable[[], bool]) -> None:
    """Check now, and again once connected: resolving and connecting can take many seconds."""

    def before_sending(event: str, _details: Any) -> None:
        if event.endswith("send_request_headers.started") and not in_time():
            raise _TooLate

    if not in_time():
        raise _TooLate
    request.extensions["trace"] = before_sending

"""Sends calls: each with its API's credentials, within the rate limit, retried where safe."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from urllib.parse import quote, urlencode

import httpx

from ..config.settings import Settings
from .api import Api
from .calls import Answer, Call, CallFailed, Outcome, refusal
from .connections import Connections
from .redaction import one_line
from .shapes import judge
from .sign_in import Authorization, SignIn
from .wire import NO_CONNECTION, Outgoing, Wire, may_pass

LONGEST_LIMITER_WAIT_SECONDS = 1.0
LIMITER_BUDGET_SECONDS = 5.0
FRESH_SECONDS = 300.0  # credentials younger than this are not turned away for their age
RATE_LIMITED = "rate limit"


@dataclass(frozen=True)
class Prepared:
    """A write with nothing left to wait for."""

    call: Call
    _send: Callable[[Callable[[], bool]], Answer] = field(repr=False)

    def send(self, in_time: Callable[[], bool]) -> Answer:
        """Send once, unless `in_time()`, asked last of all, says no. Never raises."""
        return self._send(in_time)


class Sender:
    """Its public members are what a SignIn has to work with."""

    def __init__(
        self,
        settings: Settings,
        limiter: Callable[[Api], float] | None,
        transport: httpx.BaseTransport | None,
        clock: Callable[[], float],
        sleep: Callable[[float], object],
        on_answer: Callable[[Answer], None] | None,
    ) -> None:
        self.settings = settings
        self._limiter = limiter
        self.given_transport = transport
        self.clock = clock
        self._sleep = sleep
        self.wire = Wire(settings, clock, sleep, on_answer)
        self._sign_ins: dict[type[SignIn], SignIn] = {}
        self._turned_away: dict[int, Authorization] = {}  # writes that met a 401, and with what
        self.transport = transport or Connections()

    def sign_in(self, api: Api) -> SignIn:
        method = api.sign_in()
        return self._sign_ins.get(method) or self._sign_ins.setdefault(method, method(self))

    def read(self, call: Call, region: str, *, once: bool = False) -> Answer:
        """The last answer, whatever it was. Raises CallFailed if the call cannot be sent.

        One of the wrong shape has an unknown outcome, and no body.
        """

        def attempt() -> Answer:
            answer, vague = _vetted(exchange())
            return _vetted(exchange())[0] if vague else answer

        def exchange() -> Answer:
            for _ in range(2):
                auth = self.sign_in(call.api).authorize(call, region)
                outgoing = self._outgoing(call, region, auth, self.settings.read_timeout)
                answer = self.wire.exchange(outgoing)
                if answer.status != 401:
                    return answer
                if not auth.renewable:
                    return _expired(answer, auth)
                auth.rejected = True
            return answer  # pyright: ignore[reportPossiblyUnboundVariable]

        return attempt() if once else self.wire.retrying(attempt, may_pass)

    def prepare(self, call: Call, region: str, after_sending: Callable[[], None]) -> Prepared:
        if self.settings.read_only:
            advice = "To write, unset MOORAGE_READ_ONLY, also for the worker, and ask again."
            raise refusal(call, "read-only", "Moorage is read-only", advice)
        if call.function:
            return Prepared(call, partial(_run, call, after_sending))
        started = self.clock()
        auth = self.sign_in(call.api).authorize(call, region)
        outgoing = self._outgoing(call, region, auth, self.settings.write_timeout)
        just_issued = auth.issued >= started and not auth.used
        auth.used = True

        def send(in_time: Callable[[], bool]) -> Answer:
            answer = self.wire.retrying(
                lambda: self.wire.exchange(outgoing, in_time),
                lambda answer: answer.status is None and answer.code == NO_CONNECTION,
            )
            after_sending()
            if answer.status != 401:
                if self._turned_away and answer.status:
                    self._turned_away.pop(_write_hash(outgoing), None)
                return answer
            return self._unauthorized(answer, _write_hash(outgoing), auth, just_issued)

        return Prepared(call, send)

    def _unauthorized(self, answer: Answer, write: int, auth: Authorization, new: bool) -> Answer:
        """A 401 is put down to old credentials, unless they were issued for this very write."""
        if not auth.renewable:
            return _expired(answer, auth)
        auth.rejected = True
        # The read before a write's second try usually fetches the new token, so remember the
        # first try. Otherwise a write that always gets a 401 would be tried for ever.
        replaced = self._turned_away.pop(write, auth) is not auth
        young = self.clock() - auth.issued < FRESH_SECONDS * self.settings.time_scale
        if new or (replaced and young):
            return answer
        if len(self._turned_away) > 10_000:
            self._turned_away.clear()
        self._turned_away[write] = auth
        return replace(answer, outcome=Outcome.NOT_TAKEN)

    def _outgoing(self, call: Call, region: str, auth: Authorization, timeout: float) -> Outgoing:
        # Joined to a bare host, a path such as `@elsewhere` or `.elsewhere` would name another.
        if call.path and not call.path.startswith("/"):
            message = "its path does not start with a slash"
            raise refusal(call, "bad request", message, "Check the ids and names.")
        query = {**call.api.default_query, **call.query}
        url = (auth.server or self.wire.base_url(call, region)) + call.path
        headers = {"authorization": f"Bearer {auth.token}"} if auth.token else {}
        content = None
        try:
            if query:
                url += "?" + urlencode(query, quote_via=quote)
            if call.body is not None:
                content = call.api.encode(call)
        except (TypeError, ValueError):
            message = "it holds a value that JSON cannot carry"
            raise refusal(call, "bad request", message, "Quote it as text.") from None
        if content_type := call.api.content_type(call):
            headers["content-type"] = content_type
        for given in (call.headers, auth.headers):
            headers.update((name.lower(), value) for name, value in given.items())
        request = self.wire.request(call, url, headers, content, timeout)
        request.extensions["harmless"] = call.harmless
        self._wait_for_limiter(call)
        if call.method == "GET":
            auth.used = True
        return Outgoing(call, request, auth.transport)

    def _wait_for_limiter(self, call: Call) -> None:
        waited = 0.0
        while self._limiter and (wait := self._limiter(call.api)) > 0:
            if wait > LONGEST_LIMITER_WAIT_SECONDS or waited > LIMITER_BUDGET_SECONDS:
                answer = Answer(
                    call,
                    Outcome.NOT_TAKEN,
                    code=RATE_LIMITED,
                    message="Moorage is keeping within the cloud's rate limit",
                    retry_after=wait,
                    sent=False,
                )
                raise CallFailed(answer, "It will be tried again.")
            wait = max(wait, 0.001)
            self._sleep(wait)
            waited += wait


def _run(call: Call, after_sending: Callable[[], None], in_time: Callable[[], bool]) -> Answer:
    assert call.function
    if not in_time():
        return Answer(call, Outcome.NOT_TAKEN, message="its time to be sent had passed", sent=False)
    answer = call.function(call)
    after_sending()
    return answer


def _vetted(answer: Answer) -> tuple[Answer, bool]:
    """The answer, or the failure that it amounts to; and whether to ask once more to be sure."""
    if answer.outcome is not Outcome.ACCEPTED or not answer.is_json:
        return answer, False
    check = judge(answer.call, answer.body)
    if not check.problem:
        return answer, check.vague
    message = one_line(f"the answer has the wrong shape: {check.problem}")
    return replace(answer, outcome=Outcome.UNKNOWN, body=None, message=message), False


def _write_hash(outgoing: Outgoing) -> int:
    request = outgoing.request
    return hash((request.method, str(request.url), request.content))


def _expired(answer: Answer, auth: Authorization) -> Answer:
    if not auth.variable:
        return answer
    message = f"{answer.message.rstrip('.')} ({auth.variable} may have expired)"
    return replace(answer, message=message.strip())

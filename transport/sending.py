"""Sends calls: each with its credential, its rate-limit slot and the retries that are safe."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from urllib.parse import quote, urlencode

import httpx

from ..config.settings import Settings
from .access import Access
from .calls import Answer, Call, CallFailed, Outcome, Service, refusal
from .connections import Connections
from .kubeconfig import cluster_access, kubeconfig_call
from .redaction import one_line
from .shapes import judge
from .single_flight import SingleFlight
from .tokens import Tokens
from .wire import NO_CONNECTION, Outgoing, Wire, may_pass

VPC_QUERY = {"version": "2026-10-06", "generation": "2"}
LONGEST_SLOT_WAIT_SECONDS = 1.0
SLOT_BUDGET_SECONDS = 5.0
FRESH_SECONDS = 300.0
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
    def __init__(
        self,
        settings: Settings,
        limiter: Callable[[Service], float] | None,
        transport: httpx.BaseTransport | None,
        clock: Callable[[], float],
        sleep: Callable[[float], object],
        on_answer: Callable[[Answer], None] | None,
    ) -> None:
        self._settings = settings
        self._limiter = limiter
        self._given_transport = transport
        self._clock = clock
        self._sleep = sleep
        self._wire = Wire(settings, clock, sleep, on_answer)
        self._kubeconfigs = SingleFlight[Access](clock, capacity=256)
        self._turned_away: dict[int, Access] = {}  # writes that met a 401, and with what
        self.transport = transport or Connections()
        self.tokens = Tokens(settings, self._wire, self.transport, clock)

    def read(self, call: Call, region: str) -> Answer:
        """The last answer, whatever it was. Raises CallFailed if the call cannot be sent.

        One of the wrong shape has an unknown outcome, and no body.
        """

        def attempt() -> Answer:
            answer, vague = _vetted(exchange())
            return _vetted(exchange())[0] if vague else answer

        def exchange() -> Answer:
            for _ in range(2):
                access = self._access(call, region)
                outgoing = self._outgoing(call, region, access, self._settings.read_timeout)
                answer = self._wire.exchange(outgoing)
                if answer.status != 401:
                    return answer
                if not access.renewable:
                    return _expired(answer)
                access.rejected = True
            return answer  # pyright: ignore[reportPossiblyUnboundVariable]

        return self._wire.retrying(attempt, may_pass)

    def prepare(self, call: Call, region: str, after_sending: Callable[[], None]) -> Prepared:
        if self._settings.read_only:
            advice = "To write, unset MOORAGE_READ_ONLY, also for the worker, and ask again."
            raise refusal(call, "read-only", "Moorage is read-only", advice)
        started = self._clock()
        access = self._access(call, region)
        outgoing = self._outgoing(call, region, access, self._settings.write_timeout)
        just_issued = access.issued >= started and not access.used
        access.used = True

        def send(in_time: Callable[[], bool]) -> Answer:
            answer = self._wire.retrying(
                lambda: self._wire.exchange(outgoing, in_time),
                lambda answer: answer.status is None and answer.code == NO_CONNECTION,
            )
            after_sending()
            if answer.status != 401:
                if self._turned_away and answer.status:
                    self._turned_away.pop(_identity(outgoing), None)
                return answer
            return self._unauthorized(answer, _identity(outgoing), access, just_issued)

        return Prepared(call, send)

    def _unauthorized(self, answer: Answer, write: int, access: Access, new: bool) -> Answer:
        """A 401 is the credential's age, unless it was issued for this very write."""
        if not access.renewable:
            return _expired(answer)
        access.rejected = True
        # The look before a write's second try usually fetches the new token, so remember the
        # first try. Otherwise a write that is always turned away would be tried for ever.
        replaced = self._turned_away.pop(write, access) is not access
        young = self._clock() - access.issued < FRESH_SECONDS * self._settings.time_scale
        if new or (replaced and young):
            return answer
        if len(self._turned_away) > 10_000:
            self._turned_away.clear()
        self._turned_away[write] = access
        return replace(answer, outcome=Outcome.NOT_TAKEN)

    def _access(self, call: Call, region: str) -> Access:
        if call.service is not Service.KUBERNETES:
            self._wire.base_url(call, region)  # a refused endpoint is refused before any token
            return self.tokens.access()
        if not call.cluster_id:
            raise ValueError(f"{call} names no cluster")
        download = kubeconfig_call(call.cluster_id)

        def fetch() -> Access:
            answer, at_ibm = self.read(download, region), self._settings.cloud_id == "ibm"
            access = cluster_access(
                answer, self._clock(), at_ibm=at_ibm, transport=self._given_transport
            )
            self._wire.redactor.learn(access.token)
            return access

        key = (region, call.cluster_id)
        return self._kubeconfigs.get(key, -math.inf, fetch, lambda a: a.current(self._clock()))

    def _outgoing(self, call: Call, region: str, access: Access, timeout: float) -> Outgoing:
        query = {**VPC_QUERY, **call.query} if call.service is Service.VPC else call.query
        url = (access.server or self._wire.base_url(call, region)) + call.path
        headers = {"authorization": f"Bearer {access.token}"} if access.token else {}
        content = None
        try:
            if query:
                url += "?" + urlencode(query, quote_via=quote)
            if call.body is not None:
                content = json.dumps(call.body, separators=(",", ":"), allow_nan=False).encode()
        except (TypeError, ValueError):
            message = "it holds a value that JSON cannot carry"
            raise refusal(call, "bad request", message, "Quote it as text.") from None
        if content is not None or (call.service is Service.IKS and call.method != "GET"):
            merges = call.method == "PATCH" and call.service in (Service.VPC, Service.KUBERNETES)
            headers["content-type"] = f"application/{'merge-patch+json' if merges else 'json'}"
        headers.update((name.lower(), value) for name, value in call.headers.items())
        request = self._wire.request(call, url, headers, content, timeout)
        self._take_slot(call)
        if call.method == "GET":
            access.used = True
        return Outgoing(call, request, access.transport)

    def _take_slot(self, call: Call) -> None:
        waited = 0.0
        while self._limiter and (wait := self._limiter(call.service)) > 0:
            if wait > LONGEST_SLOT_WAIT_SECONDS or waited > SLOT_BUDGET_SECONDS:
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


def _vetted(answer: Answer) -> tuple[Answer, bool]:
    """The answer, or the failure that it amounts to; and whether to ask once more to be sure."""
    if answer.outcome is not Outcome.ACCEPTED or not answer.is_json:
        return answer, False
    verdict = judge(answer.call, answer.body)
    if not verdict.problem:
        return answer, verdict.vague
    message = one_line(f"the answer has the wrong shape: {verdict.problem}")
    return replace(answer, outcome=Outcome.UNKNOWN, body=None, message=message), False


def _identity(outgoing: Outgoing) -> int:
    request = outgoing.request
    return hash((request.method, str(request.url), request.content))


def _expired(answer: Answer) -> Answer:
    message = f"{answer.message.rstrip('.')} (IBMCLOUD_IAM_TOKEN may have expired)"
    return replace(answer, message=message.strip())

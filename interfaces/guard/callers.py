"""Whose token a write and its looks use. Tokens are kept here, in memory, and nowhere else."""

from dataclasses import replace

import httpx

from ...config.settings import Credentials
from ...credentials import remember_issued
from ...digests import digest
from ...providers.ibm.api.tokens import claimed_by
from ...providers.ibm.guard.routes import APIS, TOKEN_PROBES
from ...transport.calls import unproven
from ...transport.session import Client, Cloud
from ...transport.wire import NEVER_LEFT
from .messages import DROPPED, Incoming, Reply, Upstream, read_reply
from .surroundings import Surroundings

# On a write that the engine sends, this header says whose bytes go out in its place.
RUN_HEADER = "x-moorage-run"


class Caller(httpx.BaseTransport):
    """One token at one upstream. It is its own client's transport, so that it sees each call."""

    def __init__(self, token: str, upstream: Upstream, around: Surroundings) -> None:
        remember_issued(token)
        self.upstream, self._around = upstream, around
        account, subject = claimed_by(token)
        self.account = account or "unnamed"  # as for a worker, when a mock's token is no JWT
        self.identity = self.account, subject or digest(token)
        self.rejection: Reply | None = None  # the cloud's own 401
        self.to_send: dict[str, Incoming] = {}  # by run
        self.answers: dict[str, Reply] = {}  # by run: the cloud's own, to the latest send
        self._accepted = False
        settings = replace(
            around.settings,
            credentials=Credentials(access_token=token),
            endpoints={upstream.service: upstream.url},
            regional_endpoints={},
        )
        apis = {api.name: api for api in APIS.values()}
        self.client = Client(settings, apis, transport=self, clock=around.clock, sleep=around.sleep)

    def cloud(self) -> Cloud:
        return self.client.session(self.upstream.region, self._around.clock())

    def prove(self) -> None:
        """Anyone can write a token that names an account. Raises CallFailed."""
        if not self._accepted:
            answer = self.cloud().read(TOKEN_PROBES[self.upstream.service])
            if answer.status == 404:
                raise unproven(answer, "that does not show whether the token is valid")
            self._accepted = True

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if not str(request.url).startswith(str(httpx.URL(f"{self.upstream.url}/"))):
            raise httpx.ConnectError("a caller's token goes only to the service that it called")
        if run_id := request.headers.get(RUN_HEADER):
            reply = self._send(run_id, request)
        else:
            reply = read_reply(self._around.transport.handle_request(request))
        if reply.status == 401:
            self.rejection = reply
        return reply.response()

    def _send(self, run_id: str, stand_in: httpx.Request) -> Reply:
        try:
            reply = self.to_send[run_id].exchange(self._around.transport, stand_in.extensions)
        except NEVER_LEFT:
            raise
        except (httpx.HTTPError, OSError):
            self.answers[run_id] = DROPPED
            raise
        self.answers[run_id] = reply
        return reply


class Callers:
    def __init__(self, around: Surroundings) -> None:
        self._around = around
        self._known: dict[tuple[str, Upstream], Caller] = {}

    def of(self, call: Incoming) -> Caller:
        key = call.token, call.upstream
        caller = self._known.get(key)
        if caller is None or caller.rejection:  # the cloud decides each time, and not our memory
            caller = self._known[key] = Caller(*key, self._around)
        return caller

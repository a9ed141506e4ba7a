"""One line of log for each request, with the run that it started or named."""

import logging
import time

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..console.rendering import POLL_HEADER

log = logging.getLogger("moorage.api")

_PROBES = ("/healthz", "/readyz", "/metrics")


class RequestLog:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.monotonic()

        async def send_and_log(message: Message) -> None:
            if message["type"] == "http.response.start":
                _record(scope, message, time.monotonic() - began)
            await send(message)

        await self._app(scope, receive, send_and_log)


def _record(scope: Scope, answer: Message, seconds: float) -> None:
    # No query and no header: a careless client may put a token in either.
    path, status = scope["path"].removeprefix(scope.get("root_path", ""))[:200], answer["status"]
    fields: dict[str, object] = {"status": status, "seconds": round(seconds, 3)}
    # The console's redirects lead to pages, and to a sign-in provider.
    headers = Headers(raw=list(answer.get("headers", ())))
    location = headers.get("location", "") if status < 300 else ""
    if run := scope.get("path_params", {}).get("run_id") or location.rpartition("/")[2]:
        fields["run"] = run[:40]
    is_routine = path in _PROBES or (POLL_HEADER in Headers(scope=scope) and "/v1/" not in path)
    level = logging.DEBUG if is_routine and scope["method"] == "GET" else logging.INFO
    log.log(level, "%s %s", scope["method"], path, extra=fields)

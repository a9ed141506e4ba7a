"""Keeps a connection's calls on its own host, and their answers within its size limit."""

from contextlib import closing

import httpx

from ...sdk.api import Answer, Call, CallFailed, Outcome
from ...transport.calls import Connection
from ...transport.redaction import one_line
from .api import api_of
from .connection import UrlConnection

MOST_REDIRECTS = 5
_REDIRECTS = (301, 302, 303, 307, 308)
# Others, or several at once, could unpack to any size before the first byte is counted.
_ENCODINGS = ("identity", "gzip", "deflate")
_OF_THE_RAW_BODY = ("content-encoding", "content-length", "transfer-encoding")


class Confined(httpx.BaseTransport):
    """A read follows redirects on the same host. A write follows none, as it is sent once."""

    def __init__(self, transport: httpx.BaseTransport, connection: Connection) -> None:
        self._transport, self._connection = transport, connection
        self._spec: UrlConnection = connection.spec

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        asked = request
        for _ in range(MOST_REDIRECTS + 1):
            response = self._within_limit(request)
            location = response.headers.get("location")
            if request.method != "GET" or response.status_code not in _REDIRECTS or not location:
                return response
            if not (path := self._spec.path_of(location, request.url.raw_path.decode())):
                target = one_line(location.partition("?")[0], 100)
                raise self._refusal(
                    asked,
                    f"it is redirected to {target}, and credentials go only to {self._spec.origin}",
                    "If the API has moved, change the `url`",
                )
            request = httpx.Request(
                "GET", self._spec.origin + path, headers=asked.headers, extensions=asked.extensions
            )
        message = f"it is redirected more than {MOST_REDIRECTS} times"
        raise self._refusal(asked, message, "Check the path, and the `url`")

    def _within_limit(self, request: httpx.Request) -> httpx.Response:
        content, limit = bytearray(), self._spec.max_reply_mib
        with closing(self._transport.handle_request(request)) as response:
            if response.headers.get("content-encoding", "identity").lower() not in _ENCODINGS:
                raise httpx.DecodingError("the answer has an encoding that was not asked for")
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) <= limit * 2**20:
                    continue
                if request.method == "GET":
                    advice = "Ask for less with a query or pages, or raise `max_reply_mib`"
                    raise self._refusal(request, f"it is larger than {limit:g} MiB", advice)
                content.clear()  # the status alone says what became of a write
                break
        headers = [
            (n, v) for n, v in response.headers.raw if n.decode().lower() not in _OF_THE_RAW_BODY
        ]
        return httpx.Response(response.status_code, headers=headers, content=bytes(content))

    def _refusal(self, request: httpx.Request, why: str, advice: str) -> CallFailed:
        call = Call(api_of(self._connection), "GET", request.url.path)
        answer = Answer(call, Outcome.REFUSED, code="one that cannot be used", message=why)
        return CallFailed(answer, f"{advice} of connection {self._connection.name}.")

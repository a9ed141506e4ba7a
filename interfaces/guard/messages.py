"""A call as the provider made it, where it is to go, and what the provider is answered."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx

from ...providers.ibm.guard.errors import error_body
from ...providers.ibm.guard.routes import APIS

Headers = Sequence[tuple[str, str]]

# Neither of the provider's clients tries again after this status.
REFUSED = 423
_ONE_HOP = frozenset(
    "connection content-length expect host keep-alive proxy-authenticate proxy-authorization "  # noqa: SIM905
    "proxy-connection te trailer transfer-encoding upgrade".split()
)


@dataclass(frozen=True)
class Upstream:
    """One service in one region."""

    service: str  # iks or vpc
    region: str
    url: str
    problem: str = ""  # why no call may go there


@dataclass(frozen=True)
class Reply:
    status: int  # 0 for a connection that was dropped without an answer
    headers: Headers = ()
    body: bytes = field(default=b"", repr=False)

    @classmethod
    def of_json(cls, status: int, value: Any) -> "Reply":
        body = b"" if value is None else json.dumps(value).encode()
        return cls(status, [("Content-Type", "application/json")], body)

    @classmethod
    def own(cls, upstream: Upstream, status: int, text: str) -> "Reply":
        """The guard's own error, in a shape that the provider will print."""
        return cls.of_json(status, error_body(upstream.service, f"moorage guard: {text}"))

    def response(self) -> httpx.Response:
        return httpx.Response(self.status, headers=_encoded(self.headers), content=self.body)


DROPPED = Reply(0)


@dataclass(frozen=True)
class Incoming:
    upstream: Upstream
    method: str
    target: str  # the path and the query, as the upstream's host is to get them
    headers: Headers = field(repr=False)
    body: bytes = field(repr=False)

    @property
    def is_read(self) -> bool:
        return self.method in ("GET", "HEAD", "OPTIONS")

    @property
    def token(self) -> str:
        given = (value for name, value in self.headers if name.lower() == "authorization")
        return next(given, "").rpartition(" ")[2]

    @cached_property
    def segments(self) -> list[str] | None:
        """Of the path below the service's address. None if it leads elsewhere on that host."""
        path, base = self.target.partition("?")[0], urlsplit(self.upstream.url).path
        if path == "/graphql":  # the provider puts this in place of the address's own path
            return ["graphql"]
        segments = [unquote(each) for each in path.removeprefix(base).split("/") if each]
        climbs = {".", ".."}.intersection("/".join(segments).split("/"))
        return segments if f"{path}/".startswith(f"{base}/") and not climbs else None

    @property
    def query(self) -> Mapping[str, str]:
        return dict(parse_qsl(self.target.partition("?")[2]))

    @cached_property
    def document(self) -> Any:
        """The body's members, as the service reads them. Empty if it is not a JSON object."""
        try:
            parsed = APIS[self.upstream.service].decoder.decode(self.body.decode())
        except (ValueError, RecursionError):
            return {}
        return parsed if isinstance(parsed, dict) else {}

    @property
    def words(self) -> frozenset[str]:
        """Each name and id that it may refer to."""
        return frozenset([*(self.segments or ()), *_texts(self.document)])

    def exchange(self, transport: httpx.BaseTransport, extensions: Mapping[str, Any]) -> Reply:
        """Sends it once, as it came. Raises what the transport raises."""
        url = httpx.URL(self.upstream.url).copy_with(raw_path=self.target.encode("latin-1"))
        headers = _encoded(_end_to_end(self.headers))
        request = httpx.Request(
            self.method, url, headers=headers, content=self.body, extensions=dict(extensions)
        )
        return read_reply(transport.handle_request(request))


def read_reply(response: httpx.Response) -> Reply:
    """With its body as it was sent, which may be compressed."""
    try:
        assert isinstance(response.stream, httpx.SyncByteStream)
        headers = [(n.decode("latin-1"), v.decode("latin-1")) for n, v in response.headers.raw]
        return Reply(response.status_code, _end_to_end(headers), b"".join(response.stream))
    finally:
        response.close()


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def _end_to_end(headers: Headers) -> Headers:
    return [(name, value) for name, value in headers if name.lower() not in _ONE_HOP]


def _encoded(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]

"""A connection to an HTTP API: its address, credentials and limits."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import httpx
from pydantic import AfterValidator, ConfigDict, Field, model_validator

from ...durations import duration_seconds
from ...sdk.attributes import Spec
from ...sdk.connections import ConnectionSpec
from .texts import Credential

if TYPE_CHECKING:
    from ...transport.calls import Call, Connection

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
# They say where a request goes and where it ends.
_SET_BY_MOORAGE = ("host", "content-length", "transfer-encoding", "connection", "accept-encoding")


def _checked_url(text: str) -> str:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or re.search(r"\s", text.strip()):
        raise ValueError("write a whole address, such as https://alerts.example.com/api/v2")
    if url.userinfo:
        raise ValueError("take the user and password out of it, and give them under `basic`")
    if (url.port or 1) not in range(1, 2**16):
        raise ValueError("a port is a number from 1 to 65535")
    return str(url)


def _base_url(text: str) -> str:
    if re.search("[?#]", text):
        raise ValueError("end it before the ? or #. A query belongs in each call's path")
    return text.rstrip("/")


def check_header_names(headers: Mapping[str, Any]) -> Mapping[str, Any]:
    names = [name.lower() for name in headers]
    for name in headers:
        if not _HEADER_NAME.fullmatch(name):
            raise ValueError("a header's name has no spaces or colons. Write `Name: value`")
        if name.lower() in _SET_BY_MOORAGE:
            raise ValueError(f"Moorage sets {name} itself. Leave it out")
        if names.count(name.lower()) > 1:
            raise ValueError(f"{name} is given twice. Remove one")
    return headers


def _rate(text: str) -> tuple[int, float]:
    calls, _, period = (part.strip() for part in text.partition("/"))
    seconds = duration_seconds(period) or duration_seconds(f"1{period}")
    if not (re.fullmatch("[0-9]{1,9}", calls) and int(calls) and seconds):
        raise ValueError("write calls and a time, such as 10/s, 600/m or 150/10s")
    return int(calls), seconds


def _checked_rate(text: str) -> str:
    _rate(text)
    return text


Url = Annotated[str, AfterValidator(_checked_url)]


class Basic(Spec):
    username: Credential
    password: Credential = ""


class OAuth(Spec):
    """The client-credentials grant of RFC 6749."""

    token_url: Url
    client_id: Credential
    client_secret: Credential
    scope: str = ""
    audience: str = ""
    send_in: Literal["header", "body"] = "header"  # where the id and the secret go


class UrlConnection(ConnectionSpec):
    model_config = ConfigDict(hide_input_in_errors=True)
    file_fields: ClassVar = frozenset({"ca_file", "cert_file", "key_file"})
    secret_fields: ClassVar = frozenset({"headers", "basic", "oauth"})

    url: Annotated[Url, AfterValidator(_base_url)]
    headers: Annotated[dict[str, Credential], AfterValidator(check_header_names)] = {}
    basic: Basic | None = None
    oauth: OAuth | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    rate_limit: Annotated[str, AfterValidator(_checked_rate)] | None = None
    max_reply_mib: float = Field(16, gt=0, le=1024)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        in_header = "authorization" in map(str.lower, self.headers)
        if sum(map(bool, (self.basic, self.oauth, in_header))) > 1:
            raise ValueError("give only one of `basic`, `oauth` and an Authorization header")
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs its `cert_file`")
        if (self.ca_file or self.cert_file) and self.address.scheme != "https":
            raise ValueError("certificates need a `url` that starts with https://")
        return self

    @cached_property
    def address(self) -> httpx.URL:
        return httpx.URL(self.url)

    @cached_property
    def origin(self) -> str:
        return f"{self.address.scheme}://{self.address.netloc.decode()}"

    @cached_property
    def base_path(self) -> str:
        return self.address.raw_path.decode().rstrip("/")

    @cached_property
    def rate(self) -> tuple[int, float] | None:
        return _rate(self.rate_limit) if self.rate_limit else None

    def call(
        self, connection: "Connection", method: str, path: str, body: Any, headers: Any
    ) -> "Call":
        from .api import call_to

        return call_to(connection, method, path, body, headers)

    def serves(self, url: httpx.URL) -> bool:
        """Whether its credentials may go there: the same scheme, host and port."""
        own = self.address
        return (url.scheme, url.netloc, url.userinfo) == (own.scheme, own.netloc, b"")

    def path_of(self, link: str, seen_at: str) -> str | None:
        """Where a link in the answer to a path leads. None if that is on another host."""
        try:
            url = httpx.URL(self.origin + seen_at).join(link.strip())
        except (httpx.InvalidURL, ValueError):
            return None
        return url.raw_path.decode() if self.serves(url) else None

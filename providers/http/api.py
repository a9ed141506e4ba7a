"""Calls through a connection, and how an API that Moorage knows nothing about is treated."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from ...sdk.api import Advice, Api, Call, ErrorFields, SignIn
from ...sdk.bodies import at
from ...transport.api import first_text
from ...transport.calls import Connection
from .connection import UrlConnection

if TYPE_CHECKING:
    from ...config.settings import Settings

LONGEST_STALE_SECONDS = 3000.0  # the ledger remembers a write for an hour
_MESSAGES = ("message", "error_description", "detail", "error", "title")


@dataclass(frozen=True, repr=False)
class HttpApi(Api):
    """One for each connection and settle window."""

    name: str = field()  # connections to one host share their rate limit's count
    advice: Advice = field()
    limit: tuple[int, float] | None = None
    settle_seconds: float = Api.settle_seconds
    stale_seconds: float = Api.stale_seconds

    lagging_statuses = frozenset[int]()  # here a 404 is most likely a wrong path
    duplicate_statuses = frozenset({400, 409, 412, 422})

    def sign_in(self) -> type[SignIn]:
        from .sign_in import ConnectionSignIn

        return ConnectionSignIn

    def rate_limit(self, settings: "Settings") -> tuple[int, float] | None:
        return self.limit

    def error_fields(self, body: Any) -> ErrorFields:
        listed = at(body, "errors")
        first = listed[0] if isinstance(listed, list) and listed else None
        texts = (
            each if isinstance(each, str) else first_text(each, *_MESSAGES)
            for each in (body, at(body, "error"), first)
        )
        return ErrorFields(first_text(body, "code"), next(filter(None, texts), ""))

    def grants_access(self, call: Call) -> bool:
        return True  # any answer may hold a secret that only the API's users know to be one


@lru_cache(maxsize=256)
def api_of(connection: Connection, settle: float | None = None) -> HttpApi:
    spec: UrlConnection = connection.spec
    name = connection.name
    advice = Advice(
        unreachable=f"Check the `url` of connection {name}, and what the API answers.",
        unauthorized=f"Check the credentials of connection {name}, where the worker runs.",
        forbidden=f"Give the credentials of connection {name} the access that this call needs.",
        refused="Correct what the API objects to, in the call's path or body.",
    )
    times = (settle, min(settle, LONGEST_STALE_SECONDS)) if settle else ()
    return HttpApi(f"http:{spec.address.netloc.decode()}", advice, spec.rate, *times)


def call_to(
    connection: Connection,
    method: str,
    path: str,
    body: Any = None,
    headers: Mapping[str, str] | None = None,
    settle: float | None = None,
) -> Call:
    """`path` follows the connection's `url`. It is already escaped, and may end in a query."""
    whole = connection.spec.base_path + path
    api = api_of(connection, settle)
    return Call(api, method, whole, body=body, headers=headers or {}, connection=connection)

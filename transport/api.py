"""All that differs between the services that Moorage calls."""

import json
from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import InvalidInput
from .calls import Call
from .sign_in import SignIn

if TYPE_CHECKING:
    from ..config.settings import Settings
    from .session import Cloud


class ErrorFields(NamedTuple):
    code: str = ""
    message: str = ""
    incident_id: str = ""
    hint: str = ""  # the service's own advice


class Advice(NamedTuple):
    """What a person should do about a failed call."""

    unreachable: str = "Check the network and the service's address."
    unauthorized: str = "Check the service's credentials where the worker runs."
    forbidden: str = "Give those credentials the access that this call needs."
    refused: str = "Correct what the cloud objects to, in the request or in the account."


class Ability(NamedTuple):
    name: str  # short, and unique among all APIs'
    work: str  # follows "can" or "cannot"
    possible: bool | None  # None if no read tells
    detail: str  # how that is known, or the cure


class Api:
    """One service. A provider subclasses this, makes one instance, and names it in each Call.

    The defaults suit a plain JSON API that needs no sign-in.
    """

    name: str  # stored in the rate limiter's keys and shown in metrics, so it must never change

    # Requests.
    default_query: Mapping[str, str] = {}
    patch_type = "application/json"
    probe: Call | None = None  # a cheap read, with which `moorage doctor` tries the address
    names_account = False  # whether its sign-in says which account a client works in

    # Answers.
    decoder = json.JSONDecoder()
    shapes = ""  # a module with `shape_of(call)`, which is imported at the first read
    advice = Advice()
    busy_codes: frozenset[str] = frozenset()  # a 4xx with one of these means "try again later"
    # A write can get these because a recent change to its parent has not spread yet.
    lagging_statuses = frozenset({404})
    # A write that is sent again can get these because its first sending worked.
    duplicate_statuses = frozenset({409})
    # The codes with which a create is told that its name is taken, and by what: "a cluster".
    name_taken_codes: Mapping[str, str] = {}

    # Consistency, in seconds before MOORAGE_TIME_SCALE.
    settle_seconds = 300.0  # a write that has left no trace after this long was lost
    stale_seconds = 30.0  # how long a read may still show what was before a change; under an hour
    denial_seconds = 30.0  # how long newly granted access may still be denied

    def address(self, settings: "Settings", region: str) -> str:
        """The base URL, with no slash at its end. Raises InvalidInput if none may be used."""
        raise InvalidInput(f"The {self} API has no fixed address.")

    def sign_in(self) -> type[SignIn]:
        """Where its credentials come from. APIs that give the same class share them."""
        return SignIn

    def rate_limit(self, settings: "Settings") -> tuple[int, float] | None:
        """How many calls all workers together may make, in how many seconds."""
        return None

    def content_type(self, call: Call) -> str | None:
        if call.body is None:
            return None
        return self.patch_type if call.method == "PATCH" else "application/json"

    def encode(self, call: Call) -> bytes:
        """The call's body. Raises TypeError or ValueError for one that cannot be carried."""
        return json.dumps(call.body, separators=(",", ":"), allow_nan=False).encode()

    def shape_of(self, call: Call) -> Any | None:
        """The type that a read's body must have (see shapes.py), or None to take any."""
        return import_module(self.shapes).shape_of(call) if self.shapes else None

    def next_page(self, page: Mapping[str, Any]) -> Mapping[str, str] | None:
        """The query for the next page: None after the last, and empty if it cannot be told."""
        return None

    def error_fields(self, body: Any) -> ErrorFields:
        return ErrorFields(first_text(body, "reason", "code", "error"), first_text(body, "message"))

    def advice_on(self, call: Call) -> Advice:
        return self.advice

    def abilities(self, cloud: "Cloud") -> Iterable[Ability]:
        """What `moorage doctor` lists that the credentials can and cannot do. It only reads."""
        return ()

    def private_keys(self, call: Call) -> str:
        """A pattern for the keys whose values a trace hides, besides tokens and passwords."""
        return ""

    def grants_access(self, call: Call) -> bool:
        """Whether the whole answer is a credential, which a trace leaves out."""
        return False

    def secrets_in(self, call: Call) -> Iterable[str]:
        """The values in a request that no error may quote."""
        return ()

    def __repr__(self) -> str:
        return self.name


def first_text(body: Any, *names: str) -> str:
    """The first of these members that holds some text."""
    values = map(body.get, names) if isinstance(body, dict) else ()
    return next((value for value in values if isinstance(value, str) and value), "")

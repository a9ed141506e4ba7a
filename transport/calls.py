"""A call to the cloud, its answer, and what an answer to a write says about its effect."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from ..errors import MoorageError

if TYPE_CHECKING:
    from .api import Api


def path(template: str, *segments: str) -> str:
    """Fill each `{}` with one escaped segment, so that a name cannot reach another route."""
    escaped = (quote(str(segment), safe=":") for segment in segments)
    return template.format(*(s.replace(".", "%2E") if s in (".", "..") else s for s in escaped))


@dataclass(frozen=True)
class Connection:
    """An address with its credentials. Two are equal if they are declared alike."""

    name: str
    spec: Any = field(compare=False, repr=False)  # the `ConnectionSpec` of its type
    digest: str = field(default="", repr=False)  # of `spec`
    trusted: bool = False  # whether this worker may run a program that it names

    def call(
        self, method: str, path: str, *, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> "Call":
        """A call with its address and credentials. Build `path` with `path()`."""
        return self.spec.call(self, method, path, body, headers)


@dataclass(frozen=True)
class Call:
    api: "Api"
    method: str
    path: str
    query: Mapping[str, str] = field(default_factory=dict)
    # Not in the repr: a body may hold a Secret's values.
    body: Any = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict)
    cluster_id: str | None = None  # whose API server a Kubernetes call goes to
    connection: Connection | None = None  # for an API whose address and credentials it holds
    harmless: bool = False  # a write that may be repeated at once, so it can reuse a connection
    # Runs in place of an HTTP request, for a write in plain Python. It never raises.
    function: "Callable[[Call], Answer] | None" = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        return f"{self.method} {self.path}"


class Outcome(StrEnum):
    ACCEPTED = "accepted"
    NOT_TAKEN = "not_taken"  # certainly had no effect, and may succeed later
    UNKNOWN = "unknown"  # may have had its effect: only a read can tell
    REFUSED = "refused"


@dataclass(frozen=True)
class Answer:
    call: Call
    outcome: Outcome
    status: int | None = None  # None when no answer came
    body: Any = field(default=None, repr=False)  # parsed JSON, or None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)  # lower-case names
    code: str = ""
    message: str = ""
    incident_id: str = ""
    hint: str = ""  # the service's own advice
    retry_after: float = 0.0  # seconds
    sent: bool = True  # False when Moorage itself held the call back
    is_json: bool = False  # tells a body of `null` from an empty or unreadable one

    @property
    def brief(self) -> str:
        """Such as `500 G0002`, or `timeout` when there was no answer."""
        return f"{self.status or ''} {self.code}".strip()

    def __str__(self) -> str:
        verb = "answered" if self.status else "got no answer:"
        text = f"{self.call} {verb} {self.brief}" if self.sent else f"{self.call} was not sent"
        if self.message:
            text += f": {self.message.rstrip('.')}"
        return f"{text} (incident id {self.incident_id})" if self.incident_id else text


class CallFailed(MoorageError):
    """A read failed, or a write could not be prepared. It says nothing about what exists.

    The answer's outcome is REFUSED when asking again will not help until a person acts
    (401, 403, a wrong key), and anything else when the trouble may pass.
    """

    def __init__(self, answer: Answer, advice: str = "") -> None:
        self.answer = answer
        self.advice = advice or advice_for(answer)
        super().__init__(f"{answer}. {self.advice}")

    @property
    def permanent(self) -> bool:
        return self.answer.outcome is Outcome.REFUSED


def refusal(call: Call, code: str, message: str, advice: str) -> CallFailed:
    """A call that is not sent, and will not be until a person acts."""
    return CallFailed(Answer(call, Outcome.REFUSED, code=code, message=message, sent=False), advice)


def unproven(answer: Answer, why: str) -> CallFailed:
    """A read whose answer proves nothing, so that it is asked again later."""
    return CallFailed(replace(answer, outcome=Outcome.UNKNOWN, message=why))


def advice_for(answer: Answer) -> str:
    """What a person should do about a failed call."""
    choices = answer.call.api.advice_on(answer.call)
    advice = choices.unreachable
    if answer.outcome is Outcome.REFUSED:
        by_status = {401: choices.unauthorized, 403: choices.forbidden}
        advice = by_status.get(answer.status or 0, choices.refused)
    return f"{advice} The cloud suggests: {answer.hint}" if answer.hint else advice

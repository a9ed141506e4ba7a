"""A call to the cloud, its answer, and what an answer to a write says about its effect."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any
from urllib.parse import quote

from ..errors import MoorageError


class Service(StrEnum):
    IAM = "iam"
    IKS = "iks"
    VPC = "vpc"
    TAGGING = "tagging"
    RESOURCE_MANAGER = "resource_manager"
    KUBERNETES = "kubernetes"


def path(template: str, *segments: str) -> str:
    """Fill each `{}` with one escaped segment, so that a name cannot reach another route."""
    escaped = (quote(str(segment), safe=":") for segment in segments)
    return template.format(*(s.replace(".", "%2E") if s in (".", "..") else s for s in escaped))


@dataclass(frozen=True)
class Call:
    service: Service
    method: str
    path: str
    query: Mapping[str, str] = field(default_factory=dict)
    # Not in the repr: a body may hold a Secret's values.
    body: Any = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict)
    cluster_id: str | None = None  # whose API server a Kubernetes call goes to

    def __str__(self) -> str:
        return f"{self.method} {self.path}"


class Outcome(StrEnum):
    ACCEPTED = "accepted"
    NOT_TAKEN = "not_taken"  # certainly had no effect, and may succeed later
    UNKNOWN = "unknown"  # may have had its effect: only a look can tell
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
    hint: str = ""  # the cloud's own advice, such as `recoveryCLI`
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


def advice_for(answer: Answer) -> str:
    """What a person should do about a failed call."""
    if answer.outcome is not Outcome.REFUSED:
        advice = "Check the network, the endpoint settings and IBM Cloud's status page."
    elif answer.call.service is Service.IAM or answer.status == 401:
        advice = "Check IBMCLOUD_API_KEY where the worker runs."
    elif answer.status == 403:
        advice = "Give the API key's identity the access that this call needs."
    else:
        advice = "Correct what the cloud objects to, in the request or in the account."
    return f"{advice} The cloud suggests: {answer.hint}" if answer.hint else advice

"""Follows a write that was answered with 202, at the status address that the answer gave."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NotRequired, TypedDict

from ...sdk.api import Answer, CallFailed
from ...sdk.bodies import at
from ...sdk.kind import StepContext
from ...sdk.steps import Broken, Readiness, Ready, Waiting
from ...transport.answers import retry_after_in
from ...transport.api import first_text
from ...transport.redaction import one_line
from .api import call_to
from .drift import scrubbed
from .expressions import Expression, WrongShape
from .finding import Finder, read_with
from .spec import HttpSpec

_HEADERS = ("operation-location", "location", "content-location")
# For a job whose resource does not say how it is read.
_FAILED = ("failed", "failure", "error", "errored", "cancelled", "canceled", "aborted")
_RUNNING = ("accepted", "inprogress", "notstarted", "pending", "processing", "queued", "running")


class Followed(TypedDict):
    path: str
    pause: float  # what `Retry-After` asked for
    since: NotRequired[float]


class Job:
    """A lost answer leaves no address. `find` and `ready` then tell the outcome by themselves."""

    def __init__(self, context: StepContext[HttpSpec], finder: Finder, verb: str) -> None:
        self._context, self._finder, self._rules = context, finder, context.spec.job
        self._name, self._own = f"{verb} job", {"key": context.spec.key, "id": context.id}

    def begin(self, answer: Answer) -> None:
        self._context.memo.pop(self._name, None)
        link = next((answer.headers[name] for name in _HEADERS if name in answer.headers), None)
        if self._rules.address:
            with suppress(WrongShape):
                link = Expression(self._rules.address, self._own).value(answer.body)
        if answer.status != 202 or not (isinstance(link, str) and link):
            return
        if path := self._finder.connection.spec.path_of(link, answer.call.path):
            self._keep(path, answer.headers)

    def readiness(self) -> Readiness:
        cloud, memo = self._context.cloud, self._context.memo
        followed: Followed | None = memo.get(self._name)
        if not followed:
            return Ready()
        if cloud.moment < followed.setdefault("since", cloud.moment) + followed["pause"]:
            return Waiting("its job is running")
        call = replace(call_to(self._finder.connection, "GET", ""), path=followed["path"])
        try:
            answer = cloud.read(call)
        except CallFailed as failure:
            if not failure.permanent and (failure.answer.status or 0) // 100 != 2:
                raise
            answer = failure.answer
        verdict = self._judged(answer)
        if isinstance(verdict, Waiting):
            self._keep(followed["path"], answer.headers)
        elif isinstance(verdict, Ready):
            del memo[self._name]
        return verdict

    def _keep(self, path: str, headers: Mapping[str, str]) -> None:
        self._context.memo[self._name] = Followed(path=path, pause=retry_after_in(headers))

    def _judged(self, answer: Answer) -> Readiness:
        body, rules = answer.body, self._rules
        if (answer.status or 0) // 100 != 2:
            return Ready()  # the API has forgotten the job, or will not show it: `find` decides
        if rules.done and not answer.is_json:
            return Waiting("its job's status cannot be read")
        state = "" if self._is_the_object(body) else first_text(body, "status", "state")
        word = "".join(filter(str.isalpha, state.lower()))
        with read_with("job", answer):
            failed = self._holds(rules.failed, body, word in _FAILED)
            done = self._holds(rules.done, body, answer.status != 202 and word not in _RUNNING)
        if failed:
            why = answer.call.api.error_fields(body).message or state or "`job.failed` holds"
            why = one_line(scrubbed(why, self._context.spec), 200).rstrip(".")
            resume = "Remove the cause, then resume the run or apply again."
            return Broken(f"The {self._name} failed: {why}. {resume}")
        return Ready() if done else Waiting("its job is running")

    def _holds(self, expression: Any, body: Any, otherwise: bool) -> bool:
        return Expression(expression, self._own).holds(body) if expression else otherwise

    def _is_the_object(self, body: Any) -> bool:
        """Some APIs give the object's own address, and a machine may be `running` for good."""
        live = self._finder.live
        return bool(
            live
            and body
            and at(body, "id") == at(live.body, "id")
            and (at(body, "id") is not None or body == live.body)
        )

"""Fault rules: what goes wrong, on which calls, and how often.

docs/simulator.md says what each kind of fault does, and a test keeps it complete.
"""

import random
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Annotated

import pydantic

from ..errors import InvalidInput
from .http.routing import Route
from .http.spoiling import WAYS
from .messages import Request

WRITE_FAULTS = {
    "error_after_commit",
    "error_lands_later",
    "hang_after_commit",
    "drop_after_commit",
    "html_504",
}
READ_FAULTS = {"stray_404", "stray_522", "stale_read", "spoiled"}
CALL_FAULTS = {"error", "hang", "drop", "not_json", "rate_limited", "forbidden", "revoke_token"}
# These add to whatever else happens to a call.
EXTRA_FAULTS = {"latency", "invisible", "hold"}
ON_WRITES = frozenset(WRITE_FAULTS | CALL_FAULTS)
ON_READS = frozenset(READ_FAULTS | CALL_FAULTS)


@pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(extra="forbid"))
class Fault:
    """One rule. Left at their defaults, the filters match every call except IAM's."""

    kind: str
    route: str | None = None  # a glob over route names, such as "iks.create_*"
    method: str | None = None
    write: bool | None = None
    contains: str | None = None  # text in the path, the query or the body
    times: pydantic.NonNegativeInt | None = None  # None: until cleared
    probability: Annotated[float, pydantic.Field(ge=0, le=1)] = 1.0
    skip: pydantic.NonNegativeInt = 0
    seconds: Annotated[float, pydantic.Field(ge=0, allow_inf_nan=False)] | None = None
    status: Annotated[int, pydantic.Field(ge=400, le=599)] | None = None
    state: str | None = None

    def seconds_or(self, default: float) -> float:
        return default if self.seconds is None else self.seconds

    def covers(self, route: Route, request: Request) -> bool:
        if self.write not in (None, route.write) or self.method not in (None, request.method):
            return False
        if not (fnmatchcase(route.name, self.route) if self.route else route.api.name != "iam"):
            return False
        wanted = self.contains
        return not wanted or wanted in request.target or wanted.encode() in request.body


@dataclass(slots=True)
class _Rule:
    fault: Fault
    seen: int = 0
    fired: int = 0


class Faults:
    def __init__(self, seed: int, conditions: Collection[str], routes: Collection[str]) -> None:
        self.kinds = {*ON_WRITES, *ON_READS, *EXTRA_FAULTS, *conditions}
        self.rules: list[_Rule] = []
        self._routes = routes
        # Apart from the world's random numbers, so that adding a rule changes no id.
        self.random = random.Random(seed + 0x5EED)

    def add(self, *faults: Fault) -> None:
        for fault in faults:
            # A rule that can never fire would let a test pass without its fault.
            if fault.kind not in self.kinds:
                raise unknown("fault", fault.kind, self.kinds)
            if fault.kind == "spoiled" and fault.state and fault.state not in WAYS:
                raise unknown("way to spoil an answer", fault.state, WAYS)
            if fault.route and not any(fnmatchcase(name, fault.route) for name in self._routes):
                raise unknown("route", fault.route, self._routes)
        self.rules += map(_Rule, faults)

    def for_call(self, kinds: Collection[str], route: Route, request: Request) -> Fault | None:
        """The first rule of one of these kinds that fires on this call."""
        for rule in self.rules:
            if rule.fault.kind in kinds and rule.fault.covers(route, request) and self._fires(rule):
                return rule.fault
        return None

    def take(self, kind: str, subject: str = "") -> Fault | None:
        """For a service's own conditions: `contains` is looked for in `subject`."""
        for rule in self.rules:
            fault = rule.fault
            if fault.kind == kind and (fault.contains or "") in subject and self._fires(rule):
                return fault
        return None

    def _fires(self, rule: _Rule) -> bool:
        fault = rule.fault
        rule.seen += 1
        if rule.seen <= fault.skip or rule.fired == fault.times:
            return False
        if fault.probability < 1 and self.random.random() >= fault.probability:
            return False
        rule.fired += 1
        return True


def unknown(what: str, name: str, known: Collection[str]) -> InvalidInput:
    close = get_close_matches(name, known, n=1)
    advice = f"Did you mean {close[0]!r}?" if close else f"Use one of: {', '.join(sorted(known))}."
    return InvalidInput(f"The simulator has no {what} {name!r}. {advice}")

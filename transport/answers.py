"""Reads an HTTP response: its body, its error, and what it says about a write's effect."""

import json
import math
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from .calls import Answer, Call, Outcome, Service
from .redaction import Redactor, one_line

LONGEST_RETRY_AFTER_SECONDS = 300.0
_BUSY_CODES = frozenset({"load_balancer_update_conflict", "load_balancer_delete_conflict"})
_MARKUP = re.compile(r"<[^<>]*>")
_TITLE = re.compile(r"<title>([^<]+)", re.IGNORECASE)
_REQUEST_ID_HEADERS = ("x-request-id", "transaction-id", "x-correlation-id", "audit-id", "cf-ray")


class AnyCase(dict[str, Any]):
    """An IKS object. IBM's SDKs ignore the case of keys, so the case on the wire is not known."""

    __slots__ = ()

    def __missing__(self, key: str) -> Any:
        if isinstance(key, str):
            wanted = key.lower()
            for name, value in self.items():
                if name.lower() == wanted:
                    return value
        raise KeyError(key)

    def __contains__(self, key: Any) -> bool:
        return self.get(key, self) is not self

    def get(self, key: str, default: Any = None) -> Any:
        try:
            return self[key]
        except KeyError:
            return default


def _iks_object(members: dict[str, Any]) -> AnyCase:
    # These keys are the user's, and Kubernetes tells their cases apart.
    for name in ("labels", "taints"):
        if isinstance(members.get(name), dict):
            members[name] = dict(members[name])
    return AnyCase(members)


_IKS_DECODER = json.JSONDecoder(object_hook=_iks_object)
_DECODER = json.JSONDecoder()


def read_answer(
    call: Call,
    status: int,
    headers: Mapping[str, str],
    content: bytes,
    redactor: Redactor,
    time_scale: float,
) -> Answer:
    text = content.decode(errors="replace").removeprefix("\ufeff").strip()
    body, is_json = None, False
    if text:
        try:
            body = (_IKS_DECODER if call.service is Service.IKS else _DECODER).decode(text)
            is_json = True
        except (ValueError, RecursionError):
            pass
    success = 200 <= status < 300
    if success and (is_json or not text):
        return Answer(call, Outcome.ACCEPTED, status, body, headers, is_json=is_json)

    try:
        body, text, headers = redactor.clean([body, text, dict(headers)], call)
    except RecursionError:
        body, text, headers = None, "", {}
    code, message, incident_id, hint = _error_fields(body)
    if success:  # not quoted: it may be a truncated token or kubeconfig
        message = "the body is not JSON"
    elif not (code or message):
        title = _TITLE.search(text)
        message = one_line(title[1] if title else _MARKUP.sub(" ", text[:4000]), 160)
    request_id = next((headers[name] for name in _REQUEST_ID_HEADERS if name in headers), "")
    return Answer(
        call,
        _outcome(status, code),
        status,
        body,
        headers,
        code=one_line(code, 80),
        message=one_line(message),
        incident_id=one_line(incident_id or request_id, 100),
        hint=one_line(hint, 200),
        retry_after=_retry_after(headers) * time_scale,
        is_json=is_json,
    )


def _outcome(status: int, code: str) -> Outcome:
    if status == 408 or not 400 <= status < 500:
        return Outcome.UNKNOWN
    if status == 429 or code in _BUSY_CODES:
        return Outcome.NOT_TAKEN
    return Outcome.REFUSED


def _error_fields(body: Any) -> tuple[str, str, str, str]:
    """Code, message, incident id and hint, under whichever names this service uses."""
    outer = _object(body)
    errors = outer.get("errors")  # VPC, tagging and resource groups
    problems = [_object(e) for e in errors] if isinstance(errors, list) and errors else [outer]
    code = _first(problems[0], "errorCode", "reason", "code", "error")
    messages = (
        _first(problem, "errorMessage", "description", "message", "terseDescription")
        for problem in problems
    )
    return (
        code,
        "; ".join(filter(None, (*messages, _first(outer, "errorDetails")))),
        _first(outer, "incidentID", "trace") or _first(_object(outer.get("context")), "requestId"),
        _first(problems[0], "recoveryCLI", "more_info"),
    )


def _object(value: Any) -> AnyCase:
    return AnyCase(value if isinstance(value, dict) else {})


def _first(members: AnyCase, *names: str) -> str:
    return next(
        (value for value in map(members.get, names) if isinstance(value, str) and value), ""
    )


def _retry_after(headers: Mapping[str, str]) -> float:
    value = headers.get("retry-after", "")
    try:
        seconds = float(value)
    except ValueError:
        # Measured against the server's own clock, which ours may not agree with.
        seconds = _timestamp(value, 0.0) - _timestamp(headers.get("date", ""), time.time())
    return 0.0 if math.isnan(seconds) else min(max(seconds, 0.0), LONGEST_RETRY_AFTER_SECONDS)


def _timestamp(http_date: str, default: float) -> float:
    try:
        parts = parsedate_tz(http_date)
        return mktime_tz(parts) if parts else default
    except (ValueError, OverflowError):
        return default

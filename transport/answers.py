"""Reads an HTTP response: its body, its error, and what it says about a write's effect."""

import math
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz

from .calls import Answer, Call, Outcome
from .redaction import Redactor, both_ends, one_line

LONGEST_RETRY_AFTER_SECONDS = 300.0
_MARKUP = re.compile(r"<[^<>]*>")
_TITLE = re.compile(r"<title>([^<]+)", re.IGNORECASE)
_REQUEST_ID_HEADERS = ("x-request-id", "transaction-id", "x-correlation-id", "audit-id", "cf-ray")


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
            body = call.api.decoder.decode(text)
            is_json = True
        except (ValueError, RecursionError):
            pass
    success = 200 <= status < 300
    if success and (is_json or not text):
        if "warning" in headers:  # it is shown
            headers = {**headers, "warning": redactor.clean(headers["warning"], call)}
        return Answer(call, Outcome.ACCEPTED, status, body, headers, is_json=is_json)

    if success and call.headers.get("Accept") == "text/plain":
        return Answer(call, Outcome.ACCEPTED, status, text, headers)

    try:
        body, text, headers = redactor.clean([body, text, dict(headers)], call)
    except RecursionError:
        body, text, headers = None, "", {}
    code, message, incident_id, hint = call.api.error_fields(body)
    if success:  # not quoted: it may be a truncated token or kubeconfig
        message = "the body is not JSON"
    elif not (code or message):
        title = _TITLE.search(text)
        message = one_line(title[1] if title else _MARKUP.sub(" ", text[:4000]), 160)
    request_id = next((headers[name] for name in _REQUEST_ID_HEADERS if name in headers), "")
    return Answer(
        call,
        _outcome(status, busy=code in call.api.busy_codes),
        status,
        body,
        headers,
        code=one_line(code, 80),
        message=both_ends(message),
        incident_id=one_line(incident_id or request_id, 100),
        hint=one_line(hint, 200),
        retry_after=retry_after_in(headers) * time_scale,
        is_json=is_json,
    )


def _outcome(status: int, *, busy: bool) -> Outcome:
    if status == 408 or not 400 <= status < 500:
        return Outcome.UNKNOWN
    if status == 429 or busy:
        return Outcome.NOT_TAKEN
    return Outcome.REFUSED


def retry_after_in(headers: Mapping[str, str]) -> float:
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

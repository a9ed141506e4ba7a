"""The `--debug-http` trace: one log record per exchange, fit to paste into a bug report."""

import json
import logging
import re
from typing import Any

from ..credentials import REDACTED
from .calls import Answer, Outcome
from .redaction import Redactor, one_line

logger = logging.getLogger("moorage.http")

_LONGEST_BODY = 8000
_PRIVATE_KEYS = "token$|password|passphrase|api_?key|-data$"


def enable() -> None:
    logger.setLevel(logging.INFO)
    if not logger.hasHandlers():
        logger.addHandler(logging.StreamHandler())


def record(url: str, answer: Answer, seconds: float, redactor: Redactor) -> None:
    call = answer.call
    result = f"{answer.brief} {answer.message}".strip()
    request_id = answer.incident_id or answer.headers.get("x-request-id", "")
    lines = [
        f"{call.method} {url} -> {result} in {seconds * 1000:.0f} ms"
        + (f", request id {request_id}" if request_id else "")
    ]
    lines += [f"> {name}: {value}" for name, value in call.headers.items()]
    private = re.compile("|".join(filter(None, (_PRIVATE_KEYS, call.api.private_keys(call)))), re.I)
    if call.body is not None:
        lines.append("> " + _shown(call.body, private, answer, redactor))
    if call.api.grants_access(call) and answer.outcome is Outcome.ACCEPTED:
        lines.append(f"< {REDACTED}")
    elif answer.body is not None:
        lines.append("< " + _shown(answer.body, private, answer, redactor))
    cleaned = [redactor.clean(lines[0], call), *lines[1:]]
    logger.info("%s", "\n  ".join(one_line(line, _LONGEST_BODY) for line in cleaned))


def _shown(body: Any, private: re.Pattern[str], answer: Answer, redactor: Redactor) -> str:
    return json.dumps(redactor.clean(_masked(body, private), answer.call), default=str)


def _masked(value: Any, private: re.Pattern[str]) -> Any:
    if isinstance(value, dict):
        return {
            key: REDACTED if private.search(str(key)) else _masked(item, private)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_masked(item, private) for item in value]
    return value

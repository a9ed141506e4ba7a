"""The `--debug-http` trace: one log record per exchange, fit to paste into a bug report."""

import json
import logging
import re
from typing import Any

from .calls import Answer, Outcome, Service
from .redaction import REDACTED, Redactor, one_line

logger = logging.getLogger("moorage.http")

_LONGEST_BODY = 8000
_PRIVATE_KEYS = re.compile(
    r"token$|password|passphrase|api_?key|-data$|^stringData$|last-applied-configuration"
    r"|^env$",  # a drain lists everyone's pods, and some hold passwords in plain variables
    re.I,
)
_PRIVATE_KEYS_BY_PATH = {"/secrets": "data", "/webhooks": "url"}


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
    private = {key for part, key in _PRIVATE_KEYS_BY_PATH.items() if part in call.path}
    if call.body is not None:
        lines.append("> " + _shown(call.body, private, answer, redactor))
    grants_access = call.service is Service.IAM or call.path.endswith("Kubeconfig")
    if grants_access and answer.outcome is Outcome.ACCEPTED:
        lines.append(f"< {REDACTED}")
    elif answer.body is not None:
        lines.append("< " + _shown(answer.body, private, answer, redactor))
    cleaned = [redactor.clean(lines[0], call), *lines[1:]]
    logger.info("%s", "\n  ".join(one_line(line, _LONGEST_BODY) for line in cleaned))


def _shown(body: Any, private: set[str], answer: Answer, redactor: Redactor) -> str:
    return json.dumps(redactor.clean(_masked(body, private), answer.call), default=str)


def _masked(value: Any, private: set[str]) -> Any:
    if isinstance(value, dict):
        return {
            key: REDACTED
            if key in private or _PRIVATE_KEYS.search(str(key))
            else _masked(item, private)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_masked(item, private) for item in value]
    return value

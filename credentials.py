"""Every credential that this process has met, so that none reaches a log or a traceback."""

import base64
import json
import re
import threading
from collections import deque
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import quote_plus

REDACTED = "[redacted]"
_SHORTEST = 4  # anything shorter would be found in ordinary words
_SHAPES = re.compile(
    r"eyJ[\w-]{6,}\.[\w.-]+"  # a JWT
    r"|(?<=[Bb]earer )[\w.~+/=-]{16,}"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*"
)
# Pydantic quotes both ends of a long input, and half a credential matches no whole one.
_QUOTED_INPUT = re.compile(r"(?<=input_value=).*(?=, input_type=)")

_configured: set[str] = set()
_issued: deque[str] = deque(maxlen=1024)  # a worker is issued new tokens for as long as it runs
# The values written in Kubernetes Secrets, oldest first. Callers choose how many, so it is bounded.
_literals: dict[str, None] = {}
_literals_lock = threading.Lock()
_literals_weight = 0
_MOST_WEIGHT = 4_000_000
_WEIGHT_OF_EACH = 400  # besides its length, since each one slows every line of the log


def remember(*credentials: str) -> None:
    _configured.update(credentials)


def remember_issued(token: str) -> None:
    if token not in issued():
        _issued.append(token)


def issued() -> Iterable[str]:
    return _issued.copy()


def remember_literal(value: str) -> None:
    global _literals_weight
    with _literals_lock:
        if value in _literals:
            del _literals[value]
        else:
            _literals_weight += len(value) + _WEIGHT_OF_EACH
        _literals[value] = None
        while _literals_weight > _MOST_WEIGHT and (oldest := next(iter(_literals))) != value:
            del _literals[oldest]
            _literals_weight -= len(oldest) + _WEIGHT_OF_EACH


def redacted(text: str) -> str:
    known = _spellings_of(frozenset((*_configured.copy(), *issued(), *_literals.copy())))
    return without(_QUOTED_INPUT.sub(REDACTED, text), known)


def spellings(secrets: Iterable[str]) -> list[str]:
    """Each as a URL, JSON, Python or base64 may write it. Longest first: one may hold another."""
    found = set()
    for secret in {form for each in secrets for form in (each, each.strip())}:
        if len(secret) >= _SHORTEST:
            data = secret.encode(errors="replace")
            found |= {secret, quote_plus(data), json.dumps(secret)[1:-1], repr(secret)[1:-1]}
            found |= {repr(data)[2:-1], base64.b64encode(data).decode()}
    return sorted(found, key=lambda text: (-len(text), text))


def without(text: str, spelled: Iterable[str]) -> str:
    """Takes out these spellings, and whatever has the shape of a credential."""
    for secret in spelled:
        text = text.replace(secret, REDACTED)
    return _SHAPES.sub(REDACTED, text)


_spellings_of = lru_cache(maxsize=1)(spellings)

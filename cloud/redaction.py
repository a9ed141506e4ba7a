"""Keeps credentials out of everything that is shown, even when a server echoes them."""

import base64
import json
import re
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote_plus

from .calls import Call

REDACTED = "[redacted]"
_SHORTEST_SECRET = 4  # anything shorter would be found in ordinary words
_CREDENTIAL_SHAPES = re.compile(
    r"eyJ[\w-]{6,}\.[\w.-]+"  # a JWT
    r"|(?<=[Bb]earer )[\w.~+/=-]{16,}"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*"
)


class Redactor:
    def __init__(self, *credentials: str) -> None:
        self._configured = credentials
        self._issued: deque[str] = deque(maxlen=1024)

    def learn(self, credential: str) -> None:
        if credential not in self._issued.copy():
            self._issued.append(credential)

    def clean(self, value: Any, call: Call) -> Any:
        """A copy of JSON data with no known credential, and no Secret value that `call` sent."""
        secrets = {*self._configured, *self._issued.copy(), *_secret_values(call)}
        spellings = {
            spelling
            for secret in secrets
            if len(secret) >= _SHORTEST_SECRET
            for spelling in (secret, quote_plus(secret, errors="replace"), json.dumps(secret)[1:-1])
        }
        return _without(value, sorted(spellings, key=lambda text: (-len(text), text)))


def one_line(text: object, limit: int = 400) -> str:
    """A server's text, made safe for a terminal, a log line or a chat message."""
    printable = "".join(c if c.isprintable() else " " for c in str(text)[: limit * 10])
    line = " ".join(printable.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def _without(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, REDACTED)
        return _CREDENTIAL_SHAPES.sub(REDACTED, value)
    if isinstance(value, dict):
        return type(value)((key, _without(item, secrets)) for key, item in value.items())
    if isinstance(value, list):
        return [_without(item, secrets) for item in value]
    return value


def _secret_values(call: Call) -> list[str]:
    """A Kubernetes Secret's values, both plain and in base64, since errors quote either."""
    if "/secrets" not in call.path or not isinstance(call.body, Mapping):
        return []
    found = []
    for name in ("data", "stringData"):
        values = call.body.get(name)
        for value in map(str, values.values()) if isinstance(values, Mapping) else ():
            found += [
                value,
                value.strip(),
                base64.b64encode(value.encode(errors="replace")).decode(),
            ]
            with suppress(ValueError):
                found.append(base64.b64decode(value, validate=True).decode().strip())
    return found

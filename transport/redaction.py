"""Keeps credentials out of everything that is shown, even when a server echoes them."""

import base64
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..config.credentials import REDACTED as REDACTED
from ..config.credentials import remember, remember_issued, spellings, without
from .calls import Call


class Redactor:
    def __init__(self, *credentials: str) -> None:
        self._configured = credentials
        self._issued: deque[str] = deque(maxlen=1024)
        remember(*credentials)

    def learn(self, credential: str) -> None:
        if credential not in self._issued.copy():
            self._issued.append(credential)
            remember_issued(credential)

    def clean(self, value: Any, call: Call) -> Any:
        """A copy of JSON data with no known credential, and no Secret value that `call` sent."""
        secrets = {*self._configured, *self._issued.copy(), *_secret_values(call)}
        return _without(value, spellings(secrets))


def one_line(text: object, limit: int = 400) -> str:
    """A server's text, made safe for a terminal, a log line or a chat message."""
    printable = "".join(c if c.isprintable() else " " for c in str(text)[: limit * 10])
    line = " ".join(printable.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def _without(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, str):
        return without(value, secrets)
    if isinstance(value, dict):
        return type(value)((key, _without(item, secrets)) for key, item in value.items())
    if isinstance(value, list):
        return [_without(item, secrets) for item in value]
    return value


def _secret_values(call: Call) -> list[str]:
    """A Kubernetes Secret's values, as sent and decoded, since errors quote either."""
    if "/secrets" not in call.path or not isinstance(call.body, Mapping):
        return []
    found = []
    for name in ("data", "stringData"):
        values = call.body.get(name)
        for value in map(str, values.values()) if isinstance(values, Mapping) else ():
            found.append(value)
            with suppress(ValueError):
                found.append(base64.b64decode(value, validate=True).decode())
    return found

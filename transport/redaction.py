"""Keeps credentials out of everything that is shown, even when a server echoes them."""

from functools import lru_cache
from typing import Any

from ..credentials import issued, remember, spellings, without
from .calls import Call

# An old worker knows a thousand tokens, and every 404 of a poll is cleaned.
_spellings_of = lru_cache(maxsize=8)(spellings)


class Redactor:
    """Unlike the log's filter, it takes out only what a server may have been sent. Any other
    secret could be a word of an error code, by which the answer is classed."""

    def __init__(self, *keys: str) -> None:
        self._keys = keys
        remember(*keys)

    def clean(self, value: Any, call: Call) -> Any:
        """A copy of JSON data without the keys, any issued token, or a secret that `call` sent."""
        secrets = frozenset((*self._keys, *issued(), *call.api.secrets_in(call)))
        return _without(value, _spellings_of(secrets))


def one_line(text: object, limit: int = 400) -> str:
    """A server's text, made safe for a terminal, a log line or a chat message."""
    printable = "".join(c if c.isprintable() else " " for c in str(text)[: limit * 10])
    line = " ".join(printable.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def both_ends(text: str, limit: int = 400) -> str:
    """`one_line`, cut in the middle: a message that quotes a large value ends with its reason."""
    if len(line := one_line(text, limit + 1)) <= limit and len(text) <= limit * 10:
        return line
    end = one_line(text[-limit:], limit)[-(limit // 2) :]
    return one_line(text, limit - len(end)).removesuffix("…") + "…" + end


def _without(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, str):
        return without(value, secrets)
    if isinstance(value, dict):
        return type(value)((key, _without(item, secrets)) for key, item in value.items())
    if isinstance(value, list):
        return [_without(item, secrets) for item in value]
    return value

"""Tolerant reading of the JSON that a cloud answers with."""

from typing import Any


def dig(body: Any, *paths: str) -> Any:
    """The first value at one of the dotted paths, or None. Empty text counts as no value."""
    for path in paths:
        if (value := at(body, *path.split("."))) not in (None, ""):
            return value
    return None


def at(body: Any, *names: str) -> Any:
    """The value under these keys, or None. The API's decoder decides whether case matters."""
    for name in names:
        body = body.get(name) if isinstance(body, dict) else None
    return body

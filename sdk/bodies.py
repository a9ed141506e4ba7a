"""Tolerant reading of the JSON that a cloud answers with."""

from collections.abc import Mapping
from typing import Any


def dig(body: Any, *paths: str) -> Any:
    """The first value at one of the dotted paths, or None. Empty text counts as no value."""
    for path in paths:
        if (value := value_at(body, path)) not in (None, ""):
            return value
    return None


def value_at(body: Any, path: str) -> Any:
    """What is at a dotted path, or None. Case is ignored, as IBM's SDKs do."""
    for name in path.split("."):
        if not isinstance(body, Mapping):
            return None
        if name in body:
            body = body[name]
        else:
            body = next((value for key, value in body.items() if key.lower() == name.lower()), None)
    return body

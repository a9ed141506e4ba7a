"""Spoils a JSON answer: it still parses, but one part has the wrong shape."""

import random
from typing import Any

WAYS = ("null", "missing", "wrong_type")
_CHANCE_OF_WHOLE_BODY = 0.2
_CHANCE_OF_GOING_DEEPER = 0.7
# The user chooses the keys inside these, so no client could tell that one is missing.
_FREE_FORM = frozenset(
    {"labels", "taints", "annotations", "data", "binaryData", "matchLabels", "fieldsV1"}
)


def spoil(document: Any, way: str | None, chance: random.Random) -> Any:
    """The document with one part null, missing or of a wrong type. Edits it in place."""
    way = way or chance.choice(WAYS)
    if not _has_parts(document) or chance.random() < _CHANCE_OF_WHOLE_BODY:
        return {"null": None, "missing": {}}.get(way, _of_another_type(document))
    holder, key = document, _a_key(document, chance)
    while (
        _has_parts(holder[key])
        and key not in _FREE_FORM
        and chance.random() < _CHANCE_OF_GOING_DEEPER
    ):
        holder = holder[key]
        key = _a_key(holder, chance)
    if way == "wrong_type":
        holder[key] = _of_another_type(holder[key])
    elif way == "null":
        holder[key] = None
    elif isinstance(holder, dict):
        del holder[key]
    else:  # no client could tell that a list lacks an entry, so empty the entry instead
        holder[key] = {}
    return document


def _has_parts(value: Any) -> bool:
    return isinstance(value, dict | list) and bool(value)


def _a_key(holder: Any, chance: random.Random) -> Any:
    if isinstance(holder, list):
        return chance.randrange(len(holder))
    # Lists are few among an object's fields, and matter most.
    weights = [4 if isinstance(value, list) else 1 for value in holder.values()]
    return chance.choices(list(holder), weights)[0]


def _of_another_type(value: Any) -> Any:
    return 7 if isinstance(value, str) else "spoiled"

"""A Secret's values: masked for people, and filled in from the environment for the cluster."""

import base64
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import filterfalse
from typing import Any

from ...config.credentials import remember_literal
from ...errors import InvalidInput

MASK = "(sensitive)"
VALUE_FIELDS = ("data", "stringData")
_MARKER = "$secret"
_REFERENCES = re.compile(r"(\$\{[^{}]*\})+")  # not filled in yet, and errors must name them
_LAST_APPLIED = "/last-applied-configuration"  # kubectl's copy of the whole object


def is_secret(body: Any) -> bool:
    return isinstance(body, dict) and (body.get("apiVersion"), body.get("kind")) == ("v1", "Secret")


def value_fields(body: Any) -> list[str]:
    """The fields that hold values, if this is a Secret or may be meant as one.

    A mistyped apiVersion or letter case, or a kind that is not known yet, must not expose them.
    """
    if not isinstance(body, dict) or isinstance(kind := body.get("kind"), dict | None):
        return []
    perhaps = "apiVersion" in body and (str(kind).lower() == "secret" or not str(kind).isalnum())
    if not (kind == "Secret" or perhaps):
        return []
    return [name for name in body if str(name).lower().replace("_", "") in ("data", "stringdata")]


def holds_values(value: Any) -> bool:
    """Whether a Secret's values are anywhere in it."""
    if isinstance(value, dict):
        return any(value[name] for name in value_fields(value)) or any(
            _is_copy_of_secret(name, item) or holds_values(item) for name, item in value.items()
        )
    return isinstance(value, list) and any(map(holds_values, value))


def leads_to_values(value: Any, steps: Iterable[str]) -> bool:
    """Whether a path of keys and indexes goes into the values of a Secret."""
    for step in steps:
        if isinstance(value, list):
            value = value[int(step)] if _is_index(step, value) else None
        elif not isinstance(value, dict):
            break
        elif step in value_fields(value) or _is_copy_of_secret(step, value.get(step)):
            return True
        else:
            value = value.get(step)
    return False


def written_values(body: Any) -> Iterator[str]:
    """The values of a Secret, or of each Secret in a List."""
    if isinstance(body, dict):
        for field in value_fields(body):
            values = body[field].values() if isinstance(body[field], dict) else [body[field]]
            yield from (str(value) for value in values if isinstance(value, str | int | float))
        body = body.get("items")
    for item in body if isinstance(body, list) else ():
        yield from written_values(item)


def keep_out_of_logs(body: Any) -> None:
    """An error that nobody expected may quote a value, as it was written or decoded."""
    for value in filterfalse(_REFERENCES.fullmatch, written_values(body)):
        remember_literal(value)
        with suppress(ValueError):
            remember_literal(base64.b64decode("".join(value.split()), validate=True).decode())


def masked(value: Any) -> Any:
    """A copy without the values of any Secret in it, however deep: a List may hold some."""
    if isinstance(value, list):
        return [masked(item) for item in value]
    if not isinstance(value, dict):
        return value
    hidden = value_fields(value)
    return {
        name: _mask(item) if name in hidden or str(name).endswith(_LAST_APPLIED) else masked(item)
        for name, item in value.items()
    }


def malformed_value(body: dict[str, Any]) -> str:
    """Says which of a Secret's values is not text, without quoting it."""
    for field in VALUE_FIELDS:
        values = body.get(field) or {}
        if not isinstance(values, dict) or _MARKER in values:
            return f"{field} must be a map of names to text"
        for name, value in values.items():
            if not (
                isinstance(value, str | None) or (isinstance(value, dict) and _MARKER in value)
            ):
                return f"{field}.{name} must be text; put it in quotes"
    return ""


def encoded_data(body: dict[str, Any]) -> dict[str, str]:
    """All of a Secret's values in base64, as the API server stores them. Never store the result.

    `stringData` is not sent: the server would not remove a key that later leaves it.
    """
    data: dict[str, bytes] = {}
    for name, value in (body.get("data") or {}).items():
        try:
            data[name] = base64.b64decode("".join(_expanded(value).split()), validate=True)
        except ValueError:
            raise InvalidInput(
                f"data.{name} of Secret {body['metadata']['name']} is not base64. "
                "Encode it, or move it to stringData"
            ) from None
    for name, value in (body.get("stringData") or {}).items():
        data[name] = _expanded(value).encode(errors="surrogateescape")
    return {name: base64.b64encode(value).decode() for name, value in data.items()}


def _is_copy_of_secret(name: Any, text: Any) -> bool:
    return str(name).endswith(_LAST_APPLIED) and "Secret" in str(text)


def _is_index(step: str, items: list[Any]) -> bool:
    return step.isdecimal() and len(step) < 10 and int(step) < len(items)


def _expanded(value: Any) -> str:
    if not isinstance(value, dict):
        return value or ""
    parts = value[_MARKER]
    return "".join(part if isinstance(part, str) else _variable(part["name"]) for part in parts)


def _variable(name: str) -> str:
    variable = f"MOORAGE_SECRET_{name}"
    # CI systems give a secret that does not exist as empty text.
    if not (value := os.environ.get(variable)):
        raise InvalidInput(f"${{secret.{name}}} has no value. Set {variable} where workers run")
    return value


def _mask(values: Any) -> Any:
    return dict.fromkeys(values, MASK) if isinstance(values, dict) else MASK

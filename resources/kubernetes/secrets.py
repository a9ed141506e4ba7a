"""A Secret's values: masked for people, and filled in from the environment for the cluster."""

import base64
import os
from typing import Any

from ...errors import InvalidInput

MASK = "(sensitive)"
VALUE_FIELDS = ("data", "stringData")
_MARKER = "$secret"


def is_secret(body: Any) -> bool:
    return isinstance(body, dict) and (body.get("apiVersion"), body.get("kind")) == ("v1", "Secret")


def masked(value: Any) -> Any:
    """A copy without the values of any Secret in it, however deep: a List may hold some."""
    if isinstance(value, list):
        return [masked(item) for item in value]
    if not isinstance(value, dict):
        return value
    # Whatever its apiVersion says: a mistyped one must not put the values on a screen.
    hidden = VALUE_FIELDS if value.get("kind") == "Secret" else ()
    return {
        name: _mask(item)
        if name in hidden or str(name).endswith("/last-applied-configuration")
        else masked(item)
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

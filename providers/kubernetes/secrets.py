"""A Secret's values: masked for people, and filled in from the environment for the cluster."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import filterfalse
from typing import Any

from ...credentials import remember_literal
from ...errors import InvalidInput
from ...sdk.secrets import SECRET_MARKER, SecretShape, revealed

MASK = "(sensitive)"
VALUE_FIELDS = ("data", "stringData")
_REFERENCES = re.compile(r"(\$\{[^{}]*\})+")  # a value made only of these is no secret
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


SHAPE = SecretShape(
    value_fields,
    unquoted_fields=lambda body: () if body.get("kind") == "ConfigMap" else VALUE_FIELDS,
    is_copy=lambda key, value: str(key).endswith(_LAST_APPLIED) and "Secret" in str(value),
    keep_out_of_logs=keep_out_of_logs,
    advice="Keep a Secret under `manifest`.",
    reference_place="a value under data or stringData of an inline Kubernetes Secret",
)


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
        if not isinstance(values, dict) or SECRET_MARKER in values:
            return f"{field} must be a map of names to text"
        for name, value in values.items():
            is_marker = isinstance(value, dict) and SECRET_MARKER in value
            if not (is_marker or isinstance(value, str | None)):
                return f"{field}.{name} must be text; put it in quotes"
    return ""


def encoded_data(body: dict[str, Any]) -> dict[str, str]:
    """All of a Secret's values in base64, as the API server stores them. Never store the result.

    `stringData` is not sent: the server would not remove a key that later leaves it.
    """
    data: dict[str, bytes] = {}
    for name, value in (body.get("data") or {}).items():
        try:
            data[name] = base64.b64decode("".join(revealed(value).split()), validate=True)
        except ValueError:
            raise InvalidInput(
                f"data.{name} of Secret {body['metadata']['name']} is not base64. "
                "Encode it, or move it to stringData"
            ) from None
    for name, value in (body.get("stringData") or {}).items():
        data[name] = revealed(value).encode(errors="surrogateescape")
    return {name: base64.b64encode(value).decode() for name, value in data.items()}


def _mask(values: Any) -> Any:
    return dict.fromkeys(values, MASK) if isinstance(values, dict) else MASK

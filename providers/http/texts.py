"""Texts into which values are filled: how they are stored, and how each sort takes a value.

The loader would join a text and its values, after which a quote or a slash in a value could not
be told from one that was written. So such a text is stored in parts:

    {"$text": ["/zones/", {"value": "example.org."}, "/records/", {"self": "id"}]}
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any
from urllib.parse import quote, unquote

from pydantic import PlainValidator, WithJsonSchema

from ...credentials import remember_issued
from ...sdk.secrets import SECRET_MARKER, revealed

TEXT_MARKER = "$text"
MASK = "(sensitive)"
# What `${self.key}` and `${self.id}` stand for.
Own = Mapping[str, Any]
STAND_INS: Own = {"key": "${self.key}", "id": "${self.id}"}
# The names of fields that hold a credential, in snake case, camel case or with dashes.
CREDENTIAL_NAME = re.compile(
    r"(password|secret|authorization|(api|private|secret)[_-]?key"
    r"|(^|(access|refresh|auth|api|bearer|client|session)[_-]?)token)$",
    re.IGNORECASE,
)
_KEPT_IN_PATHS = "/?&=%:@!$'()*+,;"


def is_marked(value: Any, marker: str = TEXT_MARKER) -> bool:
    return isinstance(value, dict) and len(value) == 1 and isinstance(value.get(marker), list)


def parts_of(text: Any) -> list[Any]:
    return text[TEXT_MARKER] if is_marked(text) else [text]


def text_of(value: Any) -> Any:
    """For pydantic: a text, whole or in parts."""
    if isinstance(value, bool | int | float):
        return json.dumps(value)
    if not (isinstance(value, str) or is_marked(value) or is_marked(value, SECRET_MARKER)):
        raise ValueError("it must be a text. If it starts with [ or {, put it in quotes")
    return value


AS_STRING = WithJsonSchema({"type": "string"})
Credential = Annotated[Any, PlainValidator(text_of), AS_STRING]


def value_of(part: Mapping[str, Any], own: Own) -> Any:
    return own.get(part["self"]) if "self" in part else part.get("value")


def spelled(value: Any) -> str:
    """A value as part of a longer text."""
    if value is None or isinstance(value, dict | list):
        what = "nothing" if value is None else "a list or a map"
        raise ValueError(f"a reference in it gives {what}, which cannot be part of a text")
    return value if isinstance(value, str) else json.dumps(value)


def filled(value: Any, own: Own = STAND_INS, *, masked: bool = False) -> Any:
    """JSON with its texts joined. Unless it is `masked`, send it, and never store or log it."""
    if is_marked(value, SECRET_MARKER):
        return MASK if masked else _revealed(value)
    if is_marked(value):
        pieces = [
            part if isinstance(part, str) else filled(value_of(part, own), own, masked=masked)
            for part in value[TEXT_MARKER]
        ]
        # As elsewhere, a reference by itself keeps the type of what it names.
        return pieces[0] if len(pieces) == 1 else "".join(map(spelled, pieces))
    if isinstance(value, dict):
        return {name: filled(item, own, masked=masked) for name, item in value.items()}
    if isinstance(value, list):
        return [filled(item, own, masked=masked) for item in value]
    return value


def secrets_in(value: Any) -> Iterator[str]:
    """The value of each secret that it names."""
    for each in _maps_in(value):
        for part in each[SECRET_MARKER] if is_marked(each, SECRET_MARKER) else ():
            if not isinstance(part, str):
                yield revealed({SECRET_MARKER: [part]})


def uses_own(value: Any, name: str) -> bool:
    texts = filter(is_marked, _maps_in(value))
    return any({"self": name} in text[TEXT_MARKER] for text in texts)


def path_of(text: Any, own: Own) -> str:
    """A path with its query. A value fills a part of one segment, or of one parameter."""
    written = "".join(
        quote(part, safe=_KEPT_IN_PATHS)
        if isinstance(part, str)
        else quote(spelled(value_of(part, own)), safe="") or "\0"
        for part in parts_of(text)
    )
    if not written.startswith("/") or written.startswith("//"):
        raise ValueError(
            "a path starts with one slash, and follows the connection's `url`. It is no whole URL"
        )
    for segment in written.partition("?")[0].split("/"):
        # With an empty id, a delete would go to the whole collection.
        if segment and unquote(segment.replace("\0", "")) in ("", ".", ".."):
            raise ValueError("a part of the path is empty, `.` or `..`, so it leads elsewhere")
    return re.sub("%(?![0-9A-Fa-f]{2})", "%25", written.replace("\0", ""))


def _revealed(marker: Any) -> str:
    for secret in secrets_in(marker):
        remember_issued(secret)  # so that no error quotes it, even where the API echoes it
    return revealed(marker)


def _maps_in(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _maps_in(item)

"""Compares an object with the body that was sent for it.

Servers add fields, and rewrite or hide those that they are given. So after each write, what every
field then reads as is accepted as the meaning of what was sent, and remembered as a digest. A
field differs only if it reads neither as wanted nor as accepted.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeGuard

from ...credentials import REDACTED, issued, spellings, without
from ...digests import digest
from ...errors import InvalidInput
from ...sdk.secrets import SECRET_MARKER, holds_marker
from .finding import Live
from .spec import HttpSpec
from .texts import CREDENTIAL_NAME, TEXT_MARKER, filled, is_marked, secrets_in, uses_own

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Field:
    path: Path  # in the body
    name: str  # its path in the object, for people
    wanted: Any  # as the spec has it, so a secret is only named
    live: Any
    visible: bool  # False if the object lacks it, or it is a secret
    as_wanted: bool

    @property
    def reading(self) -> str:
        """Changes with what it reads as, but not with the order of a list."""
        return digest([self.visible, _unordered(self.live)])[:16]

    @property
    def meaning(self) -> str:
        return digest([self.name, self.wanted, self.reading])[:16]


def fields_of(body: Any, live: Live) -> list[Field]:
    """The fields of a write's body, each with what the object holds for it."""
    within = max(_maps(body), key=lambda each: len(each[1].keys() & live.body), default=((), {}))[0]
    fields = []
    for path, wanted in _leaves(body, within):
        if uses_own(wanted, "id"):
            continue  # it says which object is meant
        inside = path[len(within) :] if path[: len(within)] == within else ()
        visible, value = (
            _at(live.body, inside) if inside and not holds_marker(wanted) else (False, None)
        )
        asked = filled(wanted, live.own, masked=True)
        value = _cut_to(value, asked)
        # In Python 1 equals 1.0, as in JSON, but also True.
        is_flag = bool in (type(value), type(asked))
        same = digest(value) == digest(asked) or (value == asked and not is_flag)
        name = ".".join(map(str, inside or path)) or "the body"
        fields.append(Field(path, name, wanted, value, visible, visible and same))
    return fields


def differing(body: Any, live: Live, accepted: Collection[str]) -> list[Field]:
    return [f for f in fields_of(body, live) if not f.as_wanted and f.meaning not in accepted]


def meanings(body: Any, live: Live) -> list[str]:
    """What to accept, for an object that has just been written with this body."""
    fields = fields_of(body, live)
    return sorted(f.meaning for f in fields if not f.as_wanted or isinstance(f.live, list))


def scrubbed(value: Any, spec: HttpSpec, name: str = "") -> Any:
    """Part of an answer, without fields that are named as credentials, and without the secrets
    that this resource or a connection has sent."""
    secrets = list(issued())
    with suppress(InvalidInput):  # one that this worker lacks cannot be looked for
        secrets += secrets_in(spec.declared())
    return _without(value, spellings(secrets), name)


def as_it_reads(
    spec: HttpSpec, previous: HttpSpec | None, live: Live, accepted: Collection[str]
) -> Any:
    """The update's body with the present value of each field that differs, for a plan to show."""
    body, applied = spec.update.body, previous and previous.update.body
    unchanged = {f.path: f.wanted for f in fields_of(applied, live)}
    for drifted in differing(applied, live, accepted):
        del unchanged[drifted.path]
    for field in differing(body, live, accepted):
        # As it was written, unless it has drifted: the server's spelling would look like drift.
        present = unchanged.get(
            field.path, scrubbed(field.live, spec, field.name.rpartition(".")[2])
        )
        body = _replaced(body, field.path, present)
    return body


def _is_map(value: Any) -> TypeGuard[dict[str, Any]]:
    return isinstance(value, dict) and not (is_marked(value) or is_marked(value, SECRET_MARKER))


def _maps(body: Any, path: Path = ()) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Where the object may stand in a body, outermost first: some APIs want it in an envelope."""
    if isinstance(body, list) and len(body) == 1:
        yield from _maps(body[0], (*path, 0))
    elif _is_map(body):
        yield path, body
        for name, value in body.items():
            yield from _maps(value, (*path, name))


def _leaves(body: Any, within: Path, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """A list counts as one value, unless it is part of the envelope."""
    if _is_map(body) and body:
        for name, value in body.items():
            yield from _leaves(value, within, (*path, name))
    elif isinstance(body, list) and (*path, 0) == within[: len(path) + 1]:
        yield from _leaves(body[0], within, (*path, 0))
    elif path or body is not None:
        yield path, body


def _at(value: Any, path: Path) -> tuple[bool, Any]:
    for step in path:
        parts: Any = dict(enumerate(value)) if isinstance(value, list) else value
        if not isinstance(parts, dict) or step not in parts:
            return False, None
        value = parts[step]
    return True, value


def _cut_to(live: Any, wanted: Any) -> Any:
    """Without the fields that the server has added, however deep."""
    if isinstance(live, dict) and isinstance(wanted, dict):
        return {name: _cut_to(live[name], wanted[name]) for name in wanted if name in live}
    if isinstance(live, list) and isinstance(wanted, list):
        # The server may have reordered it, so any wanted item can be the pattern of any other.
        maps = [item for item in wanted if isinstance(item, dict)]
        pattern = {name: value for item in maps for name, value in item.items()} if maps else None
        return [_cut_to(item, pattern) for item in live]
    return live


def _unordered(value: Any) -> Any:
    if isinstance(value, list):
        return sorted(digest(_unordered(item)) for item in value)
    if isinstance(value, dict):
        return {name: _unordered(item) for name, item in value.items()}
    return value


def _replaced(value: Any, path: Path, new: Any) -> Any:
    if not path:
        return new
    copy: Any = value.copy()
    copy[path[0]] = _replaced(value[path[0]], path[1:], new)
    return copy


def _without(value: Any, secrets: list[str], name: str = "") -> Any:
    if isinstance(value, str) and CREDENTIAL_NAME.search(name):
        return REDACTED
    if isinstance(value, dict):
        # Stored, an answer's marker would pass for one of ours.
        kept = (name for name in value if name not in (SECRET_MARKER, TEXT_MARKER))
        return {name: _without(value[name], secrets, name) for name in kept}
    if isinstance(value, list):
        return [_without(item, secrets, name) for item in value]
    return without(value, secrets) if isinstance(value, str) else value

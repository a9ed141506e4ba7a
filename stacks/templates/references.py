"""References between resources in a loaded stack, and filling them in.

The loader writes every reference in a normal form, in which the address can be told from the rest
without the stack at hand: after the address, only a list's index is in brackets.
"""

from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from typing import Any

from ...errors import InvalidInput
from ...sdk.secrets import SECRET_MARKER, holds_values, is_index, leads_to_values
from ...suggestions import quoted, suggestion
from .. import limits
from ..yaml.tree import children
from .syntax import Path, parse, spell

COPIES_SECRET = "a reference cannot copy a Secret's data. Use ${secret.NAME}."


class Unknown(Enum):
    """A value that will be known only once another resource exists."""

    UNKNOWN = "(known after apply)"


UNKNOWN = Unknown.UNKNOWN
Lookup = Callable[[str], Mapping[str, Any] | Unknown]


def references(value: Any) -> set[str]:
    """The addresses that a value refers to."""
    return {
        split_address(piece)[0]
        for leaf in leaves(value)
        if isinstance(leaf, str) and "${" in leaf
        for piece in parse(leaf)
        if not isinstance(piece, str) and not is_secret(piece)
    }


def sole_reference(value: Any) -> str | None:
    """The address, if the value is exactly one reference."""
    pieces = parse(value) if isinstance(value, str) else []
    if len(pieces) != 1 or isinstance(pieces[0], str) or is_secret(pieces[0]):
        return None
    return split_address(pieces[0])[0]


def contains_unknown(value: Any) -> bool:
    return any(leaf is UNKNOWN for leaf in leaves(value))


def resolve(value: Any, lookup: Lookup, depth: int = 0) -> Any:
    """A copy of the value with its references filled in and `$${` made `${`.

    A text that is one reference takes the type of what it names. One that touches a resource for
    which `lookup` gives `UNKNOWN`, or such a value within it, becomes `UNKNOWN`. One that holds
    `${secret.NAME}` becomes `{"$secret": ["text", {"name": "NAME"}, ...]}`.
    """
    if isinstance(value, Mapping):
        return {
            resolve(key, lookup): resolve(item, lookup, depth + 1) for key, item in value.items()
        }
    if isinstance(value, list):
        return [resolve(item, lookup, depth + 1) for item in value]
    if not isinstance(value, str) or "${" not in value:
        return value
    pieces = parse(value)
    parts: list[Any] = []
    for piece in pieces:
        if isinstance(piece, str):
            parts.append(piece)
        elif is_secret(piece):
            parts.append({"name": piece[1].text})
        elif len(pieces) == 1:
            return _not_too_deep(_look_up(piece, lookup), depth, piece)
        else:
            found = _look_up(piece, lookup)
            parts.append(found if found is UNKNOWN else as_text(found, piece))
    if any(part is UNKNOWN for part in parts):
        return UNKNOWN
    if all(isinstance(part, str) for part in parts):
        return "".join(parts)
    return {SECRET_MARKER: [part for part in parts if part]}


def is_secret(path: Path) -> bool:
    return path[0].text == "secret" and len(path) == 2


def names_secret(template: str) -> bool:
    """Whether a text has `${secret.NAME}` in it."""
    return "${secret." in template and any(
        not isinstance(piece, str) and is_secret(piece) for piece in parse(template)
    )


def split_address(path: Path) -> tuple[str, Path]:
    """`pools[edge].zones[dal10].id` as the address `pools[edge].zones[dal10]` and the rest."""
    end = 2 if len(path) > 1 and path[1].bracketed else 1
    if len(path) > end + 1 and path[end + 1].bracketed and not path[end + 1].text.isdecimal():
        end += 2
    return spell(path[:end]), path[end:]


def follow(value: Any, segments: Path, whole: Path) -> Any:
    """What lies at the end of `segments`, the last part of the reference `whole`."""
    for segment in segments:
        if value is UNKNOWN:
            break
        if isinstance(value, Mapping):
            if segment.text in value:
                value = value[segment.text]
                continue
            problem = f"there is no {quoted(segment.text)}. {suggestion(segment.text, value)}"
        elif isinstance(value, list | tuple):
            if is_index(segment.text, value):
                value = value[int(segment.text)]
                continue
            problem = f"the list has {len(value)} items, counted from [0]."
        else:
            what = "an empty" if value is None else "a single"
            problem = f"{what} value has no {quoted(segment.text)}. End the reference before it."
        raise InvalidInput(f"In ${{{spell(whole)}}}, {problem}")
    return value


def copies_secret(value: Any, segments: Path) -> bool:
    """Whether `segments` end in a Secret's values, or at something that holds them."""
    if leads_to_values(value, [segment.text for segment in segments]):
        return True
    try:
        return holds_values(follow(value, segments, segments))
    except InvalidInput:
        return False  # it names nothing, or something that is not known yet


def as_text(value: Any, path: Path) -> str:
    """A value as part of a longer text."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str | int | float):
        return str(value)
    if value is None:
        raise InvalidInput(f"${{{spell(path)}}} has no value, so it cannot be part of a text.")
    raise InvalidInput(
        f"${{{spell(path)}}} is a list or a map, so it cannot be part of a text. Name one item."
    )


def leaves(value: Any) -> Iterator[Any]:
    """Every key and single value within a value."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, Mapping):
            pending += [*item, *item.values()]
        elif isinstance(item, list | tuple):
            pending += item
        else:
            yield item


def _not_too_deep(value: Any, depth: int, path: Path) -> Any:
    level = [value]
    while level := [child for item in level for _, child in children(item)]:
        depth += 1
        if depth > limits.FILLED_NESTING:
            raise InvalidInput(
                f"With ${{{spell(path)}}} filled in, a value is nested more than "
                f"{limits.FILLED_NESTING} levels deep. Refer to a smaller part."
            )
    return value


def _look_up(path: Path, lookup: Lookup) -> Any:
    address, segments = split_address(path)
    values = lookup(address)
    # The loader cannot see through other references, or into what an earlier run applied.
    if copies_secret(values, segments):
        raise InvalidInput(f"In ${{{spell(path)}}}: {COPIES_SECRET}")
    value = follow(values, segments, path)
    # Copying the marker would carry a secret to where it must not go, or let a live value forge it.
    if not isinstance(value, str) and SECRET_MARKER in leaves(value):
        raise InvalidInput(f"${{{spell(path)}}} holds a secret, which a reference cannot copy.")
    return value

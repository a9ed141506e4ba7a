"""The syntax of `${...}`: text to pieces and back, and how addresses are spelled."""

import json
import re
from collections.abc import Iterable
from typing import NamedTuple

from ...errors import InvalidInput

NAME = r"[\w-]+"
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_OPENING = re.compile(r"\$\$\{|\$\{\s*")
_CLOSING = re.compile(r"\s*\}")
_ROOT = re.compile(NAME)
_LITERAL = re.compile(_QUOTED)
_SEGMENT = re.compile(
    rf"""\.(?P<name>{NAME}) | \.(?P<quoted_name>{_QUOTED})
    | \[\s*(?P<quoted>{_QUOTED})\s*\] | \[\s*'(?P<single>[^']*)'\s*\]
    | \[\s*\$\{{(?P<inner>[^{{}}]+)\}}\s*\] | \[(?P<bare>[^\[\]{{}}"']+)\]""",
    re.VERBOSE,
)
_PLAIN_KEY = re.compile(r"""(?!(?:each|var)\.)[^\s\[\]{}"']+""")
_VALUE_KEY = re.compile(r"(?:each|var)\.")


class Segment(NamedTuple):
    """One segment of a path: `.text`, or `[text]` if it is `bracketed`."""

    text: str
    bracketed: bool = False
    computed: bool = False  # `[each.key]`: the text is itself a path


Path = tuple[Segment, ...]
Piece = str | Path


def parse(template: str) -> list[Piece]:
    """Literal texts and paths, in order. An error never quotes the text, which may be secret."""
    pieces: list[Piece] = []
    position = 0
    while opening := _OPENING.search(template, position):
        if opening.start() > position:
            pieces.append(template[position : opening.start()])
        if opening.group() == "$${":
            pieces.append("${")
            position = opening.end()
            continue
        if literal := _LITERAL.match(template, opening.end()):
            piece, position = _unquote(literal.group()), literal.end()
        else:
            piece, position = _path_at(template, opening.end())
        closing = _CLOSING.match(template, position)
        if not closing:
            raise _malformed()
        pieces.append(piece)
        position = closing.end()
    if position < len(template):
        pieces.append(template[position:])
    return pieces


def parse_path(text: str) -> Path:
    """A path without `${ }` around it, as in `depends_on`."""
    path, end = _path_at(text, 0)
    if end != len(text):
        raise _malformed()
    return path


def _path_at(text: str, position: int) -> tuple[Path, int]:
    root = _ROOT.match(text, position)
    if not root:
        raise _malformed()
    segments, position = [Segment(root.group())], root.end()
    while segment := _SEGMENT.match(text, position):
        form, position = segment.lastgroup or "", segment.end()
        written = segment[form]
        if form in ("quoted", "quoted_name"):
            segments.append(Segment(_unquote(written), form == "quoted"))
        elif form in ("bare", "inner"):
            written = written.strip()
            segments.append(
                Segment(written, True, form == "inner" or bool(_VALUE_KEY.match(written)))
            )
        else:
            segments.append(Segment(written, form == "single"))
    return tuple(segments), position


def _unquote(text: str) -> str:
    try:
        unquoted = json.loads(text, strict=False)
        unquoted.encode()  # half of a surrogate pair could not be stored
    except ValueError:
        raise _malformed() from None
    return unquoted


def _malformed() -> InvalidInput:
    return InvalidInput(
        "A reference is a path closed by }, such as ${main.id}, ${var.size} or "
        '${pools["a b"].id}; it has no functions or operators. For a literal ${, write $${.'
    )


def escape(text: str) -> str:
    """The template that stands for exactly this text."""
    return text.replace("${", "$${")


def unparse(pieces: Iterable[Piece]) -> str:
    """The template that `parse` reads as these pieces."""
    written: list[str] = []
    literal: list[str] = []
    for piece in pieces:
        if isinstance(piece, str):
            literal.append(piece)
            continue
        text = "".join(literal)
        literal.clear()
        # A dollar sign straight before a reference would turn it into an escape.
        kept = text.rstrip("$")
        dollars = f'${{"{text[len(kept) :]}"}}' if kept != text else ""
        written.append(f"{escape(kept)}{dollars}${{{spell(piece)}}}")
    return "".join(written) + escape("".join(literal))


def spell(path: Path) -> str:
    """A path in its one normal spelling."""
    return "".join(_spell_segment(segment) for segment in path).removeprefix(".")


def _spell_segment(segment: Segment) -> str:
    if segment.bracketed:
        plain = segment.text.isprintable() and _PLAIN_KEY.fullmatch(segment.text)
        return f"[{segment.text if plain or segment.computed else _quote(segment.text)}]"
    return f".{segment.text if _ROOT.fullmatch(segment.text) else _quote(segment.text)}"


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())


def instance_address(name: str, key: str) -> str:
    """`pools[edge]`, or `pools["a b"]` for a key that could be misread."""
    return name + _spell_segment(Segment(key, True))

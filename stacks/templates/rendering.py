"""Fills in `var` and `each`, and writes every other reference in its normal form.

What comes out is still a template. A variable's text goes in escaped, so it is never read as one.
"""

from collections.abc import Callable, Mapping
from enum import IntEnum
from functools import lru_cache
from typing import Any

from ...errors import InvalidInput
from ...sdk.secrets import SECRET_MARKER, holds_values, leads_to_values, shapes
from ...suggestions import quoted, suggestion
from .. import limits
from ..yaml.problems import Problems
from ..yaml.tree import Map, Plain, Seq, children, size
from .references import COPIES_SECRET, as_text, follow
from .syntax import Path, Piece, Segment, escape, parse, parse_path, spell, unparse

# Stands in for a value whose problem is already reported. No resource can be named `self`.
BROKEN = "${self.broken}"
RESERVED_NAMES = ("var", "each", "secret", "self")
HIDDEN = (
    "A ${...} in this Secret's data is not valid; it is not shown, as it may be secret. Use "
    "${secret.NAME}, ${var.NAME} or a resource's attribute, or write $${ for a literal ${."
)


class _Privacy(IntEnum):
    """How private the place is where a text stands."""

    OPEN = 0
    UNQUOTED = 1  # it may be meant as a secret, so errors do not quote it
    SECRET = 2  # not quoted either, and the only place that may take secret values from a variable


class _AlreadyReported(Exception):
    pass


class Renderer:
    def __init__(
        self,
        variables: Mapping[str, Any],
        normalise: Callable[[Path], Path | list[Path]],
        problems: Problems,
    ) -> None:
        """`normalise` gives a list for a reference to all the instances of a resource."""
        self._variables = {name: escaped(value) for name, value in variables.items()}
        self._normalise = normalise
        self._problems = problems
        self._parse = lru_cache(maxsize=4096)(parse)
        self._spent = 0
        # To check once all resources are known: the reference, its line, and if it is hidden.
        self.referred: dict[tuple[Path, int, bool], None] = {}
        self.variables_read: set[str] = set()  # however a reference spelled their names

    def spend(self, values: int, line: int) -> None:
        """Count values before they are made, so that too many are refused at once."""
        self._spent += values
        if self._spent > limits.VALUES:
            self._problems.stop(
                line,
                f"With variables, for_each and files filled in, the stack passes the limit of "
                f"{limits.VALUES:,} values. Split it into several stacks.",
            )

    def render(
        self, node: Any, line: int, each: Map | None = None, privacy: _Privacy = _Privacy.OPEN
    ) -> Any:
        if isinstance(node, str):
            return self._text(node, line, each, privacy)
        if isinstance(node, Seq):
            items = Seq(node.line)
            items.lines = node.lines
            items += (
                self.render(v, node.lines[i] or line, each, privacy) for i, v in enumerate(node)
            )
            return items
        if not isinstance(node, Map):
            return node
        result = Map(node.line)
        private = {key: _Privacy.UNQUOTED for s in shapes() for key in s.unquoted_fields(node)}
        private |= {key: _Privacy.SECRET for s in shapes() for key in s.value_fields(node)}
        around = line  # what a kind has put in the tree has no line of its own
        for written, value in node.items():
            line = node.lines[written] or around
            key = self.literal(written, line, each, "A key") if "${" in written else written
            if key is None:
                continue
            key = escape(key) if "${" in written else key
            if key in result:
                self._problems.add(line, f"Duplicate key {quoted(key)}. Remove one of the two.")
            result[key] = self.render(value, line, each, max(privacy, private.get(key, privacy)))
            result.lines[key] = line
        return result

    def literal(self, node: Any, line: int, each: Map | None, what: str) -> str | None:
        """A text that must be known now. None if it is empty or its problem is reported."""
        return self.known(self.render(node, line, each), line, what)

    def known(self, rendered: Any, line: int, what: str) -> str | None:
        """As `literal`, for a value that is already rendered."""
        if rendered is None or rendered == BROKEN:
            return None
        if not isinstance(rendered, str):
            self._problems.add(line, f"{what} must be a single value, not a list or a map.")
            return None
        pieces = self._parse(rendered)
        if all(isinstance(piece, str) for piece in pieces):
            return "".join(map(str, pieces))
        self._problems.add(
            line, f"{what} must be known before anything runs: it can use only var and each."
        )
        return None

    def with_keys(self, path: Path, each: Map | None) -> Path | None:
        """The path with keys such as `[each.key]` filled in; None if that is already reported."""
        try:
            return self._with_keys(path, each)
        except _AlreadyReported:
            return None

    def _text(self, text: str, line: int, each: Map | None, privacy: _Privacy) -> Any:
        if "${" not in text:
            return text
        try:
            pieces = self._parse(text)
        except InvalidInput as error:
            self._problems.add(line, str(error))
            return BROKEN
        filled: list[Piece] = []
        broken = False
        for piece in pieces:
            try:
                value = piece if isinstance(piece, str) else self._fill(piece, line, each, privacy)
                if isinstance(piece, str) or isinstance(value, tuple):
                    filled.append(value)
                    continue
                if len(pieces) > 1:
                    if privacy < _Privacy.SECRET and holds_values(value):
                        raise InvalidInput(f"In ${{{spell(piece)}}}: {COPIES_SECRET}")
                    value = getattr(value, "source", None) or as_text(value, piece)
            except InvalidInput as error:
                self._problems.add(line, HIDDEN if privacy else str(error))
                broken = True
            except _AlreadyReported:
                broken = True
            else:
                self.spend(size(value), line)
                if len(pieces) == 1:
                    return value
                filled += self._parse(value)
        return BROKEN if broken else unparse(filled)

    def _fill(self, path: Path, line: int, each: Map | None, privacy: _Privacy) -> Any:
        """The value of a `var` or `each`, a list of references, or the path in its normal form."""
        path = self._with_keys(path, each)
        if path[0].text in ("var", "each"):
            return self._value(path, each, privacy)
        normal = self._normalise(path)
        paths = normal if isinstance(normal, list) else [normal]
        self.referred.update(((one, line, bool(privacy)), None) for one in paths)
        if not isinstance(normal, list):
            return normal
        items = Seq(line)
        items += (unparse([one]) for one in paths)
        return items

    def _with_keys(self, path: Path, each: Map | None) -> Path:
        return tuple(self._key(segment, each) if segment.computed else segment for segment in path)

    def _key(self, segment: Segment, each: Map | None) -> Segment:
        path = parse_path(segment.text)
        if path[0].text in ("var", "each"):
            pieces = self._parse(as_text(self._value(path, each), path))
            if all(isinstance(piece, str) for piece in pieces):
                return Segment("".join(map(str, pieces)), bracketed=True)
        raise InvalidInput(f"The key [{segment.text}] must be a known text from var or each.")

    def _value(self, path: Path, each: Map | None, privacy: _Privacy = _Privacy.OPEN) -> Any:
        root, name = path[0].text, path[1].text if len(path) > 1 else ""
        scope = self._variables if root == "var" else each
        if scope is None:
            raise InvalidInput(f"${{{spell(path)}}} works only in a resource that has for_each.")
        if name not in scope:
            hint = suggestion(name, scope)
            if root == "var":
                raise InvalidInput(f"`variables` does not declare {quoted(name)}. {hint}")
            raise InvalidInput(f"`each` has no {quoted(name)}. {hint}")
        if root == "var":
            self.variables_read.add(name)
        if scope[name] == BROKEN or (root == "var" and scope[name] is None):
            raise _AlreadyReported
        segments = tuple(segment._replace(text=escape(segment.text)) for segment in path[2:])
        if privacy < _Privacy.SECRET and leads_to_values(scope[name], [s.text for s in segments]):
            raise InvalidInput(f"In ${{{spell(path)}}}: {COPIES_SECRET}")
        value = follow(scope[name], segments, path)
        if value == BROKEN:
            raise _AlreadyReported
        return value


def escaped(node: Any) -> Any:
    """The template for data that is to be taken literally. It has no lines of its own."""
    if isinstance(node, str):
        return escape(node) if "${" in node else node
    if isinstance(node, Map):
        result = Map()
        result.update((escaped(key), escaped(value)) for key, value in node.items())
    elif isinstance(node, Seq):
        result = Seq()
        result += map(escaped, node)
    else:
        return node
    result.source = node.source and escape(node.source)
    return result


def check_text(node: Any, line: int, problems: Problems, file: str | None = None) -> None:
    """Refuse the key that marks a secret, and quotes that a word processor has curled."""
    for key, child in children(node):
        at = node.lines.get(key) or line
        if key == SECRET_MARKER:
            problems.add(at, f"The key {SECRET_MARKER} is reserved. Use ${{secret.NAME}}.", file)
        if type(child) is Plain and file is None and _curled(child):
            problems.add(at, 'This value stands in typographic quotes. Retype them as ".')
        check_text(child, at, problems, file)


def _curled(text: str) -> bool:
    return len(text) > 1 and text[0] in "\u201c\u201e\u2018" and text[-1] in "\u201d\u201c\u2019"

"""Builds trees from a parser's events, within the limits and without recursion."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn, Self

import yaml

from ...suggestions import quoted
from .. import limits
from .tree import Map, Plain, Seq

_NULLS = frozenset(["", "~", "null", "Null", "NULL"])
_STANDARD = "tag:yaml.org,2002:"
_TEXT_TAGS = frozenset(["!", _STANDARD + "str"])
_TYPE_TAGS = frozenset(
    _STANDARD + name for name in ["int", "float", "bool", "null", "timestamp", "map", "seq"]
)
_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{}\n]|[^\s\[\]{},:"]+')
TOO_DEEP = f"This is nested more than {limits.NESTING} levels deep, which is the limit. Flatten it."


class Unreadable(Exception):
    """A fault after which the rest of the input has no meaning."""

    def __init__(self, line: int, message: str) -> None:
        self.line, self.message = line, message


@dataclass(slots=True)
class _Open:
    """A map or list whose end has not been read yet."""

    node: Map | Seq
    anchor: str | None
    size_before: int
    height: int = 1
    key: str | None = None
    key_line: int = 0
    merges: tuple[tuple[Any, int], ...] = ()


class Composer:
    def __init__(self) -> None:
        self.documents: list[tuple[Any, int]] = []  # each with its line
        self.faults: list[tuple[int, str]] = []  # mistakes that do not stop the reading
        self._open: list[_Open] = []
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # node, size, height
        self._written = 0
        self._aliased = 0

    def read_yaml(self, text: str) -> None:
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        events: Iterator[Any] = yaml.parse(text, loader)
        for event in events:
            line, kind = event.start_mark.line + 1, type(event)
            tag = getattr(event, "tag", None)
            if tag and tag not in _TEXT_TAGS and tag not in _TYPE_TAGS:
                self.faults.append((line, "YAML tags are not read. Quote a text starting with !."))
            if kind is yaml.ScalarEvent:
                plain = tag in _TYPE_TAGS or not (event.style or tag)
                self._scalar(Plain(event.value) if plain else event.value, line, event.anchor)
            elif kind is yaml.MappingStartEvent:
                self._begin(Map(line), event.anchor)
            elif kind is yaml.SequenceStartEvent:
                self._begin(Seq(line), event.anchor)
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                self._end()
            elif kind is yaml.AliasEvent:
                self._alias(event.anchor, line)

    def read_json(self, text: str) -> None:
        """`text` is valid JSON. A YAML parser would refuse some of it, such as escaped emoji."""
        line = 1
        for match in _JSON_TOKEN.finditer(text):
            token = match.group()
            if token == "\n":
                line += 1
            elif token in ("{", "["):
                self._begin(Map(line) if token == "{" else Seq(line))
            elif token in ("}", "]"):
                self._end()
            else:
                self._scalar(json.loads(token) if token[0] == '"' else Plain(token), line)

    def read_object(self, value: Any) -> Self:
        """Python data, read as its JSON would be."""
        if isinstance(value, Mapping | list | tuple):
            self._begin(Map() if isinstance(value, Mapping) else Seq())
            for item in value:
                if isinstance(value, Mapping):
                    self.read_object(item)
                    item = value[item]
                self.read_object(item)
            self._end()
        elif isinstance(value, str):
            self._scalar(value if isinstance(value, Plain) else str(value), 0)
        elif value is None or isinstance(value, int | float):
            self._scalar(Plain(json.dumps(value)), 0)
        else:
            raise Unreadable(0, f"A {type(value).__name__} is not JSON data. Give it as text.")
        return self

    def _scalar(self, text: str, line: int, anchor: str | None = None) -> None:
        if not text.isascii() and re.search("[\ud800-\udfff]", text):
            raise Unreadable(line, "A text holds a broken Unicode character. Write it as UTF-8.")
        weight = limits.weight(text)
        self._written += weight
        if anchor:
            self._anchors[anchor] = (text, weight, 0)
        self._place(text, line, 0)

    def _begin(self, node: Map | Seq, anchor: str | None = None) -> None:
        if len(self._open) >= limits.NESTING:
            raise Unreadable(node.line, TOO_DEEP)
        node.anchored = bool(anchor)
        self._open.append(_Open(node, anchor, self._written + self._aliased))
        self._written += 1

    def _end(self) -> None:
        done = self._open.pop()
        for source, line in done.merges:
            self._merge(done.node, source, line)
        if done.anchor:
            size = self._written + self._aliased - done.size_before
            self._anchors[done.anchor] = (done.node, size, done.height)
        self._place(done.node, done.node.line, done.height)

    def _alias(self, anchor: str, line: int) -> None:
        if anchor not in self._anchors:
            # The name is left out: it may be a password that starts with a star.
            message = "This *alias has no complete &anchor above it. Quote a text starting with *."
            raise Unreadable(line, message)
        node, size, height = self._anchors[anchor]
        self._aliased += size
        allowed = limits.ALIASED_VALUES + limits.ALIASED_PER_WRITTEN * self._written
        if self._aliased > allowed:
            _too_large(line, "Aliases expand this file", allowed)
        if len(self._open) + height > limits.NESTING:
            raise Unreadable(line, TOO_DEEP)
        self._place(node, line, height)

    def _place(self, node: Any, line: int, height: int) -> None:
        if self._written + self._aliased > limits.VALUES:
            _too_large(line, "This file grows", limits.VALUES)
        value = None if type(node) is Plain and node in _NULLS else node
        if not self._open:
            if value is not None:
                self.documents.append((value, line))
            return
        parent = self._open[-1]
        parent.height = max(parent.height, height + 1)
        if isinstance(parent.node, Seq):
            parent.node.lines[len(parent.node)] = line
            parent.node.append(value)
        elif parent.key is None:
            if not isinstance(node, str):
                message = "A key must be a text. Quote a value that starts with {{ or [."
                raise Unreadable(line, message)
            parent.key, parent.key_line = node, line
        else:
            key, parent.key = parent.key, None
            if key == "<<" and type(key) is Plain:
                parent.merges += ((value, parent.key_line),)
            elif key in parent.node:
                first = f", first on line {parent.node.lines[key]}" if parent.key_line else ""
                message = f"Duplicate key {quoted(key)}{first}. Remove or rename one of the two."
                self.faults.append((parent.key_line, message))
            else:
                parent.node[key], parent.node.lines[key] = value, parent.key_line

    def _merge(self, target: Any, source: Any, line: int) -> None:
        for each in source if isinstance(source, Seq) else [source]:
            if not isinstance(each, Map):
                self.faults.append((line, "<< takes a map or a list of maps, as in <<: *base."))
                continue
            for key, value in each.items():
                if key not in target:
                    target[key], target.lines[key] = value, each.lines[key]


def _too_large(line: int, what: str, limit: int) -> NoReturn:
    raise Unreadable(line, f"{what} past the limit of {limit:,} values. Repeat less, or split it.")

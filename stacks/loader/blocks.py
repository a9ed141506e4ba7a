"""The entries under `resources`: their kinds, their instances, and names that refer to them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...errors import InvalidInput
from ...sdk.declaring import HasShorthands, TakesInstances
from ...sdk.kind import Kind
from ...sdk.registry import KINDS, kind_named
from ...suggestions import quoted, suggestion
from ..templates.rendering import BROKEN, RESERVED_NAMES, Renderer
from ..templates.syntax import (
    NAME,
    Path,
    Piece,
    Segment,
    instance_address,
    parse,
    parse_path,
    spell,
    unparse,
)
from ..yaml.problems import Problems
from ..yaml.tree import Map, Seq, describe, line_of, texts

_ALL = "*"
_LONGEST_CHAIN = 50  # of blocks whose `for_each` each follow the next one's


@dataclass
class Block:
    name: str
    line: int
    body: Map
    kind: Kind[Any] | None  # None when that is reported as a problem
    # What `each` is for each address (None without for_each). Unset if for_each has a problem.
    instances: dict[str, Map | None] | None = None
    others: "Blocks | None" = field(default=None, repr=False)
    _visited: bool = False

    @property
    def repeats(self) -> bool:
        return "for_each" in self.body

    def expand(self, renderer: Renderer, problems: Problems, depth: int = 0) -> None:
        """Works out its instances, after those of any block that it takes as a list."""
        if self._visited or depth > _LONGEST_CHAIN:
            return
        self._visited = True
        if self.repeats:
            self._repeat(self._entries(renderer, problems, depth), renderer, problems)
        else:
            self.instances = {self.name: None}
        if isinstance(self.kind, TakesInstances):
            for name, keys in self.kind.blocks_from_instances.items():
                if source := self._whole(self.body.get(name)):
                    source.expand(renderer, problems, depth + 1)
                    if source.instances is not None:
                        self.body[name] = _blocks(source.instances, keys, self.body.lines[name])

    def _whole(self, written: Any) -> "Block | None":
        """The block with `for_each` that a value names as a whole, if it does."""
        pieces = _pieces(written)
        if len(pieces) != 1 or isinstance(path := pieces[0], str) or not self.others:
            return None
        block = self.others.get(path[0].text)
        whole = path[1:] in ((), (Segment(_ALL, bracketed=True),))
        return block if block and block.repeats and whole else None

    def _entries(self, renderer: Renderer, problems: Problems, depth: int) -> Any:
        written, line = self.body["for_each"], self.body.lines["for_each"]
        paths = (p for _, text in texts(written) for p in _pieces(text) if not isinstance(p, str))
        for path in paths:
            if self.others and (other := self.others.get(path[0].text)):
                other.expand(renderer, problems, depth + 1)
        if not (source := self._whole(written)):
            return renderer.render(written, line)
        if source.instances is None or source.kind is None:
            problems.add(
                line,
                f"for_each cannot follow {source.name}, whose instances are not known. Mend that "
                "resource; or if they follow each other in a circle, give one a list or a map.",
            )
            return BROKEN
        names = {
            name: name for name in ("id", *source.kind.outputs, *source.kind.spec.model_fields)
        }
        renderer.spend(2 * len(names) * len(source.instances), line)
        entries = Map(line)
        for address, each in source.instances.items():
            entries[each["key"] if each else address] = _references(address, names, line)
        return entries

    def _repeat(self, items: Any, renderer: Renderer, problems: Problems) -> None:
        line = self.body.lines["for_each"]
        if not isinstance(items, Map | Seq):
            if items != BROKEN:
                problems.add(
                    line,
                    f"for_each takes a map, a list of texts, or a variable that holds one, but "
                    f"this is {describe(items)}. Write [a, b] or {{a: 1, b: 2}}.",
                )
            return
        self.instances = {}
        for index, item in enumerate(items):
            position = item if isinstance(items, Map) else index
            at = line_of(items, [position], line)
            if not isinstance(item, str):
                problems.add(at, "A for_each list holds only texts. Use a map, as in {a: {...}}.")
            elif (key := renderer.known(item, at, "A for_each key")) is not None:
                address = instance_address(self.name, key)
                if address in self.instances:
                    problems.add(at, f"for_each lists {quoted(key)} twice. Remove one.")
                each = self.instances[address] = Map()
                each.update(key=item, value=items[item] if isinstance(items, Map) else item)


def _pieces(written: Any) -> list[Piece]:
    try:
        return parse(written) if isinstance(written, str) else []
    except InvalidInput:
        return []  # reported when it is rendered


def _blocks(addresses: Iterable[str], names: Mapping[str, str], line: int) -> Seq:
    blocks = Seq(line)
    blocks += (_references(address, names, line) for address in addresses)
    blocks.lines = dict.fromkeys(range(len(blocks)), line)
    return blocks


def _references(address: str, names: Mapping[str, str], line: int) -> Map:
    """A map in which each key refers to the named attribute of one instance."""
    result, path = Map(line), parse_path(address)
    result.update((key, unparse([(*path, Segment(name))])) for key, name in names.items())
    result.lines = dict.fromkeys(result, line)
    return result


class Blocks(dict[str, Block]):
    def __init__(self, resources: Map, problems: Problems) -> None:
        for name, body in resources.items():
            line = resources.lines[name]
            if not re.fullmatch(NAME, name):
                problems.add(line, f"Name {quoted(name)} with letters, digits, _ and - only.")
            elif name in RESERVED_NAMES:
                problems.add(line, f"References reserve the name {quoted(name)}. Choose another.")
            if isinstance(body, Map):
                self[name] = Block(str(name), line, body, _kind(name, body, line, problems))
                self[name].others = self
            else:
                problems.add(
                    line,
                    f"Resource {quoted(name)} is {describe(body)}. "
                    "Indent `kind:` and its attributes below the name.",
                )
                self[name] = Block(str(name), line, Map(), None)

    def named(self, path: Path) -> Block:
        name = path[0].text
        if name in self:
            return self[name]
        if name in KINDS and len(path) > 1:
            fix = f"Leave out the kind: {spell(path[1:])}."
        else:
            fix = suggestion(name, self.keys() if len(self) > 20 else [*self, *RESERVED_NAMES[:3]])
        raise InvalidInput(f"There is no resource {quoted(name)}. {fix}")

    def normalise_all(self, path: Path) -> Path | list[Path]:
        """As `normalise`, but `pools[*].name` gives one for each instance, and `pools` each id."""
        block = self.get(path[0].text)
        if not (block and block.repeats and block.instances is not None):
            return self.normalise(path)
        starred = path[1:2] == (Segment(_ALL, bracketed=True),)
        if path[1:] and not (starred and spell(path[:2]) not in block.instances):
            return self.normalise(path)
        rest = path[2:] or (Segment("id"),)
        return [self.normalise((*parse_path(address), *rest)) for address in block.instances]

    def normalise(self, path: Path) -> Path:
        """The spelling of a reference that `references.split_address` relies on."""
        if path[0].text == "secret" and "secret" not in self:
            if len(path) != 2 or not re.fullmatch(r"[A-Za-z0-9_]+", path[1].text):
                raise InvalidInput("Write ${secret.NAME}, with letters, digits and _ in NAME.")
            return path[0], Segment(path[1].text)
        block = self.named(path)
        address, rest = [path[0]], path[1:]
        if block.repeats and rest:
            address.append(Segment(rest[0].text, bracketed=True))
            rest = rest[1:]
        elif rest and rest[0].bracketed:
            raise InvalidInput(f"{block.name} has no for_each. Leave out [{rest[0].text}].")
        splits = isinstance(block.kind, HasShorthands)
        if splits and len(rest) > 2 and rest[1].bracketed and not rest[1].text.isdecimal():
            address += [Segment(rest[0].text), rest[1]]
            rest = rest[2:]
        segments = [
            Segment(segment.text, i > 0 and segment.text.isdecimal())
            for i, segment in enumerate(rest)
        ]
        return (*address, *segments)


def _kind(name: str, body: Map, line: int, problems: Problems) -> Kind[Any] | None:
    written = body.get("kind")
    if isinstance(written, str) and written in KINDS:
        return kind_named(str(written))
    if isinstance(written, str):
        problems.add(body.lines["kind"], KINDS.why_not(written, "Unknown"))
    elif near := [key for key, value in body.items() if isinstance(value, str) and value in KINDS]:
        problems.add(body.lines[near[0]], f"{name} has no kind. Write `kind` for `{near[0]}`.")
    else:
        problems.add(line, f"{name} has no kind. Add one, such as `kind: {next(iter(KINDS))}`.")
    return None

"""Data as it was written: scalars are text or None, and maps and lists know their lines."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .. import limits


class Plain(str):
    """A scalar written without quotes, which may stand for a number or a boolean."""

    __slots__ = ()


class _Located:
    def __init__(self, line: int = 0) -> None:
        self.line = line
        self.lines: dict[Any, int] = {}  # by key or index
        self.anchored = False
        self.source: str | None = None  # the --var text that it was read from


class Map(_Located, dict[str, Any]):
    pass


class Seq(_Located, list[Any]):
    pass


def line_of(node: Any, path: Iterable[Any] = (), default: int = 0) -> int:
    """The line of what `path` names within `node`, or of the nearest thing around it."""
    line = default or getattr(node, "line", 0)
    for step in path:
        if not isinstance(node, Map | Seq) or step not in node.lines:
            break
        line, node = node.lines[step] or line, node[step]
    return line


def children(node: Any) -> Iterable[tuple[Any, Any]]:
    """The keys or indexes of a map or list, each with its value."""
    if isinstance(node, dict):
        return node.items()
    return enumerate(node) if isinstance(node, list) else ()


def items(node: Any, line: int) -> Iterator[tuple[Any, int]]:
    """The items of a list with their lines. A single value counts as a list of one."""
    if isinstance(node, Seq):
        yield from ((item, node.lines.get(index) or line) for index, item in enumerate(node))
    elif node is not None:
        yield node, line


def texts(node: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], str]]:
    """Every text value, with its path."""
    if isinstance(node, str):
        yield path, node
    for key, child in children(node):
        yield from texts(child, (*path, key))


def builtin(node: Any, convert: Callable[[str], str] = str) -> Any:
    """A copy made of dict, list and str, with `convert` applied to keys and texts."""
    if isinstance(node, str):
        return convert(str(node))
    if isinstance(node, dict):
        return {convert(str(key)): builtin(value, convert) for key, value in node.items()}
    if isinstance(node, list):
        return [builtin(value, convert) for value in node]
    return node


def size(node: Any) -> int:
    """How many values it counts as, for the limits."""
    if isinstance(node, str):
        return limits.weight(node)
    if isinstance(node, dict):
        return 1 + sum(limits.weight(key) + size(value) for key, value in node.items())
    return 1 + sum(map(size, node)) if isinstance(node, list) else 1


def describe(node: Any) -> str:
    """Its shape, for a message that must not show its value."""
    if node is None:
        return "empty"
    return "a map" if isinstance(node, dict) else "a list" if isinstance(node, list) else "a text"

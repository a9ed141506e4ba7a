"""JMESPath, in which a filled-in value stays a value, and a wrong shape is not taken for null."""

import json
import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.functions import Functions
from jmespath.visitor import TreeInterpreter

from ...suggestions import suggestion
from .texts import STAND_INS, Own, parts_of, spelled, value_of

Node = Any  # of the parsed tree: a map with `type`, `children` and perhaps `value`

LONGEST = 4000
# A value goes in as a placeholder, which is replaced only in the parsed tree.
_PLACEHOLDER = re.compile("\ue000([0-9]+)\ue001")
_TYPED = re.compile("\ue002([0-9]+)\ue001")
_CLOSED_QUOTES = re.compile(
    r"""(?:[^'"`]|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`(?:[^`\\]|\\.)*`)*""", re.S
)
_CLOSED_STRINGS = re.compile(r"""(?:[^"]|"(?:[^"\\]|\\.)*")*""", re.S)
_PATHS = ("field", "subexpression")
_SEARCHES = ("filter_projection", "projection", "value_projection", "flatten", "index", "slice")


class WrongShape(Exception):
    """The answer is not what the expression was written for. It never quotes a value."""


@dataclass
class Picked:
    objects: list[dict[str, Any]]
    listed: list[Any] | None = None  # the first list that was searched
    # Those that a filter turned down while they lacked a field that it asks about.
    undecided: list[Any] = field(default_factory=list)


class Expression:
    """Raises ValueError for a text that is not JMESPath."""

    def __init__(self, text: Any, own: Own = STAND_INS) -> None:
        source, values = "", []
        for part in parts_of(text):
            if isinstance(part, str):
                source += part
            else:
                source += _placeholder(source, len(values))
                values.append(value_of(part, own))
        self.tree = _bound(_parsed(source), values) if values else _parsed(source)

    @property
    def searches(self) -> bool:
        """Whether it looks through a list or a map, and does not only name a part of the answer."""
        return any(node["type"] in _SEARCHES for node in _nodes(self.tree))

    @property
    def is_whole_answer(self) -> bool:
        return self.tree["type"] == "current"

    @property
    def texts(self) -> list[str]:
        literals = (node["value"] for node in _nodes(self.tree) if node["type"] == "literal")
        return [value for value in literals if isinstance(value, str)]

    @property
    def last_field(self) -> str:
        fields = [node["value"] for node in _nodes(self.tree) if node["type"] == "field"]
        return fields[-1] if fields and self.tree["type"] in _PATHS else ""

    @property
    def canonical(self) -> list[Any]:
        """The same however it is spaced, and whether its values were written or filled in."""
        return [[node["type"], node.get("value")] for node in _nodes(self.tree)]

    def value(self, data: Any) -> Any:
        return _evaluated(TreeInterpreter(), self.tree, data)

    def holds(self, data: Any) -> bool:
        return _is_true(self.value(data))

    def pick(self, data: Any) -> Picked:
        search = _Search(data)
        result = _evaluated(search, self.tree, data)
        objects = result if isinstance(result, list) else [] if result is None else [result]
        for each in objects:
            if not isinstance(each, dict):
                raise WrongShape(f"it gives {_sort(each)}, and not an object")
        return Picked(objects, search.listed, search.undecided)


class _Search(TreeInterpreter):
    """JMESPath gives null for whatever does not fit, and null would mean that the object is
    absent. So here, what is searched must be a list, and what has fields must be an object."""

    def __init__(self, root: Any) -> None:
        super().__init__()
        self.listed: list[Any] | None = None
        self.undecided: list[Any] = []
        self._root = root
        self._optional = 0  # within a filter's condition, or before `||`, a field may be missing
        self._missed = False

    def visit_field(self, node: Node, value: Any) -> Any:
        name = node["value"]
        if isinstance(value, dict):
            if name in value:
                return value[name]
            if value is self._root and not (self._optional or node.get("filled")):
                raise WrongShape(f"the answer has no `{name}`")
        elif value is not None or not self._optional:
            raise WrongShape(f"it looks for `{name}` in {_sort(value)}")
        self._missed = True
        return None

    def visit_filter_projection(self, node: Node, value: Any) -> Any:
        source, result, condition = node["children"]
        if (items := self._list(self.visit(source, value))) is None:
            return None
        kept = []
        for item in items:
            missed_before, self._missed = self._missed, False
            if item is None and not self._optional:
                raise WrongShape("the list holds null")
            if _is_true(self._leniently(condition, item)):
                kept.append(self.visit(result, item))
            elif self._missed:
                self.undecided.append(item)
            self._missed |= missed_before
        return [each for each in kept if each is not None]

    def visit_projection(self, node: Node, value: Any) -> Any:
        return super().visit_projection(self._over_list(node, value), value)

    def visit_flatten(self, node: Node, value: Any) -> Any:
        return super().visit_flatten(self._over_list(node, value), value)

    def visit_value_projection(self, node: Node, value: Any) -> Any:
        source = self.visit(node["children"][0], value)
        if not isinstance(source, dict) and (source is not None or not self._optional):
            raise WrongShape(f"it takes the values of {_sort(source)}")
        return super().visit_value_projection(node, value)

    def visit_index(self, node: Node, value: Any) -> Any:
        return super().visit_index(node, self._list(value))

    def visit_slice(self, node: Node, value: Any) -> Any:
        return super().visit_slice(node, self._list(value))

    def visit_or_expression(self, node: Node, value: Any) -> Any:
        first = self._leniently(node["children"][0], value)
        return first if _is_true(first) else self.visit(node["children"][1], value)

    def _over_list(self, node: Node, value: Any) -> Node:
        source, *rest = node["children"]
        return node | {"children": [_literal(self._list(self.visit(source, value))), *rest]}

    def _list(self, value: Any) -> list[Any] | None:
        if not isinstance(value, list) and (value is not None or not self._optional):
            raise WrongShape(f"it searches {_sort(value)}, and not a list")
        if self.listed is None:
            self.listed = value
        return value

    def _leniently(self, node: Node, value: Any) -> Any:
        self._optional += 1
        try:
            return self.visit(node, value)
        finally:
            self._optional -= 1


def _evaluated(interpreter: TreeInterpreter, tree: Node, data: Any) -> Any:
    try:
        return interpreter.visit(tree, data)
    except JMESPathTypeError as error:
        wanted = " or ".join(error.expected_types)
        raise WrongShape(
            f"{error.function_name}() takes {wanted}, not {error.actual_type}"
        ) from None
    except (TypeError, ValueError, OverflowError, RecursionError):
        raise WrongShape("it compares or joins values of different types") from None


def _placeholder(before: str, number: int) -> str:
    """Within quotes a value is text. Elsewhere it keeps its type."""
    closed = _CLOSED_QUOTES.match(before)
    open_quote = before[closed.end() :] if closed else ""
    as_text, typed = f"\ue000{number}\ue001", f"\ue002{number}\ue001"
    if open_quote.startswith("`") and _CLOSED_STRINGS.fullmatch(open_quote):
        return f'"{typed}"'
    if open_quote:
        return as_text
    return f'"{as_text}"' if before.rstrip().endswith(".") else f"'{typed}'"


@lru_cache(maxsize=512)
def _parsed(source: str) -> Node:
    if len(source) > LONGEST:
        raise ValueError(f"an expression has at most {LONGEST:,} characters")
    try:
        tree: Any = jmespath.compile(source).parsed
        nodes = _nodes(tree)
    except RecursionError:
        raise ValueError("the expression is nested too deeply") from None
    except JMESPathError as error:
        raise ValueError(f"it is not JMESPath: {_explained(error, source)}") from None
    for node in nodes:
        if node["type"] == "function_expression":
            _check_call(node["value"], len(node["children"]))
        elif node["type"] == "comparator" and _is_mistaken_text(node["children"][1], source):
            raise ValueError(
                "in JMESPath, double quotes name a field. Put a text in single quotes: 'active'. "
                'To compare with that field, write @."name"'
            )
        elif node["type"] == "comparator" and (word := _mistaken_word(node["children"][1])):
            raise ValueError(f"in JMESPath, {word} names a field. Put it in backticks: `{word}`")
    return tree


def _is_mistaken_text(node: Node, source: str) -> bool:
    quoted = re.escape(json.dumps(node.get("value"), ensure_ascii=False))
    return node["type"] == "field" and bool(re.search(rf"[=!]=\s*{quoted}(?!\.)", source))


def _mistaken_word(node: Node) -> str:
    is_word = node["type"] == "field" and node["value"] in ("true", "false", "null")
    return node["value"] if is_word else ""


def _check_call(name: str, given: int) -> None:
    table: Any = Functions.FUNCTION_TABLE
    if name not in table:
        raise ValueError(f"JMESPath has no function {name}(). {suggestion(name, table)}")
    signature = table[name]["signature"]
    if given < len(signature) or (given > len(signature) and not signature[-1].get("variadic")):
        raise ValueError(f"{name}() takes {len(signature)} arguments, and is given {given}")


def _explained(error: JMESPathError, source: str) -> str:
    if not source.strip():
        return "it is empty"
    position = getattr(error, "lex_position", len(source))
    rest = re.sub("[\ue000\ue002][0-9]+\ue001", "…", source[position:]).strip()
    if not rest:
        return "it ends too soon. Close each bracket and quote"
    hints = {
        r"-?[0-9]": "Put a number in backticks: `3`",
        r"=(?!=)": "Compare with ==",
        r"['\"`]": "Check that this quote is closed, and that an operator comes before it",
        r"[\u2018-\u201f]": "Retype the typographic quotes",
        r"\$": "Start with the field's name, or with @",
        r"(and|or)\b": "Write && or ||",
    }
    hint = next((hint for start, hint in hints.items() if re.match(start, rest)), "Check it")
    return f"it cannot go on with {rest[:20]!r}. {hint}"


def _nodes(node: Any) -> list[Node]:
    if not isinstance(node, dict):  # a slice's bounds
        return []
    return [node, *(each for child in node["children"] for each in _nodes(child))]


def _bound(node: Any, values: list[Any]) -> Any:
    if not isinstance(node, dict):
        return node
    bound = node | {"children": [_bound(child, values) for child in node["children"]]}
    if "value" in node and (value := _with_values(node["value"], values)) != node["value"]:
        bound |= {"value": value, "filled": True}
    return bound


def _with_values(value: Any, values: list[Any]) -> Any:
    if isinstance(value, list):
        return [_with_values(item, values) for item in value]
    if isinstance(value, dict):
        return {name: _with_values(item, values) for name, item in value.items()}
    if not isinstance(value, str):
        return value
    if typed := _TYPED.fullmatch(value):
        return values[int(typed[1])]
    return _PLACEHOLDER.sub(lambda found: spelled(values[int(found[1])]), value)


def _literal(value: Any) -> Node:
    return {"type": "literal", "value": value, "children": []}


def _is_true(value: Any) -> bool:
    return value is not False and value not in (None, "", [], {})


def _sort(value: Any) -> str:
    sorts = {dict: "an object", list: "a list", str: "a text", bool: "a boolean"}
    return "null" if value is None else sorts.get(type(value), "a number")

"""An `http_resource` while its stack is read: its texts are split, and its bodies get types."""

import json
import math
import re
from collections.abc import Collection, Mapping
from typing import Any, ClassVar

from ...errors import InvalidInput
from ...sdk.bodies import at
from ...sdk.described import DescribesItsCalls
from ...sdk.secrets import TakesSecrets
from ...stacks.loader.inputs import Inputs, ReadsFiles
from ...stacks.templates.references import names_secret
from ...stacks.templates.rendering import BROKEN
from ...stacks.templates.syntax import Piece, parse, unparse
from ...stacks.yaml.problems import located
from ...stacks.yaml.tree import Map, Plain, Seq, children, line_of, texts
from .texts import CREDENTIAL_NAME, TEXT_MARKER, is_marked

WRITES = ("create", "update", "delete")
DESCRIBED = (*WRITES, "find", "id", "ready", "failed", "outputs", "job")
_BEFORE_THE_ID = {
    "id": "`id` says where ${self.id} comes from. Name a field.",
    "find": "`find` must work when a create's answer is lost. Use ${self.key} for ${self.id}.",
    "create": "There is no ${self.id} before the object exists. Use ${self.key}.",
}
_TAKES_TEXT = ("repeatable", "absent", "parameter", "offset", "number")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,29})(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_BOOLEANS = {
    "true": True,
    "True": True,
    "TRUE": True,
    "false": False,
    "False": False,
    "FALSE": False,
}


class Described(DescribesItsCalls, ReadsFiles, TakesSecrets):
    loaded_attributes: ClassVar = {"key": "Moorage sets it. Use it as ${self.key}."}

    def before_rendering(self, written: Map) -> Map:
        return _like(
            written, {n: _split(v, (n,)) if n in DESCRIBED else v for n, v in written.items()}
        )

    def named_outputs(self, attributes: Mapping[str, Any]) -> Collection[str]:
        named = attributes.get("outputs")
        return {"outputs", *(named if isinstance(named, Mapping) else ())} - {"key"}

    def takes_secret(self, attributes: Mapping[str, Any], path: tuple[Any, ...]) -> bool:
        # Paths and expressions show in plans and in a run's history.
        return path[0] in WRITES and path[1:2] in (("body",), ("headers",))

    def load(self, written: Map, inputs: Inputs) -> dict[str, Any]:
        described = _like(written, {n: v for n, v in written.items() if n in DESCRIBED})
        for path, text in texts(described):
            line = line_of(written, path)
            if path[-1] == "self" and TEXT_MARKER in path and text not in ("key", "id"):
                inputs.problems.add(line, "`self` has only ${self.key} and ${self.id}.")
            elif path[0] in _BEFORE_THE_ID and path[-1] == "self" and text == "id":
                inputs.problems.add(line, _BEFORE_THE_ID[path[0]])
            elif _is_literal_credential(path, text):
                warning = (
                    f"{path[-1]} is written out, so it will be shown in plans and stored in Redis. "
                    "Use ${secret.NAME}, and set MOORAGE_SECRET_NAME on the worker."
                )
                inputs.warnings[located(inputs.problems.file, line, warning)] = None
        keyed = {p[0]: p for p, text in texts(described) if (p[-1], text) == ("self", "key")}
        if "find" in keyed and "create" in written and "create" not in keyed:
            inputs.problems.add(
                line_of(written, keyed["find"]),
                "`find` looks for ${self.key}, which `create` does not send. Put it in the body.",
            )
        typed = {name: _typed(value, (name,)) for name, value in described.items()}
        if isinstance(update := typed.get("update"), dict) and "body" not in update:
            update["body"] = at(typed, "create", "body")
        return typed


def _is_literal_credential(path: tuple[Any, ...], text: str) -> bool:
    in_call = path[1:2] in (("body",), ("headers",))
    return in_call and bool(CREDENTIAL_NAME.search(str(path[-1]))) and "${" not in text


def _split(node: Any, path: tuple[Any, ...]) -> Any:
    if isinstance(node, Map):
        return _like(node, {key: _split(value, (*path, key)) for key, value in node.items()})
    if isinstance(node, Seq):
        items = Seq(node.line)
        items.lines = node.lines
        items += (_split(value, (*path, index)) for index, value in enumerate(node))
        return items
    if not isinstance(node, str) or "${" not in node:
        return node
    try:
        pieces = parse(node)
    except InvalidInput:
        return node  # the renderer reports it
    paths = [piece for piece in pieces if not isinstance(piece, str)]
    if not any(each[0].text == "self" for each in paths):
        is_data = path[0] in (*WRITES, "find") and path[1:2] in (("body",), ("headers",))
        # A reference by itself is filled into nothing, so it gives the whole path or condition.
        is_whole = len(pieces) == 1 and path[0] != "id" and (path[0], len(path)) != ("outputs", 2)
        if not paths or is_data or is_whole or names_secret(node) or path[-1] in _TAKES_TEXT:
            return node
    parts = Seq()
    parts += map(_part, pieces)
    parts.lines = dict.fromkeys(range(len(parts)), 0)
    return _like(Map(), {TEXT_MARKER: parts})


def _part(piece: Piece) -> Any:
    if not isinstance(piece, str) and piece[0].text == "self":
        name = ".".join(segment.text for segment in piece[1:])
        return _like(Map(), {"self": name.replace("${", "")})
    return unparse([piece]) if isinstance(piece, str) else _like(Map(), {"value": unparse([piece])})


def _like(model: Map, content: Mapping[str, Any]) -> Map:
    """The renderer asks for the line of each entry. 0 stands for that of what is around it."""
    result = Map(model.line)
    result.update(content)
    result.lines = {key: model.lines.get(key, 0) for key in content}
    return result


def _typed(node: Any, path: tuple[Any, ...]) -> Any:
    """Plain data, in which a body's unquoted scalars are read as JSON reads them."""
    if is_marked(node):
        if any(text == BROKEN for _, text in texts(node)):
            return BROKEN
        return {TEXT_MARKER: [_typed_part(part) for part in node[TEXT_MARKER]]}
    if isinstance(node, dict):
        return {str(key): _typed(value, (*path, key)) for key, value in children(node)}
    if isinstance(node, list):
        return [_typed(value, (*path, index)) for index, value in children(node)]
    if type(node) is Plain and path[1:2] == ("body",):
        return _scalar(node)
    return None if node is None else str(node)


def _typed_part(part: Any) -> Any:
    if not isinstance(part, dict):
        return str(part)
    if "value" not in part:
        return {"self": str(part.get("self"))}
    value = getattr(part["value"], "source", None) or part["value"]
    typed = _typed(value, ("", "body"))
    # It may become part of a text, where 1.30 must not turn into 1.3.
    return {"value": str(value) if isinstance(value, str) and json.dumps(typed) != value else typed}


def _scalar(text: str) -> Any:
    if _NUMBER.fullmatch(text) and math.isfinite(float(text)):
        return json.loads(text)
    return _BOOLEANS.get(text, str(text))

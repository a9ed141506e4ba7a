"""Describes kinds and actions in Markdown, for the manual and for `moorage plugins`."""

import inspect
import json
from collections.abc import Iterable
from typing import Any

from ...sdk.attributes import Change
from ...sdk.kind import Kind
from ...sdk.registry import action_named, kind_named
from .expansion import declarable, shorthands

CHANGES = {
    Change.UPDATE: ("In place", "The resource is updated."),
    Change.ROLL: ("Rolls", "Workers are replaced without losing capacity."),
    Change.RECREATE: ("Recreates", "It is destroyed, then created. This needs `--replace NAME`."),
    Change.LOCAL: ("No call", "The attribute only steers Moorage, or is short for others."),
}
TYPES = {"string": "text", "integer": "whole number", "object": "map"}


def kind_section(name: str) -> list[str]:
    """Its paragraphs."""
    kind = kind_named(name)
    schema = kind.spec.model_json_schema()
    rows = []
    for attribute in declarable(kind):
        *cells, meaning = _row(attribute, schema)
        rows.append([*cells, CHANGES[kind.spec.change_of(attribute)][0], meaning])
    rows += [[f"`{key}`", "list", "", "", text] for key, text in shorthands(kind).items()]
    about = inspect.getdoc(type(kind))
    return [
        f"## {name}",
        *([about] if about and about != inspect.getdoc(Kind) else []),
        table(["Attribute", "Type", "Default", "A change", "Meaning"], rows),
        table(["Output", "Meaning"], [[f"`{key}`", text] for key, text in kind.outputs.items()]),
    ]


def action_section(name: str) -> list[str]:
    action = action_named(name)
    schema = action.model_json_schema()
    rows = [_row(parameter, schema) for parameter in action.model_fields]
    parameters = table(["Parameter", "Type", "Default", "Meaning"], rows)
    return [f"## {name}", inspect.getdoc(action) or "", parameters]


def _row(name: str, schema: dict[str, Any]) -> list[str]:
    definitions = schema.get("$defs", {})
    model = definitions.get(schema.get("$ref", "").rpartition("/")[2], schema)
    field = model["properties"][name]
    default = "" if field.get("default") is None else f"`{json.dumps(field['default'])}`"
    return [
        f"`{name}`",
        _type(field, definitions),
        "required" if name in model.get("required", ()) else default,
        field.get("description", ""),
    ]


def _type(schema: dict[str, Any], definitions: dict[str, Any]) -> str:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        # Inside itself, a type is given by its name.
        return _type(definitions[name], definitions | {name: {"type": name}})
    if "anyOf" in schema:
        options = [each for each in schema["anyOf"] if each.get("type") != "null"]
        return " or ".join(_type(each, definitions) for each in options)
    if "enum" in schema or "const" in schema:
        return " / ".join(f"`{each}`" for each in schema.get("enum") or [schema["const"]])
    if "properties" in schema:
        fields = [f"`{k}`: {_type(v, definitions)}" for k, v in schema["properties"].items()]
        return "{" + ", ".join(fields) + "}"
    if "items" in schema:
        item = _type(schema["items"], definitions)
        return item if schema.get("maxItems") == 1 else f"list of {item}"
    plain: str = schema.get("type", "any")
    return TYPES.get(plain, plain)


def table(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([" ".join(cell.split()).replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)

"""A JSON Schema of stack files, for editors. It errs towards accepting; the loader decides."""

import inspect
from typing import Any

from pydantic.json_schema import models_json_schema

from ...sdk.registry import KINDS, kind_named
from .expansion import shorthands
from .inputs import loaded_attributes
from .loading import SETTINGS
from .options import OPTIONS, TIMED_ACTIONS

Schema = dict[str, Any]

_REFERENCE = {"type": "string", "pattern": r"\$\{"}
# Scalars may be quoted or not, whatever their type.
_OTHER_SPELLINGS: dict[str, Schema] = {
    "string": {"type": ["number", "boolean"]},
    "integer": {"type": "string", "pattern": "^-?[0-9]+$"},
    "number": {"type": "string", "pattern": "^-?[0-9.]+$"},
    "boolean": {"enum": ["true", "false", "yes", "no", "on", "off"]},
}
_NAMES = {"type": ["array", "string"], "items": {"type": "string"}}
_OPTION_TYPES: dict[str, Schema] = {
    "kind": {"enum": list(KINDS)},
    "for_each": {"type": ["object", "array", "string"]},
    "depends_on": _NAMES,
    "timeout": {"type": "string"},
    "timeouts": {"properties": {action: {"type": "string"} for action in TIMED_ACTIONS}},
    "ignore_changes": _NAMES,
    "adopt": {"type": ["boolean", "string"]},
    "protect": {"type": ["boolean", "string"]},
    "moved_from": {"type": "string"},
    "resource_group_name": {"type": "string"},
}


def stack_schema() -> Schema:
    kinds = {name: kind_named(name) for name in KINDS}
    specs, shared = models_json_schema([(kind.spec, "validation") for kind in kinds.values()])
    definitions = {name: with_other_spellings(each) for name, each in shared["$defs"].items()}
    own = {n: specs[k.spec, "validation"]["$ref"].rpartition("/")[2] for n, k in kinds.items()}
    cases = []
    for name, kind in kinds.items():
        spec = definitions[own[name]]
        this_kind = {"kind": {"const": name, "description": inspect.getdoc(type(kind))}}
        properties = spec["properties"] | dict.fromkeys(OPTIONS, True) | this_kind
        properties |= {key: {"description": v} for key, v in shorthands(kind).items()}
        properties = {k: v for k, v in properties.items() if k not in loaded_attributes(kind)}
        chosen = {"properties": {"kind": {"const": name}}, "required": ["kind"]}
        cases.append({"if": chosen, "then": spec | {"title": name, "properties": properties}})
    options = {name: _OPTION_TYPES[name] | {"description": text} for name, text in OPTIONS.items()}
    resource = {"type": "object", "required": ["kind"], "properties": options, "allOf": cases}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A Moorage stack",
        "type": "object",
        "required": ["stack", "resources"],
        "properties": {
            **{
                name: {"type": ["string", "number", "null"], "description": f"Takes {words}."}
                for name, (_, words) in SETTINGS.items()
            },
            "variables": _section("Each variable's default; null makes it required."),
            "connections": _section("Addresses with their credentials, by name."),
            "resources": _section("The resources, by name.") | {"additionalProperties": resource},
            "outputs": _section("Values to print once an apply has succeeded."),
        },
        "$defs": {name: each for name, each in definitions.items() if name not in own.values()},
    }


def _section(description: str) -> Schema:
    return {"type": ["object", "null"], "description": description}


def _as_written(schema: Any) -> Any:
    """Also accepts a reference in a value's place, and a scalar's other spellings."""
    if not isinstance(schema, dict):
        return schema
    about = {key: schema[key] for key in ("description", "default") if key in schema}
    rest = {key: value for key, value in schema.items() if key not in (*about, "title")}
    choices = rest.get("anyOf", [rest])
    others = [spelling for each in choices if (spelling := _OTHER_SPELLINGS.get(each.get("type")))]
    if "$ref" in rest.get("items", {}):  # one block may stand for a list of one
        others.append(rest["items"])
    if "$ref" in rest:
        others.append({"type": "array", "maxItems": 1, "items": rest})
    return about | {"anyOf": [*map(with_other_spellings, choices), *others, _REFERENCE]}


def with_other_spellings(schema: Schema) -> Schema:
    changed = {
        key: _as_written(schema[key]) for key in ("items", "additionalProperties") if key in schema
    }
    if "properties" in schema:
        changed["properties"] = {key: _as_written(v) for key, v in schema["properties"].items()}
    return schema | changed

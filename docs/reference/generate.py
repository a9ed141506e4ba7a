"""Writes the pages in this folder from the kinds' models: `python docs/reference/generate.py`."""

# The root is the package, so the checker cannot find it by its name.
# pyright: reportMissingImports=false

import inspect
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from moorage.sdk.attributes import Change
from moorage.sdk.registry import KINDS, kind_named
from moorage.stacks.loader.expansion import declarable, shorthands

NOTICE = "<!-- Written by `python docs/reference/generate.py`. Change the kind, not this page. -->"
FAMILIES = {
    "ibm.iks": ("clusters.md", "Clusters, pools and add-ons"),
    "ibm.ingress": ("ingress.md", "ALBs and certificates"),
    "ibm.vpc.load_balancers": ("load-balancers.md", "Load balancers"),
    "ibm.vpc": ("network.md", "The VPC network"),
    "kubernetes": ("kubernetes.md", "Kubernetes objects"),
}
CHANGES = {
    Change.UPDATE: ("In place", "The resource is updated."),
    Change.ROLL: ("Rolls", "Workers are replaced without losing capacity."),
    Change.RECREATE: ("Recreates", "It is destroyed, then created. This needs `--replace NAME`."),
    Change.LOCAL: ("No call", "The attribute only steers Moorage, or is short for others."),
}
TYPES = {"string": "text", "integer": "whole number", "object": "map"}


def pages() -> dict[str, str]:
    """The text of each page, by file name."""
    sections = {page: [f"# {title}"] for page, title in FAMILIES.values()}
    rows = []
    for name, kind_class in KINDS.items():
        module = kind_class.__module__.removeprefix("moorage.providers.")
        page = next(page for start, (page, _) in FAMILIES.items() if module.startswith(start))
        sections[page] += _kind(name)
        kind = kind_named(name)
        by_change = [
            ", ".join(f"`{a}`" for a in declarable(kind) if kind.spec.change_of(a) is change)
            for change in CHANGES
        ]
        rows.append([f"[`{name}`]({page}#{name})", *by_change])
    sections["README.md"] = [
        "# Supported attributes",
        "Kinds and attributes carry the Terraform IBM provider's names. Any other attribute is an "
        "error. [Stack files](../stack-files.md) covers what every resource may carry.",
        _table(["A change", "Means"], CHANGES.values()),
        _table(["Kind", *(title for title, _ in CHANGES.values())], rows),
    ]
    return {page: "\n\n".join([NOTICE, *parts]) + "\n" for page, parts in sections.items()}


def _kind(name: str) -> list[str]:
    kind = kind_named(name)
    schema = kind.spec.model_json_schema()
    rows = []
    for attribute in declarable(kind):
        field = schema["properties"][attribute]
        default = "" if field.get("default") is None else f"`{json.dumps(field['default'])}`"
        rows.append(
            [
                f"`{attribute}`",
                _type(field, schema.get("$defs", {})),
                "required" if attribute in schema.get("required", ()) else default,
                CHANGES[kind.spec.change_of(attribute)][0],
                field["description"],
            ]
        )
    rows += [[f"`{key}`", "list", "", "", text] for key, text in shorthands(kind).items()]
    return [
        f"## {name}",
        inspect.getdoc(type(kind)) or "",
        _table(["Attribute", "Type", "Default", "A change", "Meaning"], rows),
        _table(["Output", "Meaning"], [[f"`{key}`", text] for key, text in kind.outputs.items()]),
    ]


def _type(schema: dict[str, Any], definitions: dict[str, Any]) -> str:
    if "$ref" in schema:
        return _type(definitions[schema["$ref"].rpartition("/")[2]], definitions)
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
    name: str = schema.get("type", "any")
    return TYPES.get(name, name)


def _table(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([" ".join(cell.split()).replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


if __name__ == "__main__":
    for file_name, text in pages().items():
        Path(__file__).with_name(file_name).write_text(text, encoding="utf-8")

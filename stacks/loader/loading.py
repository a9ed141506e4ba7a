"""Reads a stack. Each function raises `InvalidInput` with every error that it can find."""

import re
from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from ...suggestions import quoted, suggestion
from .. import limits
from ..model import Stack
from ..templates.rendering import Renderer
from ..yaml.documents import from_object, is_aside, parse_map, read_map
from ..yaml.problems import Problems, located
from ..yaml.tree import Map, builtin, describe, line_of, size, texts
from .blocks import Blocks
from .connections import check_uses, literal_credentials, read_connections
from .dependencies import Dependencies
from .expansion import Expansion
from .inputs import Inputs
from .variables import choose_values, read_var_file

__all__ = ["load_file", "load_object", "load_text", "read_var_file"]

# The pattern of each setting, and the same in words.
SETTINGS = {
    "stack": (r"\w[\w.-]{0,99}", "a name of up to 100 letters, digits, _, . and -"),
    "region": (r"[a-z][a-z0-9-]*", "a region in lower case, such as us-south"),
    "resource_group_id": (r"[\w-]+", "a resource group's id; `resource_group` takes its name"),
    "resource_group": (r".+", "a resource group's name"),
    "account_id": (r"[\w-]+", "an account's id"),
    "account": (r"[\w.-]+", "an account's name in the service's configuration, or its id"),
}
_SECTIONS = ("variables", "resources", "outputs")
_OTHER_FILES = {
    "rollout": "a rollout. Name a stack here",
    "apiVersion": "a Kubernetes manifest. List it under `files` of a kubernetes_manifest",
    "terraform_version": "Terraform's JSON. Convert it with `moorage import`",
    "format_version": "Terraform's JSON. Convert it with `moorage import`",
}
Variables = Mapping[str, Any] | None


def load_file(path: str | PathLike[str], variables: Variables = None) -> Stack:
    problems = Problems(fspath(path))
    return load_tree(read_map(path, problems), variables or {}, Path(path), problems)


def load_text(text: str | bytes, variables: Variables = None) -> Stack:
    """YAML or JSON. It never reads a file, so it is safe for a request from elsewhere."""
    problems = Problems("")
    return load_tree(parse_map(text, problems), variables or {}, None, problems)


def load_object(obj: Any, variables: Variables = None) -> Stack:
    """A stack as Python data. It never reads a file."""
    problems = Problems("")
    root = from_object(obj, problems)
    if not isinstance(root, Map):
        problems.stop(0, f"A stack is a map with `stack` and `resources`, not {describe(root)}.")
    return load_tree(root, variables or {}, None, problems)


def load_tree(root: Map, given: Mapping[str, Any], file: Path | None, problems: Problems) -> Stack:
    _check_keys(root, problems)
    declared, resources, outputs = (_section(root, name, problems) for name in _SECTIONS)
    if len(resources) > limits.RESOURCES:
        _too_many(resources.line, problems)
    blocks = Blocks(resources, problems)
    renderer = Renderer(choose_values(declared, given, problems), blocks.normalise_all, problems)
    settings = _settings(root, renderer, problems)
    routes = _section(root, "connections", problems)
    connections = read_connections(routes, file and file.parent, problems, renderer)
    inputs = Inputs(file, renderer, problems)
    expansion = Expansion(inputs)
    _expand(blocks, renderer, expansion, problems)
    outputs = renderer.render(outputs, outputs.line)
    expansion.check_values(outputs)

    dependencies = Dependencies(blocks, expansion.pending, problems)
    dependencies.check_references(renderer.referred)
    dependencies.check_moves()
    ordered = dependencies.ordered()
    check_uses(ordered.values(), connections, problems)
    problems.raise_if_any()
    return Stack(
        name=settings.pop("stack"),
        resources=ordered,
        outputs=builtin(outputs),
        file=problems.file,
        warnings=[
            *_template_defaults(declared, problems.file),
            *inputs.warnings,
            *literal_credentials(routes, problems.file),
        ],
        uses_secrets=expansion.uses_secrets,
        connections=connections,
        **settings,
    )


def _expand(blocks: Blocks, renderer: Renderer, expansion: Expansion, problems: Problems) -> None:
    """Count, then render, then check, so that a limit is met before the slow work starts."""
    count = 0
    for block in blocks.values():
        block.expand(renderer, problems)
        instances = len(block.instances or ())
        count += instances
        if count > limits.RESOURCES:
            _too_many(block.line, problems)
        repeated = {key: value for key, value in block.body.items() if key != "for_each"}
        renderer.spend(size(repeated) * instances, block.line)
    rendered = [
        (block, address, each, expansion.render(block, each))
        for block in blocks.values()
        for address, each in (block.instances or {}).items()
    ]
    for block, address, each, attributes in rendered:
        expansion.add(block, address, each, attributes)
        if len(expansion.pending) > limits.RESOURCES:
            _too_many(block.line, problems)


def _too_many(line: int, problems: Problems) -> None:
    message = f"The stack passes the limit of {limits.RESOURCES:,} resources, after for_each."
    problems.stop(line, f"{message} Split it into several stacks.")


def _check_keys(root: Map, problems: Problems) -> None:
    if not root:
        problems.stop(1, "The stack is empty. It needs `stack: NAME` and `resources:`.")
    for key, what in _OTHER_FILES.items():
        if key in root and "stack" not in root:
            problems.stop(root.lines[key], f"This is not a stack but {what}.")
    known, hints = [*SETTINGS, *_SECTIONS, "connections"], set[str]()
    for key, value in root.items():
        if key in known or is_aside(key, value, known):
            continue
        hint = suggestion(key, known)
        if isinstance(value, Map) and "kind" in value:
            hint = "If it is a resource, indent it under `resources`."
        hints.add(hint)
        problems.add(root.lines[key], f"Unknown top-level key {quoted(key)}. {hint}")
    for key, example in [("stack", "stack: NAME"), ("resources", "resources:")]:
        absent = root.get(key) is None if key == "stack" else key not in root
        if absent and f"Did you mean {quoted(key)}?" not in hints:
            problems.add(line_of(root, [key]), f"`{key}` is required. Add `{example}`.")


def _section(root: Map, name: str, problems: Problems) -> Map:
    section = root.get(name)
    if isinstance(section, Map):
        return section
    if section:
        message = f"`{name}` is a map of names, but this is {describe(section)}."
        problems.add(root.lines[name], f"{message} Write `name: ...` lines, without dashes.")
    return Map(line_of(root, [name]))


def _settings(root: Map, renderer: Renderer, problems: Problems) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name, (pattern, expected) in SETTINGS.items():
        line = line_of(root, [name])
        text = settings[name] = renderer.literal(root.get(name), line, None, f"`{name}`")
        if text is not None and not re.fullmatch(pattern, text):
            problems.add(line, f"`{name}` is {quoted(text)}, but it takes {expected}.")
    if settings["stack"] is None and not problems:
        problems.add(line_of(root, ["stack"]), "`stack` has no value. Give the stack a name.")
    if settings["resource_group"] and settings["resource_group_id"]:
        line = root.lines["resource_group"]
        problems.add(line, "Give `resource_group` or `resource_group_id`, not both.")
    return settings


def _template_defaults(declared: Map, file: str) -> list[str]:
    message = "A variable's value is plain text, so the ${...} in {} is kept as written."
    return [
        located(file, line_of(declared, path), message.replace("{}", quoted(path[0])))
        for path, text in texts(declared)
        if re.search(r"\$\{(var|each|secret)\.", text)
    ]

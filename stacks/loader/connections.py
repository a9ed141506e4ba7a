"""Reads a `connections` section: that of a stack, of a rollout, or of the service's file."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ...sdk.connections import CONNECTION_TYPES, ConnectionSpec, connection_named
from ...sdk.registry import kind_named
from ...suggestions import quoted, suggestion
from ..model import DeclaredConnection, Resource
from ..templates.references import names_secret, references, resolve
from ..templates.rendering import BROKEN, Renderer, check_text
from ..yaml.problems import Problems, located
from ..yaml.tree import Map, builtin, describe, line_of, texts
from ..yaml.validation import explain

NAME = re.compile(r"\w[\w.-]{0,99}")


def read_connections(
    section: Any, folder: Path | None, problems: Problems, renderer: Renderer | None = None
) -> dict[str, DeclaredConnection]:
    """`folder` is that of the declaring file; without one, no connection may name a file.

    Without a `renderer` there are no variables.
    """
    if not isinstance(section, Map):
        if section:
            message = f"`connections` is a map of names, but this is {describe(section)}."
            problems.add(line_of(section), f"{message} Write `name: ...` lines, without dashes.")
        return {}
    renderer = renderer or Renderer({}, lambda path: path, problems)
    found: dict[str, DeclaredConnection] = {}
    for name, written in section.items():
        line = section.lines[name]
        if not NAME.fullmatch(name):
            problems.add(
                line, f"{quoted(name)} cannot name a connection. Use letters, digits, _ . -"
            )
        elif type_name := _type_of(name, written, line, problems):
            renderer.variables_read.clear()
            fields = _fields(name, written, line, CONNECTION_TYPES[type_name], renderer, problems)
            if fields is not None:
                _find_files(name, fields, CONNECTION_TYPES[type_name], folder, line, problems)
                found[str(name)] = DeclaredConnection(
                    type=type_name, fields=fields, variables=sorted(renderer.variables_read)
                )
    return found


def check_uses(
    resources: Iterable[Resource], declared: Mapping[str, DeclaredConnection], problems: Problems
) -> None:
    """A name that the stack does not declare may be in the service's file, which a worker reads."""
    for resource in resources:
        kind, line = kind_named(resource.kind), resource.lines.get("connection", 0)
        name = connection_named(kind, resource.attributes)
        if not isinstance(name, str) or name == BROKEN:
            continue
        if not NAME.fullmatch(name):
            problems.add(
                line,
                f"{resource.address}: `connection` takes a name from `connections`, which may come "
                "from var or each. It takes no address, and no reference to a resource.",
            )
        elif name in declared and declared[name].type != kind.connection_type:
            problems.add(
                line,
                f"{resource.address}: connection {name} has `{declared[name].type}`, but "
                f"{kind.name} needs one with `{kind.connection_type}`. Name another.",
            )


def literal_credentials(section: Any, file: str) -> list[str]:
    """Warnings, since a stack is stored with its run."""
    return [
        located(
            file,
            line_of(section, path),
            f"Connection {path[0]} has a credential written out, which will be stored in Redis "
            "with the run. Use ${secret.NAME}, and set MOORAGE_SECRET_NAME on the worker.",
        )
        for path, text in texts(section)
        if len(path) > 1 and re.search("(?i)auth|token|password|key$|secret|cookie", str(path[-1]))
        if not names_secret(text)
    ]


def _type_of(name: str, written: Any, line: int, problems: Problems) -> str | None:
    keys = list(written) if isinstance(written, Map) else []
    types = [each for each in CONNECTION_TYPES if each in keys]
    if len(types) == 1:
        return types[0]
    hints = (suggestion(key, CONNECTION_TYPES) for key in keys if not types)
    hint = next((each for each in hints if each.startswith("Did")), "")
    choices = " or ".join(f"`{each}`" for each in CONNECTION_TYPES)
    problems.add(line, f"Connection {name} must be a map with one of {choices}. {hint}".strip())
    return None


def _fields(
    name: str,
    written: Map,
    line: int,
    model: type[ConnectionSpec],
    renderer: Renderer,
    problems: Problems,
) -> dict[str, Any] | None:
    """With variables filled in, and secrets as markers. None once a problem is reported."""
    rendered = renderer.render(written, line)
    check_text(rendered, line, problems)
    usable = True
    for path, text in texts(rendered):
        if text == BROKEN:
            usable = False
            continue
        if references(text):
            why = "must be known before anything runs, so it cannot refer to a resource"
        elif names_secret(text) and path[0] not in model.secret_fields:
            why = "cannot hold ${secret.NAME}"
        else:
            continue
        problems.add(line_of(written, path, line), f"Connection {name}: {path[0]} {why}.")
        usable = False
    if not usable:
        return None
    fields = {key: value for key, value in builtin(rendered).items() if value is not None}
    fields = resolve(fields, lambda _: {})
    try:
        model.model_validate(fields)
    except ValidationError as error:
        for path, message in explain(error.errors(), model, fields):
            problems.add(line_of(written, path, line), f"Connection {name}: {message}")
        return None
    return fields


def _find_files(
    name: str,
    fields: dict[str, Any],
    model: type[ConnectionSpec],
    folder: Path | None,
    line: int,
    problems: Problems,
) -> None:
    for field in sorted(model.file_fields & fields.keys()):
        if folder is None:
            problems.add(
                line,
                f"Connection {name}: what is not a file cannot name one in `{field}`. Put the "
                "connection in the service's configuration, or apply this from its file.",
            )
        elif not fields[field].startswith("~"):  # that is the worker's home
            fields[field] = str((folder / fields[field].replace("\\", "/")).absolute())

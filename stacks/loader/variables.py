"""A stack's variables: the defaults in its file, and the values that override them."""

import re
from collections.abc import Mapping
from os import PathLike, fspath
from typing import Any

from ...suggestions import quoted, suggestion
from ..templates.syntax import NAME
from ..yaml.composer import Unreadable
from ..yaml.documents import compose, from_object, read_map
from ..yaml.problems import Problems
from ..yaml.tree import Map, Plain, Seq, describe


class _Quoted(str):
    """Quoted in a variable file, so text for certain, which a --var value is not."""

    __slots__ = ()


def read_var_file(path: str | PathLike[str]) -> dict[str, Any]:
    """The values in a YAML or JSON file, to pass as `variables`."""
    problems = Problems(fspath(path))
    values = read_map(path, problems)
    for name in [name for name, value in values.items() if value is None]:
        message = f"{quoted(name)} has no value. Give one, or remove it to use the default."
        problems.add(values.lines[name], message)
    problems.raise_if_any()
    return {str(name): _Quoted(v) if type(v) is str else v for name, v in values.items()}


def choose_values(declared: Map, given: Mapping[str, Any], problems: Problems) -> dict[str, Any]:
    """The value of each variable, or None for one that is reported as a problem."""
    for name in given:
        if name not in declared:
            problems.add(
                declared.line,
                f"Variable {quoted(name)} is given, but `variables` does not declare it. "
                + suggestion(str(name), declared),
            )
    values: dict[str, Any] = {}
    for name, default in declared.items():
        line, value = declared.lines[name], given.get(name)
        if not re.fullmatch(NAME, name):
            problems.add(line, f"Name variable {quoted(name)} with letters, digits, _ and - only.")
        if value is None:
            values[name] = default
            if default is None:
                problems.add(line, f"Variable {quoted(name)} is required. Give --var {name}=VALUE.")
            continue
        try:
            values[name] = _read(value, default, problems)
        except Unreadable as error:
            values[name] = None
            example = "{key: value}" if isinstance(default, Map) else "[one, two]"
            problems.add(
                line,
                f"Variable {quoted(name)} takes {describe(default)}, as in "
                f"--var '{name}={example}'. {error.message}".rstrip(),
            )
    return values


def _read(given: Any, default: Any, problems: Problems) -> Any:
    value = from_object(str(given) if isinstance(given, str) else given, problems)
    if not isinstance(given, str):
        return value
    if isinstance(default, Map | Seq):
        return _collection(value)
    if isinstance(given, _Quoted) or (type(given) is not Plain and type(default) is str):
        return value
    if default is None and value.lstrip().startswith(("[", "{")):
        try:
            return _collection(value)
        except Unreadable:
            pass  # a text that only starts like one, such as a password
    return Plain(value)


def _collection(text: str) -> Map | Seq:
    composer = compose(text)
    if composer.faults:
        raise Unreadable(*composer.faults[0])
    match composer.documents:
        case [(Map() | Seq() as collection, _)]:
            collection.source = text
            return collection
    raise Unreadable(0, "")

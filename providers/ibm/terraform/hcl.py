"""HCL, written as `terraform fmt` would leave it."""

import re
import shlex
import textwrap
from collections.abc import Mapping

_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}


def literal(value: str | int) -> str:
    if isinstance(value, int):
        return str(value).lower()
    escaped = "".join(_ESCAPES.get(each) or _visible(each) for each in value)
    # HCL has no spelling for a `$` or `%` straight before an escaped opening but its code point.
    escaped = re.sub(r"[$%](?=[$%]+\{)", lambda found: _code_point(found[0]), escaped)
    return '"' + escaped.replace("${", "$${").replace("%{", "%%{") + '"'


def _visible(character: str) -> str:
    return character if character.isprintable() else _code_point(character)


def _code_point(character: str) -> str:
    number = ord(character)
    return f"\\u{number:04x}" if number <= 0xFFFF else f"\\U{number:08x}"


def identifier(name: str) -> str:
    """A resource name that HCL takes. Different names can give the same one."""
    words = "_".join(re.findall(r"\w+", name, re.ASCII))
    return words if re.match(r"[A-Za-z_]", words) else f"_{words}"


def comment(text: str) -> str:
    shown = "".join(map(_visible, text))
    return textwrap.fill(shown, 88, initial_indent="# ", subsequent_indent="# ")


def command(*words: str) -> str:
    """A shell command in a comment, on one line."""
    return "#   " + "".join(map(_visible, shlex.join(words)))


def assignments(values: Mapping[str, str | int]) -> str:
    width = max(map(len, values))
    return "\n".join(f"{name:<{width}} = {literal(value)}" for name, value in values.items())


def import_block(address: str, import_id: str) -> str:
    return f"import {{\n  to = {address}\n  id = {literal(import_id)}\n}}"

"""Turns a line of chat into the fields of a model, and a model into its usage line."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from ...errors import InvalidInput
from ...suggestions import quoted, suggestion
from ..parameters import gathered, is_flag, takes_several

LONGEST_COMMAND = 4000
# What keyboards and chat clients put in place of quotes, a space and two hyphens.
_TYPOGRAPHY = str.maketrans(
    {"\u201c": '"', "\u201d": '"', "\u2018": "'", "\u2019": "'", "\u00a0": " ", "\u2014": "--"}
)
_OPTION = re.compile(r"(?:--)?([A-Za-z_][\w-]*)=(.*)|--([A-Za-z_][\w-]*)", re.DOTALL)


def split(text: str) -> list[str]:
    if len(text) > LONGEST_COMMAND:
        raise InvalidInput(f"A command has at most {LONGEST_COMMAND:,} characters.")
    try:
        words = shlex.split(text.translate(_TYPOGRAPHY).strip().strip("`"))
    except ValueError as error:
        raise InvalidInput(f"The command cannot be read: {str(error).lower()}.") from None
    return words[1:] if words and words[0].lower() in ("/moorage", "moorage") else words


def arguments(
    command: str, model: type[BaseModel], words: list[str], extra: tuple[str, ...] = ()
) -> dict[str, Any]:
    """Bare words fill the fields in order. Any field can be `name=value` or `--name value`.

    A model with a field `variables` collects there the names that it does not know.
    """
    fields = model.model_fields
    given: dict[str, Any] = {}
    bare: list[str] = []
    several: dict[str, list[str]] = {}
    for written, value in _pairs(words, {n for n, field in fields.items() if is_flag(field)}):
        name = written.replace("-", "_")
        if not written:
            bare.append(value)
        elif name != "variables" and name in fields and takes_several(fields[name]):
            several.setdefault(name, []).append(value)
        elif name != "variables" and (name in fields or name in extra):
            _set_once(given, name, value)
        elif "variables" in fields:
            variable, _, value = (value if name == "var" else f"{written}={value}").partition("=")
            _set_once(given.setdefault("variables", {}), variable, value)
        else:
            hint = suggestion(name, [*fields, *extra])
            raise InvalidInput(f"{command} takes no {quoted(written)}. {hint}")
    given |= {name: gathered(name, fields[name], texts) for name, texts in several.items()}
    free = [name for name in _positional(model) if name not in given]
    if len(bare) > len(free):
        raise InvalidInput(f"{quoted(bare[len(free)])} is too much. Write: {usage(command, model)}")
    given |= zip(free, bare, strict=False)
    if missing := [n for n, field in fields.items() if field.is_required() and n not in given]:
        raise InvalidInput(f"{missing[0].upper()} is missing. Write: {usage(command, model)}")
    return given


def usage(command: str, model: type[BaseModel], optional: bool = True) -> str:
    words = [command]
    for name, field in model.model_fields.items():
        if field.is_required():
            words.append(name.upper() if name in _positional(model) else f"{name}=...")
        elif name == "variables":
            words.append("[VARIABLE=VALUE ...]")
        elif optional:
            flag = f"--{'no-' if field.default else ''}{name.replace('_', '-')}"
            words.append(f"[{flag}]" if is_flag(field) else f"[{name}=...]")
    return " ".join(words)


def _pairs(words: list[str], flags: set[str]) -> Iterator[tuple[str, str]]:
    """Each name with its value. A bare word has no name."""
    rest = iter(words)
    for word in rest:
        match = _OPTION.fullmatch(word)
        if not match:
            yield "", word
        elif match[1]:
            yield match[1], match[2]
        elif (name := match[3].replace("-", "_")) in flags:
            yield name, "true"
        elif name.removeprefix("no_") in flags:
            yield name.removeprefix("no_"), "false"
        else:
            yield match[3], next(rest, "")


def _set_once(given: dict[str, Any], name: str, value: str) -> None:
    if name in given:
        raise InvalidInput(f"{quoted(name)} is given twice. Leave one out.")
    given[name] = value


def _positional(model: type[BaseModel]) -> list[str]:
    fields = model.model_fields
    single = [n for n in fields if not (is_flag(fields[n]) or takes_several(fields[n]))]
    single = [name for name in single if not fields[name].kw_only]
    return sorted(single, key=lambda name: not fields[name].is_required())

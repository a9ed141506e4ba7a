"""The one reader of YAML and JSON: stacks, variable files, manifests and the service's file.

What it gives is described in `tree`. Faults that do not stop the reading, such as a duplicate key,
are added to `problems`; call `problems.raise_if_any()` once the content is checked too.
"""

import json
import re
from collections.abc import Callable, Collection
from os import PathLike
from typing import Any

import yaml

from ...suggestions import nearest
from .. import limits
from .composer import TOO_DEEP, Composer, Unreadable
from .problems import Problems
from .syntax_errors import explain_yaml_error, other_language
from .tree import Map, describe


def read_bytes(path: str | PathLike[str]) -> bytes:
    """The file, or enough of it to show that it is too large. Raises `Unreadable`."""
    try:
        with open(path, "rb") as file:
            return file.read(limits.FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise Unreadable(0, f"Cannot read the file: {reason}. Check the path.") from None


def read_map(path: str | PathLike[str], problems: Problems) -> Map:
    """A file that holds one map. An empty file is an empty map."""
    return _one_map(_checked(lambda: compose(read_bytes(path)), problems), problems)


def parse_map(content: bytes | str, problems: Problems) -> Map:
    return _one_map(_checked(lambda: compose(content), problems), problems)


def _checked(read: Callable[[], Composer], problems: Problems) -> list[tuple[Any, int]]:
    """The documents that `read` gives, each with its line. Its faults go to `problems`."""
    try:
        composer = read()
    except Unreadable as error:
        problems.stop(error.line, error.message)
    for line, message in composer.faults:
        problems.add(line, message)
    return composer.documents


def _one_map(documents: list[tuple[Any, int]], problems: Problems) -> Map:
    if not documents:
        return Map()
    (first, line), *others = documents
    if not isinstance(first, Map):
        problems.stop(line, f"Expected `name: value` lines, but this is {describe(first)}.")
    if others:
        problems.stop(
            others[0][1], "A second document starts here. This file takes one: remove the `---`."
        )
    return first


def is_aside(name: str, value: Any, known: Collection[str]) -> bool:
    """Whether a top-level key is an editor's hint, or a place to keep what aliases repeat."""
    if name in known:
        return False
    anchored = getattr(value, "anchored", False) and not nearest(name, known)
    return anchored or name == "$schema" or name.startswith("x-")


def from_object(value: Any, problems: Problems) -> Any:
    """Python data as a tree without lines, under the same limits as a file."""
    documents = _checked(lambda: Composer().read_object(value), problems)
    return documents[0][0] if documents else None


def compose(content: bytes | str) -> Composer:
    """All documents that are not empty, and the faults in them. Raises `Unreadable`."""
    text = _decode(content)
    composer, json_error = Composer(), None
    if re.match(r"\s*([\[{]|//)", text):
        try:
            json.loads(text, parse_int=str)
        except RecursionError:
            raise Unreadable(1, TOO_DEEP) from None
        except json.JSONDecodeError as error:
            json_error = error
        else:
            composer.read_json(text)
            return composer
    try:
        composer.read_yaml(text)
    except (yaml.YAMLError, UnicodeError) as error:
        if json_error and re.match(r'(\s*//.*\n)*[\s\[]*\{\s*["/]', text):
            message = f"Not valid JSON: {json_error.msg}, column {json_error.colno}. "
            fix = "Look for a missing or extra comma, quote or bracket, or a comment."
            raise Unreadable(json_error.lineno, message + fix) from None
        raise Unreadable(*explain_yaml_error(error, text)) from None
    only_text = any(isinstance(document, str) for document, _ in composer.documents)
    if only_text and (hcl := other_language(text)):
        raise Unreadable(*hcl)
    return composer


def _decode(content: bytes | str) -> str:
    if len(content) > limits.FILE_BYTES:
        limit = limits.FILE_BYTES // 2**20
        raise Unreadable(0, f"The file is larger than the limit of {limit} MiB. Split it.")
    if isinstance(content, bytes):
        try:
            content = content.decode(json.detect_encoding(content))
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise Unreadable(line, "This is not UTF-8 or UTF-16. Save the file as UTF-8.") from None
    return content.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")

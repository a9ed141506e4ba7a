"""All that a command prints. With `--json`, only `document` reaches standard output.

Text is never read as markup, and control characters in it are shown, not obeyed.
"""

import io
import json
import os
import re
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TextIO

import typer

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

# Controls other than the newline, and the marks that reorder or break a line.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_WIDTH_OF_A_LOG = 10_000


@dataclass
class _Mode:
    as_json: bool = False
    documented: bool = False


_mode = _Mode()


def begin(*, as_json: bool) -> None:
    _mode.as_json, _mode.documented = as_json, False


def plain(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def console() -> "Console":
    from rich.console import Console

    stream = _for_people()
    width = None if stream.isatty() or "COLUMNS" in os.environ else _WIDTH_OF_A_LOG
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False)


def say(*shown: "RenderableType") -> None:
    """For people. Build anything but a `str` with `text.py`, which makes its text safe."""
    for each in shown:
        if isinstance(each, str):
            print(plain(each), file=_for_people(), flush=True)
        else:
            from .text import print_to

            print_to(console(), each)


def note(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    _labelled("Warning:", "yellow", text)


def error(text: str) -> None:
    _labelled("Error:", "red", text)


def document(value: Any) -> None:
    """Models, and lists and dicts of them, as JSON on standard output."""
    text = json.dumps(value, indent=2, default=lambda model: model.model_dump(mode="json"))
    _mode.documented = True
    print(text, flush=True)


def result(value: Any, *shown: "RenderableType") -> None:
    """A command's answer: `value` with `--json`, and otherwise `shown`."""
    if _mode.as_json:
        document(value)
    else:
        say(*shown)


def error_document(message: str, code: int, **more: Any) -> None:
    if _mode.as_json and not _mode.documented:
        document({"error": message, "exit_code": code, **more})


def outlive_readers() -> None:
    """`moorage apply | head` must not stop a run, and an ASCII locale must not crash a command."""
    for name, descriptor in (("stdout", 1), ("stderr", 2)):
        old = getattr(sys, name)
        raw = _Unread(descriptor, "w", closefd=False) if old else _Unread(os.devnull, "w")
        encoding = old.encoding if old else "utf-8"
        buffer = io.BufferedWriter(raw)
        stream = io.TextIOWrapper(buffer, encoding, "backslashreplace", line_buffering=True)
        setattr(sys, name, stream)


class _Unread(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as failure:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self.fileno())
            if not isinstance(failure, BrokenPipeError):
                raise
            return len(data)


def _for_people() -> TextIO:
    return sys.stderr if _mode.as_json else sys.stdout


def _labelled(label: str, colour: str, text: str) -> None:
    if sys.stderr.isatty() and not os.environ.get("NO_COLOR"):
        label = typer.style(label, fg=colour, bold=True)
    print(label, plain(text), file=sys.stderr, flush=True)

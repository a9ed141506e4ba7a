"""Asks a person for a yes."""

import select
import sys
from contextlib import suppress

from ...errors import InvalidInput
from .render import output

# A CI job's standard input is often a pipe that nobody writes to or closes.
PIPE_PATIENCE_SECONDS = 5.0


def on_a_terminal() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty()


def confirm(question: str) -> None:
    """Raises InvalidInput unless the answer is yes."""
    print(output.plain(question), "[y/N] ", end="", file=sys.stderr, flush=True)
    answer = _answer()
    if not (answer and on_a_terminal()):
        output.note("")
    if not answer:
        raise InvalidInput("Nobody answered, so nothing was done. Give --yes to go ahead unasked.")
    if answer.strip().lower() not in ("y", "yes"):
        raise InvalidInput("The answer was not yes, so nothing was done.")


def _answer() -> str:
    if not sys.stdin:
        return ""
    if not on_a_terminal():
        with suppress(OSError, ValueError):  # not every stream can be selected
            if not select.select([sys.stdin], [], [], PIPE_PATIENCE_SECONDS)[0]:
                return ""
    try:
        return sys.stdin.readline(100)
    except (OSError, UnicodeError):  # `nohup` leaves one that cannot be read
        return ""

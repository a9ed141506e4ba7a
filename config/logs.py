"""The log of a worker, the API or Flower: JSON lines for a collector, or text for a person."""

import json
import logging
import os
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from ..credentials import redacted
from .settings import Reader, remember_environment

_LEVELS = ("debug", "info", "warning", "error")
_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_subject: ContextVar[Mapping[str, str] | None] = ContextVar("subject", default=None)


@contextmanager
def about(**ids: str) -> Iterator[None]:
    """Put these ids on everything that is logged inside, by any library."""
    token = _subject.set(ids)
    try:
        yield
    finally:
        _subject.reset(token)


def set_up_logging(env: Mapping[str, str] = os.environ) -> None:
    read, usual = Reader(env), "text" if sys.stderr.isatty() else "json"
    as_json = (read.choice(("MOORAGE_LOG_FORMAT",), ("json", "text")) or usual) == "json"
    level = read.choice(("MOORAGE_LOG_LEVEL",), _LEVELS) or "info"
    remember_environment(env)
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines() if as_json else Text())
    # Libraries stay at warnings: below that, they log addresses, headers and message bodies.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("moorage").setLevel(level.upper())
    # No format here shows them, and every line would look them up.
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging.captureWarnings(True)
    threading.excepthook = _log_crash  # Python's own would print the traceback as it is


def _log_crash(crash: threading.ExceptHookArgs) -> None:
    if crash.exc_type is not SystemExit:
        logging.getLogger(__name__).error("A thread has crashed", exc_info=crash.exc_value)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": redacted(record.getMessage()),
        }
        if record.exc_info:
            entry["exception"] = redacted(self.formatException(record.exc_info))
        return json.dumps(entry | _fields(record), default=str)


class Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = "".join(f" {name}={value}" for name, value in _fields(record).items())
        text = f"{self.formatTime(record, '%F %T')} {record.levelname:<7} {record.getMessage()}"
        text += fields + (f"\n{self.formatException(record.exc_info)}" if record.exc_info else "")
        text = redacted(text)
        # A name may hold an escape code, or a line break followed by a forged entry.
        lines = ("".join(c if c.isprintable() else " " for c in line) for line in text.split("\n"))
        return "\n    ".join(lines)


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    # Only our own extras: Celery's hold whole messages.
    own = vars(record) if record.name.startswith("moorage") else {}
    return {**(_subject.get() or {}), **{k: v for k, v in own.items() if k not in _BUILT_IN}}

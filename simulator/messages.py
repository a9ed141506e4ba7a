"""What goes in and out of the simulated cloud, whatever carries it."""

import json
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class Request:
    """`target` is the path with its query, still percent-encoded. Header names are lower case."""

    method: str
    target: str
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""


@dataclass(slots=True)
class Response:
    """An answer, and how its carrier must deliver it."""

    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    delay: float = 0.0  # seconds on the simulator's clock to wait first
    drop: bool = False  # close the connection instead of answering
    hang: bool = False  # never answer
    hold: threading.Event | None = None  # answer only once this is set

    def json(self) -> Any:
        return json.loads(self.body)


def reply(status: int, document: Any) -> Response:
    body = json.dumps(document, separators=(",", ":")).encode()
    return Response(status, {"Content-Type": "application/json"}, body)


def text(status: int, content: str, content_type: str = "text/plain") -> Response:
    return Response(status, {"Content-Type": content_type}, content.encode())


class ApiError(Exception):
    """A refusal. The API that owns the route gives it its own shape, and a code if it has none."""

    def __init__(self, status: int, code: str, message: str, **extra: Any) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.message = message
        self.extra = extra

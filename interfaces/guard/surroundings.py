"""What a guard is handed, so that the same decisions run for real and in virtual time."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import httpx

from ...config.settings import Settings
from ...ledger.store import Store


class Signal(Protocol):
    def set(self) -> None: ...

    def wait(self, timeout: float, /) -> object: ...


@dataclass(frozen=True)
class Surroundings:
    settings: Settings
    store: Store
    transport: httpx.BaseTransport
    clock: Callable[[], float] = time.monotonic
    sleep: Callable[[float], object] = time.sleep
    new_signal: Callable[[], Signal] = threading.Event
    glance_seconds: float = 0.1  # how often a held call is checked for a caller who has gone

"""Sends the commands of many threads in one write, so that Redis syncs its file once for all.

A command leaves at once if none is on its way. Otherwise it waits, and leaves with all that have
gathered meanwhile. Each still has its own reply or error.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from queue import Empty, SimpleQueue
from typing import Any

import redis

# A connection that has died without a word must not hold up a heartbeat until it times out.
PATIENCE_SECONDS = 0.5

Command = tuple[Any, ...]
# Sends them together, and yields the reply to each, or Redis's refusal of it.
Exchange = Callable[[Sequence[Command]], Iterator[Any]]


@dataclass(slots=True, eq=False)
class _Call:
    command: Command
    bell: SimpleQueue[None] = field(default_factory=SimpleQueue)
    taken: bool = False
    answered: bool = False
    reply: Any = None


class Pipeliner:
    """For commands that never block, and that need no particular connection."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._lock = threading.Lock()
        self._waiting: list[_Call] = []
        self._busy_until = -inf

    def execute(self, command: Command) -> Any:
        call = _Call(command)
        with self._lock:
            self._waiting.append(call)
            batch = [] if time.monotonic() < self._busy_until else self._take_all()
        while not batch and not call.answered:
            with suppress(Empty):
                call.bell.get(timeout=PATIENCE_SECONDS)
            if not call.taken:
                with self._lock:
                    batch = [] if call.taken else self._take_all()
        if batch:
            self._send(batch)
        if isinstance(call.reply, Exception):
            raise call.reply
        return call.reply

    def _take_all(self) -> list[_Call]:
        batch, self._waiting = self._waiting, []
        self._busy_until = time.monotonic() + PATIENCE_SECONDS
        for call in batch:
            call.taken = True
        return batch

    def _send(self, batch: list[_Call]) -> None:
        failure: Exception = redis.ConnectionError("The thread that sent this was interrupted")
        try:
            replies = self._exchange([call.command for call in batch])
            for call, reply in zip(batch, replies, strict=True):
                call.reply, call.answered = reply, True
        except Exception as error:
            failure = error
        finally:
            with self._lock:
                if self._waiting:
                    self._waiting[0].bell.put(None)  # it sends the next batch
                else:
                    self._busy_until = -inf
            for call in batch:
                if not call.answered:
                    call.reply, call.answered = failure, True
                call.bell.put(None)

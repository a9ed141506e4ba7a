"""Keeps `moorage` commands running, and stops them in good order."""

import logging
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...errors import InvalidInput, Unavailable

log = logging.getLogger(__name__)

LONGEST_PAUSE_SECONDS = 30.0


class Restarts:
    """Spaces out the restarts of something that keeps dying."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._pause = 0.0
        self._last = -float("inf")

    def allow(self) -> bool:
        since = self._clock() - self._last
        if since < self._pause:
            return False
        recovered = since > 2 * LONGEST_PAUSE_SECONDS
        self._pause = 1.0 if recovered else min(self._pause * 2, LONGEST_PAUSE_SECONDS)
        self._last = self._clock()
        return True


@dataclass
class ChildProcess:
    name: str
    arguments: Sequence[str]
    env: Mapping[str, str] = field(repr=False)
    grace_seconds: float
    cwd: Path | None = None

    def __post_init__(self) -> None:
        self._restarts = Restarts()
        self._start()

    def check_started(self) -> None:
        """One that cannot start at all is misconfigured, and a restart would only hide that."""
        if (code := self._process.poll()) is not None:
            error = InvalidInput if code == 2 else Unavailable
            raise error(f"{self.name} could not start (exit code {code}). Its reason is above.")

    def revive(self) -> None:
        if (code := self._process.poll()) is not None and self._restarts.allow():
            log.warning("%s ended with code %s. Starting it again.", self.name, code)
            self._let_go()
            self._start()

    def ask_to_stop(self) -> None:
        self._process.terminate()

    def finish(self) -> None:
        """Wait out the grace period, or until Ctrl-C, and then insist."""
        try:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(self.grace_seconds)
        finally:
            self._process.kill()
            self._process.wait()
            self._let_go()

    def _start(self) -> None:
        wrapper = [sys.executable, "-P", "-m", f"{__package__}.supervised", str(self.grace_seconds)]
        self._process = subprocess.Popen(
            [*wrapper, *self.arguments],
            stdin=subprocess.PIPE,
            env=self.env,
            cwd=self.cwd,
            # Ctrl-C would reach it as a second signal, which Celery takes as "stop at once".
            start_new_session=True,
        )

    def _let_go(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()

"""A background process that any command can find and stop, whoever started it.

The process holds a lock on a file for as long as it lives, as its standard input. The kernel
frees the lock however the process ends, so no record of it can go stale.
"""

import fcntl
import os
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

LONGEST_LOG_BYTES = 10_000_000
_KILL_PATIENCE_SECONDS = 10.0
_STOPPING = b"stopping"
# The process records its own id, so that it can be found even if its starter dies at once.
_RECORD_ID_THEN_RUN = 'echo "$$ $0" >&0; exec "$@"'


def open_lock(path: Path) -> BinaryIO:
    return open(path, "a+b", buffering=0)


def is_locked(file: BinaryIO, against: int) -> bool:
    """Whether another process has a lock that would keep out one of this mode."""
    try:
        fcntl.flock(file, against | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    fcntl.flock(file, fcntl.LOCK_UN)
    return False


class Daemon:
    """Callers make sure that only one of them starts or stops it at a time."""

    def __init__(self, lock: Path, log: Path, grace_seconds: float) -> None:
        self.lock = lock
        self.log = log
        self._grace_seconds = grace_seconds
        self._file = open_lock(lock)  # kept open: it still works if the home is deleted
        self._started: subprocess.Popen[bytes] | None = None

    def close(self) -> None:
        self._file.close()

    def running(self) -> bool:
        return is_locked(self._file, fcntl.LOCK_SH)

    def started_here(self) -> bool:
        """Whether the one that this object started still lives."""
        return self._started is not None and self._started.returncode is None

    def usable(self) -> bool:
        """Running, and not left halfway through stopping by a command that was killed."""
        return self.running() and _STOPPING not in self._record()

    def start(
        self, command: Sequence[str], env: Mapping[str, str] | None = None, cwd: Path | None = None
    ) -> None:
        self.stop()
        with suppress(FileNotFoundError):
            if self.log.stat().st_size > LONGEST_LOG_BYTES:
                self.log.replace(self.log.with_suffix(".old.log"))
        with open_lock(self.lock) as lock, open(self.log, "ab") as log:
            fcntl.flock(lock, fcntl.LOCK_EX)
            lock.truncate(0)
            process = subprocess.Popen(
                ["/bin/sh", "-c", _RECORD_ID_THEN_RUN, _id_space(), *command],
                stdin=lock,
                stdout=log,
                stderr=log,
                env=env,
                cwd=cwd,
                start_new_session=True,  # out of reach of the terminal's Ctrl-C
            )
        self._started = process
        threading.Thread(target=process.wait, daemon=True).start()  # leaves no zombie

    def stop(self) -> None:
        """Ask, and after the grace period insist."""
        kill_at = time.monotonic() + self._grace_seconds
        sent = None
        while self.running() and time.monotonic() < kill_at + _KILL_PATIENCE_SECONDS:
            due = signal.SIGTERM if time.monotonic() < kill_at else signal.SIGKILL
            record = self._record()
            if sent != due and len(record) >= 2:
                if record[1] != _id_space().encode():
                    return  # another container's process: here that id is someone else's
                self._file.write(_STOPPING + b"\n")
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(int(record[0]), due)
                sent = due
            time.sleep(0.01)

    def last_words(self) -> str:
        """The end of its log, and where the rest is."""
        lines = []
        with suppress(OSError), open(self.log, "rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - 1000))
            lines = log.read().decode(errors="replace").strip().splitlines()[-3:]
        shown = ("".join(filter(str.isprintable, line)) for line in lines)
        return "\n  ".join([f"Its log is {self.log}", *shown])

    def _record(self) -> list[bytes]:
        return os.pread(self._file.fileno(), 4096, 0).split()


def _id_space() -> str:
    """Names the machine or container in which a process id has its meaning."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return boot + os.readlink("/proc/self/ns/pid")
    except OSError:
        return "local"

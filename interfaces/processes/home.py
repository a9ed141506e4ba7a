"""The processes that share one MOORAGE_HOME, and the rule for when they stop.

A command holds a shared lock on `run/worker-ID.users` while it runs. A worker stays while it has
users, or while `run/worker-ID.detached` exists and a run is active. Redis stays while a worker
has either reason to.
"""

import fcntl
import hashlib
import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ...errors import Unavailable
from .daemon import Daemon, is_locked, open_lock
from .private_redis.daemon import RedisDaemon

# A worker that is killed loses nothing, so it gets only a moment to finish its calls.
_GRACE_SECONDS = {"worker": 3.0, "redis": 30.0, "keeper": 1.0}
# macOS allows 104 bytes, and the path must also survive being part of a URL.
_USABLE_SOCKET_PATH = re.compile(r"[A-Za-z0-9_./-]{1,100}")


class Home:
    def __init__(self, root: Path, worker_grace_seconds: float | None = None) -> None:
        self._grace = _GRACE_SECONDS | {"worker": worker_grace_seconds or _GRACE_SECONDS["worker"]}
        self.root = root.resolve()
        self.data, self._run, self._logs = (self.root / name for name in ("redis", "run", "logs"))
        for directory in (self.data, self._run, self._logs):
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            directory.chmod(0o700)
        self.redis = RedisDaemon(
            self._run / "redis.lock", self._logs / "redis.log", self._grace["redis"], self.data
        )
        self._daemons: dict[str, Daemon] = {"redis": self.redis}
        self.keeper = self.daemon("keeper")
        self.socket = self._run / "redis.sock"
        self._link: Path | None = None
        if not _USABLE_SOCKET_PATH.fullmatch(str(self.socket)):
            name = hashlib.sha256(bytes(self.root)).hexdigest()[:16]
            self._link = Path("/tmp", f"moorage-{os.getuid()}", name)
            self.socket = self._link / "redis.sock"
        self.url = f"unix://{self.socket}"

    def close(self) -> None:
        for daemon in self._daemons.values():
            daemon.close()

    def daemon(self, name: str) -> Daemon:
        if name not in self._daemons:
            lock, log = self._run / f"{name}.lock", self._logs / f"{name}.log"
            self._daemons[name] = Daemon(lock, log, self._grace[name.partition("-")[0]])
        return self._daemons[name]

    def workers(self) -> dict[str, Daemon]:
        """Every worker that a command has asked for, running or not."""
        for users in self._run.glob("worker-*.users"):
            self.daemon(users.stem)
        return {name: d for name, d in self._daemons.items() if name.startswith("worker")}

    def users(self, worker: str) -> Path:
        return self._run / f"{worker}.users"

    def detached(self, worker: str) -> Path:
        return self._run / f"{worker}.detached"

    @contextmanager
    def gate(self) -> Iterator[None]:
        """The lock for joining, starting or stopping, so that nobody joins what is stopping."""
        with open_lock(self._run / "gate") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def link_socket(self) -> None:
        """Give a home whose own path will not do for a socket a short second name."""
        if self._link is None:
            return
        parent = self._link.parent
        parent.mkdir(mode=0o700, exist_ok=True)
        found = parent.lstat()
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
            raise Unavailable(
                f"{parent} is not private to you, so Redis's socket cannot be reached through it. "
                "Remove it, or set MOORAGE_HOME to a short path without spaces."
            )
        if not self._link.is_symlink():
            self._link.symlink_to(self._run)

    def stop_unwanted(self, is_active: Callable[[str], bool]) -> bool:
        """Call inside the gate. True if everything has stopped."""
        wanted = False
        for name, worker in self.workers().items():
            detached = self.detached(name)
            with open_lock(self.users(name)) as file:
                in_use = is_locked(file, fcntl.LOCK_EX)
            if in_use or (
                detached.exists()
                and worker.usable()
                and self.redis.usable()
                and is_active(self.url)
            ):
                wanted = True
            else:
                detached.unlink(missing_ok=True)
                worker.stop()
        if not wanted:
            self.stop_all()
        return not wanted

    def stop_all(self) -> None:
        """All but the keeper."""
        for worker in self.workers().values():
            worker.stop()
        self.redis.stop()
        if self._link and os.path.islink(self._link):
            self._link.unlink()

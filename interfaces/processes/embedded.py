"""Gives a command a Redis and a worker: its own, or those that another command started."""

import hashlib
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from ...config.settings import EMBEDDED, Settings
from ...errors import InvalidInput, Unavailable
from .private_redis.server import answers, find_server, server_command, to_stderr

if TYPE_CHECKING:  # the last two need POSIX, which a command with a shared Redis does not
    from ...service.access.accounts import AccountKey
    from .daemon import Daemon
    from .home import Home

# -P: a folder named `config` or `tasks` in the user's directory must not be imported.
WORKER_COMMAND = (sys.executable, "-P", "-m", "moorage", "worker", "--no-schedules")
REDIS_START_SECONDS = 120.0


@dataclass(frozen=True)
class Services:
    """With a shared Redis nothing was started, and the methods do nothing."""

    url: str
    _redis: "Daemon | None" = None
    _worker: "Daemon | None" = None
    _detached: Path | None = None
    _alone: Callable[[], bool] | None = None
    _revive: Callable[[], None] | None = None

    def __repr__(self) -> str:
        return "Services(…)"  # the URL may hold a password

    @property
    def worker_log(self) -> Path | None:
        return self._worker.log if self._worker else None

    def detach(self) -> None:
        """Leave Redis and the worker running after this command, until no run is active."""
        if self._detached:
            self._detached.touch()

    def ends_with_this_command(self) -> bool:
        """Whether the worker stops when this command leaves, as nobody else wants it."""
        return bool(self._worker and self._alone and self._alone())

    def intact(self) -> bool:
        """False once Redis or this command's own worker has died, even if another has begun."""
        return not (self._redis and self._worker) or (
            self._redis.running() and self._worker.started_here()
        )

    def revive(self) -> None:
        """Start Redis or the worker again, whichever has died."""
        if self._revive:
            self._revive()

    def check(self) -> None:
        """Raises Unavailable if Redis or the worker has died. Cheap enough for every refresh."""
        for name, daemon in (("Redis", self._redis), ("worker", self._worker)):
            if daemon and not daemon.running():
                raise Unavailable(
                    f"Moorage's {name} has stopped. Nothing is lost: run the same command again. "
                    + daemon.last_words()
                )


@contextmanager
def local_services(
    settings: Settings,
    *,
    worker: bool,
    is_active: Callable[[str], bool],
    worker_command: Sequence[str] = WORKER_COMMAND,
    say: Callable[[str], None] = to_stderr,
    host_grace_seconds: float | None = None,
    keyless: bool = False,
) -> Iterator[Services]:
    """Redis is ready on entry; the worker may still be starting. The last to leave stops both.

    `is_active(url)` must be a module's own function: another process imports it by name.

    A `keyless` worker signs in nowhere, and takes only the runs that need no key.

    With `host_grace_seconds` this command hosts the worker. It replaces one that is running, which
    may have another configuration; and on leaving it gives it that long to finish its calls, and
    does not keep it for a detached run.
    """
    if settings.redis_url:
        yield Services(settings.redis_url)
        return
    if os.name != "posix":
        raise Unavailable("Redis does not run on Windows. Set MOORAGE_REDIS_URL, or use WSL.")
    is_active_name = f"{is_active.__module__}:{is_active.__qualname__}"
    if "<" in is_active_name:
        raise ValueError(f"{is_active_name} cannot be imported by name")

    import fcntl

    from .daemon import is_locked, open_lock
    from .home import Home

    keys = [] if keyless else named_keys(settings)
    if keyless:
        settings = replace(settings, credentials=None)
        worker_command = (*worker_command, "--no-keys")
    name = _worker_name(settings, keys) + ("-keyless" if keyless else "")
    with ExitStack() as stack:
        try:
            home = stack.enter_context(closing(Home(settings.home, host_grace_seconds)))
            if not home.redis.usable():
                find_server(say)  # a download should not hold up other commands
            # Also without `worker`: one that is there stays for as long as this command watches.
            presence = stack.enter_context(open_lock(home.users(name)))
            own_worker = home.daemon(name)
            hosted = home.detached(name) if host_grace_seconds else None
            stack.callback(_leave, home, is_active, presence, hosted)

            def start_worker() -> None:
                if worker and not own_worker.usable():
                    home.detached(name).unlink(missing_ok=True)  # that was for an earlier worker
                    env = replace(settings, redis_url=home.url).to_env()
                    env |= {key.variable: key.value for key in keys} | {EMBEDDED: "1"}
                    if not hosted:  # a person reads this log, and no collector does
                        env.setdefault("MOORAGE_LOG_FORMAT", "text")
                    own_worker.start(worker_command, env)

            def start() -> None:
                with home.gate():
                    fcntl.flock(presence, fcntl.LOCK_SH)
                    home.link_socket()
                    if not home.keeper.usable():  # first, so that nothing is ever left unwatched
                        keeper = [sys.executable, "-P", "-m", f"{__package__}.keeper"]
                        home.keeper.start([*keeper, str(home.root), is_active_name])
                    if hosted and not own_worker.started_here():
                        own_worker.stop()
                    _start_redis(home, say, meanwhile=start_worker)

            start()
        except OSError as error:
            raise Unavailable(
                f"Cannot keep Moorage's data in {settings.home}: {error.strerror or error}. "
                "Set MOORAGE_HOME to a local directory that you can write to."
            ) from None

        def alone() -> bool:
            with home.gate():  # so that nobody stops the worker while this command's lock is off
                fcntl.flock(presence, fcntl.LOCK_UN)
                with open_lock(home.users(name)) as users:
                    shared = is_locked(users, fcntl.LOCK_EX)
                fcntl.flock(presence, fcntl.LOCK_SH)
            return not (shared or home.detached(name).exists())

        started = own_worker if worker else None
        yield Services(home.url, home.redis, started, home.detached(name), alone, start)


def named_keys(settings: Settings) -> "list[AccountKey]":
    """Those of the configuration's accounts. If it cannot be read, a worker will say why."""
    if not settings.config_path:
        return []
    from ...service.access.accounts import account_keys
    from ...service.configuration.loading import load_configuration

    try:
        configuration = load_configuration(settings.config_path)
    except InvalidInput:
        return []
    return account_keys(configuration)


def _worker_name(settings: Settings, keys: "Sequence[AccountKey]" = ()) -> str:
    """Commands share a worker only if it would do the same with the same cloud."""
    identity = (
        settings.cloud_id,
        settings.read_only,
        settings.credentials_digest,
        float(settings.time_scale),
        settings.kubernetes_endpoint,
        *sorted((key.account, key.value) for key in keys),
    )
    return "worker-" + hashlib.sha256(repr(identity).encode()).hexdigest()[:10]


def _start_redis(home: "Home", say: Callable[[str], None], meanwhile: Callable[[], None]) -> None:
    """One that is running is joined, unless it turns out to have been dying."""
    deadline, started, waited = time.monotonic() + REDIS_START_SECONDS, False, False
    while True:
        if not home.redis.usable():
            if started:
                raise Unavailable(f"Redis could not start. {home.redis.last_words()}")
            home.redis.start(server_command(find_server(say), home.socket), cwd=home.data)
            started = True
        if not waited:
            meanwhile()
            waited = True
        if answers(home.socket):
            return
        if not started and not home.socket.exists() and home.redis.usable():
            home.redis.stop()  # its socket was deleted, so nobody can reach it
        if time.monotonic() > deadline:
            raise Unavailable(f"Redis does not answer. {home.redis.last_words()}")
        time.sleep(0.005)


def _leave(
    home: "Home", is_active: Callable[[str], bool], presence: BinaryIO, hosted: Path | None
) -> None:
    def may_be_active(url: str) -> bool:
        try:
            return is_active(url)
        except Exception:  # the keeper will ask again, and log why
            return True

    try:
        with home.gate():
            presence.close()  # inside the gate, or the keeper might stop the worker in more haste
            if hosted:
                hosted.unlink(missing_ok=True)
            if home.stop_unwanted(may_be_active):
                home.keeper.stop()
    except FileNotFoundError:  # the home was deleted under this command
        home.stop_all()
        home.keeper.stop()

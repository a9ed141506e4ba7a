"""Finds a Redis or Valkey server, or fetches one, and says how to run it privately."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import platformdirs

from ....config.redis_version import OLDEST_REDIS, is_too_old
from ....errors import Unavailable

VALKEY_VERSION = "9.1.0"
FETCH_TIMEOUT_SECONDS = 300


def to_stderr(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def find_server(say: Callable[[str], None] = to_stderr) -> str:
    """The path of a server program. The first call on a machine with none downloads one."""
    for found in map(shutil.which, ("redis-server", "valkey-server")):
        if found and not is_too_old(_version_of(found)):
            return os.path.abspath(found)
    prefix = platformdirs.user_cache_path("moorage") / f"valkey-{VALKEY_VERSION}"
    program, complete = prefix / "bin" / "valkey-server", prefix / "complete"
    if complete.exists() and program.exists():
        return str(program)

    from filelock import FileLock

    say(
        f"There is no redis-server ({OLDEST_REDIS} or later) or valkey-server on PATH. "
        f"Fetching Valkey {VALKEY_VERSION} from conda-forge, once, into {prefix}."
    )
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{prefix}.lock"):
            if not (complete.exists() and program.exists()):
                shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted fetch left
                _fetch(prefix)
                complete.touch()
    except Exception as error:  # rattler's errors share no base class
        install = "brew install valkey" if sys.platform == "darwin" else "apt install redis-server"
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise Unavailable(
            f"Valkey could not be fetched: {reason}. Install a server with `{install}`, "
            "or set MOORAGE_REDIS_URL to one that is running."
        ) from None
    return str(program)


def server_command(program: str, socket_path: Path) -> list[str]:
    """The server keeps its data in its working directory."""
    options = {
        "port": "0",
        "unixsocket": str(socket_path),
        "unixsocketperm": "700",
        "appendonly": "yes",
        "appendfsync": "always",
        # Plain commands load in any version of Redis or Valkey; their snapshots do not.
        "aof-use-rdb-preamble": "no",
        "save": "",
        "hz": "50",  # it notices SIGTERM only this often a second, and a command waits for its end
        "maxmemory-policy": "noeviction",
    }
    return [program, *(word for name, value in options.items() for word in (f"--{name}", value))]


def answers(socket_path: Path) -> bool:
    """Whether the server is up and has loaded its data."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(2)
        try:
            connection.connect(str(socket_path))
            connection.sendall(b"PING\r\n")
            return connection.recv(64).startswith(b"+PONG")
        except OSError:
            return False


@cache
def _version_of(program: str) -> str:
    try:
        said = subprocess.run([program, "--version"], capture_output=True, timeout=10).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""  # starting it will say what is wrong
    return said.decode(errors="replace").partition(" v=")[2]


def _fetch(prefix: Path) -> None:
    import asyncio

    import rattler

    async def fetch(downloads: Path) -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [f"valkey-server =={VALKEY_VERSION}"],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, prefix, cache_dir=downloads / "packages", show_progress=False
        )

    # The channel's index is as large as the server, and is needed only once.
    with tempfile.TemporaryDirectory(dir=prefix.parent, ignore_cleanup_errors=True) as downloads:
        asyncio.run(asyncio.wait_for(fetch(Path(downloads)), FETCH_TIMEOUT_SECONDS))

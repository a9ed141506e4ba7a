"""Cuts the damage out of a private Redis's files.

The work is done on a copy, which takes their place once its unfinished runs are paused. So a repair
that fails changes nothing, and no worker sees the shortened ledger before the pause.
"""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel

from ....errors import Conflict, Unavailable
from ....ledger.connection import connect
from ....ledger.store import Store
from ....ledger.transitions import admin
from ....service.guard.abandoned import end_restored_runs
from ....service.runs.starting import Caller
from ..embedded import REDIS_START_SECONDS
from ..home import Home
from .files import Damage, find_damage
from .server import answers, find_server, server_command


class Repaired(BaseModel):
    file: str
    cut_at: int
    cut_bytes: int
    discarded_records: int  # whole ones, after the damage
    emptied: bool
    copy_in: str
    paused: list[str]


def repair_home(
    root: Path, caller: Caller, say: Callable[[str], None], *, discard: bool
) -> Repaired | None:
    """None if there is no damage."""
    with closing(Home(root)) as home, home.gate():
        if home.redis.usable():
            return None  # it has loaded its files, and may be writing to them
        home.redis.stop()
        if (damage := find_damage(home.data)) is None:
            return None
        if not (damage.is_tail or discard):
            raise Conflict(_what_a_cut_would_lose(damage))
        program = find_server(say)
        home.stop_all()
        lengths = damage.lengths_after_cut()
        cut_bytes = sum(file.stat().st_size - length for file, length in lengths.items())
        with tempfile.TemporaryDirectory(dir=home.root, prefix="redis-repair-") as scratch:
            mended = Path(shutil.copytree(home.data, Path(scratch, "redis")))
            for file, length in lengths.items():
                os.truncate(mended / file.relative_to(home.data), length)
            with _served(program, mended, home) as store:
                paused = _pause_runs(store, caller)
            os.sync()  # the copy must be on the disk before it is the ledger
            prefix = f"redis-damaged-{datetime.now(UTC):%Y%m%d-%H%M%S}-"
            kept = home.data.replace(tempfile.mkdtemp(dir=home.root, prefix=prefix))
            mended.replace(home.data)
    return Repaired(
        file=str(damage.file),
        cut_at=lengths[damage.file],
        cut_bytes=cut_bytes,
        discarded_records=damage.later_records,
        emptied=damage.in_base,
        copy_in=str(kept),
        paused=paused,
    )


def _what_a_cut_would_lose(damage: Damage) -> str:
    lost = (
        "It is the file that the ledger starts from, so a repair leaves the ledger empty"
        if damage.in_base
        else f"Good records follow the damage ({damage.later_records:,}), and a repair loses them"
    )
    return (
        f"{damage.file} is damaged after byte {damage.sound_bytes:,}. {lost}. Nothing was changed. "
        "To go ahead, run `moorage repair --discard`, which keeps a copy. After that you can "
        "load a backup, with `moorage restore FILE --replace`."
    )


def _pause_runs(store: Store, caller: Caller) -> list[str]:
    """The cloud may have changes that the cut ledger lacks, so treat it as a restored backup."""
    store.check_format()
    entries = admin.snapshot(store).entries
    detail = "the ledger was repaired, and may have lost its last changes"
    paused = admin.restore(store, entries, replace=True, by=str(caller), detail=detail)
    return end_restored_runs(store, paused or [])


@contextmanager
def _served(program: str, folder: Path, home: Home) -> Iterator[Store]:
    """A server on a socket that no other command looks for."""
    home.link_socket()
    socket = home.socket.with_name("mend.sock")
    with home.redis.log.open("ab") as log:
        server = subprocess.Popen(
            server_command(program, socket), cwd=folder, stdout=log, stderr=log
        )
    try:
        deadline = time.monotonic() + REDIS_START_SECONDS
        while not answers(socket):
            if server.poll() is not None or time.monotonic() > deadline:
                raise Unavailable(
                    f"Redis cannot load what is left; see {home.redis.log}. Nothing was changed. "
                    f"Move {home.data} away, then run `moorage restore FILE`."
                )
            time.sleep(0.01)
        with connect(f"unix://{socket}") as client:
            yield Store(client)
    finally:
        server.terminate()
        server.wait()
        home.stop_all()  # which removes the link to the socket

"""The private Redis as a background process, which may find its file damaged."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ..daemon import Daemon
from .files import ends_in_mid_write, find_damage


class RedisDaemon(Daemon):
    def __init__(self, lock: Path, log: Path, grace_seconds: float, data: Path) -> None:
        super().__init__(lock, log, grace_seconds)
        self._data = data

    def start(
        self, command: Sequence[str], env: Mapping[str, str] | None = None, cwd: Path | None = None
    ) -> None:
        self.stop()
        # The server takes a damaged length for the file's end, and would drop all that follows.
        may_cut = "yes" if ends_in_mid_write(self._data) else "no"
        super().start([*command, "--aof-load-truncated", may_cut], env, cwd)

    def last_words(self) -> str:
        with suppress(OSError):
            if not (self.running() or ends_in_mid_write(self._data)) and (
                damage := find_damage(self._data)
            ):
                return (
                    f"Its file {damage.file} is damaged, as by a power cut. "
                    "Run `moorage repair`, which keeps a copy of it."
                )
        return super().last_words()

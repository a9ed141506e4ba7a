"""Finds damage in the append-only files of a private Redis.

They hold one record for each command, and a script's commands stand between MULTI and EXEC. The
server's own checker finds where damage starts, but not whether good records follow it.
"""

import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

_Bytes = bytes | mmap.mmap
_START = re.compile(rb"\*([1-9]\d{0,8})\r\n(?=\$\d{1,2}\r\n([A-Za-z]+)\r\n)")
_LENGTH = re.compile(rb"\$(\d{1,10})\r\n")
_HALF_A_HEADER = re.compile(rb"(\*\d*(\r(\n(\$\d*(\r(\n[A-Za-z]*\r?)?)?)?)?)?|\$\d*\r?)?")
_LISTED = re.compile(r"^file ([\w.]+) seq \d+ type [bi]", re.MULTILINE)
_MULTI, _EXEC = b"*1\r\n$5\r\nMULTI\r\n", b"*1\r\n$4\r\nEXEC\r\n"


@dataclass(frozen=True)
class Damage:
    file: Path
    sound_bytes: int  # up to the last whole change before it
    later_files: list[Path]
    later_records: int  # whole ones, after the damage
    file_ends_early: bool

    @property
    def in_base(self) -> bool:
        """The base file lists the ledger key by key, so a part of it is no earlier ledger."""
        return ".base." in self.file.name

    @property
    def is_tail(self) -> bool:
        return not (self.later_records or self.in_base)

    def lengths_after_cut(self) -> dict[Path, int]:
        kept = 0 if self.in_base else self.sound_bytes
        return {self.file: kept} | dict.fromkeys(self.later_files, 0)


class _Broken(Exception):
    def __init__(self, *, ends_early: bool) -> None:
        self.ends_early = ends_early


def find_damage(folder: Path) -> Damage | None:
    files = _files(folder)
    for number, file in enumerate(files, 1):
        with _opened(file) as data:
            # A snapshot, which only a server with other settings than ours writes.
            if data[:5] in (b"REDIS", b"VALKE"):
                continue
            sound, broken_at, ends_early = _read(data)
            if sound == len(data):
                continue
            later = _count_records(data, broken_at + 1)
        for other in files[number:]:
            with _opened(other) as data:
                later += _count_records(data, 0)
        return Damage(file, sound, files[number:], later, ends_early)
    return None


def ends_in_mid_write(folder: Path) -> bool:
    """Whether all that is wrong is a last write, which was cut short and so never confirmed."""
    for file in _files(folder)[-1:]:
        with _opened(file) as data:
            if _ends_whole(data):  # the usual case, which spares reading it all
                return False
    damage = find_damage(folder)
    return bool(damage and damage.is_tail and damage.file_ends_early)


def _files(folder: Path) -> list[Path]:
    """In the order in which they are loaded. Redis 6 has a single one."""
    manifest = folder / "appendonlydir" / "appendonly.aof.manifest"
    files = [folder / "appendonly.aof"]
    if manifest.exists():
        names = _LISTED.findall(manifest.read_text(errors="replace"))
        files = [manifest.with_name(name) for name in names]
    return [file for file in files if file.exists()]


@contextmanager
def _opened(file: Path) -> Iterator[_Bytes]:
    if not file.stat().st_size:
        yield b""
        return
    with file.open("rb") as raw, mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data


def _read(data: _Bytes) -> tuple[int, int, bool]:
    """Where the whole changes end, where the whole records do, and if the file merely stops."""
    sound, position, in_script = 0, 0, False
    try:
        while position < len(data):
            command, position = _record(data, position)
            in_script = command == b"MULTI" or (in_script and command != b"EXEC")
            sound = sound if in_script else position
    except _Broken as broken:
        return sound, position, broken.ends_early
    return sound, position, True


def _record(data: _Bytes, position: int) -> tuple[bytes, int]:
    """The command that starts here, and where it ends."""
    start = _header(_START, data, position)
    position = start.end()
    for _ in range(int(start[1])):
        length = _header(_LENGTH, data, position)
        position = length.end() + int(length[1]) + 2
        if data[position - 2 : position] != b"\r\n":
            raise _Broken(ends_early=position > len(data))
    return start[2].upper(), position


def _header(form: re.Pattern[bytes], data: _Bytes, position: int) -> re.Match[bytes]:
    if found := form.match(data, position):
        return found
    raise _Broken(ends_early=bool(_HALF_A_HEADER.fullmatch(data, position)))


def _count_records(data: _Bytes, position: int) -> int:
    count = 0
    while start := _START.search(data, position):
        try:
            position = _record(data, start.start())[1]
            count += 1
        except _Broken:
            position = start.end()
    return count


def _ends_whole(data: _Bytes) -> bool:
    last = data.rfind(b"\r\n*")
    try:
        end = _record(data, last + 2 if last >= 0 else 0)[1]
    except _Broken:
        return False
    return end == len(data) and data.find(_MULTI, max(data.rfind(_EXEC), 0)) < 0

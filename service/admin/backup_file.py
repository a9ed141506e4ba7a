"""The backup file: a header, one JSON line for each key, and a checksum of all before it."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

from ...errors import InvalidInput
from ...ledger.keys import FORMAT

_MARK = b'{"moorage_backup":'
_Score = Annotated[str, Field(pattern=r"^-?[0-9]+(\.[0-9]+)?(e[+-]?[0-9]{1,2})?$")]


class _Entry(BaseModel):
    key: str


class _Text(_Entry):
    type: Literal["string"]
    value: str


class _Hash(_Entry):
    type: Literal["hash"]
    value: dict[str, str]


class _Items(_Entry):
    type: Literal["list", "set"]
    value: list[str]


class _Scores(_Entry):
    type: Literal["zset"]
    value: dict[str, _Score]


_ENTRY = TypeAdapter(Annotated[_Text | _Hash | _Items | _Scores, Field(discriminator="type")])


@dataclass(frozen=True)
class Backup:
    taken_at: datetime
    entries: list[dict[str, Any]]


def write_backup(path: Path, backup: Backup) -> None:
    """An earlier file stays whole until the new one is on the disk."""
    path = Path(os.path.realpath(path))
    temporary = None
    try:
        if path.exists() and not _may_overwrite(path):
            raise InvalidInput(f"{path} exists and is not a backup. Choose another name.")
        descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".moorage-backup-")
        with open(descriptor, "wb") as file:  # mkstemp gives mode 0600
            file.writelines(_with_checksum(_lines(backup)))
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, path)
    except OSError as error:
        raise InvalidInput(
            f"Cannot write {path}: {error.strerror}. Name a file in a folder that you can write to."
        ) from None
    finally:
        if temporary:
            Path(temporary).unlink(missing_ok=True)
    with suppress(OSError):  # not every file system can sync a folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def read_backup(path: Path) -> Backup:
    """Checks the whole file, because a restore that has begun cannot be rolled back."""
    try:
        with path.open("rb") as file:
            if file.read(len(_MARK)) != _MARK:
                raise InvalidInput(f"{path} is not a file that `moorage backup` wrote.")
            lines = (_MARK + file.read()).splitlines()
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}. Check its path.") from None
    try:
        header = json.loads(lines[0])
        if (version := header["moorage_backup"]) > FORMAT:
            raise InvalidInput(
                f"{path} has format {version}, and this Moorage reads up to {FORMAT}. "
                "Upgrade Moorage. Nothing was changed."
            )
        *_, checksum = _with_checksum(line + b"\n" for line in lines[:-1])
        if checksum.rstrip() != lines[-1]:
            raise ValueError
        entries = [_ENTRY.validate_json(line).model_dump() for line in lines[1:-1]]
        return Backup(datetime.fromisoformat(header["taken_at"]), entries)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InvalidInput(
            f"{path} is damaged or cut short. Nothing was changed. Use another copy."
        ) from None


def _may_overwrite(path: Path) -> bool:
    """A slip of the hand must not replace a stack file, or a device."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_MARK)) in (_MARK, b"")


def _lines(backup: Backup) -> Iterator[bytes]:
    yield _line({"moorage_backup": FORMAT, "taken_at": backup.taken_at.isoformat()})
    yield from map(_line, sorted(backup.entries, key=lambda entry: entry["key"]))


def _with_checksum(lines: Iterable[bytes]) -> Iterator[bytes]:
    checksum = hashlib.sha256()
    for line in lines:
        checksum.update(line)
        yield line
    yield _line({"sha256": checksum.hexdigest()})


def _line(value: dict[str, Any]) -> bytes:
    return json.dumps(value, separators=(",", ":"), sort_keys=True).encode() + b"\n"

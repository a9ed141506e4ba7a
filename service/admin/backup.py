"""Moving the whole ledger through one file."""

from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel

from ...errors import Conflict, InvalidInput
from ...ledger.store import Store
from ...ledger.transitions import admin
from ..guard.abandoned import end_restored_runs
from ..runs.starting import Caller
from .backup_file import Backup, read_backup, write_backup


class BackedUp(BaseModel):
    file: str
    taken_at: datetime
    runs: int
    resources: int


class Restored(BackedUp):
    paused: list[str]


def back_up(store: Store, path: Path) -> BackedUp:
    snapshot = admin.snapshot(store)
    backup = Backup(datetime.fromtimestamp(snapshot.at, UTC), snapshot.entries)
    contents = _contents(path, backup)
    # A nightly job would otherwise overwrite the one good copy the night after Redis was lost.
    if not (contents.runs or contents.resources) and _holds_something(path):
        raise Conflict(
            f"This ledger is empty, and the backup in {path} is not. Check MOORAGE_REDIS_URL, "
            "restore that backup, or choose another name."
        )
    write_backup(path, backup)
    return contents


def restore(store: Store, path: Path, caller: Caller, *, replace: bool = False) -> Restored:
    backup = read_backup(path)
    detail = f"restored from a backup of {backup.taken_at:%Y-%m-%d %H:%M} UTC"
    paused = admin.restore(store, backup.entries, replace=replace, by=str(caller), detail=detail)
    if paused is None:
        raise Conflict(
            "This ledger already has runs or owns resources. Nothing was changed. To discard it, "
            "back it up first, then restore with --replace."
        )
    return Restored(**dict(_contents(path, backup)), paused=end_restored_runs(store, paused))


def _contents(path: Path, backup: Backup) -> BackedUp:
    def size(family: str) -> int:
        entries = (each for each in backup.entries if each["key"].partition(":")[0] == family)
        return sum(len(each["value"]) for each in entries)

    return BackedUp(
        file=str(path), taken_at=backup.taken_at, runs=size("runs"), resources=size("resources")
    )


def _holds_something(path: Path) -> bool:
    try:
        earlier = _contents(path, read_backup(path)) if path.is_file() else None
    except InvalidInput:
        return False  # whether it may be overwritten is for the writer to say
    return bool(earlier and (earlier.runs or earlier.resources))

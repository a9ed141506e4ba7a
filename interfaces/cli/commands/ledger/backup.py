from .....service.admin import backup as backups
from ...connection import connected
from ...options import BackupFile, Json, Unasked
from ...render import output
from ...render.text import count


def backup(file: BackupFile, _yes: Unasked = False, _json: Json = False) -> None:
    """Write the whole ledger, as it stands at one moment, to a file that only you can read."""
    with connected() as connection:
        done = backups.back_up(connection.service.store, file)
    output.result(done, f"Wrote {contents(done)} to {file}.")


def contents(done: backups.BackedUp) -> str:
    return f"{count(done.runs, 'run')} and {count(done.resources, 'owned resource')}"

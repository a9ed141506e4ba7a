"""The runs of a guard that has died. Nobody else has its callers' tokens, so they are ended."""

from ...ledger import reading
from ...ledger.states import RunState
from ...ledger.store import Store
from ...ledger.transitions import guard
from ...workflows.model.pacing import STALE_SECONDS

ABANDONED = "its `moorage guard` stopped. Run that command again to go on"
RESTORED = "the ledger was restored. Run its `moorage guard` command again to go on"


def end_restored_runs(store: Store, paused: list[str]) -> list[str]:
    """A guard may have ended its run since the backup, and would never end it again.

    Gives the others of the runs that a restore has paused.
    """
    guarded = guard.unfinished_runs(store)
    for run_id in guarded:
        guard.end_run(store, run_id, RunState.CANCELLED, RESTORED, STALE_SECONDS)
    return [run_id for run_id in paused if run_id not in guarded]


def end_abandoned_runs(store: Store, time_scale: float) -> None:
    """Frees their locks. Any number of processes may call this."""
    # The runs are read first, so that a guard which starts meanwhile is not taken for dead.
    if runs := guard.unfinished_runs(store):
        alive = reading.live_guards(store)
        for run_id, its_guard in runs.items():
            if its_guard not in alive:
                stale = STALE_SECONDS * time_scale
                guard.end_run(store, run_id, RunState.CANCELLED, ABANDONED, stale)

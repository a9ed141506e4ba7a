"""Removing what is no longer needed. Ownership and unfinished runs never expire."""

import logging

from ...ledger import outbox, reading
from ...ledger.states import ENDED
from ...ledger.store import Store
from ...ledger.transitions.runs import expire

log = logging.getLogger(__name__)

DRY_RUN_SECONDS = 3600
CHANGES_SECONDS = 3600
BATCH = 500


def expire_dry_runs(store: Store) -> None:
    oldest = store.now() - DRY_RUN_SECONDS
    for run_id in reading.dry_runs_before(store, oldest, BATCH):
        expire(store, run_id)


def expire_runs(store: Store, keep_seconds: float) -> int:
    """Up to a batch of the runs that ended that long ago. A failed run can still be resumed."""
    cutoff, expired = store.now() - keep_seconds, 0
    for state in ENDED:
        for run in reading.oldest_runs(store, state):
            if expired == BATCH or run.created_at > cutoff:
                break
            if run.stopped_at is not None and run.stopped_at <= cutoff:
                expired += expire(store, run.id)
    return expired


def expire_notifications(store: Store) -> None:
    from ..notifications.notifier import GIVE_UP_SECONDS  # slow, and `plan` imports this module

    for destination, owed in outbox.drop_unserved(store, GIVE_UP_SECONDS).items():
        log.warning(
            "No worker has had notification destination %s for 7 days. It is forgotten, with "
            "%d queued messages and whatever happened since.",
            destination,
            owed,
        )
    outbox.trim_changes(store, CHANGES_SECONDS)

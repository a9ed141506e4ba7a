"""Removing what is no longer needed. Ownership and unfinished runs never expire."""

from ..ledger.keys import key
from ..ledger.store import Store

DRY_RUN_SECONDS = 3600


def expire_dry_runs(store: Store) -> None:
    for run_id in store.redis.zrangebyscore(key("dry-runs"), "-inf", store.now() - DRY_RUN_SECONDS):
        store.call("expire", run=run_id)

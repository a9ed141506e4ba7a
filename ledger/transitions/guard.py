"""What `moorage guard` does to the ledger besides running operations."""

from ..keys import key
from ..ownership import Owner, Ownership
from ..states import RunState
from ..store import Store


def enlist(store: Store, run_id: str, guard: str) -> None:
    """Before the run starts, so that whoever finds its guard dead can end it."""
    store.redis.hset(key("guarded-runs"), run_id, guard)


def unfinished_runs(store: Store) -> dict[str, str]:
    """The guard of each, by run."""
    return store.redis.hgetall(key("guarded-runs"))


def end_run(store: Store, run_id: str, state: RunState, text: str, stale_seconds: float) -> None:
    store.call("end_guarded", run=run_id, state=state, text=text, stale_seconds=stale_seconds)


def close_receipt(store: Store, owners: Ownership, owner: Owner, record: str) -> bool:
    where = {"estate": owners.name, "stack": owner.stack, "address": owner.address}
    return store.call("close_receipt", record=record, **where)["closed"]

"""How long each sort of wait has lately taken in an account. Only poll gaps depend on it."""

from ..keys import key
from ..store import Store

MOST_KEPT = 20
KEPT_SECONDS = 90 * 24 * 3600


def recent(store: Store, account_key: str, wait: str) -> list[float]:
    stored = store.redis.lrange(key("durations", account_key, wait), 0, -1)
    return [float(entry.partition(" ")[0]) for entry in stored]


def note(store: Store, account_key: str, wait: str, run_id: str, seconds: float) -> None:
    terms = {"most": MOST_KEPT, "kept_seconds": KEPT_SECONDS}
    store.call(
        "note_duration", estate=account_key, wait=wait, run=run_id, seconds=round(seconds), **terms
    )

"""The `counters` hash. An operation's duration is kept in it as a histogram for its kind."""

import math
from collections.abc import Mapping

from .keys import key
from .store import Store

DURATION_BUCKETS = (1, 10, 30, 60, 300, 600, 1200, 1800, 3600, 7200, 14400, math.inf)


def finished_operation(kind: str, seconds: float) -> dict[str, float]:
    bucket = next(limit for limit in DURATION_BUCKETS if seconds <= limit)
    return {f"operations:{kind}:{bucket}": 1, f"operation_seconds:{kind}": seconds}


def add_counts(store: Store, amounts: Mapping[str, float]) -> None:
    pipeline = store.redis.pipeline()
    for name, amount in amounts.items():
        pipeline.hincrbyfloat(key("counters"), name, amount)
    pipeline.execute()


def all_counts(store: Store) -> dict[tuple[str, ...], float]:
    """By name and labels."""
    stored = store.redis.hgetall(key("counters"))
    return {tuple(name.split(":")): float(stored[name]) for name in sorted(stored)}

"""How an operation's duration is kept in the `counters` hash: as a histogram for its kind."""

import math

DURATION_BUCKETS = (1, 10, 30, 60, 300, 600, 1200, 1800, 3600, 7200, 14400, math.inf)


def finished_operation(kind: str, seconds: float) -> dict[str, float]:
    bucket = next(limit for limit in DURATION_BUCKETS if seconds <= limit)
    return {f"operations:{kind}:{bucket}": 1, f"operation_seconds:{kind}": seconds}

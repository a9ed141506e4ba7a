"""How long to wait. All figures are real-cloud seconds, before MOORAGE_TIME_SCALE."""

import math
from collections.abc import Sequence

from ...transport.api import Api

# Each Api has its own times. These defaults serve where no call is at hand.
SETTLE_SECONDS, STALE_SECONDS = Api.settle_seconds, Api.stale_seconds
MAX_SENDS = 5
MAX_CRASHES = 5
# A wait for a lock is ended by its release; this only covers a wake-up that went missing.
LOCK_RECHECK_SECONDS = 60.0
LONGEST_GAP = 64.0
POLLS_IN_SPAN = 36


def poll_gap(waited: float, typical: float) -> float:
    """Sparse while the result is unlikely; then about a fortieth of the time spent, so that
    looking late adds a few percent at worst."""
    early = min(max(waited / 2, typical / 60), typical / 8)
    return min(max(early if waited < typical / 4 else 1 + waited / 40, 1.0), LONGEST_GAP)


def learned_gap(waited: float, typical: float, seen: Sequence[float]) -> float:
    """Dense in the span in which such waits have been `seen` to end, and sparse before it.

    The fewer have been seen, the wider the span is taken to be.
    """
    usual = poll_gap(waited, typical)
    if not seen:
        return usual
    ordered, outliers, margin = sorted(seen), len(seen) // 10, 0.03 + 0.2 / len(seen)
    first, last = ordered[outliers] * (1 - margin), ordered[-1 - outliers] * (1 + margin)
    if waited > last:
        return usual
    dense = min(usual, max((last - first) / POLLS_IN_SPAN, waited / 200, 1.0))
    # An end that comes sooner than any before it is still seen within about a tenth of its time.
    sparse = min(max(usual, waited / 10), LONGEST_GAP)
    return max(min(sparse, 0.7 * (first - waited)), dense)


def retry_gap(waited: float) -> float:
    return min(max(waited / 2, 1.0), 16.0)


def on_the_beat(now: float, gap: float, time_scale: float) -> float:
    """About `gap` from now, on a grid of powers of two.

    Operations that watch the same thing then fall due together, and one read serves them all.
    """
    beat = 2 ** round(math.log2(gap)) * time_scale
    return math.ceil(now / beat + 0.25) * beat


def send_within(time_scale: float) -> float:
    """How long a recorded intent may wait to be sent. The floor is real time, for a busy host."""
    return max(10 * time_scale, 1.0)


def room_for(usual: float, time_scale: float) -> float:
    """The real seconds that a window must have left, for a write to arrive and its work to end."""
    return max(usual * time_scale, 2 * send_within(time_scale))


def time_to_start(time_scale: float) -> float:
    """The real seconds from a window's opening until a run that waited for it can write."""
    return max(120 * time_scale, 1.0)


def in_words(seconds: float) -> str:
    """Rounded up to a minute, such as `2 h 5 min`."""
    hours, minutes = divmod(math.ceil(seconds / 60), 60)
    return " ".join([f"{hours} h"] * bool(hours) + [f"{minutes} min"] * bool(minutes or not hours))


def longest_attempt(time_scale: float) -> float:
    """The most that one attempt, with its wait for a worker, counts towards a deadline."""
    return max(180 * time_scale, 1.0)

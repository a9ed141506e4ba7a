"""Readings of the fleet, made in the background, since a large one takes longer than a page may."""

import logging
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from ...digests import digest
from ...errors import MoorageError
from ..inventory.models import ClusterStatus, Selection
from .access import ConsoleAccess

log = logging.getLogger(__name__)

KEPT_SECONDS = 900
RETRY_SECONDS = 10
_MOST_AT_ONCE = 4


@dataclass
class Reading:
    rows: list[ClusterStatus] = field(default_factory=list)  # of the last that ended
    error: str = ""
    read_at: datetime | None = None
    under_way: bool = False
    progress: tuple[int, int] = (0, 0)
    ended_at: float = float("-inf")  # on the monotonic clock
    asked_at: float = 0


class FleetReadings:
    """People share a reading only if their limits are the same."""

    def __init__(self) -> None:
        self._readings: dict[str, Reading] = {}
        self._lock, self._turns = threading.Lock(), threading.Semaphore(_MOST_AT_ONCE)

    def get(self, access: ConsoleAccess, selection: Selection, max_age: float) -> Reading:
        """At once, with what is known. If that is older than `max_age`, a new reading begins."""
        limits = access.grant.model_dump(include={"stacks", "clusters", "accounts"})
        name, now = digest([limits, selection.model_dump()]), time.monotonic()
        with self._lock:
            kept = self._readings.items()
            self._readings = {n: each for n, each in kept if now - each.asked_at < KEPT_SECONDS}
            reading = self._readings.setdefault(name, Reading())
            reading.asked_at = now
            if reading.error:
                max_age = min(max_age, RETRY_SECONDS)
            if not reading.under_way and now - reading.ended_at > max_age:
                reading.under_way, reading.progress = True, (0, 0)
                work = [reading, access, selection]
                threading.Thread(target=self._read, args=work, daemon=True).start()
        return reading

    def _read(self, reading: Reading, access: ConsoleAccess, selection: Selection) -> None:
        def note(read: int, total: int) -> None:
            if not access.is_limited:  # the total may count clusters that are out of reach
                reading.progress = read, total

        try:
            with self._turns:
                reading.rows, reading.error = access.read_clusters(selection, note), ""
            reading.read_at = datetime.now(UTC)
        except MoorageError as error:
            reading.error = str(error)
        except Exception:
            log.exception("Unexpected error in reading the fleet")
            reading.error = "Moorage did not expect this. The API's log has the details."
        finally:
            reading.ended_at, reading.under_way = time.monotonic(), False

"""When a window is open and no freeze is on. Times are Unix times, and never scaled.

A window opens by the clock on the wall, and lasts for elapsed time. So where the clocks change, one
whose hour is skipped opens at the jump, and one whose hour is repeated opens once.
"""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from math import inf
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim

from ...durations import duration_seconds
from .model import Conditions

# Bounds the search where the window is always too short, or opens every minute for days on end.
_MOST_SPANS = 500
_MOST_JOINED = 3000


class Opening(NamedTuple):
    opens: float  # the moment asked about, if it is open then
    closes: float  # at the earliest: windows that overlap are joined only as far as was needed


class Calendar:
    def __init__(self, conditions: Conditions, override_until: float = 0) -> None:
        self._window, self._override_until = conditions.window, override_until
        self._zone = self._window.timezone if self._window else "UTC"
        self._freezes = sorted(
            ((*each.span(self._zone), each) for each in conditions.freeze), key=lambda f: f[:2]
        )

    def opening(self, now: float, needed: float, to_start: float = 0) -> Opening | None:
        """The first from `now` on that has `needed` seconds to spare. None if none ever has.

        One that must be waited for also needs `to_start`, or it would be missed every time.
        """
        first = self._first(now, needed)
        return self._first(now, needed + to_start) if first and first.opens > now else first

    def _first(self, now: float, needed: float) -> Opening | None:
        if now + needed < self._override_until:
            return Opening(now, self._override_until)
        for _ in range(_MOST_SPANS + len(self._freezes)):
            if (span := self._span(now, needed)) is None:
                return None
            begins, ends = next(((b, e) for b, e, _ in self._freezes if e > span.opens), (inf, inf))
            closes = min(span.closes, begins)
            if closes > span.opens and closes - span.opens >= needed:
                return Opening(span.opens, closes)
            now = ends if begins <= span.closes else span.closes
        return None

    def waiting_for(self, now: float, opening: Opening) -> str:
        """Such as "waits for its window, until Tue 2027-01-19 22:00 CET"."""
        frozen = (each for b, e, each in self._freezes if e > now and b < opening.opens)
        freeze = next(frozen, None)
        what = "its window" if self._window else ""
        if freeze:
            what = f"the freeze of {freeze} to end" + (f", and for {what}" if what else "")
        return f"waits for {what}, until {self.local(opening.opens)}"

    def seconds_left(self, now: float) -> float:
        """Until it closes, or at least an hour if it is open for longer. 0 if it is closed."""
        opening = self.opening(now, 0)
        return opening.closes - now if opening and opening.opens <= now else 0

    def too_short(self, what: str, seconds: float) -> str:
        return (
            f"The window ({self._window}) is never open for long enough: '{what}' usually takes "
            f"{max(seconds / 60, 1):.0f} min, and a run needs 2 min to start. Lengthen it."
        )

    def local(self, moment: float) -> str:
        return f"{datetime.fromtimestamp(moment, ZoneInfo(self._zone)):%a %Y-%m-%d %H:%M %Z}"

    def occurrence(self, moment: float) -> float:
        """When the window that is open at this moment opened. 0 if there is no window."""
        return next(self._starts(moment), 0) if self._window else 0

    def _span(self, now: float, needed: float) -> Opening | None:
        if not self._window:
            return Opening(now, inf)
        starts, lasts = self._starts(now), duration_seconds(self._window.lasts)
        if (first := next(starts, None)) is None:
            return None
        opens, closes = max(first, now), first + lasts
        for start in islice(starts, _MOST_JOINED):
            if start > closes or closes - opens >= needed + 3600:
                break
            closes = start + lasts
        return Opening(opens, closes)

    def _starts(self, now: float) -> Iterator[float]:
        """Of each window that has not closed by `now`."""
        assert self._window
        latest = now - duration_seconds(self._window.lasts)
        for start in CronSim(
            self._window.cron, datetime.fromtimestamp(latest, ZoneInfo(self._zone))
        ):
            # Where the clocks change, cronsim may give a time that has passed, or one twice.
            if start.timestamp() > latest:
                latest = start.timestamp()
                yield latest

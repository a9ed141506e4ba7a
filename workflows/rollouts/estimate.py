"""How many windows a rollout needs, if each disruption takes its usual time."""

import heapq
from collections.abc import Sequence

from ...errors import InvalidInput
from ...stacks.conditions.calendar import Calendar, Opening
from ...stacks.rollouts.model import Rollout, Stage
from ..model import pacing

# For an operation that does not say how long it takes.
USUAL_SECONDS = 60.0


class Estimate:
    def __init__(self, rollout: Rollout, now: float, time_scale: float) -> None:
        self._rollout, self._time_scale = rollout, time_scale
        self._began = self._ends = now
        self._windows: set[float] = set()  # when each opens
        self._clock: Calendar | None = None

    def add(self, stage: Stage, clusters: Sequence[Sequence[float]]) -> None:
        """Each cluster is the seconds of its disruptions. Raises if one can never fit."""
        if not clusters:
            return
        calendar = Calendar(self._rollout.conditions_of(stage))
        self._clock = calendar if stage.window or not self._clock else self._clock
        free = [self._ends] * min(stage.most_at_once(len(clusters)), len(clusters))
        for disruptions in clusters:
            at, opening = heapq.heappop(free), Opening(0, 0)
            for usual in disruptions:
                needed = pacing.room_for(usual, self._time_scale)
                if at + needed > opening.closes:
                    opening = self._opening(stage, calendar, at, needed)
                at = max(at, opening.opens) + usual * self._time_scale
            heapq.heappush(free, at)
        self._ends = max(free) + stage.soak_seconds * self._time_scale

    def _opening(self, stage: Stage, calendar: Calendar, at: float, needed: float) -> Opening:
        if (
            opening := calendar.opening(at, needed + pacing.time_to_start(self._time_scale))
        ) is None:
            raise InvalidInput(f"Stage {stage.name}: {calendar.too_short('one step', needed)}")
        if stage.window:
            self._windows.add(calendar.occurrence(opening.opens))
        return opening

    def in_words(self) -> list[str]:
        if not self._clock:
            return []
        count = len(self._windows)
        span = pacing.in_words(self._ends - self._began)
        needs = f"needs {count} window{'' if count == 1 else 's'}" if count else f"takes {span}"
        ends = self._clock.local(self._ends)
        return [f"If each step takes its usual time, it {needs}, and ends about {ends}."]

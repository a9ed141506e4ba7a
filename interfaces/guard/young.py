"""What this invocation has just handed over. The cloud may deny knowing it for a while."""

from collections.abc import Collection
from dataclasses import dataclass

from ...providers.ibm.guard.subjects import Create
from ...service.guard.receipts import Words, spelled
from ...workflows.model.pacing import SETTLE_SECONDS
from .surroundings import Surroundings


@dataclass(frozen=True, eq=False)
class Made:
    subject: Create
    id: str
    spellings: list[Words]
    at: float


class Young:
    def __init__(self, around: Surroundings) -> None:
        self._around = around
        self._made: dict[str, Made] = {}

    def add(self, subject: Create, object_id: str) -> None:
        spellings = spelled(subject.spellings, object_id)
        self._made[subject.place.key] = Made(subject, object_id, spellings, self._around.clock())

    def forget(self, deleted: Collection[str]) -> None:
        """Their 404 is the truth from now on."""
        for key, made in self._made.copy().items():
            if not {key, made.id, *made.subject.place.within}.isdisjoint(deleted):
                self._made.pop(key, None)

    def named_by(self, words: Words, seconds: float = SETTLE_SECONDS) -> Made | None:
        return next((made for made in self._within(seconds) if words in made.spellings), None)

    def any_among(self, words: Words) -> bool:
        made = self._within(SETTLE_SECONDS)
        return any(spelling <= words for each in made for spelling in each.spellings)

    def _within(self, seconds: float) -> list[Made]:
        since = self._around.clock() - seconds * self._around.settings.time_scale
        return [made for made in self._made.copy().values() if made.at > since]

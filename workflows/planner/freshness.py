"""Keeps a plan from resting on reads that may predate a write."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...ledger.ownership import Ownership


class StaleRead(Exception):
    """The plan is made again at `until`."""

    def __init__(self, label: str, until: float) -> None:
        super().__init__(f"letting the last change to {label} show")
        self.until = until


@dataclass(frozen=True)
class Freshness:
    owners: Ownership
    began: float  # when the plan's reading did, on the ledger's clock

    def require(self, label: str, keys: Iterable[str], not_before: float = 0) -> None:
        until = max([not_before, *map(self.owners.stale_until, keys)])
        if self.began < until:
            raise StaleRead(label, until)

"""How a link of a chain ended, whether it planned a run or worked on an operation."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ...ledger.store import encode
from .findings import Finding


@dataclass(frozen=True)
class Result:
    """Only `done` lets the chain's next link run."""

    status: Literal["done", "waiting", "failed", "paused", "cancelled", "skipped"]
    text: str = ""


def run_error(message: str, *, refused: bool, findings: Iterable[Finding] = ()) -> str:
    """A run's error, as it is stored. `refused` means bad input, for which nothing was written."""
    found = [each.model_dump() for each in findings]
    return encode({"message": message, "refused": refused} | ({"findings": found} if found else {}))


def unexpected(error: Exception) -> str:
    """Without the error's own text, which may quote a secret."""
    return (
        f"Moorage did not expect this, perhaps from an unusual answer: {type(error).__name__}. "
        "The worker's log has the details; please report it."
    )

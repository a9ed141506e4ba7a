"""Exit codes. Scripts depend on them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...service.runs.models import Run

FAILED = 1
BAD_INPUT = 2
NEEDS_A_PERSON = 3
CANCELLED = 4
HAS_CHANGES = 5
INTERRUPTED = 130

_BY_STATE = {
    "failed": FAILED,
    "paused": NEEDS_A_PERSON,
    "awaiting_approval": NEEDS_A_PERSON,
    "cancelled": CANCELLED,
}


def exit_code(run: "Run") -> int:
    return BAD_INPUT if run.state == "failed" and run.refused else _BY_STATE.get(run.state, 0)

"""How far an operation has come. Saved after every attempt, so that any worker can carry on."""

from typing import Any

from pydantic import ConfigDict, Field

from ...sdk.kind import Place
from .hooks import HookRun
from .pacing import STALE_SECONDS
from .plan import Stored


class Intent(Stored):
    """A write that may have gone out, and whose effect has not been seen."""

    model_config = ConfigDict(frozen=True)  # see executor/write_protocol.py

    key: str  # the object key
    step: str  # its id
    fingerprint: str  # always empty now, but an older worker requires the field
    note: str = "{}"  # JSON, kept as text because Lua cannot tell an empty list from an empty map
    send_by: float = 0
    settled_at: float = 0  # the end of the settle window: if it does not show by then, it is lost
    stale_seconds: float = STALE_SECONDS  # its API's, kept for the attempt that sees the effect
    accepted: bool = False
    answer: str = "a worker stopped mid-call"  # in brief, such as `500 G0002`
    answer_in_full: str = ""
    refusal: str = ""  # a resend was refused: the error to give if the first is lost too
    in_doubt: bool = False  # the window has passed, and sending again is not allowed
    # For a batch, by object key: whether the write was accepted. If not, its outcome is unknown.
    parts: dict[str, bool] = Field(default_factory=dict)


class Progress(Stored):
    # Fixed at the first attempt, once what the resource refers to exists.
    begun: bool = False
    spec: dict[str, Any] | None = None
    version: int = 1  # of its kind, on the last worker that had it
    place: Place | None = None
    former_key: str = ""  # of an object that is being renamed

    memo: dict[str, Any] = Field(default_factory=dict)
    # Each step's id, start and end.
    done: list[tuple[str, float, float]] = Field(default_factory=list)
    names: dict[str, str] = Field(default_factory=dict)  # by step id, where the two differ
    # The names of the steps whose write deleted or replaced something.
    irreversible: list[str] = Field(default_factory=list)
    undoing: bool = False
    hooks: dict[str, HookRun] = Field(default_factory=dict)  # those that have begun, in order
    hooks_passed: list[str] = Field(default_factory=list)  # the drains whose hooks are all done

    step: str = ""  # its id
    step_began: float = 0
    sends: int = 0  # how many copies of the step's write may have gone out
    wrote_at: float = 0
    waiting_since: float = 0
    trouble_since: float = 0  # of an unbroken series of denials, or of final checks that failed
    troubles: int = 0
    fresh_after: float = 0  # only a read that began at or after this counts

    # Time that counts towards a deadline, up to `counted_to`; None while it stands still.
    spent: float = 0
    step_spent: float = 0
    counted_to: float | None = None
    parked_for: float = 0  # how long the last attempt asked to wait

    disrupting: str = ""  # the `Disruption` that has begun
    soaked: float = 0  # the healthy time that the step has seen
    read_well_at: float = 0

    name_held: str = ""  # the error to give, if nothing shows under the name that was refused
    name_held_at: float = 0

    adopted: bool = False
    found_after: str = ""
    result: str = ""
    warnings: list[str] = Field(default_factory=list)

    def name_of(self, step_id: str) -> str:
        return self.names.get(step_id, step_id)

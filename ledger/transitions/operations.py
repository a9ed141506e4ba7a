"""What a worker does to an operation that it has leased. Each raises `Fenced` if that is lost."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

from ...errors import Unavailable
from ..keys import key
from ..leases import Lease
from ..ownership import OwnershipChange
from ..states import OperationState
from . import replicas
from .runs import Blocker

MOST_WAIT_SECONDS = 2.0


class Fields(TypedDict, total=False):
    """What a commit may store in the operation's hash. An empty value removes the field."""

    phase: str
    progress: str
    intent: str
    detail: str
    pause_reason: str
    chain: str
    assume: str
    vouched_for: str
    left: str
    values: str  # JSON: what the stack's outputs may refer to
    learned: str  # JSON: what fills the placeholders in an action's next steps


class PartIntent(TypedDict):
    """One write of a batch."""

    key: str
    effect: str
    path: str
    again: bool  # an earlier copy may still be on its way


class Recorded(NamedTuple):
    intent: str
    inherited: bool  # it is an abandoned run's intent for the same step, so nothing may be sent


class Owned(NamedTuple):
    """Another resource has the object, or something that deleting it would take along."""

    key: str
    stack: str
    address: str


class Unsettled(NamedTuple):
    """Another operation has an open write to the object."""

    run: str
    step: str
    doubted: str | None  # its resource, if that write awaits a person's verdict


class MayStillLand(NamedTuple):
    """A different write to the same path was sent twice, and one copy may still be on its way."""

    until: float


class NotRunning:
    """The run was paused or cancelled after the lease was granted."""


class Unreplicated(NamedTuple):
    """A replica lacks the intent, so a failover could lose it. The next commit takes it back."""

    why: str
    stored: str | None = None  # the intent, if the primary has it


class NewPrimary(NamedTuple):
    """The write may not be repeated, and the old primary's workers may just have sent it."""

    until: float


Intended = Recorded | Owned | Unsettled | MayStillLand | NotRunning | Unreplicated | NewPrimary


def intend(
    lease: Lease,
    intent: dict[str, Any],
    *,
    effect: str,
    path: str,
    undoing: bool,
    send_within: float,
    settle_seconds: float,
    stale_seconds: float,
    progress: str,
    changes: Sequence[OwnershipChange],
    events: Sequence[dict[str, str]],
    parts: Sequence[PartIntent] = (),
    by_key: bool = False,
    looked_at: float | None = None,
) -> Intended:
    """Give `looked_at` for a write that may not be repeated."""
    write = {"intent": intent, "effect": effect, "path": path, "undoing": undoing, "parts": parts}
    times = {"send_within": send_within, "settle_seconds": settle_seconds}
    times["stale_seconds"] = stale_seconds  # of the intent that this one takes the place of
    times |= {} if looked_at is None else {"looked_at": looked_at}
    reply = lease.call(
        "intend", **write, **times, by_key=by_key, progress=progress, changes=changes, events=events
    )
    match reply.get("refusal"):
        case None if reply.get("awaited"):
            seconds = min(send_within / 2, MOST_WAIT_SECONDS)
            return _replicated(lease, reply["intent"], reply["awaited"], seconds)
        case None:
            return Recorded(reply.get("intent") or reply["inherited"], "inherited" in reply)
        case "owned":
            return Owned(reply["key"], reply["stack"], reply["address"])
        case "unsettled":
            return Unsettled(reply["holder"], reply["step"], reply.get("doubted"))
        case "may_still_land":
            return MayStillLand(float(reply["lands_by"]))
        case "no_replica":
            return Unreplicated(replicas.NO_REPLICA)
        case "replica_left":
            return Unreplicated(replicas.REPLICA_LEFT)
        case "new_primary":
            return NewPrimary(reply["shown_by"] + 0.001)  # Lua's JSON rounds it
        case _:
            return NotRunning()


def _replicated(lease: Lease, intent: str, awaited: int, seconds: float) -> Recorded | Unreplicated:
    witness = key("op", lease.run_id, lease.number), "intent"
    try:
        lack, found = replicas.confirm(lease.store, awaited, seconds, witness)
    except Unavailable:  # if the commit gets through, nobody need wonder whether it was sent
        return Unreplicated(replicas.NOT_CONFIRMED, intent)
    if lack or found != intent:
        return Unreplicated(lack or replicas.NOT_CONFIRMED, intent)
    return Recorded(intent, inherited=False)


def commit(
    lease: Lease,
    fields: Fields,
    events: Sequence[dict[str, str]],
    changes: Sequence[OwnershipChange] = (),
    counters: Mapping[str, float] | None = None,
    *,
    state: OperationState | None = None,
    due: float | None = None,
    chained: float | None = None,
    amendment: Mapping[str, Any] | None = None,
    let_go: bool = False,
    former_key: str | None = None,
    stale_seconds: float = 0,
    window: Mapping[str, Any] | None = None,
    builds_on: str | None = None,
) -> Owned | None:
    """If it answers `Owned`, nothing was stored and the lease is still held."""
    learned = {"fields": fields, "events": events, "changes": changes, "counters": counters or {}}
    what_next = {"state": state, "due": due, "chained": chained, "amendment": amendment}
    closing = {"let_go": let_go, "former_key": former_key, "stale_seconds": stale_seconds}
    reply = lease.call(
        "commit", **learned, **what_next, **closing, window=window, builds_on=builds_on
    )
    return Owned(reply["key"], reply["stack"], reply["address"]) if reply else None


def write_lock(lease: Lease, name: str) -> Blocker | None:
    return Blocker.of(lease.call("write_lock", name=name))

"""What people and schedules do to runs: start, steer and expire them, and forget resources."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from ...errors import Unavailable
from ..keys import FORMAT
from ..ownership import Ownership
from ..schedules import Turn
from ..states import PauseReason
from ..store import Store
from ..target import Target

SteeringVerb = Literal["pause", "resume", "cancel", "approve"]


class Blocker(NamedTuple):
    """The run that is in the way."""

    run: str
    state: str
    label: str = ""  # of the lock, operation or open write that it has, if that is the reason
    waits: bool = False  # it does not hold the lock yet, but is ahead in the queue for it

    @classmethod
    def of(cls, reply: dict[str, Any]) -> "Blocker | None":
        if "holder" not in reply:
            return None
        return cls(reply["holder"], reply["state"], reply.get("label") or "", "waits" in reply)


class NewRun(NamedTuple):
    """The fields that a run is stored with."""

    action: str
    subject: str
    request: str
    region: str
    cloud_label: str
    requested_by: str
    requested_via: str
    confirmed_plan: str  # empty if the caller was shown none
    needs: str = ""  # see `needs.py`


class Started(NamedTuple):
    id: str  # after a refusal, that of the run in the way
    joined: bool = False
    refusal: Literal["key_reused", "held"] | None = None
    state: str = ""  # of the run that `held` refers to


class Steered(NamedTuple):
    refusal: str = ""  # one of those that steer.lua lists
    state: str = ""  # the one that forbids the verb


def start(
    store: Store,
    target: Target,
    run: NewRun,
    *,
    run_id: str,
    scope: str,
    fingerprint: str,
    label: str,
    by: str,
    region_stated: bool,
    revive: bool,
    dry_run: bool,
    peek: bool,
    error: str | None,
    turn: Turn | None,
    request_key: str | None,
    needs_format: int = FORMAT,
) -> Started:
    """Raises `Unavailable` while a worker lives that does not read `needs_format`."""
    reply = store.call(
        "start",
        id=run_id,
        format=needs_format,
        fields=run._asdict(),
        scope=scope,
        fingerprint=fingerprint,
        label=label,
        by=by,
        region=run.region if region_stated else None,
        revive=revive,
        dry_run=dry_run,
        peek=peek,
        error=error,
        turn=turn and turn.script_argument(),
        request_key=request_key,
        **target.script_arguments(),
    )
    if older := reply.get("older"):
        raise Unavailable(
            "This request uses something that workers of an earlier release would misread, so "
            f"nothing was started. Upgrade or stop {', '.join(older)}, and ask again."
        )
    return Started(**reply)


def steer(
    store: Store,
    run_id: str,
    verb: SteeringVerb,
    *,
    by: str,
    name: str,
    reason: PauseReason | None = None,
    target: Target | None = None,
    assume: str | None = None,
    op: str | None = None,
    plan_hash: str | None = None,
) -> Steered:
    """`pause` needs `reason`, and `resume` needs `target`."""
    details = {"reason": reason, "assume": assume, "op": op, "plan_hash": plan_hash}
    details |= target.script_arguments() if target else {}
    return Steered(**store.call("steer", run=run_id, verb=verb, by=by, name=name, **details))


def forget(
    store: Store, owners: Ownership, stack: str, addresses: Sequence[str], *, scope: str, by: str
) -> Blocker | None:
    where = {"estate": owners.name, "account": owners.account, "stack": stack, "scope": scope}
    return Blocker.of(store.call("forget", addresses=addresses, by=by, **where))


def expire(store: Store, run_id: str) -> bool:
    """Whether the run is gone now."""
    return store.call("expire", run=run_id)["expired"]

"""What a worker does to a run that it is planning. Each raises `Fenced` if the lease is lost."""

from typing import Any, NamedTuple

from ..leases import Lease
from ..states import PauseReason, RunState
from ..target import Target
from .runs import Blocker


class Hindrance(NamedTuple):
    """Why a run may not go on yet. It may if neither is set."""

    blocker: Blocker | None
    stale: bool  # what the plan read, or the approval rules, may have changed since


def check_line(lease: Lease, target: Target, read_at: float | None = None) -> Hindrance:
    reply = lease.call("check_line", **target.script_arguments(), read_at=read_at)
    return Hindrance(Blocker.of(reply), "stale" in reply)


def begin(
    lease: Lease,
    plan: dict[str, Any] | None,
    *,
    rules_version: str | None = None,
    hold: RunState | None = None,
    expires_in: float | None = None,
    detail: str | None = None,
) -> Hindrance:
    """Give `rules_version` to start the run, or `hold` to store the plan and stop in that state."""
    waiting = {"hold": hold, "expires_in": expires_in, "detail": detail}
    reply = lease.call("begin", plan=plan, rules_version=rules_version, **waiting)
    return Hindrance(Blocker.of(reply), "stale" in reply)


def hold_plan(
    lease: Lease,
    state: RunState,
    text: str,
    *,
    after: float | None = None,
    failures: int = 0,
    error: str | None = None,
    pause_reason: PauseReason | None = None,
) -> None:
    """Planning is tried again `after` that many seconds, or else only when someone wakes it."""
    fields = {"detail": text, "error": error, "pause_reason": pause_reason}
    fields = {name: value for name, value in fields.items() if value is not None}
    due = None if after is None else lease.now + after
    lease.call("hold_plan", state=state, text=text, due=due, failures=failures, fields=fields)

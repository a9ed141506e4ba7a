"""Puts a request in the ledger. A worker finds it there and plans it."""

import secrets
from dataclasses import dataclass

from ..cloud.calls import CallFailed
from ..config.settings import Settings
from ..errors import Conflict, InvalidInput
from ..ledger.keys import FORMAT
from ..ledger.schedules import Turn
from ..ledger.store import Store
from ..workflows.plan import Request, digest
from ..workflows.planning import run_error
from .requests import scope_of, subject_of
from .targeting import Targeting

MAX_KEY_LENGTH = 255


class KeyReused(InvalidInput):
    """An idempotency key came again with a different request."""


@dataclass(frozen=True)
class Caller:
    """Who asks, and through which door. Both go in the history."""

    name: str
    via: str

    def __str__(self) -> str:
        return f"{self.name} via {self.via}"


def new_run_id() -> str:
    return f"r{secrets.token_hex(6)}"


def check_idempotency_key(key: str | None) -> None:
    if key is not None and not 0 < len(key) <= MAX_KEY_LENGTH:
        raise InvalidInput(f"An idempotency key has 1 to {MAX_KEY_LENGTH} characters.")


def start(
    store: Store,
    settings: Settings,
    targeting: Targeting,
    caller: Caller,
    request: Request,
    *,
    dry_run: bool = False,
    idempotency_key: str | None = None,
    confirmed_plan: str | None = None,
    resume_on_same_key: bool = True,
    peek: bool = False,
    turn: Turn | None = None,
) -> str:
    """The run's id. `peek` changes nothing, and gives the run that would be joined, or ""."""
    check_idempotency_key(idempotency_key)
    target, error = targeting.any_account, None
    try:
        target = targeting.target(request.stack.account_id if request.stack else None)
    except CallFailed as failure:
        # Kept as a failed run, so that `resume` carries on once the key is right.
        error = run_error(f"While signing in for {subject_of(request)}: {failure}", refused=False)
    keyed = idempotency_key and not dry_run
    reply = store.call(
        "start",
        id=new_run_id(),
        format=FORMAT,
        scope=scope_of(request, target.cloud),
        fingerprint=digest([request.fingerprint(), target.read_only]),
        request_key=f"{target.cloud}/{digest(idempotency_key)}" if keyed else None,
        revive=resume_on_same_key,
        dry_run=dry_run,
        turn=turn and turn.script_argument(),
        peek=peek,
        error=error,
        by=str(caller),
        label=f"{'plan' if dry_run else request.action} {subject_of(request)}",
        fields={
            "action": request.action,
            "subject": subject_of(request),
            "request": request.stored(),
            "cloud_label": settings.cloud_label,
            "requested_by": caller.name,
            "requested_via": caller.via,
            "confirmed_plan": confirmed_plan or "",
        },
        **target.script_arguments(),
    )
    match reply.get("refusal"):
        case "key_reused":
            raise KeyReused(
                f"That idempotency key started run {reply['id']}, for a different request. "
                "Use a new key."
            )
        case "held":
            verb = "resume" if reply["state"] == "paused" else "approve"
            state = reply["state"].replace("_", " ")
            raise Conflict(
                f"Run {reply['id']} for {subject_of(request)} is {state}, "
                f"and this is a different request. Finish it with `moorage {verb} {reply['id']}`, "
                f"or end it with `moorage cancel {reply['id']}`."
            )
    return reply["id"]

"""Puts a request in the ledger. A worker finds it there and plans it."""

import getpass
import secrets
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Self

from ...digests import digest
from ...errors import Conflict, InvalidInput, Unavailable
from ...ledger import reading
from ...ledger.schedules import Turn
from ...ledger.states import RunState
from ...ledger.store import Store
from ...ledger.target import Target
from ...ledger.transitions import runs
from ...transport.calls import CallFailed
from ...workflows.model.request import Request
from ...workflows.model.results import run_error
from ..rollouts.requests import with_accounts
from .formats import format_for
from .plugin_needs import needs_of
from .targeting import Within

if TYPE_CHECKING:
    from .run_service import RunService

MAX_KEY_LENGTH = 255


class KeyReused(InvalidInput):
    """An idempotency key came again with a different request."""


@dataclass(frozen=True)
class Caller:
    """Who asks, and through which interface. Both go in the history."""

    name: str
    via: str

    @classmethod
    def local(cls, via: str) -> Self:
        """The user who runs this process."""
        with suppress(OSError, KeyError):  # a container may run as a user with no name
            return cls(getpass.getuser(), via)
        return cls("unknown", via)

    def __str__(self) -> str:
        return f"{self.name} via {self.via}"


@dataclass(frozen=True)
class Start:
    """How a request is to be started."""

    account: str | None = None  # a name or an id
    dry_run: bool = False
    idempotency_key: str | None = None
    confirmed_plan: str | None = None


def check_idempotency_key(key: str | None) -> None:
    if key is not None and not 0 < len(key) <= MAX_KEY_LENGTH:
        raise InvalidInput(f"An idempotency key has 1 to {MAX_KEY_LENGTH} characters.")


def new_run_id() -> str:
    """A function of its own, so that the simulation can number its runs."""
    return f"r{secrets.token_hex(6)}"


def start(
    service: "RunService",
    request: Request,
    how: Start,
    *,
    within: Within = None,
    resume_on_same_key: bool = True,
    peek: bool = False,
    turn: Turn | None = None,
) -> str:
    """The run's id. `peek` changes nothing, and gives the run that would be joined, or ""."""
    check_idempotency_key(how.idempotency_key)
    store, targeting, caller = service.store, service.targeting, service.caller
    request = with_accounts(targeting, request, how.account, within)
    target, error = targeting.any_account, None
    try:
        target = targeting.target_of(request, how.account, within)
    except CallFailed as failure:
        text = f"While signing in for {request.subject()}: {failure}"
        if within is not None or len(targeting.accounts()) > 1:
            # A run without an account could be joined or resumed from any of them.
            raise (InvalidInput if failure.permanent else Unavailable)(text) from None
        # Kept as a failed run, so that `resume` carries on once the key is right.
        error = run_error(text, refused=False)
    new_run = runs.NewRun(
        action=request.action,
        subject=request.subject(),
        request=request.stored(),
        region=request.region,
        cloud_label=service.settings.cloud_label,
        requested_by=caller.name,
        requested_via=caller.via,
        confirmed_plan=how.confirmed_plan or "",
        needs=needs_of(request),
    )
    call = partial(
        runs.start,
        store,
        target,
        new_run,
        run_id=new_run_id(),
        scope=request.scope(target.cloud),
        fingerprint=digest([request.fingerprint(), target.read_only]),
        region_stated=request.names_region,
        revive=resume_on_same_key,
        dry_run=how.dry_run,
        turn=turn,
        peek=peek,
        needs_format=format_for(request, target),
        error=error,
        by=str(caller),
        label=f"{'plan' if how.dry_run else request.action} {new_run.subject}",
    )
    key = None if how.dry_run else how.idempotency_key
    reply = call(request_key=key and _request_key(store, target, key))
    if key and reply.refusal == "key_reused":  # perhaps just now, in another account
        reply = call(request_key=_request_key(store, target, key))
    match reply.refusal:
        case "key_reused":
            raise KeyReused(
                f"That idempotency key started run {reply.id}, for a different request. "
                "Use a new key."
            )
        case "held":
            verb = "resume" if reply.state == RunState.PAUSED else "approve"
            state = reply.state.replace("_", " ")
            raise Conflict(
                f"Run {reply.id} for {request.subject()} is {state}, "
                f"and this is a different request. Finish it with `moorage {verb} {reply.id}`, "
                f"or end it with `moorage cancel {reply.id}`."
            )
    return reply.id


def _request_key(store: Store, target: Target, idempotency_key: str) -> str:
    """Each account has its own keys. The first to use one stores it as format 1 did."""
    first = f"{target.cloud}/{digest(idempotency_key)}"
    if not target.account:
        return first
    own = f"{target.cloud}/{digest([target.account, idempotency_key])}"
    is_taken = reading.account_of_request_key(store, first) not in (None, "", target.account)
    return own if is_taken or reading.account_of_request_key(store, own) else first

"""What a rollout's turn does to the ledger, and what people ask of a rollout."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ..keys import FORMAT
from ..leases import Lease
from ..states import RunState
from ..store import Store
from ..target import Target
from .planning import Hindrance
from .runs import Blocker, NewRun

OrderVerb = Literal["skip", "retry"]


@dataclass
class Decisions:
    """All that one turn stores, in one step. An empty value removes its field."""

    fields: dict[str, Any] = field(default_factory=dict)  # of the run
    operations: dict[str, dict[str, Any]] = field(default_factory=dict)  # fields, by number
    starts: list[dict[str, Any]] = field(default_factory=list)
    steers: list[dict[str, str]] = field(default_factory=list)
    events: list[dict[str, str]] = field(default_factory=list)

    def set(self, number: int, **fields: Any) -> None:
        self.operations.setdefault(str(number), {}).update(fields)

    def start(
        self,
        run_id: str,
        target: Target,
        run: NewRun,
        *,
        parent: str,
        scope: str,
        dry_run: bool,
        steered: bool,
    ) -> None:
        """`steered` is whether the rollout's pause and cancel reach it."""
        self.starts.append(
            {
                "id": run_id,
                "format": FORMAT,
                "fields": run._asdict() | {"parent": parent},
                "scope": scope,
                "fingerprint": run_id,  # so that no other request joins it
                "region": run.region,
                "label": f"{'plan' if dry_run else run.action} {run.subject}",
                "by": f"rollout {parent}",
                "dry_run": dry_run,
                "steered": steered,
                **target.script_arguments(),
            }
        )


def advance(
    lease: Lease,
    progress: str,
    decisions: Decisions,
    *,
    state: RunState | None = None,
    text: str = "",
    due: float | None = None,
    rules_version: str | None = None,
) -> Hindrance:
    """`rules_version` starts the rollout. With a hindrance, nothing is stored."""
    how = {"state": state, "text": text, "due": due, "rules_version": rules_version}
    reply = lease.call("advance", progress=progress, **vars(decisions), **how)
    return Hindrance(Blocker.of(reply), "stale" in reply)


def order(store: Store, run_id: str, number: int, verb: OrderVerb, by: str) -> str:
    """The rollout's state, if that forbids it."""
    return _forbidding(store.call("order", run=run_id, op=str(number), verb=verb, by=by))


def override(store: Store, run_id: str, ends_at: float, text: str, by: str, notice: str) -> str:
    """The run's state, if that forbids it."""
    given = {"ends_at": ends_at, "text": text, "by": by, "notice": notice}
    return _forbidding(store.call("override", run=run_id, **given))


def _forbidding(reply: Mapping[str, Any]) -> str:
    return reply.get("state", "")

"""What the ledger says of one run, in the terms of Flower's rows."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...ledger.leases import PLAN, Due
from ...ledger.reading import Standing, StoredRun
from ...ledger.states import OperationState, RunState
from ...service.runs.models import Run, RunSummary
from ...service.runs.next_command import what_next
from ...tasks.rows import Row
from ...workflows.engine import chain_from
from ...workflows.model.rollouts.progress import ROLLOUT

Outcome = tuple[str, str]  # a step's state, and its text

# How a run's `kwargs` begin. Flower's search finds them with `kwargs:row=run`.
RUN_MARK = '{"row": "run"'
_MOST_NAMED = 2
_LONGEST_CAUSE = 1500
_STOPPED_AS: dict[str | None, str] = {
    OperationState.FAILED: "FAILURE",
    OperationState.PAUSED: "PAUSED",
    OperationState.CANCELLED: "CANCELLED",
}


@dataclass(frozen=True)
class Reading:
    id: str
    run: StoredRun | None = None  # None once it has left the ledger
    stopped: bool = True
    operations: Sequence[Standing] = ()  # left out if its steps are too old to be kept
    row: dict[str, Any] | None = None  # None for a plan, and for a run that is too old
    stranded: bool = False

    def latest_steps(self) -> Iterator[tuple[Row, float]]:
        """The step that each operation has come to, and when it last began or ended."""
        if not self.run or self.run.action == ROLLOUT:  # its clusters have runs of their own
            return
        for number, op in enumerate(self.operations):
            at = op.ended_at or op.started_at
            if at and op.phase:
                due = Due(self.id, str(number), op.phase, op.label or "", op.chain or "0")
                yield Row(due, op.phase), float(at)

    def outcome_of(self, step: Row) -> Outcome:
        if not (run := self.run):
            return "EXPIRED", "its run is no longer in the ledger"
        if step.due.op == PLAN:
            return self._of_planning(run)
        number = int(step.due.op)
        op = self.operations[number] if number < len(self.operations) else None
        if not (op and op.state):
            return "SKIPPED", "the run no longer has this operation"
        chains_since = int(op.chain or 0) - int(step.due.chain)
        if (chains_since, step.link) == (0, op.phase):
            return self._of_latest(run, op)
        passed = not chains_since and op.phase in chain_from(step.link)
        if chains_since > 0 or passed or op.state == OperationState.SUCCEEDED:
            return "SUCCESS", "done"
        return "SKIPPED", "the operation is at an earlier step"

    def _of_planning(self, run: StoredRun) -> Outcome:
        if run.state in (RunState.PLANNING, RunState.QUEUED, RunState.AWAITING_APPROVAL):
            return "WAITING", run.detail or f"the run is {run.state.replace('_', ' ')}"
        if run.action == ROLLOUT and not self.stopped:
            return "WAITING", run.detail or "follows its runs"  # a rollout plans until it ends
        if run.planned or run.state == RunState.SUCCEEDED:
            return "SUCCESS", "planned"
        cause = json.loads(run.error or "{}").get("message") or f"the run is {run.state}"
        return _STOPPED_AS.get(run.state, "WAITING"), cause

    def _of_latest(self, run: StoredRun, op: Standing) -> Outcome:
        text = op.detail or ""
        if op.state == OperationState.SUCCEEDED:
            return "SUCCESS", text or "done"
        if state := _STOPPED_AS.get(op.state):
            return state, text
        if not self.stopped:
            return "WAITING" if text or self.stranded else "STARTED", text
        return "CANCELLED" if run.state == RunState.CANCELLED else "PAUSED", text


def run_row(
    stored: StoredRun, run: RunSummary, operations: Sequence[Standing], link: str
) -> dict[str, Any]:
    """`run` is a whole `Run` if it has stopped for a person."""
    facts = {"account": run.account, "region": run.region, "by": run.requested_by, "console": link}
    return {
        "name": f"{run.action} {stored.subject}",
        "state": run.state.upper(),
        "result": "\n".join(filter(None, (_progress(run), *_situation(run, operations)))),
        "args": f"run {run.id}",
        "kwargs": json.dumps({"row": "run"} | {k: v for k, v in facts.items() if v}),
        "received": stored.created_at,
        "started": stored.created_at,
        "timestamp": stored.stopped_at or stored.created_at,
        "runtime": stored.stopped_at and stored.stopped_at - stored.created_at,
    }


def _progress(run: RunSummary) -> str:
    if run.operations_total:
        return f"{run.operations_done} of {run.operations_total} done"
    return "Nothing had to change" if run.state == RunState.SUCCEEDED else ""


def _situation(run: RunSummary, operations: Sequence[Standing]) -> Iterator[str]:
    yield run.detail
    if isinstance(run, Run):
        if run.error and run.error != run.detail:
            yield run.error[:_LONGEST_CAUSE] + "…" * (len(run.error) > _LONGEST_CAUSE)
        yield what_next(run)
    elif run.state == RunState.CANCELLED:
        yield f"`moorage show {run.id}` says what it left behind."
    elif run.state == RunState.RUNNING:
        # One that has failed must not hide behind those that carry on.
        troubled = [op for op in operations if op.state in _STOPPED_AS]
        named = [*troubled, *(op for op in operations if op.state == OperationState.RUNNING)]
        yield from (f"{op.resource}: {op.detail or op.state}" for op in named[:_MOST_NAMED])
        if (more := len(named) - _MOST_NAMED) > 0:
            yield f"and {more} more"

"""Takes one cluster through its legs: `during`, the work, and the removal of `during`."""

import json
from dataclasses import dataclass, field

from ...ledger import reading
from ...ledger.leases import Lease
from ...ledger.reading import StoredRun
from ...ledger.states import ENDED, OperationState, RunState
from ..model.plan import Operation
from ..model.rollouts.consent import Consent
from ..model.rollouts.members import Assignment
from ..model.rollouts.progress import Leg, Outcome, RolloutProgress, Visit
from .children import Children

_ENDS = (RunState.SUCCEEDED, RunState.FAILED, RunState.CANCELLED)
_STATES = {"skipped": OperationState.CANCELLED}
_LEGS = {"before": "`during` could not be applied", "after": "`during` could not be removed"}


@dataclass
class Visits:
    lease: Lease
    children: Children
    progress: RolloutProgress
    # The child of each visit, as the turn found it. One that it starts or steers is left out.
    runs: dict[int, StoredRun] = field(default_factory=dict)
    _operations: dict[int, Operation] = field(default_factory=dict)

    def __post_init__(self) -> None:
        numbers = {visit.run: number for number, visit in self.progress.visits.items()}
        found = reading.runs(self.lease.store, list(numbers))
        self.runs = {numbers[run.id]: run for run in found}

    def operation(self, number: int) -> Operation:
        if number not in self._operations:
            stored = reading.definition_of(self.lease.store, self.lease.run_id, number)
            self._operations[number] = Operation.model_validate_json(stored)
        return self._operations[number]

    def assignment(self, number: int) -> Assignment:
        assignment = self.operation(number).assignment
        assert assignment
        return assignment

    def begin(self, number: int) -> None:
        self.children.decisions.set(
            number, state=OperationState.RUNNING, started_at=self.lease.now, ended_at="", detail=""
        )
        self._log("operation.started", number, f"stage {self.assignment(number).cluster.stage}")
        if self.children.rollout.during:
            self.progress.visits[number] = Visit(leg="before", run=self._start(number, "before"))
        else:
            self._work(number)

    def follow(self, cancelled: bool) -> None:
        """Moves on each visit whose child has ended."""
        for number, run in list(self.runs.items()):
            if run.state not in _ENDS or run.busy:
                continue
            del self.runs[number]
            visit = self.progress.visits[number]
            if cancelled and not (visit.leg == "work" and run.state == RunState.SUCCEEDED):
                visit.outcome = visit.outcome or "cancelled"
            if visit.leg == "before" and run.state == RunState.SUCCEEDED and not visit.outcome:
                self._work(number)
                continue
            self._judge(visit, run)
            self._leave(number, visit)

    def skip(self, number: int, by: str) -> None:
        visit, text = self.progress.visits.get(number), f"skipped by {by}"
        if (visit.outcome if visit else self.progress.outcomes.get(number)) == "succeeded":
            self.progress.unwatched.append(number)
        elif visit:
            visit.outcome, visit.text = "skipped", text
            if visit.leg != "after":
                self.steer(number, "cancel", by, why="its rollout skips it")
        elif self.progress.outcomes.get(number) in (None, "failed"):
            self.end(number, "skipped", text)
        # A cancel has a failed run lift its cordons.
        left = self.progress.unfinished.get(number)
        if left and (not visit or visit.run != left):
            self.children.steer("cancel", left, by, why="its rollout skips it")

    def retry(self, number: int) -> None:
        if self.progress.outcomes.get(number) in ("failed", "skipped"):
            del self.progress.outcomes[number]
            self.children.decisions.set(number, state=OperationState.PENDING, detail="")

    def steer(self, number: int, verb: str, by: str, **details: str) -> None:
        self.children.steer(verb, self.progress.visits[number].run, by, **details)
        run = self.runs.get(number)
        if run and (verb != "cancel" or run.state not in ENDED):
            del self.runs[number]

    def end(self, number: int, outcome: Outcome, text: str, *, quietly: bool = False) -> None:
        progress = self.progress
        progress.visits.pop(number, None)
        progress.outcomes[number] = outcome
        progress.retries = [each for each in progress.retries if each != number]
        if outcome == "succeeded":
            progress.unfinished.pop(number, None)
            # After a retry its stage may have soaked without it, in part or in full.
            stage = self.assignment(number).cluster.stage
            progress.passed = [each for each in progress.passed if each != stage]
            progress.soaked = progress.read_well_at = 0
        state = _STATES.get(outcome, outcome)
        self.children.decisions.set(number, state=state, detail=text)
        if not quietly:
            self.children.decisions.set(number, ended_at=self.lease.now)
            self._log(f"operation.{outcome}", number, text)

    def trouble_of(self, run: StoredRun) -> str:
        """Why a child has stopped."""
        stored = reading.operations(self.lease.store, run.id, run.operations)
        stopped = (OperationState.FAILED, OperationState.PAUSED)
        troubles = [each.detail for each in stored if each.state in stopped]
        said = json.loads(run.error or "{}").get("message") or " ".join(troubles[:3]) or run.detail
        return said or f"run {run.id} is {run.state.replace('_', ' ')}"

    def _judge(self, visit: Visit, run: StoredRun) -> None:
        if run.state == RunState.SUCCEEDED:
            if visit.leg == "work":
                visit.outcome, visit.text = "succeeded", "done"
        elif visit.leg == "after":
            earlier = f"{visit.text} " if visit.outcome == "failed" else ""
            visit.text = f"{earlier}{_LEGS['after']} (run {run.id}): {self.trouble_of(run)}"
            visit.outcome = "failed"
        elif not visit.outcome:
            why = self.trouble_of(run)
            if run.state == RunState.CANCELLED:
                why = f"its run {run.id} was cancelled" + (f": {run.detail}" if run.detail else "")
            visit.outcome = "failed"
            visit.text = f"{_LEGS['before']}: {why}" if visit.leg == "before" else why
        elif visit.outcome == "cancelled":
            visit.text = f"stopped; `moorage show {run.id}` says where"

    def _leave(self, number: int, visit: Visit) -> None:
        assert visit.outcome
        if self.children.rollout.during and visit.leg != "after":
            visit.leg, visit.run = "after", self._start(number, "after")
        else:
            self.end(number, visit.outcome, visit.text)

    def _work(self, number: int) -> None:
        """A retry goes on with the same child, which knows what it has done."""
        progress = self.progress
        earlier = reading.run(self.lease.store, progress.unfinished.get(number, "none"))
        if earlier and earlier.state != RunState.CANCELLED:
            progress.visits[number] = visit = Visit(leg="work", run=earlier.id)
            if earlier.state == RunState.SUCCEEDED:  # only `during` had failed
                self._judge(visit, earlier)
                return self._leave(number, visit)
            return self.steer(number, "resume", f"rollout {self.lease.run_id}")
        run_id = progress.unfinished[number] = self._start(number, "work")
        progress.visits[number] = Visit(leg="work", run=run_id)
        return self.children.decisions.set(number, run=run_id)

    def _start(self, number: int, leg: Leg) -> str:
        progress, assignment = self.progress, self.assignment(number)
        agreed = {"before": assignment.during, "work": assignment.work, "after": None}[leg]
        approver = progress.stage_approvals.get(assignment.cluster.stage) or progress.approved_by
        progress.children += 1
        run_id = self.children.id_of(number, leg, progress.children)
        consent = Consent(operations=agreed, approved_by=approver)
        self.children.start(run_id, assignment.cluster, leg, consent)
        return run_id

    def _log(self, event: str, number: int, text: str) -> None:
        happened = {"type": event, "operation": str(number), "text": text}
        self.children.decisions.events.append(happened)

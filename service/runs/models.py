"""What the Python API returns. `--json` and the HTTP API print these same models."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from ...ledger.states import STOPPED
from ...workflows.model.findings import Finding

STACK_ACTIONS = ("apply", "destroy")

# Callers get plain text, where the ledger has enums of the same values.
RunState = Literal[
    "planning",
    "queued",
    "awaiting_approval",
    "running",
    "paused",
    "failed",
    "succeeded",
    "cancelled",
]
StageState = RunState | Literal["pending", "soaking", "current"]
OperationState = Literal["pending", "running", "paused", "failed", "succeeded", "cancelled"]


class Change(BaseModel):
    """One attribute of one resource. Secret values are masked."""

    attribute: str
    before: Any = None
    after: Any = None
    drift: bool = False  # the cloud changed behind the stack's back


class PlannedOperation(BaseModel):
    resource: str
    stage: str | None = None  # in a rollout, where each operation is one cluster
    action: str  # create, adopt, update, replace, delete, or the name of an action
    kind: str = ""
    detail: str = ""
    changes: list[Change] = []
    takes: list[str] = []  # what a delete takes with it
    losses: list[str] = []  # what else it takes away, as that is now
    destructive: bool = False
    needs: list[int] = []  # positions in `operations`


class Step(BaseModel):
    name: str
    started_at: datetime
    ended_at: datetime | None = None


class Operation(PlannedOperation):
    state: OperationState
    summary: str = ""  # its `detail` in the plan, before any progress
    adopted: bool = False  # found after an unknown answer, or taken over with `adopt: true`
    started_at: datetime | None = None
    ended_at: datetime | None = None
    steps: list[Step] = []
    run: str | None = None  # in a rollout: the cluster's own run, once it has one


class ClusterView(BaseModel):
    """One cluster of a rollout."""

    label: str  # its name, with its account and region if another shares that
    name: str
    id: str
    account: str  # its name, or else its id
    region: str
    version: str  # of its master, when the plan was made
    # `current` had nothing to do. `queued` waits for its window, or for another run.
    state: OperationState | Literal["current", "queued", "awaiting_approval", "skipped"]
    route: str = ""  # what the plan does to it
    detail: str = ""  # what it is doing or waits for, or how it ended
    run: str | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None


class StageView(BaseModel):
    """One row of a rollout's grid."""

    name: str
    state: StageState
    terms: str  # its pace, window and soak, in words
    detail: str = ""  # what it waits for
    approved_by: str | None = None  # if it asked for its own approval
    counts: dict[str, int]  # of its clusters, by state
    clusters: list[ClusterView]


class Plan(BaseModel):
    stack: str | None = None
    rollout: str | None = None
    stages: list[StageView] = []
    action: str
    account: str | None = None
    region: str | None = None
    hash: str
    operations: list[PlannedOperation]
    unpruned: list[str] = []  # removed from the file, and deleted only with `prune`
    notes: list[str] = []
    warnings: list[str] = []  # with the text of each finding that is a warning
    findings: list[Finding] = []


class RunSummary(BaseModel):
    id: str
    action: str
    stack: str | None = None
    cluster: str | None = None  # of an action
    rollout: str | None = None  # its name, if the run is one
    parent: str | None = None  # the run of the rollout that started it
    state: RunState
    detail: str = ""  # what the run as a whole waits for
    waits_until: datetime | None = None  # when the window that it waits for opens
    # person, interrupted, deadline, doubt, crashes, restored, changed, unhealthy, rollout or child
    pause_reason: str | None = None
    settling: bool = False  # stopped, but still watching a write or tidying up
    operations_total: int = 0
    operations_done: int = 0
    cloud: str
    account: str | None = None  # its name, or else its id; None until it is known
    region: str | None = None
    read_only: bool = False  # asked for under MOORAGE_READ_ONLY, so it never writes
    requested_by: str
    requested_via: str
    approved_by: str | None = None
    approve_before: datetime | None = None  # while it awaits approval
    plan_hash: str | None = None
    created_at: datetime
    stopped_at: datetime | None = None

    @property
    def subject(self) -> str:
        return self.stack or self.rollout or self.cluster or ""

    @property
    def stopped(self) -> bool:
        """Whether nothing more will happen until a person acts."""
        return self.state in STOPPED and not self.settling


class Run(RunSummary):
    error: str | None = None  # why it failed or paused, and what to do
    refused: bool = False  # failed while planning, on bad input: nothing was written
    operations: list[Operation] = []
    stages: list[StageView] = []  # of a rollout
    outputs: dict[str, Any] = {}
    unpruned: list[str] = []
    notes: list[str] = []
    warnings: list[str] = []
    findings: list[Finding] = []  # of its plan, or those for which it was refused
    next_steps: list[str] = []  # once it has succeeded: what keeps others from undoing it

    def plan(self) -> Plan:
        operations = [
            op.model_dump(include={*PlannedOperation.model_fields}) | {"detail": op.summary}
            for op in self.operations
        ]
        return Plan.model_validate(
            self.model_dump(
                include={"stack", "rollout", "stages", "action", "account", "region"}
                | {"unpruned", "notes", "warnings", "findings"}
            )
            | {"hash": self.plan_hash or "", "operations": operations}
        )


class Event(BaseModel):
    id: int
    at: datetime
    type: str  # such as run.paused, write.unknown or operation.succeeded
    resource: str | None = None
    text: str = ""
    by: str | None = None  # who, and from where


class OwnedResource(BaseModel):
    resource: str
    kind: str
    id: str | None = None
    ready: bool  # False if it is ours, but was never seen to be usable
    protected: bool
    outputs: dict[str, Any] = {}
    objects: dict[str, str] = {}  # id by object key


class OwnedStack(BaseModel):
    stack: str
    account: str  # its id
    region: str
    resources: list[OwnedResource]
    outputs: dict[str, Any] = {}

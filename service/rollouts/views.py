"""A rollout as a grid of stages by clusters, with what each waits for."""

from collections import Counter
from typing import cast

from ...ledger import reading
from ...ledger.leases import StoredOperation
from ...ledger.reading import StoredRun
from ...ledger.states import ENDED, STOPPED, OperationState, RunState
from ...ledger.store import Store
from ...workflows.model import plan
from ...workflows.model.rollouts.members import Member, RolloutSummary
from ...workflows.model.rollouts.progress import RolloutProgress, Visit
from ..runs.models import ClusterView, Operation, StageState, StageView

_LEGS = {"before": "applying `during`: ", "work": "", "after": "removing `during`: "}


def progress_of(store: Store, run_id: str) -> RolloutProgress:
    return RolloutProgress.model_validate_json(reading.progress_of(store, run_id))


def stages_of(
    store: Store,
    run: StoredRun,
    summary: RolloutSummary,
    stored: list[StoredOperation],
    operations: list[Operation],
) -> list[StageView]:
    """It also brings `operations` up to date with their children."""
    if len(stored) != sum(each.size for each in summary.stages):
        return []  # a new plan has just replaced this one
    progress, stages = progress_of(store, run.id), []
    children = {each.id: each for each in reading.runs(store, progress.at_work)}
    present = next((each.name for each in summary.stages if each.name not in progress.passed), "")
    for place, stage in enumerate(summary.stages):
        cells = []
        for number in summary.numbers_of(place):
            operation, visit = operations[number], progress.visits.get(number)
            planned = plan.Operation.model_validate_json(stored[number].definition)
            assert planned.assignment
            state = "skipped" if progress.outcomes.get(number) == "skipped" else operation.state
            if visit and visit.run in children:
                state, operation.detail = _of_child(store, visit, children[visit.run])
                operation.state = (
                    "paused" if state in ("paused", "awaiting_approval") else "running"
                )
            elif state == "cancelled" and not operation.started_at:
                operation.detail = "never began"
            elif state == "pending" and present and not run.dry_run:
                behind = "its turn" if stage.name == present else f"stage {present}"
                operation.detail = f"waits for {behind}"
            shown = operation.model_dump(include={"run", "detail", "started_at", "ended_at"})
            shown |= {"state": state, "route": operation.summary}
            cells.append(_cell(planned.assignment.cluster, **shown))
        cells += (_cell(each, state="current", detail="nothing to do") for each in stage.current)
        state = _stage_state(run, progress, stage.name, present, cells) if stage.size else "current"
        is_present = stage.name == present and run.state not in ENDED
        stages.append(
            StageView(
                name=stage.name,
                state=state,
                terms=stage.terms,
                detail=run.detail.removeprefix(f"stage {present}").lstrip(": ") * is_present,
                approved_by=progress.stage_approvals.get(stage.name),
                counts=dict(Counter(each.state for each in cells)),
                clusters=cells,
            )
        )
    return stages


def _cell(cluster: Member, **shown: object) -> ClusterView:
    facts = cluster.facts | {"label": cluster.label, "version": cluster.version}
    return ClusterView.model_validate(facts | shown)


def _of_child(store: Store, visit: Visit, child: StoredRun) -> tuple[str, str]:
    """The state and the detail of a cluster that is under way."""
    at_work = (OperationState.RUNNING, OperationState.PAUSED, OperationState.FAILED)
    operations = reading.operations(store, child.id, child.operations)
    doing = next((each.detail for each in operations if each.state in at_work), "")
    waits = child.state in (RunState.QUEUED, RunState.PAUSED, RunState.AWAITING_APPROVAL)
    detail = child.detail or doing or ("" if child.state in STOPPED else child.state)
    return child.state if waits else "running", _LEGS[visit.leg] + detail


def _stage_state(
    run: StoredRun, progress: RolloutProgress, name: str, present: str, cells: list[ClusterView]
) -> StageState:
    if name in progress.passed:
        return "succeeded"
    if run.state == RunState.CANCELLED:
        return "cancelled"
    has_started = progress.children or progress.question or run.waits_until
    if name != present or not has_started or run.state == RunState.PLANNING:
        return "pending"
    done = all(each.state in ("succeeded", "failed", "skipped", "current") for each in cells)
    return "soaking" if done and run.state == RunState.RUNNING else cast(StageState, run.state)

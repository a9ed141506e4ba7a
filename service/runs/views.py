"""Turns what the ledger stores into the models that people and programs read."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from ...errors import InvalidInput
from ...ledger import reading
from ...ledger.leases import StoredOperation
from ...ledger.ownership import Ownership
from ...ledger.reading import StoredRun
from ...ledger.states import STOPPED, RunState
from ...ledger.store import Store
from ...ledger.target import NO_ACCOUNT, Target
from ...sdk.action import RUN_ID
from ...sdk.registry import kind_named
from ...stacks.templates.references import UNKNOWN, contains_unknown, resolve
from ...workflows.model import plan
from ...workflows.model.findings import Finding
from ...workflows.model.progress import Progress
from ...workflows.model.record import Record, StackRecord
from ...workflows.model.rollouts.progress import ROLLOUT
from ...workflows.model.specs import values_of
from ..rollouts.views import stages_of
from .models import STACK_ACTIONS, Event, Operation, OwnedResource, OwnedStack, Run, RunSummary

MOST_FAILURES = 10  # in a rollout's error


def summary_of(run: StoredRun, account: str = "", region: str | None = None) -> RunSummary:
    awaits_approval = run.state == RunState.AWAITING_APPROVAL
    subject = "stack" if run.action in STACK_ACTIONS else "cluster"
    return RunSummary.model_validate(
        vars(run)
        | {
            "rollout" if run.action == ROLLOUT else subject: run.subject,
            "settling": run.busy and run.state in STOPPED and not awaits_approval,
            "operations_total": run.operations,
            "operations_done": run.count_succeeded,
            "cloud": run.cloud_label,
            "account": account or None,
            "region": None if run.action == ROLLOUT or Target.of_lane(run.lane).keyless else region,
            "read_only": Target.of_lane(run.lane).read_only,
            "plan_hash": run.plan_hash or None,
            "approve_before": run.approval_until if awaits_approval else None,
        }
    )


def run_of(store: Store, run: StoredRun, summary: RunSummary) -> Run:
    return run_from(store, run, summary, reading.operations(store, run.id, run.operations))


def run_from(
    store: Store,
    run: StoredRun,
    summary: RunSummary,
    stored: list[StoredOperation],
    whole: bool = True,
) -> Run:
    """With only some of its operations, it leaves out what would need the others."""
    operations = [_operation(each) for each in stored]
    kept = plan.Summary.model_validate_json(reading.plan_summary_of(store, run.id))
    error = json.loads(run.error or "{}")
    findings = [Finding(**each) for each in error.get("findings", ())] or kept.findings
    troubles = [
        f"{op.resource}: {op.detail}" for op in operations if op.state in ("failed", "paused")
    ]
    message, stages = error.get("message"), []
    if kept.rollout:
        stages = stages_of(store, run, kept.rollout, stored, operations)
        failures = [f"{op.resource}: {op.detail}" for op in operations if op.state == "failed"]
        message = "\n".join([*failures[:MOST_FAILURES], *filter(None, [message])])
        troubles = []
    elif whole:
        _say_what_is_awaited(operations, run.state)
    succeeded = whole and run.state == RunState.SUCCEEDED and not run.dry_run
    values = kept.values | {
        each.address: json.loads(each.values) for each in stored if succeeded and each.values
    }
    return Run.model_validate(
        dict(summary)
        | kept.model_dump(include={"unpruned", "notes"})
        | {
            "warnings": [*kept.warnings, *(str(f) for f in findings if f.level == "warning")],
            "findings": findings,
            "stages": stages,
            "error": message or "\n".join(troubles) or None,
            "refused": error.get("refused", False),
            "operations": operations,
            "outputs": _outputs(kept.outputs, values.get) if succeeded else {},
            "next_steps": _filled_in(kept.next_steps, run.id, stored) if succeeded else [],
        }
    )


def learned_by(store: Store, run: StoredRun) -> list[tuple[plan.Operation, dict[str, str]]]:
    """Each operation as it was planned, with what its action found out only by running."""
    return [
        (plan.Operation.model_validate_json(each.definition), json.loads(each.learned))
        for each in reading.operations(store, run.id, run.operations)
    ]


def events_of(store: Store, run_id: str, after: int) -> list[Event]:
    events = reading.events(store, run_id, after)
    numbers = {event["operation"] for event in events if "operation" in event}
    labels = reading.operation_labels(store, run_id, sorted(numbers))
    return [
        Event.model_validate(event | {"resource": labels.get(event.get("operation", ""))})
        for event in events
    ]


def stack_of(owners: Ownership, name: str, stored: str) -> OwnedStack:
    stack = StackRecord.model_validate_json(stored)
    holdings = owners.holdings(name)
    records = {a: record for a, held in holdings.items() if (record := Record.parse(held.record))}

    def shown_values(address: str) -> Mapping[str, Any] | None:
        if not (record := records.get(address)):
            return None
        try:
            return kind_named(record.kind).shown(values_of(record))
        except InvalidInput:  # without its plug-in, nobody knows which attributes may be shown
            return record.outputs

    return OwnedStack(
        stack=name,
        account="" if owners.account == NO_ACCOUNT else owners.account,
        region=stack.region or next((record.region for record in records.values()), ""),
        outputs=_outputs(stack.outputs, shown_values),
        resources=[
            OwnedResource(
                resource=address,
                kind=record.kind,
                id=_id_of(record, holdings[address].objects),
                ready=record.complete and not record.pending,
                protected=record.protect,
                outputs=record.outputs,
                objects=holdings[address].objects,
            )
            for address, record in records.items()
        ],
    )


def _id_of(record: Record, objects: dict[str, str]) -> str | None:
    given = record.outputs.get("id")  # an API may number its objects
    return objects.get(record.place.key) if given in (None, "") else str(given)


def _filled_in(next_steps: list[str], run_id: str, stored: list[StoredOperation]) -> list[str]:
    next_steps = [text.replace(RUN_ID, run_id) for text in next_steps]
    for operation in stored:
        for placeholder, value in json.loads(operation.learned).items():
            next_steps = [text.replace(placeholder, value) for text in next_steps]
    return next_steps


def _operation(stored: StoredOperation) -> Operation:
    times = {"started_at": stored.started_at or None, "ended_at": stored.ended_at or None}
    try:
        planned = plan.Operation.model_validate_json(stored.definition)
        progress = Progress.model_validate_json(stored.progress)
    except ValueError:  # a newer release wrote it, and the run must still be shown and ended
        return Operation.model_validate(stored._asdict() | times | {"action": "unreadable"})
    losses = {(loss.verb, loss.key): loss.text for loss in planned.losses or ()}
    shown = {planned.resource, *planned.takes}
    steps = [
        {"name": progress.name_of(step_id), "started_at": began, "ended_at": end}
        for step_id, began, end in progress.done
    ]
    if progress.step:
        steps.append({"name": progress.name_of(progress.step), "started_at": progress.step_began})
    return Operation.model_validate(
        planned.model_dump(include={"resource", "action", "kind", "summary", "takes", "needs"})
        | {
            "changes": [difference.model_dump() for difference in planned.differences],
            "losses": [text for text in losses.values() if text not in shown],
            "destructive": bool(planned.risk),
            "state": stored.state,
            "stage": planned.assignment and planned.assignment.cluster.stage,
            "run": stored.run or None,
            "detail": stored.detail or planned.summary,
            "adopted": progress.adopted,
            **times,
            "steps": steps,
        }
    )


def _say_what_is_awaited(operations: list[Operation], run_state: str) -> None:
    has_begun = run_state in (RunState.RUNNING, RunState.FAILED, RunState.PAUSED)
    for operation in operations:
        if operation.state == "running" and run_state == RunState.PAUSED:
            operation.state = "paused"
        elif operation.state == "pending" and has_begun:
            awaited = [
                operations[n].resource
                for n in operation.needs
                if operations[n].state != "succeeded"
            ]
            more = f" and {len(awaited) - 3} more" if len(awaited) > 3 else ""
            operation.detail = f"waits for {', '.join(awaited[:3])}{more}" if awaited else ""


def _outputs(
    templates: Mapping[str, Any], values: Callable[[str], Mapping[str, Any] | None]
) -> dict[str, Any]:
    """An output whose resource is gone, or lacks the path, is null."""

    def value(template: Any) -> Any:
        try:
            resolved = resolve(template, lambda address: values(address) or UNKNOWN)
        except InvalidInput:
            return None
        return None if contains_unknown(resolved) else resolved

    return {name: value(template) for name, template in templates.items()}

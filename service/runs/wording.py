"""A run in a few lines of plain text, for chat."""

import json
from collections.abc import Iterable, Iterator

from ..rollouts.wording import stage_lines
from .models import Change, Operation, Plan, Run, RunSummary

_MOST_OPERATIONS = 15
_MOST_CHANGES = 4
_MOST_CAUTIONS = 5
_LONGEST_VALUE = 60
_URGENCY = ("failed", "paused", "running", "pending", "cancelled", "succeeded")


def headline(run: RunSummary) -> str:
    done = f", {run.operations_done} of {run.operations_total} done"
    counted = run.operations_total and run.state != "awaiting_approval"
    subject = " ".join(run.subject.split())
    place = f" in {place_of(run)}" if place_of(run) else ""
    return (
        f"{run.action} {subject}: {run.state.replace('_', ' ')}{done if counted else ''} "
        f"(run {run.id}, for {run.requested_by}){place}"
    )


def place_of(run: RunSummary | Plan) -> str:
    """Such as `account dev, region us-south`, with as much as is known."""
    parts = {"account": run.account, "region": run.region}
    return ", ".join(f"{what} {name}" for what, name in parts.items() if name)


def in_place(run: RunSummary | Plan) -> str:
    """The sentence before a question. A rollout is in no one place."""
    return f"In {place_of(run)}. " if place_of(run) else ""


def report(run: Run) -> list[str]:
    """What matters most comes first, since a long report is cut short."""
    lines = [text for text in dict.fromkeys((run.error, run.detail)) if text]
    if run.approve_before:
        lines.append(
            f"Plan {run.plan_hash} needs approval by {run.approve_before:%Y-%m-%d %H:%M} UTC."
        )
    elif run.approved_by:
        lines.append(f"Approved by {run.approved_by}.")
    cautions = [f"Warning: {text}" for text in run.warnings] + not_made(run)
    if run.state == "awaiting_approval":
        lines += _first_of(cautions, run.id)
    if run.state == "succeeded" and not run.operations:
        lines.append("Nothing had to change.")
    if run.stages:
        later = [] if run.state == "awaiting_approval" else _first_of(cautions, run.id)
        return [*lines, *stage_lines(run), *later]
    if (hidden := len(run.operations) - _MOST_OPERATIONS) > 0:
        destructive = sum(each.destructive for each in run.operations)
        lines.append(
            f"{len(run.operations)} operations, {destructive} of them destructive. "
            f"`moorage show {run.id}` has the {hidden} that are left out here."
        )
    urgent = sorted(run.operations, key=lambda op: (_URGENCY.index(op.state), not op.destructive))
    for operation in urgent[:_MOST_OPERATIONS]:
        lines += _operation(operation, run.state == "awaiting_approval", run.error or "")
    if run.state != "awaiting_approval":
        lines += _first_of(cautions, run.id)
    return [*lines, *run.next_steps]


def not_made(run: Run | Plan) -> list[str]:
    return [f"Not checked: {each}" for each in run.findings if each.level == "not_made"]


def _first_of(cautions: list[str], run_id: str) -> list[str]:
    """Few enough to leave room for the plan itself."""
    if (more := len(cautions) - _MOST_CAUTIONS) <= 0:
        return cautions
    return [*cautions[:_MOST_CAUTIONS], f"`moorage show {run_id}` has {more} more like these."]


def _operation(operation: Operation, as_plan: bool, said: str) -> list[str]:
    state = "" if as_plan else f"{operation.state:<10}"
    detail = f": {operation.detail}" if operation.detail not in said else ""
    lines = [f"{state}{operation.action} {operation.resource}{detail}"]
    if as_plan and operation.takes:
        lines.append(f"  takes with it: {', '.join(operation.takes)}")
    if as_plan and operation.losses:
        lines.append(f"  loses: {'; '.join(operation.losses)}")
    if as_plan and operation.action != "create":
        changes = [*by_field(operation.changes)]
        lines += [
            f"  {change.attribute}: {_short(change.before)} → {_short(change.after)}"
            for change in changes[:_MOST_CHANGES]
        ]
        if (more := len(changes) - _MOST_CHANGES) > 0:
            lines.append(f"  and {more} more")
    return lines


def by_field(changes: Iterable[Change]) -> Iterator[Change]:
    """In place of a map that is too long to compare by eye, its fields that differ."""
    for change in changes:
        before, after, fields = change.before, change.after, []
        if isinstance(before, dict) and isinstance(after, dict) and _short(after).endswith("…"):
            fields = [
                Change(
                    attribute=f"{change.attribute}.{name}",
                    before=before.get(name),
                    after=after.get(name),
                    drift=change.drift,
                )
                for name in after | before
                if before.get(name) != after.get(name)
            ]
        yield from by_field(fields) if fields else [change]


def _short(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"

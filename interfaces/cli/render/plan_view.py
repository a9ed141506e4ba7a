"""A plan as a diff, or as a Mermaid graph."""

import re
from collections import Counter
from collections.abc import Iterator

from rich.text import Text

from ....service.runs.models import Change, Plan, PlannedOperation, Run
from ....service.runs.wording import by_field, not_made, place_of
from ....stacks.templates.references import UNKNOWN
from .rollout_view import current_clusters, stage_heading
from .text import count, line, value

_MARKS = {
    "create": ("+", "green"),
    "adopt": ("=", "cyan"),
    "update": ("~", "yellow"),
    "replace": ("-/+", "red"),
    "delete": ("-", "red"),
}


def mark(action: str) -> tuple[str, str]:
    """The sign of an action, and its style."""
    return _MARKS.get(action, _MARKS["update"])


def plan_lines(plan: Plan, *, brief: bool = False) -> Text:
    """`brief` leaves out the attributes of what is new."""
    return Text("\n").join(_lines(plan, brief))


def _lines(plan: Plan, brief: bool) -> Iterator[Text]:
    subject = f"{plan.action} of stack {plan.stack}" if plan.stack else plan.action
    subject = f"rollout {plan.rollout}" if plan.rollout else subject
    place = f" In {place_of(plan)}." if place_of(plan) else ""
    if plan.operations:
        yield line((f"Plan for {subject}", "bold"))
        if place:
            yield line(place.lstrip())
        yield line()
        for operation in () if plan.stages else plan.operations:
            yield from _operation(operation, brief)
    for stage in plan.stages:
        yield stage_heading(stage)
        for operation in (each for each in plan.operations if each.stage == stage.name):
            yield from _operation(operation, brief)
        yield from current_clusters(stage)
    if plan.operations:
        yield line()
    for resource in plan.unpruned:
        yield line(
            ("Kept: ", "yellow"), f"{resource} is no longer in the file. --prune deletes it."
        )
    for note in plan.notes:
        yield line(("Note: ", "cyan"), note)
    yield from cautions(plan)
    if plan.operations:
        yield line((_totals(plan), "bold"))
    else:
        yield line((f"Nothing to do for {subject}.", "bold"), place)


def cautions(plan: Plan | Run) -> Iterator[Text]:
    for warning in plan.warnings:
        yield line(("Warning: ", "yellow"), warning)
    for text in not_made(plan):
        yield line((text, "dim"))


def _operation(operation: PlannedOperation, brief: bool) -> Iterator[Text]:
    sign, style = mark(operation.action)
    yield line(
        (f"{sign:>3} {operation.action} ", style),
        (operation.resource, "bold"),
        (f"  {operation.kind}" if operation.kind else "", "dim"),
        ("  DESTRUCTIVE" if operation.destructive else "", "bold red"),
    )
    if operation.detail:
        yield line((f"      {operation.detail}", "dim"))
    if not (brief and operation.action == "create"):
        yield from map(_change, by_field(operation.changes))
    for taken in operation.takes:
        yield line((f"      - takes with it: {taken}", "red"))
    for loss in operation.losses:
        yield line((f"      - loses: {loss}", "red"))


def _change(change: Change) -> Text:
    before, after = _shown(change.before), _shown(change.after)
    if change.before is None:
        text = (f"+ {change.attribute}: {after}", "green")
    elif change.after is None:
        text = (f"- {change.attribute}: {before}", "red")
    else:
        text = (f"~ {change.attribute}: {before} -> {after}", "yellow")
    drift = "  (drift: changed outside this stack)" if change.drift else ""
    return line("      ", text, (drift, "magenta"))


def _shown(data: object) -> str:
    return UNKNOWN.value if data == UNKNOWN.value else value(data)


def _totals(plan: Plan) -> str:
    actions = Counter(operation.action for operation in plan.operations)
    kinds = ", ".join(f"{actions[action]:,} to {action}" for action in _MARKS if actions[action])
    return count(len(plan.operations), "cluster" if plan.rollout else "operation") + (
        f": {kinds}." if kinds else "."
    )


def mermaid(plan: Plan) -> str:
    """An arrow runs from each operation to those that wait for it."""
    lines = ["flowchart LR"]
    for number, operation in enumerate(plan.operations):
        # Mermaid reads quotes, HTML and Markdown inside a label.
        label = re.sub(
            r"[^\w .:/\[\]-]",
            lambda c: f"#{ord(c[0])};",
            f"{operation.action} {operation.resource}",
        )
        lines.append(f'  op{number}["{label}"]{":::destructive" if operation.destructive else ""}')
        lines += [f"  op{needed} --> op{number}" for needed in operation.needs]
    for place, stage in enumerate(each for each in plan.stages if each.state != "current"):
        inside = (f"    op{n}" for n, op in enumerate(plan.operations) if op.stage == stage.name)
        lines += [f'  subgraph stage{place}["{stage.name}"]', *inside, "  end"]
        lines += [f"  stage{place - 1} --> stage{place}"] * bool(place)
    if any(operation.destructive for operation in plan.operations):
        lines.append("  classDef destructive stroke:#d00,stroke-width:3px")
    return "\n".join(lines)

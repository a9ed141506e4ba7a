"""A rollout in a few lines for chat, and as a report for a change ticket."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from ..runs.models import ClusterView, Event, Run, StageView

_MOST_CLUSTERS = 12
_URGENCY = ("failed", "paused", "awaiting_approval", "running", "queued")
_ON_THE_RECORD = {
    "run.approved": "approved",
    "run.paused": "paused",
    "run.failed": "stopped",
    "run.cancelled": "cancelled",
    "run.overridden": "overridden",
    "run.succeeded": "succeeded",
    "operation.skip": "skipped",
    "operation.retry": "retried",
    "operation.failed": "failed",
    "rollout.unhealthy": "bad reading",
    "rollout.stage_passed": "passed",
}


def tally(stage: StageView) -> str:
    """Such as `3 succeeded, 1 running`."""
    counts = (f"{count} {state.replace('_', ' ')}" for state, count in stage.counts.items())
    return ", ".join(counts) or "no clusters"


def stage_lines(run: Run) -> list[str]:
    """Every stage, and under it the clusters that most need looking at."""
    as_plan = run.state == "awaiting_approval" and not any(op.started_at for op in run.operations)
    wanted = (*_URGENCY, "pending") if as_plan else _URGENCY
    cells = [each for stage in run.stages for each in stage.clusters if each.state in wanted]
    shown = {c.id for c in sorted(cells, key=lambda c: wanted.index(c.state))[:_MOST_CLUSTERS]}
    lines = list(run.notes) if run.state == "awaiting_approval" else []
    for stage in run.stages:
        terms = f" ({stage.terms})" if run.state == "awaiting_approval" else ""
        lines.append(f"Stage {stage.name}{terms}: {stage.state.replace('_', ' ')}; {tally(stage)}")
        for each in (each for each in stage.clusters if each.id in shown):
            asks = as_plan or each.state == "awaiting_approval"
            detail = "" if each.detail in (run.error or "") else f": {each.detail}"
            lines.append(
                f"  {each.label}" + (f": {each.route}" if asks else f" {each.state}{detail}")
            )
    if (more := len(cells) - len(shown)) > 0:
        lines.append(f"`moorage show {run.id}` has {more} more.")
    return lines


def change_report(run: Run, history: Sequence[Event]) -> str:
    """In Markdown. Times are in UTC."""
    facts = [
        f"Result: {run.state.replace('_', ' ')}, {run.operations_done} of "
        f"{run.operations_total} clusters changed",
        f"Run {run.id}, plan {run.plan_hash}, on {run.cloud}",
        f"Asked for by {run.requested_by} via {run.requested_via} at {_time(run.created_at)} UTC",
        *([f"Stopped at {_time(run.stopped_at)} UTC"] if run.stopped_at else []),
        *run.notes,
        *(f"Warning: {each}" for each in run.warnings),
    ]
    lines = [f"# Rollout {_text(run.rollout)}", "", *(f"- {_text(each)}" for each in facts)]
    heads = ("Cluster", "Account", "Region", "Was on", "Change", "Result", "Began", "Ended", "Run")
    for stage in run.stages:
        approval = f"; approved by {stage.approved_by}" if stage.approved_by else ""
        lines += ["", f"## Stage {_text(stage.name)}", "", _text(f"{stage.terms}{approval}."), ""]
        rows = (
            (
                *(each.name, each.account, each.region, each.version, each.route),
                _result(each),
                *(_time(each.started_at), _time(each.ended_at), each.run),
            )
            for each in stage.clusters
        )
        lines += _table(heads, rows)
    events = (
        (_time(each.at), _happening(each), each.resource, each.text, each.by)
        for each in history
        if _happening(each) is not None
    )
    lines += ["", "## Record", "", *_table(("When", "What", "Cluster", "Detail", "By"), events)]
    return "\n".join(lines)


def _result(cluster: ClusterView) -> str:
    if cluster.state == "skipped":
        return cluster.detail  # which says by whom
    return cluster.state + ("" if cluster.state == "succeeded" else f": {cluster.detail}")


def _happening(event: Event) -> str | None:
    return "resumed" if event.text == "resumed" else _ON_THE_RECORD.get(event.type)


def _table(heads: Sequence[str], rows: Iterable[Sequence[str | None]]) -> list[str]:
    cells = [heads, ["---"] * len(heads), *([*map(_text, row)] for row in rows)]
    return [f"| {' | '.join(row)} |" for row in cells]


def _text(text: str | None) -> str:
    """So that it stays text in Markdown."""
    return re.sub(r"[\\`*\[\]<>|]", r"\\\g<0>", " ".join((text or "").split()))


def _time(moment: datetime | None) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M}" if moment else ""

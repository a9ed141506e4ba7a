"""A run as it stands: its operations, its history, how it ended and what to type next."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from rich.console import RenderableType

from ....service.access.accounts import is_account_id
from ....service.runs.models import Event, Run, RunSummary
from ....service.runs.next_command import what_next
from ....service.runs.stranding import why_stranded
from ....service.runs.wording import place_of
from . import output
from .plan_view import cautions
from .rollout_view import grid
from .text import count, elapsed, line, moment, state, table, value


def short_place(account: str | None, region: str | None) -> str:
    """For a table, which has no room for a whole id."""
    if account and is_account_id(account):
        account = f"{account[:8]}…"
    return " ".join(filter(None, (account, region)))


def runs_table(runs: Sequence[RunSummary]) -> RenderableType:
    rows = (
        (
            run.id,
            f"{run.action} {run.subject}",
            ("stranded", "red") if why_stranded(run) else state(run.state),
            f"{run.operations_done}/{run.operations_total}",
            short_place(run.account, run.region),
            moment(run.created_at)[:-3],
            run.requested_by,
        )
        for run in runs
    )
    return table(("Run", "Request", "State", "Done", "Where", "Started", "By"), rows)


def say_run(run: Run, history: Sequence[Event]) -> None:
    """Leaves the present trouble to `say_outcome`, which follows it."""
    now = run.stopped_at or datetime.now(UTC)
    approval = f", approved by {run.approved_by}" if run.approved_by else ""
    where = ", ".join(filter(None, (run.cloud, place_of(run))))
    output.say(
        line((f"Run {run.id}: {run.action} {run.subject}", "bold"), f", {where}"),
        f"Asked for by {run.requested_by} via {run.requested_via} at {moment(run.created_at)}"
        + approval,
    )
    if run.parent:
        output.say(f"It is part of rollout {run.parent}.")
    if run.stages:
        output.say("", *grid(run, now), *([""] * bool(run.notes)), *run.notes)
    elif run.operations:
        operations = (
            (
                op.resource,
                op.action,
                state(op.state),
                elapsed(op.started_at, op.ended_at or now),
                _unless_said_below(run, op.resource, op.detail),
            )
            for op in run.operations
        )
        output.say("", table(("Resource", "Action", "State", "Time", "Detail"), operations))
    if found := list(cautions(run)):
        output.say("", *found)
    events = ((moment(event.at), event.type, _what_happened(run, event)) for event in history)
    output.say("", table(("When", "Event", "Detail"), events), "")


def _unless_said_below(run: Run, resource: str | None, text: str) -> str:
    below = run.error if run.state in ("failed", "paused") else why_stranded(run)
    said = f"{resource}: {text}" if resource else text
    return "see below" if text and f"\n{said}\n" in f"\n{below or ''}\n" else text


def _what_happened(run: Run, event: Event) -> str:
    text = _unless_said_below(run, event.resource, event.text)
    what = ": ".join(filter(None, (event.resource, text)))
    return f"{what} (by {event.by})".lstrip() if event.by else what


def report(run: Run) -> None:
    """The run as the command's result, and how it stands."""
    output.result(run)
    say_outcome(run)


def say_outcome(run: Run) -> None:
    """Trouble goes to standard error, and ends with the next command."""
    if run.state == "succeeded":
        took = elapsed(run.created_at, run.stopped_at or run.created_at)
        done = count(run.operations_done, "cluster" if run.rollout else "operation")
        output.say(line((f"Run {run.id} succeeded", "bold green"), f": {done} in {took}."))
        say_outputs(run.outputs)
        if skipped := [op.resource for op in run.operations if op.state == "cancelled"]:
            output.warn(f"These were skipped: {', '.join(skipped)}.")
        if run.rollout and run.operations:
            output.say(f"`moorage show {run.id} --report` prints a report for a change ticket.")
        if run.next_steps:
            output.say(line(("Next steps:", "bold")), *run.next_steps)
    elif run.state == "cancelled":
        _say_what_is_left(run)
    elif run.state == "failed":
        output.error(run.error or "The run failed.")
        output.note(what_next(run))
    elif run.state == "paused":
        if run.error:
            output.warn(run.error)
        if run.pause_reason != "changed":  # whose error says what a resume would agree to
            output.note(what_next(run))
    elif run.state == "awaiting_approval":
        if run.detail:
            output.warn(run.detail)
        output.note(what_next(run))
    elif not why_stranded(run):
        detail = f" ({run.detail})" if run.detail else ""
        output.say(f"Run {run.id} is {run.state}{detail}. `moorage watch {run.id}` follows it.")
    if why := why_stranded(run):
        output.warn(f"Run {run.id} is stranded. {why}")


def say_outputs(outputs: Mapping[str, Any]) -> None:
    if outputs:
        lines = (line(f"  {name} = {value(each)}") for name, each in outputs.items())
        output.say(line(("Outputs:", "bold")), *lines)


def _say_what_is_left(run: Run) -> None:
    why = f": {run.detail.removesuffix('.')}" if run.detail and not why_stranded(run) else ""
    output.say(line((f"Run {run.id} is cancelled", "bold magenta"), f"{why}."))
    begun = [op for op in run.operations if op.started_at]
    if begun:
        rows = ((op.resource, op.action, state(op.state), op.detail) for op in begun)
        output.say(table(("Left behind", "Action", "State", "Detail"), rows))
    if untouched := len(run.operations) - len(begun):
        output.say(f"{count(untouched, 'operation')} never began.")
    if begun and run.stack:
        output.say(f"`moorage stacks {run.stack}` lists what the stack owns now.")

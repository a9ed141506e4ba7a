"""The live table, the timeline, and text that must stay text."""

import io
from datetime import UTC, datetime, timedelta

import pytest
from rich.console import Console

from moorage.interfaces.cli.render import output
from moorage.interfaces.cli.render.plan_view import mermaid, plan_lines
from moorage.interfaces.cli.render.progress import Board, Lines
from moorage.interfaces.cli.render.run_view import runs_table, say_outcome, say_run
from moorage.interfaces.cli.render.timeline import Timeline, critical_path
from moorage.service.runs.models import Change, Event, Operation, Run, Step

START = datetime(2026, 1, 1, tzinfo=UTC)
AWKWARD = "[b]x[/i]:smile:\x1b[2J\x9b\x07\r\u202e"


def at(seconds):
    return START + timedelta(seconds=seconds)


def operation(resource, start=None, end=None, **fields):
    state = "pending" if start is None else "running" if end is None else "succeeded"
    times = {"started_at": start is not None and at(start), "ended_at": end and at(end)}
    usual = {"resource": resource, "action": "create", "state": state}
    return Operation(**usual | {name: time for name, time in times.items() if time} | fields)


def run_of(*operations, **fields):
    usual = {"id": "r1", "action": "apply", "stack": "shop", "state": "running", "cloud": "c"}
    asked = {"requested_by": "ada", "requested_via": "cli", "created_at": START}
    return Run(**usual | asked | fields, operations=operations, operations_total=len(operations))


def drawn(renderable, width=80, encoding="utf-8"):
    file = io.TextIOWrapper(io.BytesIO(), encoding)
    Console(file=file, width=width, height=24).print(renderable)
    file.seek(0)
    return [row.rstrip() for row in file]


def test_a_thousand_operations_fit_the_screen_with_trouble_in_view():
    rows = drawn(
        Board(
            run_of(
                *(operation(f"done{n}", 0, 5) for n in range(500)),
                *(operation(f"busy{n}", 0, detail="2 of 4 workers ready") for n in range(499)),
                operation("broken", 0, 65, state="failed", detail="403 " * 100),
            )
        )
    )
    assert len(rows) < 24
    assert rows[-2].split()[:4] == ["+", "broken", "failed", "1m05s"]
    assert rows[2].endswith("2 of 4 workers ready")
    assert rows[-1] == "and 981 more: 481 running, 500 succeeded"


def test_plain_lines_repeat_nothing_and_leave_out_passing_details(capsys):
    output.begin(as_json=False)
    lines = Lines()
    for detail in ("sent", "passing", "0 of 1 ready", "0 of 1 ready", "0 of 1 ready"):
        lines.update(run_of(operation("edge", 0, detail=detail)))
    assert [row[9:] for row in capsys.readouterr().out.splitlines()] == [
        "run r1 running",
        "edge: create running: sent",
        "edge: create running: 0 of 1 ready",
    ]


def diamond():
    steps = [Step(name="wait for workers", started_at=at(30), ended_at=at(90))]
    return run_of(
        operation("main", 0, 20),
        operation("quick", 20, 30, needs=[0]),
        operation("slow", 20, 90, needs=[0], steps=steps),
        operation("last", 90, 100, needs=[1, 2]),
        operation("never", needs=[3]),
    )


def test_the_critical_path_follows_the_longest_wait():
    assert critical_path(diamond().operations, at(100)) == [0, 2, 3]


def test_the_timeline_draws_bars_to_scale_and_marks_the_critical_path():
    rows = drawn(Timeline(diamond()), encoding="ascii")
    bars = {row[:20].strip(): row[30:] for row in rows[2:7]}
    assert bars == {
        "* main": "#" * 10,
        "quick": " " * 10 + "=" * 5,
        "* slow": " " * 10 + "#" * 35,
        "wait for workers": " " * 15 + "-" * 30,
        "* last": " " * 45 + "#" * 5,
    }
    assert rows[-2:] == ["Critical path: main > slow > last", "Not begun: 1 operation."]


@pytest.mark.parametrize("state", ["succeeded", "failed", "paused", "cancelled", "queued"])
def test_nobodys_text_is_read_as_markup_or_escapes(capsys, monkeypatch, state):
    monkeypatch.setenv("COLUMNS", "160")
    output.begin(as_json=False)
    changes = [Change(attribute=AWKWARD, after=AWKWARD)]
    steps = [Step(name=AWKWARD, started_at=START)]
    texts = dict.fromkeys(("detail", "summary", "kind"), AWKWARD)
    run = run_of(
        operation(AWKWARD, 0, 1, changes=changes, takes=[AWKWARD], steps=steps, **texts),
        state=state,
        outputs={AWKWARD: AWKWARD},
        **dict.fromkeys(("stack", "error", "detail", "requested_by"), AWKWARD),
        **{name: [AWKWARD] for name in ("notes", "warnings", "unpruned", "next_steps")},
    )
    event = Event(id=1, at=START, type="t", resource=AWKWARD, text=AWKWARD, by=AWKWARD)
    for show in (
        lambda: output.say(plan_lines(run.plan())),
        lambda: output.say(runs_table([run])),
        lambda: output.say(Board(run)),
        lambda: output.say(Timeline(run)),
        lambda: Lines().update(run),
        lambda: say_run(run, [event]),
        lambda: say_outcome(run),
    ):
        show()
        shown = "".join(capsys.readouterr())
        assert r"[b]x[/i]:smile:\x1b[2J" in shown
        assert shown.replace("\n", "").isprintable()


def test_a_name_cannot_break_out_of_its_mermaid_label():
    graph = mermaid(run_of(operation('a"] --> <b>\n')).plan())
    assert graph.splitlines()[1:] == ['  op0["create a#34;] --#62; #60;b#62;#10;"]']

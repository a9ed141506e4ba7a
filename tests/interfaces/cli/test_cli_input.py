"""Bad input, and the commands that need no Redis."""

import json
import re
import subprocess
import sys

import jsonschema_rs
import pytest
import yaml

from moorage.interfaces.cli.commands import COMMANDS
from moorage.interfaces.cli.commands.servers.demo_cases import CASES
from moorage.simulator.presets import PRESETS
from moorage.stacks.loader.schema import stack_schema
from support.iks_stacks import classic_pool
from support.world import EXAMPLES


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Name a command"),
        (["aply"], "Did you mean 'apply'"),
        (["apply"], "FILE"),
        (["apply", "stack.json", "--yse"], "--yes"),
        (["apply", "missing.yaml"], "missing.yaml"),
        (["apply", "."], "directory"),
        (["apply", "stack.json", "--var", "size"], "NAME=VALUE"),
        (["apply", "stack.json", "--var", "a=\udcff"], "not UTF-8"),
        (["apply", "stack.json", "--var-file", "missing.yaml"], "missing.yaml"),
        (["apply", "stack.json", "--idempotency-key", ""], "idempotency key"),
        (["plan", "stack.json", "--destroy", "--prune"], "Drop --prune"),
        (["run"], "resize-pool"),
        (["run", "resize"], "Did you mean 'resize-pool'"),
        (["run", "resize-pool", "--cluster", "shop", "--pool", "p"], "--size"),
        (["run", "resize-pool", "--cluster", "shop", "--pool", "p", "--size", "x"], "size"),
        (["run", "update-workers", "--cluster", "shop", "--region", "a/b"], "region"),
        (["runs", "--state", "done"], "succeeded"),
        (["runs", "--limit", "0"], "--limit"),
        (["show", "r0"], "no run 'r0'"),
        (["show", "r0", "--jsonl"], "--jsonl"),
        (["resume", "r0", "--assume", "done"], "OPERATION"),
        (["stacks", "nobody"], "No stack 'nobody'"),
        (["demo", "worker-pool"], "worker-pools"),
        (["simulate", "--fault", "eror"], "error"),
        (["simulate", "--fault", "error,times=x"], "times"),
        (["simulate", "--preset", "x"], "preset"),
        (["simulate", "--time-scale", "nan"], "--time-scale"),
        (["simulate", "--fault-rate", "2"], "from 0 to 1"),
    ],
)
def test_bad_input_gives_one_json_error_that_names_the_cause(shell, pool, arguments, cause):
    refused = shell(*arguments, "--json")
    assert (refused.code, refused.json["exit_code"]) == (2, 2)
    assert cause in refused.json["error"]
    assert cause in refused.err


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_loads_and_explains_itself(shell, name):
    assert shell(name, "--help").out.startswith(f"Usage: moorage {name}")


def test_validate_reports_every_error_with_its_line(shell):
    stack = shell.stack(a=classic_pool(machine_typ="x"), b=classic_pool(size="many"))
    refused = shell("validate", stack)
    assert refused.code == 2
    assert "machine_typ" in refused.err
    assert "whole number" in refused.err
    assert refused.err.count("stack.json:1") >= 2


@pytest.mark.parametrize("arguments", [["--help"], ["validate", EXAMPLES / "worker-pools.yaml"]])
def test_quick_commands_import_nothing_heavy(arguments):
    command = [sys.executable, "-P", "-X", "importtime", "-m", "moorage", *arguments]
    traced = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {row.rpartition("|")[2].strip() for row in traced.splitlines()}
    assert "typer" in imported
    assert not imported & {"celery", "redis", "httpx", "fastapi", "rich.console"}


def test_the_schema_accepts_the_examples_and_refuses_a_typo():
    validator = jsonschema_rs.validator_for(json.loads(json.dumps(stack_schema())))
    for path in EXAMPLES.glob("*.yaml"):
        document = next(yaml.safe_load_all(path.read_text()))
        if "stack" in document:
            validator.validate(json.loads(json.dumps(document)))
    for pool, valid in [
        (classic_pool(size="3"), True),
        (classic_pool(size="many"), False),
        (classic_pool(machine_typ="x"), False),
        (classic_pool(kind="ibm_pool"), False),
    ]:
        assert validator.is_valid({"stack": "s", "resources": {"edge": pool}}) == valid


def test_the_demo_plays_every_preset():
    assert set(CASES) == set(PRESETS)


def test_the_manual_lists_every_command():
    manual = (EXAMPLES.parent / "docs/command-line.md").read_text()
    rows = manual.partition("\n## ")[0].splitlines()
    first_cells = " ".join(row.split("|")[1] for row in rows if row.startswith("| `"))
    assert set(re.findall(r"`([a-z]+)", first_cells)) == set(COMMANDS)

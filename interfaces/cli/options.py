"""The flags that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...errors import InvalidInput
from .render import output

if TYPE_CHECKING:
    from ...stacks.model import Stack
    from ...stacks.rollouts.model import Rollout


def _choose_output(as_json: bool) -> bool:
    output.begin(as_json=as_json)
    return as_json


# Declaring it is enough: `output` then knows.
Json = Annotated[
    bool, typer.Option("--json", callback=_choose_output, help="Print one JSON document.")
]
DebugHttp = Annotated[
    bool, typer.Option("--debug-http", help="Trace each call to the cloud, without credentials.")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
# For a command that never asks: scripts give --yes to every command that changes something.
Unasked = Annotated[bool, typer.Option("--yes", "-y", hidden=True)]
Detach = Annotated[bool, typer.Option("--detach", help="Leave the run going, and do not watch.")]
IdempotencyKey = Annotated[
    str | None,
    typer.Option("--idempotency-key", metavar="KEY", help="The same key gives the same run."),
]
Account = Annotated[
    str | None,
    typer.Option("--account", metavar="NAME", help="An account's name in MOORAGE_CONFIG, or id."),
]
OnlyAccount = Annotated[
    str | None, typer.Option(metavar="NAME", help="Only this account's, by name or id.")
]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id.", show_default=False)]
ClusterName = Annotated[
    str, typer.Argument(metavar="CLUSTER", help="Its name or id.", show_default=False)
]
StackFile = Annotated[
    Path,
    typer.Argument(
        metavar="FILE", help="A stack or a rollout.", show_default=False, readable=False
    ),
]
Variables = Annotated[
    list[str] | None, typer.Option("--var", metavar="NAME=VALUE", help="Set a variable.")
]
VariableFiles = Annotated[
    list[str] | None,
    typer.Option("--var-file", metavar="FILE", help="Set variables from YAML or JSON."),
]
Prune = Annotated[bool, typer.Option("--prune", help="Delete what is no longer in the file.")]
Replace = Annotated[
    list[str] | None,
    typer.Option("--replace", metavar="NAME", help="Destroy and recreate this resource."),
]
BackupFile = Annotated[Path, typer.Argument(metavar="FILE", show_default=False, readable=False)]
Port = Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")]
Host = Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")]


def load_stack(file: Path, pairs: list[str] | None, files: list[str] | None) -> "Stack | Rollout":
    """A later value wins, and any `--var` wins over any `--var-file`."""
    from ...stacks.files import load_file
    from ...stacks.loader.loading import read_var_file

    variables = {}
    for path in files or ():
        variables |= read_var_file(path)
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise InvalidInput(f"--var {pair[:60]!r} is not NAME=VALUE. Write it as --var size=3.")
        variables[name] = value
    return load_file(file, variables)

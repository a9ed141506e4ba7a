import json
import logging
import os
import shlex
import signal
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from .....config.endpoints import checked_region
from .....config.logs import set_up_logging
from .....config.settings import (
    ALIASES,
    CREDENTIALS,
    Settings,
    load_dotenv,
    outside_guard,
    remember_environment,
)
from .....errors import InvalidInput
from ...entry import USERS_ENVIRONMENT
from ...options import DebugHttp
from ...render import output
from ...render.guard_view import say_report

LONGEST_NAME = 200
guard = typer.Typer(add_completion=False, rich_markup_mode=None)


# Options end at the command's first word, so the `--` can be left out.
@guard.command("guard", context_settings={"allow_interspersed_args": False})
def _guard(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", show_default=False)],
    name: Annotated[
        str | None,
        typer.Option(
            "--name",
            metavar="NAME",
            help="Whose receipts these are. Default: folder and workspace.",
        ),
    ] = None,
    json_file: Annotated[
        Path | None, typer.Option("--json", metavar="FILE", help="Write the report here as well.")
    ] = None,
    wait_for_albs: Annotated[
        bool, typer.Option("--wait-for-albs", help="Hold a new private cluster until it has ALBs.")
    ] = False,
    single_region: Annotated[
        bool,
        typer.Option("--single-region", help="For providers before 1.34, and public-and-private."),
    ] = False,
    regions: Annotated[
        list[str] | None,
        typer.Option("--region", metavar="NAME", help="The single region, or one that is new."),
    ] = None,
    endpoints_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The one that a provider block names.")
    ] = None,
    state: Annotated[
        str | None,
        typer.Option(metavar="COMMAND", help="Prints the state, if the command is not Terraform."),
    ] = None,
    debug_http: DebugHttp = False,
) -> NoReturn:
    """Run Terraform, or any command, with once-only writes to IBM Cloud.

    For example: moorage guard -- terraform apply. It exits as the command does.
    """
    from ....guard.process.invocation import Options, guard_command
    from ....guard.process.project import Project

    if os.name != "posix":
        raise InvalidInput("The guard needs Linux or macOS. On Windows, use WSL.")
    if name is not None and not (name.strip() and name.isprintable() and len(name) <= LONGEST_NAME):
        raise InvalidInput(f"--name must be one line of 1 to {LONGEST_NAME} characters.")
    if json_file:
        _write(json_file, None)  # now, and not after an hour's apply
    env = outside_guard(USERS_ENVIRONMENT)
    regions = [checked_region(each, "--region") for each in regions or ()]
    options = Options(name, regions, single_region, wait_for_albs)
    project = Project(command, env, _words(state))
    settings = guards_settings(env, endpoints_file, debug_http)
    code, report = guard_command(settings, project, options, output.note)
    try:
        say_report(report)
        if json_file:
            _write(json_file, report)
    except (InvalidInput, OSError) as error:
        output.error(str(error))
    finally:
        _exit_as(code)


def guards_settings(env: Mapping[str, str], endpoints_file: Path | None, debug: bool) -> Settings:
    """The provider does not read `.env`, so only Moorage's own settings may come from there."""
    with_file = dict(env)
    load_dotenv(env=with_file)
    chosen = {**env, **{n: v for n, v in with_file.items() if n.startswith("MOORAGE_")}}
    remember_environment(chosen)
    if chosen.get("MOORAGE_LOG_LEVEL"):
        set_up_logging(chosen)
    else:  # the terminal is the command's
        logging.getLogger().addHandler(logging.NullHandler())
    # Every call uses its caller's own token.
    chosen |= {alias: "" for setting in CREDENTIALS for alias in ALIASES[setting]}
    if endpoints_file:
        chosen |= dict.fromkeys(ALIASES["endpoints_file"], str(endpoints_file))
    return Settings.from_env(chosen | ({"MOORAGE_DEBUG_HTTP": "1"} if debug else {}))


def _words(command: str | None) -> list[str]:
    try:
        return shlex.split(command or "")
    except ValueError as error:
        raise InvalidInput(f"--state cannot be read as a command: {str(error).lower()}.") from None


def _write(path: Path, report: dict[str, Any] | None) -> None:
    if report is None and (path.name == "--" or path.name == "-"):
        raise InvalidInput(
            "--json needs a file, as the command has the terminal: --json guard.json"
        )
    try:
        path.write_text(json.dumps(report, indent=2) + "\n" if report else "")
    except OSError as error:
        raise InvalidInput(f"Cannot write {path}: {error.strerror}. Change --json.") from None


def _exit_as(code: int) -> NoReturn:
    """A shell ends a script after Ctrl-C only if its command died of the signal."""
    if code < 0:
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code if code >= 0 else 128 - code)

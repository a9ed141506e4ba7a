"""Finds the command, runs it, and turns whatever goes wrong into a message and an exit code."""

import atexit
import gc
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from itertools import takewhile
from keyword import iskeyword
from typing import Annotated, Any, NoReturn

import typer

from ...errors import InvalidInput, MoorageError
from .commands import COMMANDS
from .exits import BAD_INPUT, FAILED, INTERRUPTED
from .lazy_group import LazyGroup, command_from
from .render import output

# Before anything is added to it, for a command that `guard` runs.
USERS_ENVIRONMENT = dict(os.environ)


class _Commands(LazyGroup):
    def summaries(self) -> dict[str, str]:
        return {name: summary for name, (_, summary) in COMMANDS.items()}

    def load(self, name: str) -> Any:
        python_name = f"{name}_" if iskeyword(name) else name
        module = import_module(f".commands.{COMMANDS[name][0]}.{python_name}", __package__)
        return command_from(name, getattr(module, python_name))


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        number = version("moorage")
        output.result({"version": number}, f"moorage {number}")
        raise typer.Exit


_app = typer.Typer(cls=_Commands, add_completion=False, rich_markup_mode=None)


@_app.callback(
    invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]}
)
def _root(
    context: typer.Context,
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = False,
) -> None:
    """Durable provisioning workflows for IBM Cloud and Kubernetes.

    Start with `moorage demo`. `moorage COMMAND --help` explains a command.
    """
    if context.invoked_subcommand is None:
        if as_json:
            context.fail("Name a command.")
        output.say(context.get_help())


def run(arguments: Sequence[str]) -> int:
    """Runs one command line and gives its exit code."""
    # Before parsing can fail. To `guard` it names a file, and the command may have its own.
    output.begin(as_json="--json" in arguments and _in_order(arguments)[0] != "guard")
    try:
        _check_encoding(arguments)
        command = typer.main.get_command(_app)
        code = command.main(_in_order(arguments), prog_name="moorage", standalone_mode=False) or 0
        if code == INTERRUPTED:
            output.error_document("Interrupted.", code)
        return code
    except (KeyboardInterrupt, typer.Abort):
        return _fail("Interrupted.", INTERRUPTED)
    except MoorageError as error:
        return _fail(str(error), BAD_INPUT if isinstance(error, InvalidInput) else FAILED)
    except typer.TyperException as error:
        path = getattr(getattr(error, "ctx", None), "command_path", "moorage")
        return _fail(f"{error.format_message()}\nSee `{path} --help`.", BAD_INPUT)
    except OSError as error:
        return _fail(f"The operating system refused: {error}.", FAILED)
    except Exception as error:
        from ...config.settings import remember_environment
        from ...credentials import redacted

        remember_environment(os.environ)
        output.note(redacted(traceback.format_exc()))
        return _fail(
            f"Moorage did not expect this {type(error).__name__}. Please report it.", FAILED
        )


def main() -> NoReturn:
    _start_quickly()
    output.outlive_readers()
    # A CI job's time-out should leave a run as resumable, and say so, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    codes: list[int] = []
    atexit.register(_end_quickly, codes)  # before the libraries' handlers, so that it runs last
    codes.append(run(sys.argv[1:]))
    sys.exit(codes[0])


def _start_quickly() -> None:
    # Imports make many lasting objects. Collecting less often saves `validate` 17 ms of CPU.
    # A plan is over before its garbage could matter.
    gc.set_threshold(500_000 if sys.argv[1:2] == ["plan"] else 50_000)
    # Pydantic's search for plugins reads every installed package's metadata, for 3 ms of CPU.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # httpx imports its own command line unless that fails, for 25 ms of CPU.
    sys.modules.setdefault("httpx._main", None)  # pyright: ignore[reportArgumentType]


def _end_quickly(codes: list[int]) -> None:
    """Threads and exit handlers have finished, and all that is left is to free every object.

    Skipping that saves `validate` 60 ms of CPU, about a fifth of its time.
    """
    if codes:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(codes[0])


def _in_order(arguments: Sequence[str]) -> list[str]:
    """A flag that most commands share may also come before the command's name."""
    early = list(takewhile(("--json", "--debug-http").__contains__, arguments))
    return [*arguments[len(early) :], *early]


def _check_encoding(arguments: Sequence[str]) -> None:
    for argument in arguments:
        try:
            argument.encode()
        except UnicodeEncodeError:
            raise InvalidInput(f"The argument {argument!a} is not UTF-8. Type it again.") from None


def _fail(message: str, code: int) -> int:
    output.error(message)
    output.error_document(message, code)
    return code

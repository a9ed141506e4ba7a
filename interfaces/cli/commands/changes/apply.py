"""`plan`, `apply` and `destroy`. The service is imported while the worker starts."""

from typing import Annotated

import typer

from .....errors import InvalidInput
from ...connection import connected, read_settings
from ...options import (
    Account,
    DebugHttp,
    Detach,
    IdempotencyKey,
    Json,
    StackFile,
    VariableFiles,
    Variables,
    Yes,
    load_stack,
)

Prune = Annotated[bool, typer.Option("--prune", help="Delete what is no longer in the file.")]
Replace = Annotated[
    list[str] | None,
    typer.Option("--replace", metavar="NAME", help="Destroy and recreate this resource."),
]


def plan(
    file: StackFile,
    variables: Variables = None,
    variable_files: VariableFiles = None,
    account: Account = None,
    prune: Prune = False,
    replace: Replace = None,
    destroy: Annotated[bool, typer.Option("--destroy", help="Plan a destroy instead.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Exit 5 if anything is to do.")] = False,
    graph: Annotated[bool, typer.Option("--graph", help="Print a Mermaid graph.")] = False,
    debug_http: DebugHttp = False,
    _json: Json = False,
) -> int:
    """Read the cloud and show what an apply would do. Never writes."""
    if destroy and (prune or replace):
        raise InvalidInput("A destroy deletes all that the stack owns. Drop --prune and --replace.")
    settings = read_settings(debug_http)
    stack = load_stack(file, variables, variable_files)
    action = "destroy" if destroy else "apply"
    with connected(settings, worker=True) as connection:
        from .....service.runs.requests import stack_request
        from ...requesting import show_plan

        request = stack_request(action, stack, settings.region, prune, replace or ())
        return show_plan(connection, request, account, check=check, graph=graph)


def apply(
    file: StackFile,
    variables: Variables = None,
    variable_files: VariableFiles = None,
    account: Account = None,
    prune: Prune = False,
    replace: Replace = None,
    yes: Yes = False,
    detach: Detach = False,
    key: IdempotencyKey = None,
    debug_http: DebugHttp = False,
    _json: Json = False,
) -> int:
    """Make the cloud match a stack file: plan, ask, run and watch.

    The same request again joins its unfinished run.
    """
    settings = read_settings(debug_http)
    stack = load_stack(file, variables, variable_files)
    with connected(settings, worker=True) as connection:
        from .....service.runs.requests import stack_request
        from ...requesting import carry_out

        request = stack_request("apply", stack, settings.region, prune, replace or ())
        return carry_out(connection, request, account, yes=yes, detach=detach, key=key)


def destroy(
    file: StackFile,
    variables: Variables = None,
    variable_files: VariableFiles = None,
    account: Account = None,
    yes: Yes = False,
    detach: Detach = False,
    key: IdempotencyKey = None,
    debug_http: DebugHttp = False,
    _json: Json = False,
) -> int:
    """Delete all that a stack owns: plan, ask, run and watch."""
    settings = read_settings(debug_http)
    stack = load_stack(file, variables, variable_files)
    with connected(settings, worker=True) as connection:
        from .....service.runs.requests import stack_request
        from ...requesting import carry_out

        request = stack_request("destroy", stack, settings.region)
        return carry_out(connection, request, account, yes=yes, detach=detach, key=key)

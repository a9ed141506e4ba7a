from typing import Annotated

import typer

from .....errors import InvalidInput
from ... import options
from ...connection import connected, read_settings


def plan(
    file: options.StackFile,
    variables: options.Variables = None,
    variable_files: options.VariableFiles = None,
    account: options.Account = None,
    prune: options.Prune = False,
    replace: options.Replace = None,
    destroy: Annotated[bool, typer.Option("--destroy", help="Plan a destroy instead.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Exit 5 if anything is to do.")] = False,
    graph: Annotated[bool, typer.Option("--graph", help="Print a Mermaid graph.")] = False,
    debug_http: options.DebugHttp = False,
    _json: options.Json = False,
) -> int:
    """Read the cloud and show what an apply would do. Never writes."""
    if destroy and (prune or replace):
        raise InvalidInput("A destroy deletes all that the stack owns. Drop --prune and --replace.")
    settings = read_settings(debug_http)
    stack = options.load_stack(file, variables, variable_files)
    action = "destroy" if destroy else "apply"
    from .....stacks.model import Stack

    alone = not (settings.redis_url or settings.config_path or settings.debug_http)
    here = (
        alone and isinstance(stack, Stack) and bool(settings.credentials or not stack.needs_account)
    )
    with connected(settings, worker=stack.needs_account and not here) as connection:
        connection.plans_here = here
        from .....service.runs.requests import stack_request
        from ...plan_and_start import show_plan

        request = stack_request(action, stack, settings.region, prune, replace or ())
        return show_plan(connection, request, account, check=check, graph=graph)

from ... import options
from ...connection import connected, read_settings


def destroy(
    file: options.StackFile,
    variables: options.Variables = None,
    variable_files: options.VariableFiles = None,
    account: options.Account = None,
    yes: options.Yes = False,
    detach: options.Detach = False,
    key: options.IdempotencyKey = None,
    debug_http: options.DebugHttp = False,
    _json: options.Json = False,
) -> int:
    """Delete all that a stack owns: plan, ask, run and watch."""
    settings = read_settings(debug_http)
    stack = options.load_stack(file, variables, variable_files)
    with connected(settings, worker=stack.needs_account) as connection:
        from .....service.runs.requests import stack_request
        from ...plan_and_start import carry_out

        request = stack_request("destroy", stack, settings.region)
        return carry_out(connection, request, account, yes=yes, detach=detach, key=key)

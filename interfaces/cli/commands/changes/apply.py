from ... import options
from ...connection import connected, read_settings


def apply(
    file: options.StackFile,
    variables: options.Variables = None,
    variable_files: options.VariableFiles = None,
    account: options.Account = None,
    prune: options.Prune = False,
    replace: options.Replace = None,
    yes: options.Yes = False,
    detach: options.Detach = False,
    key: options.IdempotencyKey = None,
    debug_http: options.DebugHttp = False,
    _json: options.Json = False,
) -> int:
    """Make the cloud match a stack file, or start a rollout: plan, ask, run and watch.

    The same request again joins its unfinished run.
    """
    settings = read_settings(debug_http)
    stack = options.load_stack(file, variables, variable_files)
    with connected(settings, worker=stack.needs_account) as connection:
        from .....service.runs.requests import stack_request
        from ...plan_and_start import carry_out

        request = stack_request("apply", stack, settings.region, prune, replace or ())
        return carry_out(connection, request, account, yes=yes, detach=detach, key=key)

from ...options import Json, StackFile, VariableFiles, Variables, load_stack
from ...render import output


def validate(
    file: StackFile,
    variables: Variables = None,
    variable_files: VariableFiles = None,
    _json: Json = False,
) -> None:
    """Check a stack or rollout, and report all its errors. Needs no credentials and no Redis."""
    from .....stacks.model import Stack

    stack = load_stack(file, variables, variable_files)
    for warning in stack.warnings:
        output.warn(warning)
    if not isinstance(stack, Stack):
        stages = [stage.name for stage in stack.stages]
        return output.result(
            {"rollout": stack.name, "stages": stages, "warnings": stack.warnings},
            f"{file} is valid: rollout {stack.name}, with stages {', '.join(stages)}.",
        )
    number = len(stack.resources)
    return output.result(
        {"stack": stack.name, "resources": list(stack.resources), "warnings": stack.warnings},
        f"{file} is valid: stack {stack.name}, {number:,} resource{'' if number == 1 else 's'}.",
    )

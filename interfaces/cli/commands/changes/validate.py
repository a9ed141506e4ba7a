from ...options import Json, StackFile, VariableFiles, Variables, load_stack
from ...render import output


def validate(
    file: StackFile,
    variables: Variables = None,
    variable_files: VariableFiles = None,
    _json: Json = False,
) -> None:
    """Check a stack file and report all of its errors. Needs no credentials and no Redis."""
    stack = load_stack(file, variables, variable_files)
    for warning in stack.warnings:
        output.warn(warning)
    number = len(stack.resources)
    output.result(
        {"stack": stack.name, "resources": list(stack.resources), "warnings": stack.warnings},
        f"{file} is valid: stack {stack.name}, {number:,} resource{'' if number == 1 else 's'}.",
    )

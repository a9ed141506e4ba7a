from ...options import Json
from ...render import output


def schema(_json: Json = False) -> None:
    """Print a JSON Schema of stack files, for completion and checks in an editor."""
    from .....stacks.loader.schema import stack_schema

    output.document(stack_schema())

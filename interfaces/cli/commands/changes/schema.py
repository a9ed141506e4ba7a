from typing import Annotated

import typer

from ...options import Json
from ...render import output


def schema(
    rollout: Annotated[bool, typer.Option("--rollout", help="That of rollout files.")] = False,
    _json: Json = False,
) -> None:
    """Print a JSON Schema of stack files, for completion and checks in an editor."""
    from .....stacks.loader.schema import stack_schema
    from .....stacks.rollouts.schema import rollout_schema

    output.document(rollout_schema() if rollout else stack_schema())

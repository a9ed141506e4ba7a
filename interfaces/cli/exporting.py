"""`terraform`."""

from typing import Annotated

import typer

from ...errors import InvalidInput
from ...service.terraform import import_blocks
from . import output
from .connection import connected
from .options import Json


def terraform(
    stack: Annotated[str, typer.Argument(metavar="STACK", help="A stack's name.")],
    account: Annotated[
        str | None, typer.Option(metavar="ID", help="If several accounts have such a stack.")
    ] = None,
    _json: Json = False,
) -> None:
    """Print Terraform's `import` blocks for what a stack owns. Nothing changes."""
    with connected() as connection:
        found = connection.moorage.stacks(stack)
    chosen = [each for each in found if account in (None, each.account)]
    if len(chosen) != 1:
        accounts = ", ".join(each.account for each in found)
        raise InvalidInput(f"Stack {stack} is in account {accounts}. Choose with --account.")
    blocks = import_blocks(chosen[0])
    output.result([{"to": to, "id": id} for to, id in blocks.ids.items()], blocks.text)
    for note in blocks.notes:
        output.note(note)

from typing import Annotated

import typer

from .....errors import InvalidInput
from .....providers.ibm.terraform.exporting import import_blocks
from ...connection import connected
from ...options import Account, Json
from ...render import output


def terraform(
    stack: Annotated[str, typer.Argument(metavar="STACK", help="A stack's name.")],
    account: Account = None,
    _json: Json = False,
) -> None:
    """Print Terraform's `import` blocks for what a stack owns. Nothing changes."""
    with connected() as connection:
        found = connection.service.stacks(stack, account=account)
        accounts = ", ".join(connection.service.targeting.account_name(s.account) for s in found)
    if len(found) > 1:
        raise InvalidInput(f"Stack {stack} is in account {accounts}. Choose with --account.")
    blocks = import_blocks(found[0].resources)
    output.result([{"to": to, "id": id} for to, id in blocks.ids.items()], blocks.text)
    for note in blocks.notes:
        output.note(note)

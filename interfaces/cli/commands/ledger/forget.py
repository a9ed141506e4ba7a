from typing import Annotated

import typer

from ...connection import connected
from ...options import Account, Json, Unasked
from ...render import output
from ...render.text import count, line


def forget(
    stack: Annotated[str, typer.Argument(metavar="STACK", show_default=False)],
    resource: Annotated[
        str | None, typer.Argument(metavar="RESOURCE", help="Only this one.")
    ] = None,
    account: Account = None,
    _yes: Unasked = False,
    _json: Json = False,
) -> None:
    """Give up a stack's ownership of its resources. Nothing in the cloud changes."""
    with connected() as connection:
        forgotten = connection.service.forget(stack, resource, account=account)
    where = f" in account {account}" if account else ""
    output.result(
        {"stack": stack, "forgotten": forgotten},
        f"Stack {stack} no longer owns {count(len(forgotten), 'resource')}{where}:",
        *(line(f"  {address}") for address in forgotten),
        "Nothing was deleted. `adopt: true` takes a resource back.",
    )

from typing import Annotated

import typer

from .....service.runs.models import OwnedStack
from ...connection import connected
from ...options import Account, Json
from ...render import output
from ...render.run_view import say_outputs
from ...render.text import count, line, table


def stacks(
    name: Annotated[
        str | None, typer.Argument(metavar="STACK", help="List this stack's resources.")
    ] = None,
    account: Account = None,
    as_json: Json = False,
) -> None:
    """Show what is owned in this cloud, with each stack's outputs."""
    with connected() as connection:
        found = connection.service.stacks(name, account=account)
        account_name = connection.service.targeting.account_name
    if as_json:
        output.document(found)
    elif not found:
        where = f"account {account}" if account else connection.settings.cloud_label
        output.say(f"No stack owns anything in {where}.")
    else:
        for stack in found:
            _say_stack(stack, account_name(stack.account), with_resources=name is not None)


def _say_stack(stack: OwnedStack, account: str, *, with_resources: bool) -> None:
    from .....workflows.model.ownership_errors import ACTIONS_OWNER

    if stack.stack == ACTIONS_OWNER:
        output.say(
            line(f"Held for unfinished actions, in account {account}:"),
            *(line(f"  {key}") for resource in stack.resources for key in resource.objects),
            "Resume the action's run, or run the action again, to finish with these.",
        )
        return
    owned = count(len(stack.resources), "resource")
    where = f"in {stack.region}, account {account}" if account else "in no account"
    output.say(line((stack.stack, "bold"), f": {owned} {where}"))
    if with_resources:
        rows = (
            (
                each.resource,
                each.kind,
                ("ready" if each.ready else "not ready")
                + (", protected" if each.protected else ""),
                each.id or "",
            )
            for each in stack.resources
        )
        output.say(table(("Resource", "Kind", "State", "Id"), rows))
    say_outputs(stack.outputs)

from typing import Annotated

import typer

from .....errors import InvalidInput
from .....ledger.states import RunState
from .....providers.ibm.terraform.exporting import ImportBlocks, import_blocks
from ...connection import connected
from ...options import Account, Json
from ...render import output


def terraform(
    stack: Annotated[
        str, typer.Argument(metavar="STACK", help="A stack's name; with --state, a run's id.")
    ],
    account: Account = None,
    state: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Terraform's state, or - for standard input. Hands the pool that a run of "
            "replace-pool made to the addresses that hold the old one.",
        ),
    ] = None,
    _json: Json = False,
) -> None:
    """Print Terraform's `import` blocks for what a stack owns. Nothing changes."""
    blocks, text = _of_stack(stack, account) if state is None else _of_new_pool(stack, state)
    output.result([{"to": to, "id": id} for to, id in blocks.ids.items()], text)
    for note in blocks.notes:
        output.note(note)


def _of_stack(stack: str, account: str | None) -> tuple[ImportBlocks, str]:
    with connected() as connection:
        found = connection.service.stacks(stack, account=account)
        accounts = ", ".join(connection.service.targeting.account_name(s.account) for s in found)
    if len(found) > 1:
        raise InvalidInput(f"Stack {stack} is in account {accounts}. Choose with --account.")
    blocks = import_blocks(found[0].resources)
    return blocks, blocks.text


def _of_new_pool(run_id: str, state: str) -> tuple[ImportBlocks, str]:
    from .....providers.ibm.actions.replace_pool import ReplacePool
    from .....providers.ibm.terraform.new_pool import hand_over
    from .....providers.ibm.terraform.reading import read_inventory
    from .....service.runs.views import learned_by
    from .import_ import content_of

    inventory = read_inventory(content_of(state))
    with connected() as connection:
        run = connection.service.stored(run_id)
        made = run.action == ReplacePool.name and run.state == RunState.SUCCEEDED
        done = learned_by(connection.service.store, run) if made and not run.dry_run else []
    if not done or not (place := done[0][0].place):
        raise InvalidInput(
            f"Run {run_id} has replaced no pool. --state takes a run of replace-pool that has "
            "succeeded, which `moorage runs` lists."
        )
    operation, learned = done[0]
    action = ReplacePool.model_validate(operation.attributes)
    return hand_over(action.new_pool(place, operation.destroys, learned), inventory)

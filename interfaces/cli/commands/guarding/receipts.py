from typing import Annotated

import typer

from .....errors import InvalidInput, NotFound
from .....service.guard.receipts import Receipt, open_receipts
from ...connection import connected
from ...options import Json, Unasked
from ...render import output
from ...render.guard_view import receipts_table
from ...render.text import count

receipts = typer.Typer(add_completion=False, rich_markup_mode=None)
Name = Annotated[
    str | None, typer.Option("--name", metavar="NAME", help="Only those of this name or folder.")
]


@receipts.callback(invoke_without_command=True)
def _list(context: typer.Context, name: Name = None, as_json: Json = False) -> None:
    """List what `moorage guard` made, and no Terraform state is known to hold."""
    if context.invoked_subcommand:
        context.obj = name, as_json
        return
    with connected() as connection:
        store, settings = connection.service.store, connection.settings
        shown = [each.shown() for each in open_receipts(store, settings.cloud_id, name)]
    output.result(shown, receipts_table(shown) if shown else "No receipt is open.")


@receipts.command("close")
def _close(
    context: typer.Context,
    objects: Annotated[
        list[str] | None, typer.Argument(metavar="ID...", help="Import ids, or keys.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="All, or all of --name.")] = False,
    name: Name = None,
    _yes: Unasked = False,
    as_json: Json = False,
) -> None:
    """Close receipts, so that their objects are never handed back. Deletes nothing."""
    name = name or context.obj[0]
    output.begin(as_json=as_json or context.obj[1])
    if every == bool(objects):
        raise InvalidInput("Name the receipts to close, or give --all. See `moorage receipts`.")
    with connected() as connection:
        store, settings = connection.service.store, connection.settings
        chosen = _chosen(open_receipts(store, settings.cloud_id, name), objects)
        closed = [each.shown() for each in chosen if each.close(store)]
    output.result(closed, f"Closed {count(len(closed), 'receipt')}. Nothing was deleted.")


def _chosen(among: list[Receipt], objects: list[str] | None) -> list[Receipt]:
    for wanted in objects or ():
        if not any(each.is_called(wanted) for each in among):
            raise NotFound(f"No open receipt is for {wanted[:200]!r}. See `moorage receipts`.")
    return [each for each in among if not objects or any(map(each.is_called, objects))]

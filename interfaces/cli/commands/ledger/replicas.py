from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from .....errors import InvalidInput
from ...connection import connected
from ...options import Json, Yes
from ...prompts import confirm
from ...render import output
from ...render.text import line, moment

if TYPE_CHECKING:
    from .....service.admin.replicas import Replicas


def replicas(
    forget: Annotated[
        bool, typer.Option("--forget", help="Stop counting on the replicas that are not in touch.")
    ] = False,
    wait: Annotated[
        Literal["auto", "always", "never"] | None,
        typer.Option("--wait", help="When a write waits for a replica. auto: once one was seen."),
    ] = None,
    yes: Yes = False,
    _json: Json = False,
) -> None:
    """Show whether Redis has replicas, and whether each write waits for one.

    A primary that has lost its replicas may have been replaced by one of them. So nothing is sent
    to the cloud until one is back, or an administrator gives --forget.
    """
    from .....ledger.transitions.replicas import replication
    from .....service.admin.replicas import describe

    with connected() as connection:
        store = connection.service.store
        if (forget or wait) and connection.settings.read_only:
            raise InvalidInput("Moorage is read-only. Unset MOORAGE_READ_ONLY to change this.")
        if not yes and (wait == "never" or (forget and replication(store).alone)):
            output.say(
                "Writes will be sent with no replica to keep their record. If another server is "
                "or becomes the primary, one may take effect twice."
            )
            confirm("Go on without a replica?")
        if forget or wait:
            replication(store, forget=forget, wait=wait, by=str(connection.service.caller))
        found = describe(store)
    output.result(found, *map(line, _lines(found)))


def _lines(found: "Replicas") -> Iterator[str]:
    yield f"Replicas: {found.detail}"
    if found.primary_changed_at:
        yield f"{moment(found.primary_changed_at)} the primary changed, or restarted"
    if found.set_at:
        yield f"{moment(found.set_at)} {found.set_by} gave --forget or --wait"

"""`clusters`: what there is, and what is out of date."""

from contextlib import suppress
from typing import Annotated

import typer

from .....errors import InvalidInput
from ....processes.embedded import named_keys
from ...connection import Connection, connected, read_settings
from ...options import DebugHttp, Json, OnlyAccount
from ...render import output


def clusters(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="NAME", help="A name or an id, for its pools and workers; or a pattern: dev-*."
        ),
    ] = None,
    account: OnlyAccount = None,
    region: Annotated[str | None, typer.Option(help="Only this region's.")] = None,
    version: Annotated[
        str | None, typer.Option("--version", help="Only masters of this version, such as 1.35.")
    ] = None,
    tags: Annotated[
        list[str] | None, typer.Option("--tag", metavar="TAG", help="Only those with this tag.")
    ] = None,
    outdated: Annotated[
        bool, typer.Option("--outdated", help="Only those with something to update.")
    ] = False,
    with_tags: Annotated[bool, typer.Option("--with-tags", help="Also read their tags.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    debug_http: DebugHttp = False,
    as_json: Json = False,
) -> None:
    """List the clusters of every account and region, or one cluster's pools and workers.

    Changes nothing. An account or a cluster that cannot be read is marked, and the rest are listed.
    """
    if as_csv and as_json:
        raise InvalidInput("Give --csv or --json, not both.")
    with connected(read_settings(debug_http), worker=True) as connection:
        from .....service.inventory.models import Selection
        from .....service.inventory.wording import problem_of
        from ...render import cluster_view

        selection = Selection.checked(
            name=name,
            account=account,
            region=region,
            version=version,
            tags=tags or [],
            outdated=outdated,
            with_tags=with_tags,
        )
        with cluster_view.showing_progress() as show:

            def progress(read: int, total: int) -> None:
                connection.services.check()
                connection.relay_trace()
                show(read, total)

            rows = connection.service.clusters(selection, progress, _starting(connection))
    if as_json:
        output.document(rows)
    elif as_csv:
        cluster_view.write_csv(rows, of_workers=selection.names_one)
    elif not rows:
        output.say("No cluster matches." if selection != Selection() else "There are no clusters.")
    elif selection.names_one:
        for number, row in enumerate(rows):
            output.say(*[""] * bool(number))
            cluster_view.say_cluster(row)
    else:
        cluster_view.say_fleet(rows)
    for row in rows:
        if row.error:
            output.warn(problem_of(row))


def _starting(connection: Connection) -> set[str]:
    """The accounts that the command's own worker will serve, once it is up."""
    from .....transport.calls import CallFailed

    if not connection.services.worker_log:
        return set()
    accounts = {key.account for key in named_keys(connection.settings)}
    if connection.service.targeting.has_own_key:
        with suppress(CallFailed):  # a row will say so
            accounts.add(connection.service.targeting.own_account())
    return accounts

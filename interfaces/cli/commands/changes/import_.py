"""`import`, which Python cannot use as a name."""

import re
import sys
import time
from contextlib import closing
from dataclasses import replace
from typing import Annotated

import typer

from .....errors import InvalidInput
from .....providers.ibm.terraform.importing import Imported, import_terraform
from .....providers.ibm.terraform.reading import MOST_BYTES
from .....stacks.loader.loading import SETTINGS
from ...options import Account, DebugHttp, Json
from ...render import output


def import_(
    file: Annotated[
        str | None,
        typer.Argument(metavar="FILE", help="A state or plan as JSON, or - for standard input."),
    ] = None,
    cluster: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Read this cluster from the cloud. With FILE: where its manifests are.",
        ),
    ] = None,
    stack: Annotated[str | None, typer.Option(metavar="NAME", help="The stack's name.")] = None,
    region: Annotated[
        str | None,
        typer.Option("--region", metavar="REGION", help="Default: where most resources are."),
    ] = None,
    account: Account = None,
    debug_http: DebugHttp = False,
    _json: Json = False,
) -> None:
    """Print a stack from `terraform show -json`, a terraform.tfstate, or a live cluster.

    It writes nothing. What a stack cannot hold is listed on standard error.
    """
    for name, value in (("stack", stack), ("region", region), ("account", account)):
        pattern, expected = SETTINGS[name]
        if value is not None and not re.fullmatch(pattern, value):
            raise InvalidInput(f"--{name} takes {expected}.")
    if cluster and file is None:
        imported = _from_the_cloud(cluster, stack, region, account, debug_http)
    else:
        imported = import_terraform(content_of(file), stack or "imported", region, cluster)
    if account is not None:
        imported = imported.in_account(account)
    output.result(imported.document, imported.text.rstrip("\n"))
    for note in imported.notes:
        output.note(note.replace("\n", "\\n"))


def _from_the_cloud(
    cluster: str, stack: str | None, region: str | None, account: str | None, debug_http: bool
) -> Imported:
    """Needs no Redis, and its client refuses every write."""
    from .....config.endpoints import checked_region
    from .....providers.ibm.terraform.live import import_cluster
    from .....sdk.registry import APIS
    from .....service.access.accounts import settings_for
    from .....service.configuration.loading import load_configuration
    from .....transport.session import Client
    from ...connection import read_settings

    settings = replace(read_settings(debug_http), read_only=True)
    if account is not None:
        settings = settings_for(account, settings, load_configuration(settings.config_path))
    elif not settings.credentials:
        raise InvalidInput(
            "There are no credentials for IBM Cloud. Set IBMCLOUD_API_KEY, or give --account."
        )
    with closing(Client(settings, APIS)) as client:
        cloud = client.session(
            checked_region(region or settings.region), time.monotonic(), region_stated=bool(region)
        )
        return import_cluster(cloud, cluster, stack)


def content_of(file: str | None) -> bytes:
    if (not sys.stdin and file in (None, "-")) or (file is None and sys.stdin.isatty()):
        raise InvalidInput(
            "Give a file or --cluster NAME, or pipe in the output of `terraform show -json`."
        )
    if file is None or file == "-":
        return sys.stdin.buffer.read(MOST_BYTES + 1)
    try:
        with open(file, "rb") as opened:
            return opened.read(MOST_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"Cannot read {file}: {error.strerror}. Check the path.") from None

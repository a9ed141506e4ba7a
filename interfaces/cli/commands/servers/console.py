"""`console`: a sign-in link for a running console, or for one that this command serves."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import typer

from .....config.links import public_url
from ...connection import Connection, connected
from ...options import Json, Port
from ...render import output
from ...render.text import count, moment, table

if TYPE_CHECKING:
    from .....service.runs.run_service import RunService

Open = Annotated[bool, typer.Option("--open/--no-open", help="Open the link in a browser.")]


def console(
    opens: Open = True,
    port: Port = 0,
    logins: Annotated[bool, typer.Option("--logins", help="List who is signed in.")] = False,
    revoke: Annotated[
        str | None, typer.Option(metavar="NAME", help="End this person's logins.")
    ] = None,
    _json: Json = False,
) -> None:
    """Print, and open, a link that signs you in to the console. It works once, for five minutes.

    If no API is running, this command serves the console itself, on --port, until Ctrl-C.
    """
    with connected() as connection:
        service = connection.service
        if revoke is not None:
            _revoke(service, revoke)
        elif logins:
            _list_logins(service)
        elif url := public_url() or _running_console(service):
            offer_link(service, url, opens=opens)
        else:
            if connection.embedded:
                connection.start_worker(keyless=not connection.has_key)
            with own_console(connection, port) as url:
                offer_link(service, url, opens=opens)
                stay_up(connection, "No API is running, so this command serves the console.")


def offer_link(service: "RunService", url: str, *, opens: bool) -> None:
    from .....service.console.logins import LINK_SECONDS, Logins

    name = service.caller.name
    link = f"{url}/console/link#{Logins(service.store).new_link(name)}"
    said = f"This link signs you in as {name}. It works once, for five minutes:\n{link}"
    output.result({"url": link, "name": name, "lasts_seconds": LINK_SECONDS}, said)
    sys.stdout.flush()
    if opens:
        _open(link)


@contextmanager
def own_console(connection: Connection, port: int) -> Iterator[str]:
    """Only links sign in to it, so it needs none of the service's secrets."""
    from dataclasses import replace

    from .....service.configuration.sections import Notifications
    from ....api.app import create_app
    from ....api.server import serving_in_background

    configured = connection.service.configuration
    without = {
        "tokens": (),
        "slack": None,
        "notifications": Notifications(),
        "console": configured.console.model_copy(update={"oidc": None}),
    }
    settings = replace(connection.settings, redis_url=connection.services.url)
    app = create_app(settings, configured.model_copy(update=without), connection.service, own=True)
    with serving_in_background(app, port) as url:
        yield url


def stay_up(connection: Connection, why: str) -> None:
    output.note(f"{why} Ctrl-C stops it.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        while True:
            connection.services.check()
            time.sleep(0.5)


def _running_console(service: "RunService") -> str | None:
    from .....service.console.addresses import announced, is_loopback
    from ....processes.ports import is_listening

    for url in announced(service):
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
        if not is_loopback(url) or is_listening(parts.hostname or "", port):
            return url
    return None


def _open(link: str) -> None:
    import webbrowser

    # With no desktop, Python would start a text browser in this terminal, which runs no script.
    has_desktop = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if has_desktop or sys.platform != "linux":
        webbrowser.open(link)


def _revoke(service: "RunService", name: str) -> None:
    from .....service.console.logins import Logins

    ended = Logins(service.store).revoke(name)
    hint = "" if ended else " `moorage console --logins` lists them."
    output.result({"ended": ended}, f"Ended {count(ended, 'login')} of {name}.{hint}")


def _list_logins(service: "RunService") -> None:
    from .....service.console.logins import Logins

    found = Logins(service.store).all()
    fields = {"name", "way", "address", "issuer", "subject", "since", "until"}
    rows = [(e.name, e.way, e.address, moment(e.until) if e.until else "") for e in found]
    output.result(
        [each.model_dump(mode="json", include=fields) for each in found],
        table(("Name", "By", "From", "Ends"), rows) if rows else "Nobody is signed in.",
    )

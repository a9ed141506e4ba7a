"""Where the running consoles are, so that `moorage console` needs no address."""

import socket
from urllib.parse import urlsplit

from ...ledger.console.logins import Expiring
from ..runs.run_service import RunService, explained

RENEW_SECONDS = 10


@explained
def announce(service: RunService, url: str) -> None:
    """It counts for a few renewals."""
    where = {"url": url, "cloud": service.settings.cloud_id, "machine": socket.gethostname()}
    Expiring(service.store, "consoles").put(f"{where['machine']} {url}", where, 3 * RENEW_SECONDS)


@explained
def announced(service: RunService) -> list[str]:
    """Those for this cloud, the latest first. Another machine's loopback address is left out."""
    found = sorted(Expiring(service.store, "consoles").all().values(), key=lambda e: -e["until"])
    return [
        each["url"]
        for each in found
        if each["cloud"] == service.settings.cloud_id
        if each["machine"] == socket.gethostname() or not is_loopback(each["url"])
    ]


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    return host in ("localhost", "::1") or host.startswith("127.")

"""Hands a ledger over from the first release's workers to this one's.

Those workers take any run of their account, and pass over the fields that they do not know, such
as a window. Nothing can tell a running one to stop. So the two releases never work at once.
"""

import logging
import time
from collections.abc import Callable

from ...errors import Unavailable
from ...ledger.store import Store
from ...ledger.transitions.admin import upgrade

log = logging.getLogger(__name__)

# Longer than the gap between heartbeats, so that a worker which only lost Redis is heard again.
LOOK_SECONDS = 3.0


def wait_for_older_workers(store: Store, sleep: Callable[[float], None] = time.sleep) -> None:
    """Returns once the ledger has this release's format, which keeps older ones from starting."""
    told, none_lived = [], False
    while True:
        try:
            found = upgrade(store, despite_silent=none_lived)
        except Unavailable:
            if not told:
                raise
            none_lived = False
        else:
            if found.upgraded:
                return
            none_lived = not found.older
            if found.older and found.older != told:
                log.warning("%s", still_at_work(found.older))
                told = found.older
        sleep(LOOK_SECONDS)


def still_at_work(older: list[str]) -> str:
    return (
        f"Workers of an earlier release are at work: {', '.join(older)}. "
        "Stop them, and this release's workers take over their runs."
    )

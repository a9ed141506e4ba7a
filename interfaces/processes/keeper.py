"""Stops Redis and its workers when no command is left to: after `--detach`, or a `kill -9`.

Run as `python -m moorage.interfaces.processes.keeper HOME MODULE:IS_ACTIVE`.
"""

import fcntl
import os
import pkgutil
import sys
import time
import traceback
from pathlib import Path

from .home import Home

CHECK_GAP_SECONDS = 0.5
MOST_FAILED_CHECKS = 120
_OWN_LOCK = 0  # standard input


def keep(root: Path, is_active_name: str) -> None:
    home, failures = Home(root), 0

    def is_active(url: str) -> bool:
        nonlocal failures
        try:
            active = pkgutil.resolve_name(is_active_name)(url)
        except Exception:
            # One failed look must not end a detached run, nor a broken one keep Redis for ever.
            traceback.print_exc()
            failures += 1
            return failures < MOST_FAILED_CHECKS
        failures = 0
        return active

    home.workers()  # opens their locks now, in case the home is deleted
    print(time.strftime("%F %T"), "watching", root, flush=True)
    while os.fstat(_OWN_LOCK).st_nlink:
        try:
            with home.gate():
                if home.stop_unwanted(is_active):
                    # Inside the gate, so that the next command starts a keeper of its own.
                    fcntl.flock(_OWN_LOCK, fcntl.LOCK_UN)
                    return
        except OSError:
            traceback.print_exc()
        time.sleep(CHECK_GAP_SECONDS)
    home.stop_all()  # the home has been deleted, so nobody else can find them


if __name__ == "__main__":
    keep(Path(sys.argv[1]), sys.argv[2])

"""Runs a `moorage` command that stops when its supervisor is gone, even by `kill -9`.

Standard input is a pipe that only the supervisor holds open, so the kernel tells us of its end.
"""

import os
import runpy
import signal
import sys
import threading
import time


def _stop_with_supervisor(grace_seconds: float) -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(grace_seconds)
    os._exit(1)


if __name__ == "__main__":
    grace = float(sys.argv.pop(1))
    threading.Thread(target=_stop_with_supervisor, args=[grace], daemon=True).start()
    runpy.run_module("moorage", run_name="__main__")

"""Runs the command with the guard's own terminal, and sees that each signal reaches it once.

Terraform stops gracefully at a first interrupt, and at once, perhaps losing state, at a second.
"""

import queue
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress

PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
WITNESS_SECONDS = 0.25


def run_child(command: Sequence[str], env: Mapping[str, str]) -> int:
    """Its exit code, or minus the signal that ended it. Raises OSError if it cannot start.

    From here on those signals do not stop the guard, which has its books to close.
    """
    events: queue.SimpleQueue[int | None] = queue.SimpleQueue()
    for number in PASSED_ON:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda number, _: events.put(number))
    witness = _new_witness()
    try:
        # Descriptors stay open for the likes of `-var-file=<(…)`.
        child = subprocess.Popen(command, env=env, close_fds=False)

        def tell_of_its_end() -> None:
            child.wait()
            events.put(None)

        threading.Thread(target=tell_of_its_end, daemon=True).start()
        while child.returncode is None:
            # With a timeout, since a signal that lands on another thread does not end the wait.
            with suppress(queue.Empty):
                if number := events.get(timeout=0.1):
                    witness = _pass_on(number, child, witness, events)
        return child.returncode
    finally:
        witness.communicate()


def _pass_on(
    number: int,
    child: subprocess.Popen[bytes],
    witness: subprocess.Popen[bytes],
    events: queue.SimpleQueue[int | None],
) -> subprocess.Popen[bytes]:
    """Gives the witness for the next signal."""
    try:
        witness.wait(WITNESS_SECONDS)
    except subprocess.TimeoutExpired:
        child.send_signal(number)
        return witness
    witness.communicate()
    while not events.empty():  # `timeout` signals the guard, and then its group as well
        events.get()
    return _new_witness()


def _new_witness() -> subprocess.Popen[bytes]:
    """It dies of a signal to the whole group, such as Ctrl-C, which the command has had too."""
    command = ["/bin/sh", "-c", "ulimit -c 0; read _"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)

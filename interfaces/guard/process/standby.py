"""Takes over the ports if the guard alone is killed.

A read that failed would have Terraform taint what it was waiting for, and destroy that at the next
apply. So reads go on until the command ends. Until it is needed, this is only a waiting shell.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import astuple
from pathlib import Path

from ....providers.ibm.guard.routes import route_of
from ....transport.connections import Connections
from ..forwarding import forward, objection_to
from ..messages import REFUSED, Incoming, Reply, Upstream
from .server import Port, serve

_WAIT = 'trap "" INT TERM HUP QUIT; read _ || exec "$@"'
KILLED = "was killed, so this write was not sent. Run the command again."


@contextmanager
def standing_by(ports: Sequence[Port], folder: Path, *, read_only: bool) -> Iterator[None]:
    """Start the command inside, so that it inherits the pipe by which its end is noticed."""
    watched, inherited = os.pipe()
    os.set_inheritable(inherited, True)
    listed = [(astuple(port.upstream), port.listener.fileno(), port.path) for port in ports]
    orders = folder / "standby.json"
    orders.write_text(json.dumps({"ports": listed, "read_only": read_only, "watched": watched}))
    shell = subprocess.Popen(
        ["/bin/sh", "-c", _WAIT, "standby", sys.executable, "-P", "-m", __name__, orders],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        pass_fds=[watched, *(port.listener.fileno() for port in ports)],
    )
    try:
        yield
    finally:
        shell.communicate(b"not needed\n")
        os.close(watched)
        os.close(inherited)


def _take_over(path: Path) -> None:
    orders, transport = json.loads(path.read_text()), Connections()

    def answer(call: Incoming, connected: Callable[[], bool]) -> Reply:
        if refusal := objection_to(call, read_only=orders["read_only"]):
            return refusal
        if not call.is_read and route_of(call.upstream.service, call.method, call.segments or ()):
            return Reply.own(call.upstream, REFUSED, KILLED)
        return forward(call, transport) if connected() else Reply(0)

    ports = [
        Port(Upstream(*upstream), socket.socket(fileno=descriptor), its_path)
        for upstream, descriptor, its_path in orders["ports"]
    ]
    serve(ports, answer)
    with suppress(OSError):
        print("moorage guard was killed. Reads go on; guarded writes do not.", file=sys.stderr)
    os.read(orders["watched"], 1)
    shutil.rmtree(path.parent, ignore_errors=True)


if __name__ == "__main__":
    _take_over(Path(sys.argv[1]))

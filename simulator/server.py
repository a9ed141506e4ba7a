"""The simulator over HTTP/1.1, with its delays, hangs and dropped connections played for real."""

import contextlib
import socket
import socketserver
import sys
import threading
from http.server import BaseHTTPRequestHandler
from typing import Any, Self

from ..errors import Unavailable
from .core import Simulator
from .iam import API_KEY
from .messages import Request, Response

WILDCARD = "0.0.0.0"


class Server:
    """Listens from construction; serves in a thread as a context manager, or in `serve_forever`.

    `url` is the address that clients are told, where it differs from the one listened on.
    """

    def __init__(
        self, simulator: Simulator, host: str = "127.0.0.1", port: int = 0, url: str | None = None
    ) -> None:
        self.simulator = simulator
        try:
            self._listener = _Listener((host, port), simulator)
        except (OSError, OverflowError) as error:
            raise Unavailable(
                f"The simulator cannot listen on {host}:{port}: {error}. "
                "Choose another address, or port 0 for any free port."
            ) from None
        self.port: int = self._listener.server_address[1]
        name = socket.gethostname() if host == WILDCARD else host
        self.url = (url or f"http://{name}:{self.port}").rstrip("/")
        with simulator.world() as world:
            world.base_url = self.url

    def environment(self) -> dict[str, str]:
        return environment(self.simulator)

    def serve_forever(self) -> None:
        try:
            self._listener.serve_forever(poll_interval=0.1)
        finally:
            self._listener.server_close()

    def __enter__(self) -> Self:
        self._thread = threading.Thread(target=self.serve_forever, name="simulator", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown()
        self._thread.join()


def environment(simulator: Simulator) -> dict[str, str]:
    """The variables that point Moorage at a simulator."""
    with simulator.world() as world:
        url, time_scale = world.base_url, world.time_scale
    return {
        "IBMCLOUD_API_KEY": API_KEY,
        "IBMCLOUD_IAM_API_ENDPOINT": url,
        "IBMCLOUD_CS_API_ENDPOINT": f"{url}/global",
        "IBMCLOUD_IS_NG_API_ENDPOINT": f"{url}/v1",
        "IBMCLOUD_GT_API_ENDPOINT": url,
        "IBMCLOUD_RESOURCE_MANAGEMENT_API_ENDPOINT": url,
        "MOORAGE_TIME_SCALE": str(time_scale),
    }


class _Listener(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, address: tuple[str, int], simulator: Simulator) -> None:
        self.simulator = simulator
        self.stopped = threading.Event()
        self.connections: set[socket.socket] = set()
        super().__init__(address, _Connection)

    def process_request(self, request: Any, client_address: Any) -> None:
        self.connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self.connections.discard(request)
        super().close_request(request)

    def server_close(self) -> None:
        """Kept-alive connections would otherwise go on being served by a stopped cloud."""
        super().server_close()
        self.stopped.set()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # clients are killed on purpose
            super().handle_error(request, client_address)


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Listener  # pyright: ignore[reportIncompatibleVariableOverride]

    def _serve(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = headers.get("content-length", "0")
        if "transfer-encoding" in headers or not length.isdecimal():
            self.send_error(411)
            return
        body = self.rfile.read(int(length))
        if len(body) < int(length):  # the client died in mid-request, so the cloud never saw it
            self.close_connection = True
            return
        response = self.server.simulator.handle(Request(self.command, self.path, headers, body))
        self._wait(response)
        if response.drop or response.hang:
            self.close_connection = True
        else:
            self._send(response)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _wait(self, response: Response) -> None:
        stopped = self.server.stopped
        if response.delay:
            stopped.wait(response.delay)
        while response.hold and not response.hold.wait(0.2) and not stopped.is_set():
            pass
        if response.hang:
            self.rfile.read()  # until the client gives up

    def _send(self, response: Response) -> None:
        phrase = self.responses.get(response.status, ("Unknown",))[0]
        lines = [f"HTTP/1.1 {response.status} {phrase}"]
        lines += [f"{name}: {value}" for name, value in response.headers.items()]
        if response.status != 204:
            lines.append(f"Content-Length: {len(response.body)}")
        self.wfile.write("\r\n".join([*lines, "", ""]).encode("latin-1") + response.body)

    def log_message(self, format: str, *args: Any) -> None:
        """The simulator keeps its own log of calls."""

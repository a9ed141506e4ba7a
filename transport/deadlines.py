"""A transport whose timeout bounds the whole call.

httpx times each read and write of a socket alone, so an answer that trickles never times out.
"""

import ssl
import threading
import time
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any

import httpcore
import httpx

_PIECE_BYTES = 16384
# Of the thread's latest call, whose body is read after `handle_request` has returned.
_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)


class BoundedTransport(httpx.HTTPTransport):
    """The request's read timeout covers resolving, connecting, TLS, sending, headers and body."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # httpx has no argument for httpcore's `network_backend`.
        self._pool._network_backend = _Backend()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        seconds = request.extensions.get("timeout", {}).get("read")
        _deadline.set(None if seconds is None else time.monotonic() + seconds)
        return super().handle_request(request)


class _Backend(httpcore.SyncBackend):
    def connect_tcp(self, *arguments: Any, **options: Any) -> httpcore.NetworkStream:
        # In a thread, since resolving a name takes no timeout, and each address has its own.
        connect, connected = super().connect_tcp, Future[httpcore.NetworkStream]()

        def work() -> None:
            try:
                connected.set_result(connect(*arguments, **options))
            except Exception as error:
                connected.set_exception(error)

        seconds = _time_left(None, httpcore.ConnectTimeout)
        threading.Thread(target=work, name="connect", daemon=True).start()
        try:
            return _Stream(connected.result(seconds))
        except TimeoutError:
            connected.add_done_callback(lambda late: late.exception() or late.result().close())
            raise httpcore.ConnectTimeout("timed out") from None


class _Stream(httpcore.NetworkStream):
    def __init__(self, inner: httpcore.NetworkStream) -> None:
        self._inner = inner

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._inner.read(max_bytes, _time_left(timeout, httpcore.ReadTimeout))

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        for start in range(0, len(buffer), _PIECE_BYTES):
            piece = buffer[start : start + _PIECE_BYTES]
            self._inner.write(piece, _time_left(timeout, httpcore.WriteTimeout))

    def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore.NetworkStream:
        try:
            seconds = _time_left(timeout, httpcore.ConnectTimeout)
        except httpcore.ConnectTimeout:
            self.close()  # no pool holds it yet
            raise
        return _Stream(self._inner.start_tls(ssl_context, server_hostname, seconds))

    def close(self) -> None:
        self._inner.close()

    def get_extra_info(self, info: str) -> Any:
        return self._inner.get_extra_info(info)


def _time_left(at_most: float | None, timed_out: type[Exception]) -> float | None:
    if (deadline := _deadline.get()) is None:
        return at_most
    if (left := deadline - time.monotonic()) <= 0:
        raise timed_out("timed out")
    return left if at_most is None else min(left, at_most)

"""HTTP/1.1 on loopback. Each upstream has a port, since a VPC call does not name its region."""

import selectors
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

import h11

from ..messages import Incoming, Reply, Upstream

# Given a call, and a way to ask whether its caller is still there.
Answer = Callable[[Incoming, Callable[[], bool]], Reply]
LARGEST_BODY = 64 * 2**20


@dataclass(frozen=True)
class Port:
    upstream: Upstream
    listener: socket.socket
    path: str  # that the provider is given, in place of the upstream's own

    @classmethod
    def open(cls, upstream: Upstream, path: str | None = None) -> "Port":
        listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        return cls(upstream, listener, path or urlsplit(upstream.url).path)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.listener.getsockname()[1]}{self.path}"

    def upstream_target(self, target: str) -> str:
        if not target.startswith(self.path):
            return target
        return urlsplit(self.upstream.url).path + target.removeprefix(self.path)


def serve(ports: Sequence[Port], answer: Answer) -> None:
    """In the background, for as long as the process lives."""
    selector = selectors.DefaultSelector()
    for port in ports:
        selector.register(port.listener, selectors.EVENT_READ, port)

    def accept() -> None:
        while True:
            for ready, _ in selector.select():
                with suppress(OSError):
                    arguments = ready.data.listener.accept()[0], ready.data, answer
                    threading.Thread(target=_converse, args=arguments, daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()


def _converse(peer: socket.socket, port: Port, answer: Answer) -> None:
    http = h11.Connection(h11.SERVER)
    with peer, suppress(OSError, h11.ProtocolError):
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while call := _receive(peer, http, port):
            reply = answer(call, lambda: _is_connected(peer))
            if not reply.status:
                return
            _send(peer, http, reply, call.method)
            http.start_next_cycle()  # raises if either side has asked to close


def _receive(peer: socket.socket, http: h11.Connection, port: Port) -> Incoming | None:
    head, body = None, bytearray()
    while True:
        event = http.next_event()
        if event is h11.NEED_DATA:
            if http.they_are_waiting_for_100_continue:
                peer.sendall(http.send(h11.InformationalResponse(status_code=100, headers=[])))
            http.receive_data(peer.recv(65536))
        elif isinstance(event, h11.Request):
            head = event
        elif isinstance(event, h11.Data):
            body += event.data
            if len(body) > LARGEST_BODY:
                text = f"a request may have {LARGEST_BODY // 2**20} MB at most."
                _send(peer, http, Reply.own(port.upstream, 413, text), "POST")
                return None
        elif head and isinstance(event, h11.EndOfMessage):
            headers = [(n.decode(), v.decode("latin-1")) for n, v in head.headers.raw_items()]
            target = port.upstream_target(head.target.decode("latin-1"))
            return Incoming(port.upstream, head.method.decode(), target, headers, bytes(body))
        else:
            return None


def _send(peer: socket.socket, http: h11.Connection, reply: Reply, method: str) -> None:
    headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in reply.headers]
    has_body = method != "HEAD" and reply.status not in (204, 304)
    if has_body:
        headers.append((b"Content-Length", b"%d" % len(reply.body)))
    data = http.send(h11.Response(status_code=reply.status, headers=headers))
    if has_body:
        data += http.send(h11.Data(reply.body))
    peer.sendall(data + http.send(h11.EndOfMessage()))


def _is_connected(peer: socket.socket) -> bool:
    try:
        return bool(peer.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT))
    except BlockingIOError:
        return True
    except OSError:
        return False

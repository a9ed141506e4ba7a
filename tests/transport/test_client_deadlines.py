"""Each server here would keep a call going for ever, if the timeout did not bound all of it."""

import socket
import ssl
import threading
from contextlib import contextmanager, nullcontext, suppress
from functools import partial

import pytest

from moorage.providers.ibm.api.services import VPC
from moorage.transport.calls import Call, CallFailed, Outcome
from support.scripted_http import self_signed

READ = Call(VPC, "GET", "/list")
WRITE = Call(VPC, "POST", "/list", body={})
BEGINNINGS = {
    "headers": (b"HTTP/1.1 200 OK\r\nX-Pad: ", b"a"),
    "body": (b"HTTP/1.1 200 OK\r\nContent-Length: 99999999\r\n\r\n", b" "),
    "interim answers": (b"", b"HTTP/1.1 102 Processing\r\n\r\n"),
}


@contextmanager
def trickling(beginning, drop, tls=None):
    """Gives the address of a server that answers a drop at a time, and never finishes."""
    done = threading.Event()

    def answer(connection):
        secured = partial(tls.wrap_socket, server_side=True) if tls else nullcontext
        with suppress(OSError), connection, secured(connection) as stream:
            stream.recv(65536)
            stream.sendall(beginning)
            while not done.wait(0.02):
                stream.sendall(drop)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=answer, args=listener.accept()[:1], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}"
        finally:
            done.set()
            listener.shutdown(socket.SHUT_RDWR)


def visit(server, url):
    client = server.client({"IBMCLOUD_TIMEOUT": "0.5", "IBMCLOUD_IS_NG_API_ENDPOINT": url})
    return server.visit(client)


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("part", BEGINNINGS)
def test_a_write_whose_answer_trickles_is_unknown(server, part, scheme, tmp_path, monkeypatch):
    tls = None
    if scheme == "https":
        certificate, key = self_signed(tmp_path, "server")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
    with trickling(*BEGINNINGS[part], tls) as address:
        answer = visit(server, f"{scheme}://{address}").prepare(WRITE).send(lambda: True)
    assert (answer.outcome, answer.code) == (Outcome.UNKNOWN, "timeout")


def test_a_read_whose_headers_trickle_fails(server):
    with trickling(*BEGINNINGS["headers"]) as address, pytest.raises(CallFailed, match="timeout"):
        visit(server, f"http://{address}").get(READ)


def test_a_write_whose_handshake_trickles_was_not_taken(server):
    with trickling(b"\x16\x03\x03\x3f\xff", b"\x02") as address:
        answer = visit(server, f"https://{address}").prepare(WRITE).send(lambda: True)
    assert answer.outcome is Outcome.NOT_TAKEN
    assert "timed out" in answer.message


def test_a_write_whose_host_never_resolves_was_not_taken(server, monkeypatch):
    def never(*_):
        server.closing.wait()
        raise socket.gaierror

    prepared = visit(server, "http://localhost:9").prepare(WRITE)
    monkeypatch.setattr(socket, "getaddrinfo", never)
    assert prepared.send(lambda: True).outcome is Outcome.NOT_TAKEN

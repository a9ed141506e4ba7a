"""Stands between a client and a real server, on real sockets, and loses, delays and spoils."""

import json
import threading
from collections import Counter
from contextlib import suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

_PER_HOP = (
    "connection",
    "content-length",
    "transfer-encoding",
    "accept-encoding",
    "content-encoding",
)
# What the client is given in place of the server's answer: a status and a body.
SPOILED = {
    "bad gateway": lambda status, body: (502, b"<html><title>Bad Gateway</title></html>"),
    "cut short": lambda status, body: (200, body[: len(body) // 2] or b"{"),
    "a login page": lambda status, body: (200, b"<html><title>Sign in</title></html>"),
    "empty": lambda status, body: (200, b""),
    "null": lambda status, body: (200, b"null"),
    "another shape": lambda status, body: (200, json.dumps({"message": "try later"}).encode()),
}


class Relay(ThreadingHTTPServer):
    """`fate(method, path)` says what becomes of each call:

    - None: nothing.
    - "lost": the server gets it, and the client's connection is dropped.
    - "swallowed": the server never gets it, and the connection is dropped.
    - "delayed": the connection is dropped, and the server gets it after `late_by` further calls.
    - "late": the same, after `late_by` seconds.
    - "hung": the server gets it, and the client waits until it gives up.
    - "throttled": the server never gets it, and the answer is 429 with `Retry-After`.
    - a name in SPOILED: the server gets it, and the client gets that.
    """

    daemon_threads = True
    request_queue_size = 512

    def __init__(self, target, fate=lambda method, path: None, late_by=3):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target, self.fate, self.late_by = urlsplit(target).netloc, fate, late_by
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.fates = Counter()
        self.writes = []  # those that reached the server, each with its status
        self._late, self._lock = [], threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        pass  # a client that was killed in mid-call

    def fate_of(self, call):
        with self._lock:
            self.fates[fate := self.fate(call[0], call[1])] += 1
            due = [each for left, each in self._late if left <= 1]
            self._late = [(left - 1, each) for left, each in self._late if left > 1]
            if fate == "delayed":
                self._late.append((self.late_by, call))
        if fate == "late":
            threading.Timer(self.late_by, self.forward, call).start()
        for each in due:
            self.forward(*each)
        return fate

    def forward(self, method, path, body, headers):
        connection = HTTPConnection(self.target, timeout=120)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            answer = response.status, response.read(), response.getheaders()
        finally:
            connection.close()
        if method != "GET":
            self.writes.append((method, path, response.status))
        return answer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        length = int(self.headers.get("content-length", 0))
        if len(body := self.rfile.read(length)) < length:
            self.close_connection = True
            return
        headers = {n: v for n, v in self.headers.items() if n.lower() not in _PER_HOP}
        call = (self.command, self.path, body or None, headers)
        fate = self.server.fate_of(call)
        if fate == "throttled":
            self.answer(429, b"", [("Retry-After", "7")])
            return
        if fate not in ("swallowed", "delayed", "late"):
            status, body, headers = self.server.forward(*call)
        if fate is None:
            self.answer(status, body, headers)
        elif fate in SPOILED:
            self.answer(*SPOILED[fate](status, body), [])
        else:
            self.close_connection = True
        if fate == "hung":
            with suppress(OSError):
                self.rfile.read(1)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def answer(self, status, body, headers):
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in _PER_HOP:
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass

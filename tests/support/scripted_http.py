"""A small HTTP server whose answers a test scripts, and a client pointed at it."""

import base64
import json
import subprocess
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from moorage.config.endpoints import VARIABLES
from moorage.config.settings import Settings
from moorage.sdk.registry import APIS
from moorage.transport.session import Client

API_KEY = "very-secret-api-key"
DROP = "drop the connection"
TOKEN_PATH = "/iam/identity/token"


@dataclass
class Received:
    method: str
    target: str
    headers: dict
    body: bytes
    port: int

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))


class VirtualClock:
    def __init__(self):
        self.now = 1000.0
        self.slept = []

    def __call__(self):
        return self.now

    def sleep(self, seconds):
        self.slept.append(seconds)
        self.now += seconds


class ScriptedServer:
    """A reply is (status, body), (status, body, headers), DROP, or a function giving one."""

    def __init__(self, tls=None):
        self.received, self.tokens, self.scripts, self.clients = [], [], {}, []
        self.clock = VirtualClock()
        self.closing = threading.Event()
        self.http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.http.owner = self
        if tls:
            self.http.socket = tls.wrap_socket(self.http.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.http.server_port}"
        self.script(TOKEN_PATH, self.issue_token)
        threading.Thread(target=self.http.serve_forever, args=(0.005,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.closing.set()
        for client in self.clients:
            client.close()
        self.http.shutdown()
        self.http.server_close()

    def script(self, path, *replies):
        """The last reply repeats."""
        self.scripts[path] = list(replies)

    def calls(self, path):
        return [request for request in self.received if request.path == path]

    def issue_token(self, _request):
        claims = json.dumps({"account": {"bss": "account-1"}, "n": len(self.tokens)})
        self.tokens.append(f"head.{base64.urlsafe_b64encode(claims.encode()).decode()}.sign")
        return 200, {"access_token": self.tokens[-1], "expires_in": 3600}

    def client(self, env=None, **options):
        endpoints = {variable: f"{self.url}/{service}" for service, variable in VARIABLES.items()}
        settings = Settings.from_env({"IBMCLOUD_API_KEY": API_KEY, **endpoints, **(env or {})})
        self.clients.append(
            Client(settings, APIS, clock=self.clock, sleep=self.clock.sleep, **options)
        )
        return self.clients[-1]

    def visit(self, client):
        self.clock.now += 1
        return client.session("us-south", self.clock.now)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Received(self.command, self.path, headers, body, self.client_address[1])
        self.server.owner.received.append(request)
        replies = self.server.owner.scripts.get(request.path, [(404, "404 page not found")])
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        if callable(reply):
            reply = reply(request)
        if reply == DROP:
            self.close_connection = True
            return
        status, content, extra = (*reply, {})[:3]
        content = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response_only(status)
        for name, value in {"Content-Length": len(content), **extra}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer


def self_signed(directory, name):
    """Paths of a new certificate for 127.0.0.1 and its key."""
    certificate, key = directory / f"{name}.crt", directory / f"{name}.key"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    names = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    command = ["openssl", *options.split(), *names, "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key

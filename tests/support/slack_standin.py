"""Stands in for Slack: its Web API, response URLs, Socket Mode, and the requests that it signs."""

import hashlib
import hmac
import itertools
import json
import queue
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode

from websockets.sync.server import serve

BOT_TOKEN = "xoxb-stand-in"
APP_TOKEN = "xapp-stand-in"
SIGNING_SECRET = "stand-in-signing-secret"
ENVIRONMENT = {
    "SLACK_BOT_TOKEN": BOT_TOKEN,
    "SLACK_APP_TOKEN": APP_TOKEN,
    "SLACK_SIGNING_SECRET": SIGNING_SECRET,
}
CHANNEL = "C0OPS"


class SlackStandIn:
    """`messages` is what the channels show now, by `ts`; `calls` is every Web API call."""

    def __init__(self):
        self.calls, self.responses, self.messages = [], [], {}
        self.closed_channels = {}  # each with its error
        self.response_status = 200
        self.refusals = []  # (status, error, headers), each for one call
        self._serial = itertools.count(1)
        self._connections = queue.Queue()
        self._connection = None
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        self._sockets = serve(self._on_connection, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.api_url = f"{self.url}/api/"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=[0.02], daemon=True).start()
        threading.Thread(target=self._sockets.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()
        self._sockets.shutdown()

    def command(self, user, text):
        """A slash command as Slack would deliver it."""
        return {
            "command": "/moorage",
            "text": text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"),
            "user_id": user,
            "team_id": "T0TEAM",
            "channel_id": CHANNEL,
            "trigger_id": f"{next(self._serial)}.{time.time_ns()}",
            "response_url": f"{self.url}/respond",
        }

    def click(self, user, message, label):
        (button,) = (each for each in buttons(message) if each["text"]["text"] == label)
        (block,) = (each for each in message["blocks"] if "elements" in each)
        return {
            "type": "block_actions",
            "user": {"id": user},
            "team": {"id": "T0TEAM"},
            "channel": {"id": message["channel"]},
            "actions": [button | {"block_id": block["block_id"]}],
            "response_url": f"{self.url}/respond",
        }

    def send_by_socket(self, payload):
        """The acknowledgement."""
        self._connection = self._connection or self._connections.get(timeout=120)
        connection, acknowledgements = self._connection
        kind = "slash_commands" if "command" in payload else "interactive"
        envelope = {"envelope_id": f"e{next(self._serial)}", "type": kind, "payload": payload}
        connection.send(json.dumps(envelope | {"accepts_response_payload": True}))
        acknowledgement = acknowledgements.get(timeout=120)
        assert acknowledgement["envelope_id"] == envelope["envelope_id"]
        return acknowledgement.get("payload")

    def _on_connection(self, connection):
        acknowledgements = queue.Queue()
        connection.send(json.dumps({"type": "hello"}))
        self._connections.put((connection, acknowledgements))
        for text in connection:
            acknowledgements.put(json.loads(text))

    def _call(self, method, token, body):
        self.calls.append((method, body))
        if token != (APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN):
            return {"ok": False, "error": "invalid_auth"}
        if method == "apps.connections.open":
            return {"ok": True, "url": f"ws://127.0.0.1:{self._sockets.socket.getsockname()[1]}/"}
        if method not in ("chat.postMessage", "chat.update"):
            return {"ok": False, "error": "unknown_method"}
        if body["channel"] in self.closed_channels:
            return {"ok": False, "error": self.closed_channels[body["channel"]]}
        sections = [block["text"]["text"] for block in body.get("blocks", ()) if "text" in block]
        if not all(0 < len(text) <= 3000 for text in sections):
            return {"ok": False, "error": "invalid_blocks"}
        if method == "chat.update" and body["ts"] not in self.messages:
            return {"ok": False, "error": "message_not_found"}
        ts = body.get("ts") or f"1700000000.{next(self._serial):06}"
        self.messages[ts] = body
        return {"ok": True, "channel": body["channel"], "ts": ts}


def buttons(message):
    return [each for block in message["blocks"] for each in block.get("elements", ())]


def signed(payload, secret=SIGNING_SECRET, age=0):
    """The `content` and `headers` of a request from Slack."""
    body = urlencode(payload if "command" in payload else {"payload": json.dumps(payload)})
    timestamp = str(int(time.time() - age))
    signature = hmac.new(secret.encode(), f"v0:{timestamp}:{body}".encode(), hashlib.sha256)
    headers = {
        "Content-Type": "application/x-www-form-urlencoded",
        "X-Slack-Request-Timestamp": timestamp,
        "X-Slack-Signature": f"v0={signature.hexdigest()}",
    }
    return {"content": body, "headers": headers}


def _handler(slack):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            text = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            body = json.loads(text) if text.startswith("{") else dict(parse_qsl(text))
            token = self.headers.get("Authorization", "").removeprefix("Bearer ")
            status, headers, answer = 200, {}, {"ok": True}
            if self.path == "/respond":
                slack.responses.append(body)
                status = slack.response_status
            elif slack.refusals:
                status, error, headers = slack.refusals.pop(0)
                answer = {"ok": False, "error": error}
            else:
                answer = slack._call(self.path.removeprefix("/api/"), token, body)
            content = json.dumps(answer).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **headers}.items():
                self.send_header(name, value)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    return Handler

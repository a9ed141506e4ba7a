"""The credentials of a connection: headers, basic and OAuth sign-in, and certificates."""

import base64
import math
import os
import re
import ssl
from dataclasses import replace
from functools import lru_cache
from urllib.parse import quote_plus, urlencode

import httpx

from ...credentials import remember_issued
from ...errors import InvalidInput
from ...sdk.api import Authorization, Call, CallFailed, Outcome, SignIn
from ...sdk.bodies import at
from ...transport.calls import refusal
from ...transport.connections import Connections
from ...transport.sending import Sender
from ...transport.single_flight import SingleFlight
from ...transport.wire import Outgoing, may_pass
from .confined import Confined
from .connection import OAuth, UrlConnection
from .texts import filled

RENEW_AFTER_SHARE_OF_LIFE = 0.8
_PRIVATE_HEADER = re.compile("auth|token|key|secret|cookie|password", re.IGNORECASE)
# A header may hold several, as `Cookie: a=1; b=2` and `Authorization: Token token="1", user=2` do.
_LONG_VALUE = re.compile(r"""[^\s,;="']{8,}(?![^\s,;="']|=[^=\s,;])""")


class ConnectionSignIn(SignIn):
    def __init__(self, sender: Sender) -> None:
        super().__init__(sender)
        self._tokens = SingleFlight[Authorization](sender.clock, capacity=256)
        self._pool_for = lru_cache(maxsize=64)(_pool)

    def authorize(self, call: Call, region: str) -> Authorization:
        assert call.connection
        spec: UrlConnection = call.connection.spec
        if not spec.oauth:
            transport = Confined(self._transport(call, spec), call.connection)
            headers = _headers(spec)
            return Authorization(transport, server=spec.origin, headers=headers, renewable=False)
        oauth, clock = spec.oauth, self.sender.clock
        return self._tokens.get(
            call.connection,
            -math.inf,
            lambda: self._with_new_token(call, spec, oauth),
            lambda auth: auth.current(clock()),
        )

    def _transport(
        self, call: Call, spec: UrlConnection, *, public_too: bool = False
    ) -> httpx.BaseTransport:
        if not (spec.ca_file or spec.cert_file):
            return self.sender.transport
        names = (spec.ca_file, spec.cert_file, spec.key_file)
        files = [name and os.path.expanduser(name) for name in names]
        try:
            # A renewed certificate has a later time, and so gets a new pool.
            changed = tuple(os.stat(file).st_mtime_ns for file in files if file)
            return self._pool_for(*files, public_too, changed)
        except OSError as error:
            message = f"a certificate or key cannot be loaded: {error}"
            advice = "Where the worker runs, these must be PEM files, the key with no password: "
            listed = ", ".join(filter(None, files))
            raise refusal(call, "no credentials", message, f"{advice}{listed}.") from None

    def _with_new_token(self, call: Call, spec: UrlConnection, oauth: OAuth) -> Authorization:
        assert call.connection
        wire, started, url = self.sender.wire, self.sender.clock(), httpx.URL(oauth.token_url)
        asking = Call(call.api, "POST", url.path, connection=call.connection)
        client_id, secret = filled(oauth.client_id), _private(filled(oauth.client_secret))
        form = {"grant_type": "client_credentials", "scope": oauth.scope}
        form["audience"] = oauth.audience
        headers = {"content-type": "application/x-www-form-urlencoded"}
        if oauth.send_in == "body":
            form |= {"client_id": client_id, "client_secret": secret}
        else:
            headers["authorization"] = _basic(quote_plus(client_id), quote_plus(secret))
        content = urlencode({name: value for name, value in form.items() if value}).encode()
        timeout = self.sender.settings.read_timeout
        request = wire.request(asking, oauth.token_url, headers, content, timeout)
        pool = self._transport(call, spec, public_too=not spec.serves(url))
        outgoing = Outgoing(asking, request, Confined(pool, call.connection))
        answer = wire.retrying(lambda: wire.exchange(outgoing), may_pass)
        advice = f"Check `oauth` of connection {call.connection.name}."
        if answer.outcome is Outcome.REFUSED:
            raise CallFailed(answer, advice)
        token, life = at(answer.body, "access_token"), str(at(answer.body, "expires_in"))
        if answer.outcome is not Outcome.ACCEPTED or not (isinstance(token, str) and token):
            message = answer.message or "it gave no token"
            failure = replace(answer, outcome=Outcome.NOT_TAKEN, body=None, message=message)
            raise CallFailed(failure, advice)
        # One with no stated life serves until it meets a 401.
        seconds = float(life) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", life) else math.inf
        return Authorization(
            Confined(self._transport(call, spec), call.connection),
            _private(token),
            started,
            started + seconds * RENEW_AFTER_SHARE_OF_LIFE,
            started + seconds,
            server=spec.origin,
            headers=_headers(spec),
        )


def _headers(spec: UrlConnection) -> dict[str, str]:
    # A secret that was read from a file often ends in a newline.
    headers = {name: filled(value).strip() for name, value in spec.headers.items()}
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()):
            raise InvalidInput(
                f"The header {name} holds a line break, or a character that HTTP cannot carry. "
                "Check its value in the connection, and its secret where the worker runs."
            )
        if value and _PRIVATE_HEADER.search(name):  # one from ${secret.NAME} is private already
            for part in (value.split()[-1], *_LONG_VALUE.findall(value)):
                _private(part)
    if spec.basic:
        user, password = filled(spec.basic.username), filled(spec.basic.password)
        _private(password or user)  # some APIs take their key as the user's name
        headers["authorization"] = _basic(user, password)
    return headers


def _basic(user: str, password: str) -> str:
    pair = f"{user}:{password}".encode(errors="surrogateescape")
    return f"Basic {_private(base64.b64encode(pair).decode())}"


def _private(credential: str) -> str:
    """From now on it is kept out of errors and logs, even where a server echoes it."""
    remember_issued(credential)
    return credential


def _pool(
    ca: str | None, cert: str | None, key: str | None, public_too: bool, _changed: object
) -> Connections:
    """A private CA is trusted in place of the public ones, unless `public_too`."""
    tls = (
        httpx.create_ssl_context()
        if public_too or not ca
        else ssl.create_default_context(cafile=ca)
    )
    if ca and public_too:
        tls.load_verify_locations(ca)
    if cert:
        tls.load_cert_chain(cert, key, password="")  # or OpenSSL would ask on the terminal
    return Connections(tls)

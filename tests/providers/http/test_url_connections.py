"""Signing in to an HTTP API, on real sockets, and keeping its credentials on its host."""

import base64
import gzip
import ssl
import uuid

import httpx
import pytest

from moorage.config.settings import Settings
from moorage.errors import InvalidInput
from moorage.providers.http.connection import UrlConnection
from moorage.transport.calls import CallFailed, Connection, Outcome
from moorage.transport.session import Client
from support.scripted_http import ScriptedServer, self_signed

SECRET = "s3cret/of+the api"
NAMED = {"$secret": [{"name": "API"}]}


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("MOORAGE_SECRET_API", SECRET)


@pytest.fixture
def server():
    with ScriptedServer() as server:
        server.script("/v1/things", (200, []))
        yield server


@pytest.fixture
def elsewhere():
    with ScriptedServer() as server:
        yield server


class Caller:
    def __init__(self, server, **fields):
        self.server, self.client = server, server.client()
        self.connection = Connection("things", UrlConnection(url=f"{server.url}/v1/", **fields))

    def get(self, path="/things"):
        return self.server.visit(self.client).get(self.connection.call("GET", path))

    def post(self):
        call = self.connection.call("POST", "/things", body={})
        return self.server.visit(self.client).prepare(call).send(lambda: True)


def basic(pair):
    return f"Basic {base64.b64encode(pair.encode()).decode()}"


def oauth(server, **fields):
    return {"token_url": f"{server.url}/token", "client_id": "me", "client_secret": NAMED, **fields}


def tokens(*names):
    return [(200, {"access_token": f"token-{name}", "expires_in": 100}) for name in names]


def test_headers_go_with_each_call_and_no_credential_of_ibm_does(server, monkeypatch):
    monkeypatch.setenv("MOORAGE_SECRET_API", f"{SECRET}\n")

    Caller(server, headers={"X-API-Key": NAMED, "X-Version": 2}).get()

    [sent] = server.received
    assert (sent.headers["x-api-key"], sent.headers["x-version"]) == (SECRET, "2")
    assert "authorization" not in sent.headers


def test_basic(server):
    Caller(server, basic={"username": "zoë", "password": NAMED}).get()

    assert server.received[0].headers["authorization"] == basic(f"zoë:{SECRET}")


def test_a_secret_that_is_missing_or_cannot_be_sent_is_named_and_not_shown(server, monkeypatch):
    monkeypatch.setenv("MOORAGE_SECRET_API", "first\nsecond")
    with pytest.raises(InvalidInput, match="header Key holds a line break") as raised:
        Caller(server, headers={"Key": NAMED}).get()
    monkeypatch.delenv("MOORAGE_SECRET_API")
    with pytest.raises(InvalidInput, match="Set MOORAGE_SECRET_API"):
        Caller(server, headers={"Key": NAMED}).get()

    assert "second" not in str(raised.value) and not server.received


def test_an_oauth_token_is_reused_and_renewed_when_old_or_turned_away(server, elsewhere):
    elsewhere.script("/token", *tokens(1, 2, 3))
    caller = Caller(server, oauth=oauth(elsewhere, scope="a b"), headers={"X-Tenant": "blue"})

    caller.get(), caller.get()
    server.clock.sleep(90)
    server.script("/v1/things", (200, []), (401, {}), (200, []))
    caller.get(), caller.get()

    used = [each.headers["authorization"] for each in server.received]
    assert used == [f"Bearer token-{n}" for n in (1, 1, 2, 2, 3)]
    asked = elsewhere.received[0]
    assert asked.form == {"grant_type": "client_credentials", "scope": "a b"}
    assert asked.headers["authorization"] == basic("me:s3cret%2Fof%2Bthe+api")
    assert "x-tenant" not in asked.headers


def test_oauth_can_send_its_secret_in_the_body(server):
    server.script("/token", *tokens(1))

    Caller(server, oauth=oauth(server, send_in="body")).get()

    assert server.received[0].form["client_secret"] == SECRET
    assert "authorization" not in server.received[0].headers


@pytest.mark.parametrize(
    ("reply", "permanent"),
    [((400, {"error_description": f"{SECRET} is wrong"}), True), ((200, {}), False)],
)
def test_without_a_token_no_write_is_sent(server, reply, permanent):
    server.script("/token", reply)

    with pytest.raises(CallFailed, match="Check `oauth` of connection things") as raised:
        Caller(server, oauth=oauth(server)).post()

    assert raised.value.permanent is permanent and SECRET not in str(raised.value)
    assert not server.calls("/v1/things")


def test_a_credential_that_the_server_echoes_is_not_shown(server):
    server.script("/v1/things", lambda sent: (403, {"error": f"{sent.headers['x-who']} may not"}))

    with pytest.raises(CallFailed, match=r"\[redacted\] may not"):
        Caller(server, headers={"X-Who": NAMED}).get()


@pytest.mark.parametrize(
    "form",
    ["Token token={}, user=bob", 'Token key="{}" v=1', "sid={}; theme=dark", "a={}==; b=2", None],
)
def test_nor_is_one_part_of_a_credential_that_is_written_out(server, form):
    part = uuid.uuid4().hex
    server.script("/v1/things", (403, {"error": f"{part} may not"}))
    given = {"headers": {"Cookie": form.format(part)}} if form else {"basic": {"username": part}}

    with pytest.raises(CallFailed, match=r"\[redacted\] may not"):
        Caller(server, **given).get()


def test_a_read_follows_a_redirect_on_its_own_host(server):
    server.script("/v1/old", (301, "", {"Location": "things?a=1"}))

    assert Caller(server, headers={"Key": NAMED}).get("/old") == []
    assert server.received[1].target == "/v1/things?a=1"
    assert server.received[1].headers["key"] == SECRET


@pytest.mark.parametrize("form", ["{other}/x", "//{host}/x", "{own}@{host}/x", "/v1/things"])
def test_no_redirect_takes_a_call_elsewhere_or_round_for_ever(server, elsewhere, form):
    host = elsewhere.url.removeprefix("http://")
    location = form.format(other=elsewhere.url, host=host, own=server.url)
    server.script("/v1/things", (307, "", {"Location": location}))
    server.script("/token", (307, "", {"Location": location}))
    caller = Caller(server, headers={"Key": NAMED})

    with pytest.raises(CallFailed, match="redirected"):
        caller.get()
    with pytest.raises(CallFailed, match="Check `oauth`"):
        Caller(server, oauth=oauth(server)).get()

    assert caller.post().outcome is Outcome.UNKNOWN
    assert [each.method for each in server.calls("/v1/things")].count("POST") == 1
    assert not elsewhere.received


def test_a_reply_past_the_limit_fails_a_read_and_leaves_a_write_its_status(server):
    server.script("/v1/things", (200, ["x" * 20_000]))
    caller = Caller(server, max_reply_mib=0.01)

    with pytest.raises(CallFailed, match=r"larger than 0\.01 MiB.*`max_reply_mib`"):
        caller.get()
    assert caller.post().outcome is Outcome.ACCEPTED


def test_the_limit_counts_a_reply_as_unpacked():
    packed = httpx.ByteStream(gzip.compress(b" " * 2**21 + b"[]"))
    reply = httpx.Response(200, headers={"content-encoding": "gzip"}, stream=packed)
    client = Client(Settings.from_env({}), {}, transport=httpx.MockTransport(lambda _: reply))
    connection = Connection("things", UrlConnection(url="http://things.test", max_reply_mib=1))

    with pytest.raises(CallFailed, match="larger than 1 MiB"):
        client.session("", 0).get(connection.call("GET", "/"))


def test_a_private_ca_and_a_client_certificate(tmp_path):
    theirs, ours = self_signed(tmp_path, "server"), self_signed(tmp_path, "client")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=ours[0])
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_cert_chain(*theirs)
    ca = {"ca_file": str(theirs[0])}
    client = {"cert_file": str(ours[0]), "key_file": str(ours[1])}

    with ScriptedServer(tls) as server:
        server.script("/v1/things", (200, ["in"]))
        for fields, why in (
            (client, "CERTIFICATE_VERIFY_FAILED"),
            (ca, "got no answer"),
            ({"ca_file": str(tmp_path / "absent")}, "cannot be loaded"),
            (ca | client | {"key_file": str(theirs[1])}, "cannot be loaded"),
        ):
            with pytest.raises(CallFailed, match=why):
                Caller(server, **fields).get()
        assert not server.received
        assert Caller(server, **ca, **client).get() == ["in"]

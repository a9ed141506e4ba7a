"""A provider's own Api is served like the built-in ones, and never sees IBM's credentials."""

import sys
from types import SimpleNamespace

import pytest

from moorage.config.endpoints import VARIABLES
from moorage.config.settings import Settings
from moorage.errors import InvalidInput
from moorage.providers.ibm.api.services import IKS, TAGGING
from moorage.sdk import registry
from moorage.sdk.api import Api, Authorization, Call, CallFailed, Outcome, SignIn
from moorage.service.admin.health import check_cloud
from support.scripted_http import API_KEY, ScriptedServer

LIST = Call(IKS, "GET", "/list")


class Acme(Api):
    name = "acme"
    url = ""

    def address(self, settings, region):
        return self.url


class AcmeSignIn(SignIn):
    def authorize(self, call, region):
        return Authorization(self.sender.transport, "acme-token", renewable=False)


@pytest.fixture
def theirs():
    with ScriptedServer() as server:
        server.script("/things", (200, {"things": []}))
        yield server


@pytest.fixture
def acme(theirs, monkeypatch):
    """The Api, as the registry gives it once its provider is installed."""
    api = Acme()
    api.url = theirs.url
    everything = [registry.Provider("acme", apis={"acme": "acme:API"}), *registry.providers()]
    monkeypatch.setitem(sys.modules, "acme", SimpleNamespace(API=api))
    monkeypatch.setattr(registry, "providers", lambda: everything)
    vars(registry.APIS).pop("_sources", None)
    yield registry.APIS["acme"]
    vars(registry.APIS).pop("_sources", None)


@pytest.fixture
def cloud(server, theirs, acme):
    """Already signed in to IBM. At the end, nothing of that may have reached the third party."""
    server.script("/iks/list", (200, []))
    cloud = server.visit(server.client())
    cloud.get(LIST)
    yield cloud
    assert server.tokens
    for secret in (API_KEY, *server.tokens):
        assert secret not in repr(theirs.received)


def write(cloud, api, path):
    return cloud.prepare(Call(api, "POST", path, body={})).send(lambda: True)


@pytest.mark.parametrize("name", ["acme", "iks"])
@pytest.mark.parametrize("path", ["/things", "/../iks/list", "//iks/list", "/identity/token"])
def test_it_gets_no_token_whatever_its_name_or_path(cloud, acme, theirs, name, path):
    acme.name = name
    cloud.read(Call(acme, "GET", path))
    write(cloud, acme, path)
    assert [request.headers.get("authorization") for request in theirs.received] == [None, None]


def test_a_401_does_not_earn_it_a_token(cloud, acme, theirs):
    theirs.script("/things", (401, {"code": "who", "message": "Sign in"}))
    with pytest.raises(CallFailed, match="401 who: Sign in") as failure:
        cloud.get(Call(acme, "GET", "/things"))
    assert "IBM" not in str(failure.value)
    assert write(cloud, acme, "/things").outcome is Outcome.REFUSED
    assert len(theirs.received) == 2


def test_it_cannot_borrow_ibms_sign_in(cloud, acme, theirs):
    acme.sign_in = IKS.sign_in
    with pytest.raises(CallFailed, match="only to IBM"):
        cloud.get(Call(acme, "GET", "/things"))
    assert not theirs.received


def test_each_api_gets_its_own_credentials(cloud, acme, theirs, server):
    acme.sign_in = lambda: AcmeSignIn
    cloud.get(Call(acme, "GET", "/things"))
    write(cloud, IKS, "/list")
    assert [request.headers["authorization"] for request in theirs.received] == [
        "Bearer acme-token"
    ]
    assert "acme-token" not in repr(server.received)


def test_a_path_cannot_turn_ibms_address_into_another(server, theirs):
    cloud = server.visit(server.client({VARIABLES["tagging"]: server.url}))
    path = f"@{theirs.url.removeprefix('http://')}/things"
    with pytest.raises(CallFailed, match="does not start with a slash"):
        cloud.get(Call(TAGGING, "GET", path))
    with pytest.raises(CallFailed, match="does not start with a slash"):
        write(cloud, TAGGING, path)
    assert not theirs.received


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_no_redirect_is_followed_either_way(cloud, acme, theirs, server, status):
    server.script("/iks/moved", (status, "", {"Location": f"{theirs.url}/things"}))
    theirs.script("/moved", (status, "", {"Location": f"{server.url}/iks/secret"}))
    for api in (IKS, acme):
        with pytest.raises(CallFailed, match=str(status)):
            cloud.get(Call(api, "GET", "/moved"))
        assert write(cloud, api, "/moved").outcome is Outcome.UNKNOWN
    assert not theirs.calls("/things")
    assert not server.calls("/iks/secret")


def test_its_query_paging_and_busy_codes_are_its_own(cloud, acme, theirs):
    acme.default_query, acme.busy_codes = {"v": "2"}, {"locked"}
    acme.next_page = lambda page: {"after": page["more"]} if "more" in page else None
    theirs.script("/things", (200, {"things": [1], "more": "a"}), (200, {"things": [2]}))
    assert cloud.pages(Call(acme, "GET", "/things"), "things") == [1, 2]
    assert [request.query for request in theirs.received] == [{"v": "2"}, {"v": "2", "after": "a"}]

    codes = ("locked", "load_balancer_update_conflict")
    theirs.script("/things", *((409, {"code": code}) for code in codes))
    outcomes = [write(cloud, acme, "/things").outcome for _ in codes]
    assert outcomes == [Outcome.NOT_TAKEN, Outcome.REFUSED]


def test_installing_it_renames_neither_the_cloud_nor_the_account(cloud, acme, server):
    assert Settings.from_env({}).cloud_id == "ibm"
    assert cloud.account_id == "account-1"
    acme.names_account = True
    with pytest.raises(InvalidInput, match=r"2 do: \[acme, iam\]"):
        server.client().account_id()


def test_doctor_tries_its_probe(server, acme, theirs):
    acme.probe = Call(acme, "GET", "/things")
    endpoints = {variable: f"{server.url}/{service}" for service, variable in VARIABLES.items()}
    settings = Settings.from_env({"IBMCLOUD_API_KEY": API_KEY, **endpoints})
    statuses = {finding.check: finding.status for finding in check_cloud(settings, [])}
    assert statuses["acme endpoint"] == "ok"
    assert [request.headers.get("authorization") for request in theirs.received] == [None]


def test_each_api_is_registered_under_the_name_that_keys_and_metrics_hold():
    names = {"iam", "iks", "vpc", "tagging", "resource_manager", "kubernetes"}
    assert {name for name, api in registry.APIS.items() if api.name == name} == names

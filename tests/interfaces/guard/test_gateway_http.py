"""The gateway over real HTTP, for the calls that need no worker."""

import time
from types import SimpleNamespace

import httpx
import pytest

from moorage.config.settings import Settings
from moorage.interfaces.guard.gateway import Gateway
from moorage.interfaces.guard.messages import Incoming, Upstream
from moorage.interfaces.guard.process.invocation import _answer
from moorage.interfaces.guard.process.server import Port, serve
from moorage.interfaces.guard.report import Report
from moorage.interfaces.guard.surroundings import Surroundings
from moorage.ledger.leases import Leases
from moorage.ledger.store import Store
from moorage.service.guard.handovers import Handovers
from moorage.simulator import Fault, Simulator
from moorage.simulator.server import Server
from moorage.simulator.terraform.clients import Failed, Provider
from moorage.transport.connections import Connections

IKS = "IBMCLOUD_CS_API_ENDPOINT"
RESIZE = {"cluster": "shop", "workerpool": "default", "size": 3}


@pytest.fixture
def through(redis_server):
    redis_server.client.flushall()
    sim, store = Simulator(), Store(redis_server.client)
    sim.seed_cluster("shop")
    with Server(sim) as server, httpx.HTTPTransport() as transport:

        def through(**more):
            env = server.environment() | more
            settings = Settings.from_env(env)
            handovers = Handovers(store, settings.cloud_id, "infra", "1")
            around = Surroundings(settings, store, Connections())
            gateway = Gateway(around, Leases(store, "g"), handovers, wait_for_albs=False)
            port = Port.open(Upstream("iks", "us-south", env[IKS]))
            serve([port], gateway.answer)
            return Provider(env | {IKS: port.url}, transport, time.sleep)

        through.sim, through.store = sim, store
        yield through


def test_an_unknown_write_passes_once_and_its_dropped_connection_is_passed_on(through):
    through.sim.add_faults(Fault("drop_after_commit", route="iks.resize_pool"))

    with pytest.raises(Failed, match="disconnected"):
        through().iks("POST", "/v2/resizeWorkerPool", RESIZE)

    assert through.sim.count(write=True) == 1


def test_a_chunked_body_arrives_whole(through):
    provider = through()
    provider.iks("GET", "/v1/clusters")
    chunks = iter([b'{"cluster": "shop", ', b'"workerpool": "default", "size": 3}'])
    headers = {"authorization": f"Bearer {provider._token}", "content-type": "application/json"}

    answer = httpx.post(f"{provider.env[IKS]}/v2/resizeWorkerPool", content=chunks, headers=headers)

    assert answer.is_success
    assert provider.iks("GET", "/v1/clusters/shop/workerpools/default")["sizePerZone"] == 3


def test_read_only_refuses_a_write_that_is_not_guarded_too(through):
    provider = through(MOORAGE_READ_ONLY="1")

    with pytest.raises(Failed, match=r"423.*MOORAGE_READ_ONLY"):
        provider.iks("POST", "/v2/resizeWorkerPool", RESIZE)

    assert provider.iks("GET", "/v1/clusters")
    assert through.sim.count(write=True) == 0


@pytest.mark.parametrize("path", ["/identity/token", "/global/%2e%2e/identity/token", "/globalx"])
def test_only_the_services_own_paths_are_forwarded(through, path):
    answer = httpx.get(through().env[IKS].removesuffix("/global") + path)

    assert (answer.status_code, through.sim.count()) == (423, 0)


def test_a_token_that_the_cloud_rejects_starts_no_run(through):
    provider = through()
    provider.iks("GET", "/v1/clusters")
    through.sim.revoke_tokens()
    headers = {"authorization": f"Bearer {provider._token}"}

    url = f"{provider.env[IKS]}/v1/clusters"
    answer = httpx.post(url, json={"name": "new", "dataCenter": "dal10"}, headers=headers)

    assert (answer.status_code, through.sim.count(write=True)) == (401, 0)
    assert not through.store.redis.keys("*run*")


def test_an_unexpected_error_is_logged_and_its_call_is_counted(caplog):
    broken = SimpleNamespace(answer=lambda *_: 1 / 0, report=Report())
    call = Incoming(Upstream("iks", "us-south", "http://cloud.invalid"), "POST", "/", (), b"")

    reply = _answer(broken, call, lambda: True)

    (warning,) = broken.report.document("infra", 1, [])["warnings"]
    assert (reply.status, "MOORAGE_LOG_LEVEL" in warning) == (423, True)
    assert "ZeroDivisionError" in caplog.text

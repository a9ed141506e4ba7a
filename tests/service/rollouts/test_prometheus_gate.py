"""Health checks in PromQL, against a real Prometheus that scrapes the test."""

import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from support.debian_servers import prometheus
from support.redis_server import wait_for
from support.rollouts import CANARY, DEV, disruptive_writes, roll_out, upgraded

METRICS = b"""\
error_ratio{cluster="dev-01",app="shop"} 0.002
error_ratio{cluster="dev-01",app="search"} 0
error_ratio{cluster="dev-02",app="shop"} 0.001
error_ratio{cluster="dev-02",app="search"} 0.31
idle_ratio{cluster="dev-01"} NaN
"""
LOW = 'error_ratio{cluster="${cluster.name}"} < 0.01'


class Exporter(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write(METRICS)

    def log_message(self, *_):
        pass


def start_prometheus(stack):
    exporter = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Exporter))
    threading.Thread(target=exporter.serve_forever, daemon=True).start()
    stack.callback(exporter.shutdown)
    url = stack.enter_context(prometheus(f"127.0.0.1:{exporter.server_port}"))
    query = f"{url}/api/v1/query?query=error_ratio"
    wait_for(lambda: "dev-02" in httpx.get(query, trust_env=False).text, "a scrape")
    return url


@pytest.fixture(scope="module")
def url():
    with ExitStack() as stack:
        yield start_prometheus(stack)


class AlsoLoopback(httpx.HTTPTransport):
    """Calls to one port go over the network, and the rest to the simulator."""

    def __init__(self, url, simulated):
        super().__init__(verify=False)
        self.port, self.simulated = httpx.URL(url).port, simulated

    def handle_request(self, request):
        real = request.url.port == self.port
        return (super() if real else self.simulated).handle_request(request)


@pytest.fixture
def gated(world, seeded):
    def run(url, query, *stages):
        world.transport = AlsoLoopback(url, world.transport)
        check = {"connection": "prometheus", "promql": query}
        connections = {"prometheus": {"url": url}}
        return roll_out(seeded(clusters=5), *stages, healthy=[check], connections=connections)

    return run


def test_one_bad_series_among_good_ones_stops_its_cluster(gated, url, world):
    run = gated(url, LOW, CANARY | {"soak": "3m"}, DEV)
    assert upgraded(world.sim) == ["dev-01"] and run.pause_reason == "unhealthy"
    assert "the reading is 0.31 for {app=search, cluster=dev-02" in run.error


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ('error_ratio{cluster="none"} < 0.01', "there is no data"),
        ("error_ratio > 5", "the reading is 0"),
        ("error_ratio < bool 0.01", "the reading is 0 for {app=search"),
        ("(error_ratio < bool 0.01)", "the reading is 0 for {app=search"),
        ("min(error_ratio < BOOL 0.01)", "the reading is 0"),
        ("avg(error_ratio < bool 0.01)", "the reading is 0.75"),
        ('error_ratio{app!="shop",cluster="dev-01"}', "the reading is 0 for {app=search"),
        ("scalar(no_such_metric) < bool 1", "the reading is 0"),
        ("idle_ratio", "the reading is nan"),
        ("error_ratio[1m]", "not an instant vector"),
        ("error_ratio <", "parse error"),
    ],
)
def test_what_is_no_pass(gated, url, world, query, said):
    run = gated(url, query, CANARY)
    assert run.pause_reason == "unhealthy" and said in run.error
    assert not disruptive_writes(world.sim)


@pytest.mark.parametrize("query", ["up", "min(error_ratio < bool 1)", "min(error_ratio) < 0.01"])
def test_what_is_a_pass(gated, url, query):
    assert gated(url, query, CANARY).state == "succeeded"


def test_a_server_that_is_down_is_no_pass(gated, url, world):
    with prometheus(url.removeprefix("http://")) as stopped:
        pass
    run = gated(stopped, LOW, CANARY)
    assert run.pause_reason == "unhealthy" and "no answer" in run.error
    assert not disruptive_writes(world.sim)

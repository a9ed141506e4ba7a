import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from moorage.providers.ibm.api.services import IKS, VPC
from moorage.transport.calls import Call, CallFailed
from support.scripted_http import DROP, ScriptedServer

LIST = Call(IKS, "GET", "/list")
WIDGETS = Call(VPC, "GET", "/widgets", {"vpc.id": "v"})


def page(*items, start=None):
    link = {"next": {"href": f"https://elsewhere.invalid/widgets?start={start}"}} if start else {}
    return 200, {"widgets": list(items), **link}


def test_a_read_survives_passing_faults(server):
    server.script("/iks/list", DROP, (429, "", {"Retry-After": "2"}), (200, [1]))
    assert server.visit(server.client()).get(LIST) == [1]
    assert server.clock.slept == [0.5, 2]


@pytest.mark.parametrize(
    ("reply", "calls", "permanent"),
    [
        ((522, ""), 3, False),
        ((429, "", {"Retry-After": "30"}), 1, False),
        ((200, "<html>"), 3, False),
        ((200, ""), 1, False),
        ((403, {}), 1, True),
        ((401, {}), 2, True),
    ],
)
def test_a_failed_read_is_never_taken_for_absence(server, reply, calls, permanent):
    server.script("/iks/list", reply)
    with pytest.raises(CallFailed) as failure:
        server.visit(server.client()).get(LIST)
    assert (len(server.calls("/iks/list")), failure.value.permanent) == (calls, permanent)


def test_iks_keys_ignore_case_but_label_keys_do_not(server):
    server.script("/iks/list", (200, [{"poolid": "p", "labels": {"Tier": "a"}}]))
    [worker] = server.visit(server.client()).get(LIST)
    assert worker["poolID"] == worker.get("POOLID") == "p"
    assert "poolID" in worker
    assert "tier" not in worker["labels"]


def test_a_read_is_shared_only_with_visits_that_began_before_it(server):
    server.script("/iks/list", (200, 1), (200, 2))
    client = server.client()
    early, also_early = server.visit(client), server.visit(client)
    assert (early.get(LIST), also_early.get(LIST)) == (1, 1)
    assert server.visit(client).get(LIST) == 2
    assert early.get(LIST) == 1
    assert len(server.calls("/iks/list")) == 2


def test_a_read_still_in_flight_is_not_shared_with_a_later_visit(server):
    arrived, release = threading.Event(), threading.Event()
    server.script("/iks/list", lambda _: arrived.set() or (release.wait(60) and (200, 1)), (200, 2))
    client = server.client()
    with ThreadPoolExecutor() as threads:
        slow = threads.submit(server.visit(client).get, LIST)
        arrived.wait(60)
        later = server.visit(client).get(LIST)
        release.set()
    assert (slow.result(), later) == (1, 2)


def test_a_read_from_before_a_write_is_not_reused_when_the_clock_has_not_moved(server):
    server.script("/iks/list", (200, "0"), (200, "1"))
    client = server.client()
    cloud = server.visit(client)
    cloud.get(LIST)
    cloud.prepare(Call(IKS, "POST", "/pools")).send(lambda: True)
    assert client.session("us-south", server.clock.now).get(LIST) == 1


def test_many_threads_make_one_call(server):
    server.script("/iks/list", (200, [1]))
    client = server.client()
    visits = [server.visit(client) for _ in range(15)]
    with ThreadPoolExecutor(15) as threads:
        assert list(threads.map(lambda cloud: cloud.get(LIST), visits)) == [[1]] * 15
    assert len(server.calls("/iks/list")) == len(server.tokens) == 1


def test_a_lasting_fact_is_kept_for_a_while_and_its_absence_is_not(server):
    server.script("/iks/list", (404, {}), (200, [1]), (200, [2]))
    client = server.client()
    assert [server.visit(client).get(LIST, cached=True) for _ in range(3)] == [None, [1], [1]]
    server.clock.now += 601
    assert server.visit(client).get(LIST, cached=True) == [2]


def test_pages_are_followed_on_our_endpoint_with_our_filters(server):
    server.script("/vpc/widgets", page(1, start="a%2Bb"), page(start="c"), page(2))
    assert server.visit(server.client()).pages(WIDGETS, "widgets") == [1, 2]
    queries = [request.query for request in server.calls("/vpc/widgets")]
    assert [query.get("start") for query in queries] == [None, "a+b", "c"]
    assert {query["vpc.id"] for query in queries} == {"v"}


@pytest.mark.parametrize(
    "second", [(404, {}), (500, {}), (200, {}), page(start="a"), (200, {"widgets": [], "next": 1})]
)
def test_part_of_a_list_is_never_returned(server, second):
    server.script("/vpc/widgets", page(1, start="a"), second)
    with pytest.raises(CallFailed) as failure:
        server.visit(server.client()).pages(WIDGETS, "widgets")
    assert not failure.value.permanent


def test_a_list_whose_parent_is_gone_is_none(server):
    assert server.visit(server.client()).pages(WIDGETS, "widgets") is None


def test_the_proxy_variable_is_used_except_for_loopback(server, monkeypatch):
    with ScriptedServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "other.invalid")
        proxy.script("/list", (200, [1]))
        client = server.client({"IBMCLOUD_CS_API_ENDPOINT": "http://iks.invalid"})
        assert server.visit(client).get(LIST) == [1]
        assert [request.target for request in proxy.received] == ["http://iks.invalid/list"]


def test_a_bad_proxy_variable_is_named_without_its_password(server, monkeypatch):
    monkeypatch.setenv("http_proxy", "ftp://me:hunter22@proxy.invalid")
    monkeypatch.setenv("no_proxy", "other.invalid")
    client = server.client({"IBMCLOUD_CS_API_ENDPOINT": "http://iks.invalid"})
    with pytest.raises(CallFailed, match="HTTP_PROXY") as failure:
        server.visit(client).get(LIST)
    assert "hunter22" not in str(failure.value)

import httpx
import pytest

from moorage.providers.ibm.api.services import IKS, VPC
from moorage.providers.kubernetes.api.protocol import KUBERNETES
from moorage.transport.calls import Call, CallFailed, Outcome
from support.scripted_http import DROP, TOKEN_PATH

CREATE = Call(IKS, "POST", "/pools", body={"name": "edge"})
LIST = Call(IKS, "GET", "/list")


def send(server, client=None, call=CREATE, in_time=lambda: True):
    return server.visit(client or server.client()).prepare(call).send(in_time)


def vpc_error(code):
    return {"errors": [{"code": code, "message": "no", "more_info": "docs"}], "trace": "t-1"}


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ((201, {"id": "1"}), Outcome.ACCEPTED),
        ((204, ""), Outcome.ACCEPTED),
        ((202, "\n"), Outcome.ACCEPTED),
        ((200, "<html>Please log in</html>"), Outcome.UNKNOWN),
        ((200, "[" * 100_000), Outcome.UNKNOWN),
        ((200, "not gzip", {"Content-Encoding": "gzip"}), Outcome.UNKNOWN),
        ((307, "", {"Location": "/iks/pools"}), Outcome.UNKNOWN),
        ((408, ""), Outcome.UNKNOWN),
        ((500, {"code": "G0002"}), Outcome.UNKNOWN),
        ((500, vpc_error("load_balancer_update_conflict")), Outcome.UNKNOWN),
        ((503, "", {"Retry-After": "1"}), Outcome.UNKNOWN),
        ((504, "<html>Gateway time-out</html>"), Outcome.UNKNOWN),
        (DROP, Outcome.UNKNOWN),
        ((429, ""), Outcome.NOT_TAKEN),
        ((409, vpc_error("load_balancer_update_conflict")), Outcome.NOT_TAKEN),
        ((409, vpc_error("load_balancer_delete_conflict")), Outcome.NOT_TAKEN),
        ((409, {"code": "E0d39"}), Outcome.REFUSED),
        ((400, ["odd"]), Outcome.REFUSED),
        ((403, {"errors": [None], "context": 3}), Outcome.REFUSED),
        ((404, "404 page not found"), Outcome.REFUSED),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_write_is_sent_once_and_classed_by_its_answer(server, reply, outcome):
    server.script("/iks/pools", reply)
    assert send(server).outcome is outcome
    assert len(server.calls("/iks/pools")) == 1


def test_a_write_that_times_out_is_unknown(server):
    server.script("/iks/pools", lambda _: server.closing.wait() and DROP)
    impatient = server.client({"IC_TIMEOUT": "0.3", "IC_IAM_TOKEN": "t", "IBMCLOUD_API_KEY": ""})
    answer = send(server, impatient)
    assert (answer.outcome, answer.brief) == (Outcome.UNKNOWN, "timeout")


def test_a_connection_never_made_is_retried_briefly_and_not_taken(server, closed_url):
    client = server.client({"IBMCLOUD_CS_API_ENDPOINT": closed_url, "MOORAGE_TIME_SCALE": "0.1"})
    assert send(server, client).outcome is Outcome.NOT_TAKEN
    assert server.clock.slept == pytest.approx([0.05, 0.1])


@pytest.mark.parametrize("verdicts", [[False], [True, False]], ids=["at once", "once connected"])
def test_a_write_past_its_time_never_leaves(server, verdicts):
    assert send(server, in_time=iter(verdicts).__next__).outcome is Outcome.NOT_TAKEN
    assert not server.calls("/iks/pools")


def test_reads_reuse_a_connection_and_writes_never_do(server):
    client = server.client()
    for _ in range(2):
        server.visit(client).read(LIST)
        send(server, client)
    assert len({request.port for request in server.calls("/iks/list")}) == 1
    assert len({request.port for request in server.received[1:]}) == 3


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (
            (
                409,
                {"code": "E0d39", "description": "Taken.", "incidentID": "i", "recoveryCLI": "x"},
            ),
            ("E0d39", "Taken.", "i", "x"),
        ),
        ((400, vpc_error("over_quota")), ("over_quota", "no", "t-1", "docs")),
        (
            (400, {"errorCode": "BXNIM0415E", "errorMessage": "No", "context": {"requestId": "r"}}),
            ("BXNIM0415E", "No", "r", ""),
        ),
        (
            (422, {"kind": "Status", "code": 422, "reason": "Invalid", "message": "a\n\x1b[2Jb"}),
            ("Invalid", "a [2Jb", "", ""),
        ),
        (
            (522, "<html><title>Timed out</title>" + "x" * 9000, {"X-Request-Id": "q"}),
            ("", "Timed out", "q", ""),
        ),
        ((502, "y" * 9000), ("", "y" * 159 + "…", "", "")),
    ],
    ids=["iks", "vpc", "iam", "kubernetes", "html", "long"],
)
def test_each_services_error_body_is_read(server, reply, expected):
    server.script("/iks/pools", reply)
    answer = send(server)
    assert (answer.code, answer.message, answer.incident_id, answer.hint) == expected


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("20", 20),
        ("Tue, 05 Jan 2027 09:00:30 GMT", 30),
        ("99999999", 300),
        ("-4", 0),
        ("nan", 0),
        ("soon", 0),
    ],
)
def test_retry_after_is_capped_and_scaled(server, value, seconds):
    headers = {"Retry-After": value, "Date": "Tue, 05 Jan 2027 09:00:00 GMT"}
    server.script("/iks/pools", (429, "", headers))
    assert send(server, server.client({"MOORAGE_TIME_SCALE": "0.5"})).retry_after == seconds / 2


def test_an_old_token_is_not_taken_and_its_replacement_is_refused(server):
    server.script("/iks/pools", (401, {}))
    client = server.client()
    outcomes = []
    for _ in range(2):
        server.visit(client).read(LIST)  # the look before a write, which fetches the token
        outcomes.append(send(server, client).outcome)
    assert outcomes == [Outcome.NOT_TAKEN, Outcome.REFUSED]
    assert len(server.calls(TOKEN_PATH)) == 2


def test_a_token_fetched_for_the_write_itself_is_refused(server):
    server.script("/iks/pools", (401, {}))
    assert send(server).outcome is Outcome.REFUSED


def test_writes_that_share_an_expired_token_are_all_not_taken(server):
    server.script("/iks/pools", (401, {}))
    cloud = server.visit(server.client())
    cloud.read(LIST)
    prepared = [cloud.prepare(CREATE) for _ in range(3)]
    assert {write.send(lambda: True).outcome for write in prepared} == {Outcome.NOT_TAKEN}


@pytest.mark.parametrize("service", [IKS, VPC, KUBERNETES])
def test_read_only_refuses_a_write_before_any_call(server, service):
    cloud = server.visit(server.client({"MOORAGE_READ_ONLY": "1"}))
    write = Call(service, "DELETE", "/pools", cluster_id="c")
    with pytest.raises(CallFailed, match="MOORAGE_READ_ONLY") as failure:
        cloud.prepare(write)
    with pytest.raises(ValueError, match="is a write"):
        cloud.read(write)
    assert failure.value.permanent
    assert not server.received


def test_short_rate_limit_waits_are_slept_and_long_ones_handed_back(server):
    waits = iter([0.25, 0, 7])
    cloud = server.visit(server.client(limiter=lambda service: next(waits)))
    cloud.prepare(CREATE)
    with pytest.raises(CallFailed) as failure:
        cloud.prepare(CREATE)
    assert server.clock.slept == [0.25]
    assert (failure.value.permanent, failure.value.answer.retry_after) == (False, 7)


def test_endless_short_waits_do_not_hold_a_thread(server):
    with pytest.raises(CallFailed, match="rate limit"):
        server.visit(server.client(limiter=lambda service: 0.9)).prepare(CREATE)


def test_vpc_calls_carry_the_version_and_patch_type(server):
    send(server, call=Call(VPC, "PATCH", "/vpcs/1", body={}, headers={"If-Match": 'W/"a"'}))
    request = server.calls("/vpc/vpcs/1")[0]
    assert request.query == {"version": "2026-10-06", "generation": "2"}
    assert request.headers["content-type"] == "application/merge-patch+json"
    assert request.headers["if-match"] == 'W/"a"'
    assert request.headers["authorization"] == f"Bearer {server.tokens[0]}"


@pytest.mark.parametrize(
    "odd", [{"headers": {"X-Auth-Resource-Group": "a\r\nb"}}, {"body": {"size": float("nan")}}]
)
def test_what_http_cannot_carry_is_refused_unsent(server, odd):
    with pytest.raises(CallFailed, match="was not sent"):
        send(server, call=Call(IKS, "POST", "/pools", **odd))


def test_a_faulty_observer_does_not_lose_the_answer(server):
    server.script("/iks/pools", (201, {}))
    assert send(server, server.client(on_answer=lambda _: 1 / 0)).outcome is Outcome.ACCEPTED


@pytest.mark.parametrize("unset", ["IBMCLOUD_IAM_API_ENDPOINT", "IBMCLOUD_CS_API_ENDPOINT"])
def test_a_rehearsal_sends_nothing_to_a_service_left_at_its_default(server, unset):
    sent = []
    client = server.client({unset: ""}, transport=httpx.MockTransport(sent.append))
    with pytest.raises(CallFailed, match=unset) as failure:
        send(server, client)
    assert failure.value.permanent
    assert not sent

import base64
import ssl

import pytest

from moorage.providers.ibm.api.services import IKS
from moorage.providers.kubernetes.api.protocol import KUBERNETES
from moorage.transport.calls import Call, CallFailed, Outcome
from support.scripted_http import API_KEY, TOKEN_PATH, ScriptedServer, self_signed

LIST = Call(IKS, "GET", "/list")
NODES = Call(KUBERNETES, "GET", "/api/v1/nodes", cluster_id="c1")
KUBECONFIG = "/iks/v2/getKubeconfig"
NO_KEY = {"IBMCLOUD_API_KEY": ""}


def encoded(data):
    return base64.b64encode(data).decode()


def kubeconfig(url, user, **cluster):
    return 200, {
        "clusters": [
            {"name": "other", "cluster": {"server": "https://other.invalid"}},
            {"name": "c", "cluster": {"server": url, **cluster}},
        ],
        "users": [{"name": "u", "user": user}],
        "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
    }


def test_the_key_is_exchanged_as_iam_expects(server):
    assert server.client().account_id() == "account-1"
    [request] = server.received
    assert request.headers["authorization"] == "Basic " + encoded(b"bx:bx")
    assert request.form == {
        "grant_type": "urn:ibm:params:oauth:grant-type:apikey",
        "apikey": API_KEY,
        "response_type": "cloud_iam",
    }


def test_a_token_is_renewed_before_it_expires(server):
    client = server.client()
    issued = []
    for gap in (0, 2000, 1200):
        server.clock.now += gap
        server.visit(client).read(LIST)
        issued.append(len(server.tokens))
    assert issued == [1, 1, 2]


def test_a_token_is_renewed_after_a_401(server):
    server.script("/iks/list", (401, {}), (200, [1]))
    assert server.visit(server.client()).get(LIST) == [1]
    assert server.received[-1].headers["authorization"] == f"Bearer {server.tokens[1]}"


def test_an_iam_outage_matters_only_once_the_token_has_expired(server):
    server.script(TOKEN_PATH, server.issue_token, (503, ""))
    client = server.client()
    for gap in (0, 3000):
        server.clock.now += gap
        assert server.visit(client).read(LIST).status == 404
    server.clock.now += 700
    with pytest.raises(CallFailed) as failure:
        server.visit(client).read(LIST)
    assert failure.value.answer.outcome is Outcome.NOT_TAKEN


def test_a_wrong_key_gives_code_incident_and_advice_but_not_the_key(server):
    body = {"errorCode": "BXNIM0415E", "errorMessage": f"No key {API_KEY}"}
    server.script(TOKEN_PATH, (400, body, {"Transaction-Id": "tx-1"}))
    with pytest.raises(CallFailed, match=r"BXNIM0415E.*tx-1.*IBMCLOUD_API_KEY") as failure:
        server.visit(server.client()).read(LIST)
    assert failure.value.permanent
    assert API_KEY not in f"{failure.value} {failure.value.answer!r} {failure.value.answer.body}"


def test_missing_credentials_are_said_plainly(server):
    with pytest.raises(CallFailed, match=r"no IBM Cloud API key\. Set IBMCLOUD_API_KEY"):
        server.client(NO_KEY).account_id()


def test_a_ready_made_token_that_expires_is_named(server):
    server.script("/iks/list", (401, {}))
    with pytest.raises(CallFailed, match="IBMCLOUD_IAM_TOKEN"):
        server.visit(server.client({**NO_KEY, "IC_IAM_TOKEN": "Bearer ready-made"})).read(LIST)
    assert [request.headers["authorization"] for request in server.received] == [
        "Bearer ready-made"
    ]


def test_a_refresh_token_replaces_an_expired_one(server):
    server.script("/iks/list", (401, {}), (200, [1]))
    client = server.client({**NO_KEY, "IC_IAM_TOKEN": "stale", "IC_IAM_REFRESH_TOKEN": "again"})
    assert server.visit(client).get(LIST) == [1]
    assert server.calls(TOKEN_PATH)[0].form["refresh_token"] == "again"


def test_a_trusted_profile_is_assumed(server):
    server.visit(server.client({"IC_IAM_PROFILE_ID": "Profile-1"})).read(LIST)
    assert server.calls(TOKEN_PATH)[1].form == {
        "grant_type": "urn:ibm:params:oauth:grant-type:assume",
        "access_token": server.tokens[0],
        "profile_id": "Profile-1",
    }
    assert server.received[-1].headers["authorization"] == f"Bearer {server.tokens[1]}"


def test_a_cluster_is_reached_with_its_client_certificate_and_only_under_its_own_ca(
    server, tmp_path
):
    master, master_key = self_signed(tmp_path, "master")
    admin, admin_key = self_signed(tmp_path, "admin")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=admin)
    tls.load_cert_chain(master, master_key)
    tls.verify_mode = ssl.CERT_REQUIRED
    user = {
        "client-certificate-data": encoded(admin.read_bytes()),
        "client-key-data": encoded(admin_key.read_bytes()),
    }
    with ScriptedServer(tls) as cluster:
        cluster.script(NODES.path, (200, {"items": []}))
        server.script(
            KUBECONFIG,
            *(
                kubeconfig(cluster.url, user, **{"certificate-authority-data": encoded(pem)})
                for pem in (master.read_bytes(), admin.read_bytes())
            ),
        )
        assert server.visit(server.client()).get(NODES) == {"items": []}
        with pytest.raises(CallFailed, match="CERTIFICATE_VERIFY_FAILED"):
            server.visit(server.client()).get(NODES)
        [request] = cluster.received
    assert "authorization" not in request.headers


def test_a_kubeconfig_is_kept_until_a_401(server):
    oidc = {"auth-provider": {"config": {"id-token": "second"}}}
    server.script(KUBECONFIG, *(kubeconfig(server.url, u) for u in ({"token": "first"}, oidc)))
    server.script(NODES.path, (200, {"items": []}), (401, {}), (200, {"items": []}))
    client = server.client()
    for _ in range(2):
        server.visit(client).get(NODES)
    sent = [request.headers["authorization"] for request in server.calls(NODES.path)]
    assert sent == ["Bearer first", "Bearer first", "Bearer second"]


@pytest.mark.parametrize(
    ("reply", "words", "permanent"),
    [
        ((404, {"code": "G0004"}), "no kubeconfig to give", False),
        ((503, ""), "no kubeconfig to give", False),
        ((200, {}), "names no API server", False),
        ((200, []), "wrong shape", False),
        ((403, {}), "access", True),
        (kubeconfig("https://master.invalid", {}), "neither a token nor", True),
        (
            kubeconfig(
                "https://m.invalid", {"token": "t"}, **{"certificate-authority-data": "eA=="}
            ),
            "cannot be loaded",
            True,
        ),
    ],
)
def test_a_missing_kubeconfig_is_a_failure_and_never_a_missing_object(
    server, reply, words, permanent
):
    server.script(KUBECONFIG, reply)
    with pytest.raises(CallFailed, match=words) as failure:
        server.visit(server.client()).get(NODES)
    assert failure.value.permanent is permanent


def test_neither_trace_nor_errors_hold_a_credential_even_when_echoed(server, caplog):
    def echo(request):
        return 500, {"message": f"{request.headers} {request.body} {server.tokens} hunter22"}

    path = "/api/v1/namespaces/a/secrets/db"
    head = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db", "uid": "u"}}
    stored = head | {"data": {"pw": encoded(b"stored-value")}}
    server.script(KUBECONFIG, kubeconfig(server.url, {"token": "kube-token"}))
    server.script(path, (200, stored), echo)
    cloud = server.visit(server.client({"MOORAGE_DEBUG_HTTP": "1"}))
    cloud.get(Call(KUBERNETES, "GET", path, cluster_id="c1"))
    body = {"data": {"a": encoded(b"hunter22")}, "stringData": {"b": "plain-value"}}
    prepared = cloud.prepare(Call(KUBERNETES, "PATCH", path, body=body, cluster_id="c1"))
    answer = prepared.send(lambda: True)

    assert f"PATCH {server.url}{path} -> 500" in caplog.text
    shown = f"{caplog.text} {prepared!r} {answer} {answer!r} {answer.body}"
    values = ["hunter22", "plain-value", body["data"]["a"], stored["data"]["pw"]]
    assert [s for s in (API_KEY, "kube-token", *server.tokens, *values) if s in shown] == []


def test_the_trace_leaves_out_the_variables_of_pods(server, caplog):
    pod = {"spec": {"containers": [{"name": "web", "env": [{"name": "DB", "value": "hunter22"}]}]}}
    server.script(KUBECONFIG, kubeconfig(server.url, {"token": "kube-token"}))
    metadata = {"namespace": "a", "name": "p", "uid": "u"}
    server.script("/api/v1/pods", (200, {"items": [pod | {"metadata": metadata}]}))

    cloud = server.visit(server.client({"MOORAGE_DEBUG_HTTP": "1"}))
    cloud.get(Call(KUBERNETES, "GET", "/api/v1/pods", cluster_id="c1"))

    assert '"name": "web"' in caplog.text
    assert "hunter22" not in caplog.text

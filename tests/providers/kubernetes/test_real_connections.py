"""Manifests through a kubeconfig, over real TLS to real API servers, and with no IBM key."""

import base64
import json
import selectors
import socket
import socketserver
import subprocess
import threading
from contextlib import suppress

import pytest
import yaml

from moorage.workflows.model.connections import Connections
from support.fleet import Fleet
from support.kube_apiserver import kube_apiserver
from support.kube_stacks import all_in_redis
from support.kubeconfigs import kubeconfig, plugin, plugin_calls, real, through, write
from support.vpc_stacks import said, succeeded
from support.world import EXAMPLES


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """An administrator's, and that of a user with no role. Each is its own authority."""
    folder = tmp_path_factory.mktemp("certificates")
    for name, subject in (("admin", "/O=system:masters/CN=ana"), ("tenant", "/CN=tenant")):
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1"
        files = f"-subj {subject} -keyout {name}.key -out {name}.crt"
        command = ["openssl", *request.split(), *files.split()]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    (folder / "all.pem").write_text("".join(each.read_text() for each in folder.glob("*.crt")))
    return folder


@pytest.fixture(scope="module")
def strict(certificates):
    """A second cluster, which knows client certificates and roles."""
    flags = (f"--client-ca-file={certificates / 'all.pem'}", "--authorization-mode=RBAC")
    with kube_apiserver(*flags) as running:
        yield running


class Lab:
    """The folder of a person with a kubeconfig, whose command starts its own worker."""

    def __init__(self, world, folder, server):
        self.world, self.folder, self.server = world, folder, server
        self.namespace = server.new_namespace()
        self.cluster, self.user = real(server)
        self.configure()

    def configure(self, cluster=None, user=None):
        entries = (cluster or self.cluster, user or self.user)
        write(self.folder / "kubeconfig", kubeconfig(lab=entries))

    def stack(self, connection="lab", name="apps", file="kubeconfig", **fields):
        declared = {connection: {"kubeconfig": file, **fields}}
        stack = through(connection, name, declared, namespace=self.namespace)
        return write(self.folder / f"{name}.yaml", stack)

    def apply(self, **options):
        return self.world.apply(self.stack(), **options)

    def live(self, server=None):
        path = f"/api/v1/namespaces/{self.namespace}/configmaps/settings"
        return (server or self.server).get(path)


@pytest.fixture
def lab(world, tmp_path, strict):
    world.transport, world.connections = None, Connections(embedded=True)
    world.restart(IBMCLOUD_API_KEY="")
    world.moorage = world.moorage.acting_as("ana", "cli")
    yield Lab(world, tmp_path, strict)
    world.client.close()


def encoded(file):
    return base64.b64encode(file.read_bytes()).decode()


def key_files(certificates, name="admin"):
    paths = (str(certificates / f"{name}.{suffix}") for suffix in ("crt", "key"))
    return dict(zip(("client-certificate", "client-key"), paths, strict=True))


@pytest.mark.parametrize(
    "way", ["token", "token file", "key files", "key data", "exec token", "exec key", "id-token"]
)
def test_each_way_to_sign_in_works_and_leaves_nothing_in_redis(lab, certificates, way):
    token, crt, key = lab.server.token, certificates / "admin.crt", certificates / "admin.key"
    (lab.folder / "token").write_text(f"{token}\n")
    pair = {"clientCertificateData": crt.read_text(), "clientKeyData": key.read_text()}
    users = {
        "token": {"token": token},
        "token file": {"tokenFile": "token"},
        "key files": key_files(certificates),
        "key data": {"client-certificate-data": encoded(crt), "client-key-data": encoded(key)},
        "id-token": {"auth-provider": {"name": "oidc", "config": {"id-token": token}}},
    }
    status = pair if way == "exec key" else {"token": token}
    lab.configure(user=users.get(way) or plugin(lab.folder, **status))

    succeeded(lab.apply())

    assert lab.live()["data"] == {"colour": "red"}
    assert lab.apply().operations == []
    assert len(plugin_calls(lab.folder)) == way.startswith("exec")
    stored = all_in_redis(lab.world.store.redis)
    assert not any(each in stored for each in (token, encoded(key), key.read_text()[30:80]))
    succeeded(lab.world.destroy(lab.stack()))
    assert lab.live() is None


def test_a_credential_that_is_turned_down_is_fetched_anew(lab):
    lab.configure(user=plugin(lab.folder, token="expired"))
    assert "Renew the credentials" in said(lab.apply())
    plugin(lab.folder, token=lab.server.token)

    succeeded(lab.apply())


def test_a_user_may_act_as_another(lab):
    lab.configure(user=lab.user | {"as": "nobody"})

    assert 'User "nobody" cannot' in said(lab.apply())
    assert lab.live() is None


@pytest.mark.parametrize(
    ("fields", "trusted"),
    [
        ({"certificate-authority": "ca.crt"}, True),
        ({"insecure-skip-tls-verify": True}, True),
        ({"certificate-authority": "ca.crt", "tls-server-name": "kubernetes.default"}, True),
        ({"certificate-authority": "ca.crt", "tls-server-name": "other.example"}, False),
        ({}, False),
    ],
)
def test_the_server_is_checked_as_the_kubeconfig_says(lab, fields, trusted):
    (lab.folder / "ca.crt").write_text(lab.server.authority)
    lab.configure({"server": lab.server.url, **fields})

    run = lab.apply()

    assert (run.state == "succeeded", bool(lab.live())) == (trusted, trusted)
    assert trusted or "certificate" in said(run).lower()


class Proxy(socketserver.StreamRequestHandler):
    """Speaks CONNECT and SOCKS5. Whichever host is asked for, it leads to the one API server."""

    def handle(self):
        if self.rfile.peek(1)[0] == 5:
            self.rfile.read(self.rfile.read(2)[1])
            self.wfile.write(b"\5\0")
            self.server.asked.append(self.rfile.read(self.rfile.read(5)[4] + 2)[:-2])
            self.wfile.write(b"\5\0\0\1" + bytes(6))
        else:
            head = b"".join(iter(self.rfile.readline, b"\r\n"))
            self.server.asked.append(head.split()[1].partition(b":")[0])
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with socket.create_connection(self.server.target) as far, suppress(OSError):
            ends = selectors.PollSelector()
            ends.register(far, selectors.EVENT_READ, self.request)
            ends.register(self.request, selectors.EVENT_READ, far)
            while data := (ready := ends.select()[0][0]).fileobj.recv(65536):
                ready.data.sendall(data)


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_cluster_behind_a_proxy(lab, scheme):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.daemon_threads, proxy.asked = True, []
        proxy.target = ("127.0.0.1", lab.server.http.base_url.port)
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        behind = {
            "server": "https://cluster.invalid",
            "proxy-url": f"{scheme}://127.0.0.1:{proxy.server_address[1]}",
            "tls-server-name": "kubernetes",
        }
        lab.configure(lab.cluster | behind)
        try:
            succeeded(lab.apply())
        finally:
            proxy.shutdown()

    assert lab.live()
    assert set(proxy.asked) == {b"cluster.invalid"}


def test_two_routes_to_one_cluster_are_one_cluster(lab, certificates):
    address = lab.server.url.replace("127.0.0.1", "localhost")
    elsewhere = lab.cluster | {"server": address, "tls-server-name": "kubernetes"}
    write(lab.folder / "other", kubeconfig(vpn=(elsewhere, key_files(certificates))))
    succeeded(lab.apply())
    before = lab.live()

    rival = lab.world.apply(lab.stack("vpn", "rival", "other"))
    moved = succeeded(lab.world.apply(lab.stack("vpn", "apps", "other")))

    assert rival.state == "failed"
    assert "stack apps" in said(rival)
    assert (moved.operations, lab.live()) == ([], before)
    succeeded(lab.world.destroy(lab.stack("vpn", "apps", "other")))
    assert lab.live() is None


@pytest.fixture
def two_contexts(lab, server):
    server.create("/api/v1/namespaces", {"metadata": {"name": lab.namespace}})

    def use(current):
        both = kubeconfig(current, lab=real(lab.server), prod=real(server))
        write(lab.folder / "kubeconfig", both)

    use("lab")
    return use


def test_a_switched_context_writes_nothing_to_the_other_cluster(lab, server, two_contexts):
    succeeded(lab.apply())
    two_contexts("prod")

    for run in (lab.apply(), lab.world.destroy(lab.stack())):
        assert run.state == "failed"
        assert "now leads to another" in said(run)
    assert lab.live()
    assert lab.live(server) is None

    lab.world.moorage.forget("apps", "app")
    succeeded(lab.apply())
    assert lab.live(server)


def test_a_context_switched_after_the_plan_stops_the_run(lab, server, two_contexts):
    world = lab.world
    run = world.moorage.apply(world.load(lab.stack()))
    world.work_until(lambda: world.moorage.run(run.id).operations)
    assert lab.live() is None
    two_contexts("prod")

    assert "now leads to another cluster" in said(world.finish(run))
    assert lab.live(server) is None

    two_contexts("lab")
    succeeded(world.resume(run))
    assert lab.live()


def test_moving_to_another_cluster_takes_replace(lab, server, two_contexts):
    succeeded(lab.apply())
    stack = yaml.safe_load(lab.stack("prod", context="prod").read_text())
    stack["connections"]["lab"] = {"kubeconfig": "kubeconfig"}
    moved = write(lab.folder / "apps.yaml", stack)

    assert "--replace 'app'" in said(lab.world.apply(moved))
    succeeded(lab.world.apply(moved, replace=["app"]))

    assert lab.live() is None
    assert lab.live(server)


def test_a_tenant_of_one_namespace_needs_no_other_right(lab, certificates):
    roles = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{lab.namespace}"
    named = {"metadata": {"name": "tenant"}}
    rule = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}
    binding = {
        "roleRef": {"kind": "Role", "name": "tenant"},
        "subjects": [{"kind": "User", "name": "tenant"}],
    }
    lab.server.create(f"{roles}/roles", named | {"rules": [rule]})
    lab.server.create(f"{roles}/rolebindings", named | binding)
    lab.configure(user=key_files(certificates, "tenant"))

    succeeded(lab.apply())

    assert lab.live()
    assert lab.apply().operations == []
    succeeded(lab.world.destroy(lab.stack()))
    assert lab.live() is None


def test_the_example_from_the_command_line_with_no_key(tmp_path, server):
    file = tmp_path / "config"
    write(file, kubeconfig(lab=(real(server)[0], plugin(tmp_path, token=server.token))))
    stack = EXAMPLES / "any-cluster" / "stack.yaml"
    given = (stack, "--var", f"kubeconfig={file}", "--var", "context=lab", "--yes")
    reports = "/apis/example.com/v1/namespaces/reports/reports"
    env = {"IBMCLOUD_API_KEY": "", "MOORAGE_SECRET_DB": "hunter2", "AWS_PROFILE": "mine"}

    with Fleet(tmp_path, time_scale=0.05, embedded=True, env=env) as fleet:
        applied = fleet.run("apply", *given)
        assert applied.code == 0, applied.out + applied.err
        names = [each["metadata"]["name"] for each in server.get(reports)["items"]]
        destroying = fleet.spawn("destroy", *given)
        while destroying.poll() is None:
            server.finish_namespaces()
            with suppress(subprocess.TimeoutExpired):
                destroying.wait(0.3)
        assert destroying.returncode == 0, destroying.log.read_text()
        assert fleet.sim.calls() == []

    assert names == ["daily", "weekly"]
    assert server.get("/api/v1/namespaces/reports") is None
    seen = plugin_calls(tmp_path)[0]
    assert (seen["AWS_PROFILE"], seen["PROFILE"]) == ("mine", "lab")
    assert json.loads(seen["KUBERNETES_EXEC_INFO"])["spec"] == {"interactive": False}
    assert [name for name in seen if name.startswith(("MOORAGE_", "IBMCLOUD_"))] == []


def test_a_shared_worker_with_no_key_runs_only_the_plugins_of_its_own_file(tmp_path, server):
    write(
        tmp_path / "config", kubeconfig(lab=(real(server)[0], plugin(tmp_path, token=server.token)))
    )
    declared = {"lab": {"kubeconfig": "config"}}
    service = write(tmp_path / "service.yaml", {"connections": declared})
    namespace = server.new_namespace()
    own, named = (
        write(tmp_path / f"{number}.yaml", through(declared=each, namespace=namespace))
        for number, each in enumerate((declared, None))
    )

    with Fleet(tmp_path, time_scale=0.05, env={"IBMCLOUD_API_KEY": ""}) as fleet:
        fleet.worker(env={"MOORAGE_CONFIG": str(service)})
        refused = fleet.run("apply", own, "--yes")
        assert (refused.code, plugin_calls(tmp_path)) == (2, [])
        assert fleet.run("apply", named, "--yes").code == 0
        assert fleet.sim.calls() == []

    assert server.get(f"/api/v1/namespaces/{namespace}/configmaps/settings")

"""A real kube-apiserver on a real etcd. It has no controllers and no nodes: tests play those."""

import base64
import socket
import ssl
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx

from support.conda import conda_programs

PACKAGES = ("kubernetes-server 1.34.*", "etcd")
PROGRAMS = ("kube-apiserver", "etcd")
START_SECONDS = 180
_AT_ONCE = {"gracePeriodSeconds": "0", "propagationPolicy": "Background"}


class KubeApiServer:
    def __init__(self, url, token, authority):
        self.url, self.token, self.authority = url, token, authority
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.tls.load_verify_locations(cadata=authority)
        headers = {"Authorization": f"Bearer {token}"}
        self.http = httpx.Client(
            base_url=url, headers=headers, verify=self.tls, timeout=60, trust_env=False
        )

    @property
    def kubeconfig(self):
        authority = base64.b64encode(self.authority.encode()).decode()
        cluster = {"server": self.url, "certificate-authority-data": authority}
        return {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }

    def get(self, path):
        response = self.http.get(path)
        return None if response.status_code == 404 else _body(response)

    def create(self, path, body):
        return _body(self.http.post(path, json=body))

    def edit(self, path, patch, manager="kubectl-edit"):
        headers = {"Content-Type": "application/merge-patch+json"}
        params = {"fieldManager": manager}
        return _body(self.http.patch(path, json=patch, headers=headers, params=params))

    def apply(self, path, body, manager):
        headers = {"Content-Type": "application/apply-patch+yaml"}
        params = {"fieldManager": manager}
        return _body(self.http.patch(path, json=body, headers=headers, params=params))

    def end_job(self, path, outcome="Complete"):
        """Do what the Job controller does when the last pod has ended."""
        moment = "2027-01-05T09:00:00Z"
        before = "SuccessCriteriaMet" if outcome == "Complete" else "FailureTarget"
        conditions = [{"type": each, "status": "True"} for each in (before, outcome)]
        status = {"startTime": moment, "conditions": conditions}
        status |= {"completionTime": moment} if outcome == "Complete" else {}
        self.edit(f"{path}/status", {"status": status}, "controller")

    def delete(self, path):
        return _body(self.http.delete(path, params=_AT_ONCE))

    def new_namespace(self):
        """Objects outlive their namespace here, so no name is ever used twice."""
        name = f"test-{uuid.uuid4().hex[:8]}"
        self.create("/api/v1/namespaces", {"metadata": {"name": name}})
        return name

    def finish_namespaces(self):
        """Do what the namespace controller does last."""
        for namespace in self.get("/api/v1/namespaces")["items"]:
            if namespace["status"]["phase"] == "Terminating":
                path = f"/api/v1/namespaces/{namespace['metadata']['name']}/finalize"
                _body(self.http.put(path, json=namespace | {"spec": {"finalizers": []}}))

    def roll_out(self, path):
        """Do what the Deployment controller does once every pod is up."""
        deployment = self.get(path)
        counters = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas")
        status = dict.fromkeys(counters, deployment["spec"]["replicas"]) | {
            "observedGeneration": deployment["metadata"]["generation"],
            "conditions": [
                {"type": "Available", "status": "True"},
                {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
            ],
        }
        self.edit(f"{path}/status", {"status": status}, "controller")


class RoutingTransport(httpx.BaseTransport):
    """Sends calls for the API server to it, and all others to `fallback`. Keeps the writes."""

    def __init__(self, server, fallback):
        self.server, self.fallback, self.writes = server, fallback, []
        self.real = httpx.HTTPTransport(verify=server.tls)

    def handle_request(self, request):
        if not str(request.url).startswith(f"{self.server.url}/"):
            return self.fallback.handle_request(request)
        if request.method != "GET" and "dryRun" not in request.url.params:
            self.writes.append(f"{request.method} {request.url.path}")
        return self.real.handle_request(request)

    def close(self):
        self.real.close()


def finish(world, run, controller):
    """Virtual time outruns the server, so each turn gives it a moment."""

    def stopped():
        controller()
        time.sleep(0.01)
        return world.moorage.summary(run.id).stopped

    world.work_until(stopped)
    return world.finish(run)


@contextmanager
def kube_apiserver(*flags):
    apiserver, etcd = find_programs()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        client_port, peer_port, port = _free_ports(3)
        store, peer = f"http://127.0.0.1:{client_port}", f"http://127.0.0.1:{peer_port}"
        url, token = f"https://127.0.0.1:{port}", uuid.uuid4().hex
        (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
        key = ["openssl", "genrsa", "-out", "sa.key", "2048"]
        subprocess.run(key, cwd=folder, check=True, capture_output=True)
        etcd_flags = (
            f"--data-dir=etcd --listen-client-urls={store} --advertise-client-urls={store} "
            f"--listen-peer-urls={peer} --initial-advertise-peer-urls={peer} "
            f"--initial-cluster=default={peer} --unsafe-no-fsync"
        )
        server_flags = (
            f"--etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 "
            f"--secure-port={port} --cert-dir=certs --token-auth-file=tokens.csv "
            "--service-account-key-file=sa.key --service-account-signing-key-file=sa.key "
            f"--service-account-issuer={url} --endpoint-reconciler-type=none "
            "--disable-admission-plugins=ServiceAccount "
            # A webhook's Service then fails for want of endpoints, and its IP is never dialled.
            "--enable-aggregator-routing"
        )
        processes = [
            stack.enter_context(_running([etcd, *etcd_flags.split()], folder)),
            stack.enter_context(_running([apiserver, *server_flags.split(), *flags], folder)),
        ]
        server = _when_ready(url, token, folder, processes)
        stack.callback(server.http.close)
        yield server


def find_programs():
    return conda_programs("kube-apiserver-1.34", PACKAGES, PROGRAMS)


@contextmanager
def _running(command, folder):
    with open(folder / "log", "ab") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def _when_ready(url, token, folder, processes):
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline and all(process.poll() is None for process in processes):
        with suppress(OSError, ValueError, httpx.TransportError):
            server = KubeApiServer(url, token, (folder / "certs/apiserver.crt").read_text())
            if server.http.get("/readyz").is_success and server.get("/api/v1/namespaces/default"):
                return server
            server.http.close()
        time.sleep(0.2)
    raise RuntimeError(f"kube-apiserver did not start:\n{(folder / 'log').read_text()[-3000:]}")


def _free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


def _body(response):
    assert response.is_success, response.text
    return response.json()

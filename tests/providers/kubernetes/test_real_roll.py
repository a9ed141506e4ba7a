"""Whole actions, whose drain meets a real API server. Each test plays the controllers."""

import base64
import json
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from moorage.errors import InvalidInput
from support.iks_stacks import classic_pool
from support.kube_apiserver import RoutingTransport
from support.kube_nodes import Node, owned_by, set_budget
from support.redis_server import wait_for
from support.running_clusters import die_at_writes, seed, workers
from support.vpc_stacks import said, succeeded

GUARDED = {"labels": {"app": "web"}}
SCRATCH = [{"name": "scratch", "emptyDir": {}}]


def only_node(world_or_fleet, server, namespace):
    world_or_fleet.sim.set_kubeconfig("shop", server.kubeconfig)
    [worker] = workers(world_or_fleet)
    return Node(server, namespace, worker)


@pytest.fixture
def node(world, server, namespace):
    """That of an outdated worker."""
    seed(world, "classic", zones=1, version="1.35")
    world.act("update-master", cluster="shop", version="1.36")
    routing = world.transport = RoutingTransport(server, world.transport)
    world.restart()
    node = only_node(world, server, namespace)
    yield node
    server.delete(node.path)  # the next test's worker has the same id
    routing.close()


def roll(world, **params):
    return world.moorage.act("update-workers", {"cluster": "shop", **params})


def assert_rolled(world, run, node):
    succeeded(world.finish(run))
    assert world.sim.disruptions() == {node.id: 1}
    assert (node.cordoned, node.running) == (False, [])


def test_a_budget_pauses_a_roll_until_it_allows_the_eviction(world, server, namespace, node):
    node.start("web-1", **GUARDED)
    set_budget(server, namespace, healthy=2)

    run = world.finish(roll(world, timeout="5m"))

    assert run.state == "paused"
    for part in (f"pod {namespace}/web-1", f"Budget {namespace}/web ", "loosen the budget"):
        assert part in run.error
    assert node.cordoned

    set_budget(server, namespace, healthy=3)
    world.moorage.resume(run.id)
    world.work_until(lambda: "deletionTimestamp" in server.get(f"{node.pods}/web-1")["metadata"])
    world.work_for(60)
    assert not world.sim.disruptions()
    node.stop_evicted()
    while world.finish(run).state == "paused":  # the update outlasts that timeout too
        assert world.sim.disruptions()
        world.moorage.resume(run.id)
    assert_rolled(world, run, node)


def test_a_held_pod_does_not_hold_up_the_one_that_it_waits_for(world, server, namespace, node):
    node.start("a-volume-engine", grace=0, **GUARDED)
    node.start("ledger-0", grace=0)
    set_budget(server, namespace, healthy=1, needs=1)

    run = roll(world)
    world.work_until(lambda: "ledger-0" not in node.running, within=60)
    assert node.running == ["a-volume-engine"]
    server.delete(f"/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets/web")

    assert_rolled(world, run, node)


class Operator(BaseHTTPRequestHandler):
    """Denies each eviction with its `status`, and notes that it should move the pod itself."""

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        asked = review.pop("request")
        self.server.to_move.add(asked["name"])
        status = {"code": self.server.status, "message": "it will be moved"}
        review["response"] = {"uid": asked["uid"], "allowed": False, "status": status}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def operator(server, namespace, tmp_path):
    request = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 "
        "-subj /CN=operator -addext subjectAltName=IP:127.0.0.1 -keyout key -out crt"
    )
    subprocess.run(request.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "crt", tmp_path / "key")
    with HTTPServer(("127.0.0.1", 0), Operator) as listener:
        listener.socket, listener.to_move = tls.wrap_socket(listener.socket, True), set()
        threading.Thread(target=listener.serve_forever, args=[0.01]).start()
        evictions = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/eviction"]}
        webhook = {
            "name": "operator.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "rules": [evictions | {"operations": ["CREATE"]}],
            "clientConfig": {
                "url": f"https://127.0.0.1:{listener.server_port}",
                "caBundle": base64.b64encode((tmp_path / "crt").read_bytes()).decode(),
            },
        }
        hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
        server.create(hooks, {"metadata": {"name": namespace}, "webhooks": [webhook]})
        yield listener
        server.delete(f"{hooks}/{namespace}")
        listener.shutdown()


@pytest.mark.parametrize("status", [429, 500, 403])
def test_an_operator_sees_the_eviction_that_its_budget_forbids(
    world, server, namespace, node, operator, status
):
    operator.status = status
    node.start("vm", **GUARDED)
    set_budget(server, namespace, healthy=1, needs=1)

    run = roll(world)
    # The API server takes a moment to learn of a webhook.
    world.work_until(lambda: time.sleep(0.01) or operator.to_move, within=1500)
    world.work_for(30)
    assert "Its operator should move it" in said(world.moorage.run(run.id))
    server.delete(f"{node.pods}/vm")

    assert_rolled(world, run, node)


@pytest.mark.parametrize("before", [True, False])
def test_a_death_at_every_write_leaves_no_node_cordoned(world, node, before):
    for number in range(3):
        node.start(f"web-{number}", grace=0)
    deadly = die_at_writes(world, lambda request: request.url.path.startswith("/api/"), before)

    assert_rolled(world, roll(world), node)
    assert deadly.deaths >= 3


@pytest.mark.parametrize("then", ["succeeded", "cancelled"])
def test_a_worker_killed_in_mid_drain_leaves_no_node_cordoned(fleet, server, namespace, then):
    seed(fleet, "classic", zones=1)
    node = only_node(fleet, server, namespace)
    fleet.callback(server.delete, node.path)
    for number in range(20):
        node.start(f"web-{number}", grace=0, **(GUARDED if number == 7 else {}))
    set_budget(server, namespace, healthy=2)
    worker = fleet.worker()
    params = {"cluster": "shop", "worker": node.id, "timeout": "100h"}

    run = fleet.moorage.act("reload-worker", params)
    wait_for(lambda: len(node.running) < 20, "the first eviction")
    worker.kill()
    worker.wait()
    assert node.cordoned
    if then == "cancelled":
        fleet.moorage.cancel(run.id)
    else:
        set_budget(server, namespace, healthy=3)
    fleet.worker()

    def stopped():
        node.stop_evicted()  # an eviction that the kill cut short leaves its pod to the kubelet
        return fleet.moorage.summary(run.id).stopped

    wait_for(stopped, "the run")
    assert fleet.finish(run).state == then
    assert not node.cordoned
    assert ("web-7" in node.running) == (then == "cancelled")
    assert fleet.sim.disruptions() == ({} if then == "cancelled" else {node.id: 1})


def test_the_plan_names_what_would_be_lost_and_the_switch_refuses_it(world, namespace, node):
    safe = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}
    node.start("bare", grace=0)
    node.start("cache", grace=0, volumes=SCRATCH, **owned_by("ReplicaSet"))
    node.start("web", grace=0, **owned_by("ReplicaSet"))
    node.start("debug", grace=0, volumes=SCRATCH, annotations=safe)

    plan = world.act("update-workers", cluster="shop", dry_run=True)
    refused = world.finish(roll(world, refuse_pod_loss=True))

    found = [each for each in plan.findings if each.check == "pod-losses"]
    assert [(each.level, each.text.partition(": ")[2]) for each in found] == [
        ("warning", f"{namespace}/bare."),
        ("warning", f"{namespace}/cache (scratch)."),
    ]
    assert (refused.state, world.transport.writes) == ("failed", [])
    assert f"{namespace}/bare" in refused.error
    assert_rolled(world, roll(world), node)


def test_a_pod_that_comes_after_the_plan_is_not_lost_either(world, node):
    run = roll(world, refuse_pod_loss=True)
    world.work_until(lambda: world.moorage.run(run.id).operations)
    node.start("cache", grace=0, volumes=SCRATCH, **owned_by("ReplicaSet"))
    world.clock.sleep(60)

    run = world.finish(run)

    assert run.state == "failed"
    assert "/cache (scratch)" in run.error
    assert (node.cordoned, node.running) == (False, ["cache"])

    safe = {"cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes": "scratch"}
    node.server.edit(f"{node.pods}/cache", {"metadata": {"annotations": safe}})
    assert_rolled(world, world.moorage.resume(run.id), node)


def test_refusing_losses_needs_a_drain(world):
    with pytest.raises(InvalidInput, match="needs a drain"):
        roll(world, refuse_pod_loss=True, drain=False)


def test_a_stack_refuses_losses_too(world, server, namespace):
    def stack(**changes):
        return {"stack": "shop", "resources": {"edge": classic_pool(size_per_zone=1, **changes)}}

    seed(world, "classic", zones=1)
    succeeded(world.apply(stack()))
    world.transport = RoutingTransport(server, world.transport)
    world.restart()
    world.sim.set_kubeconfig("shop", server.kubeconfig)
    node = Node(server, namespace, workers(world)[-1])
    node.start("bare")

    run = world.apply(stack(machine_type="c3c.16x16", refuse_pod_loss=True))

    server.delete(node.path)
    world.transport.close()
    assert (run.refused, run.state) == (True, "failed")
    assert f"{namespace}/bare" in run.error

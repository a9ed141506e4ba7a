"""A plan's checks against a real API server. The test plays the controllers."""

import uuid

import pytest

from moorage.providers.kubernetes.api.server import ApiServer
from moorage.providers.kubernetes.drain import WORKER_ID_LABEL
from moorage.providers.kubernetes.removed_apis import _GAUGE, _metrics
from support.kube_apiserver import RoutingTransport
from support.running_clusters import seed, workers


@pytest.fixture
def cluster(world, server):
    cluster = seed(world, "vpc-gen2", zones=1, version="1.35")
    world.sim.set_kubeconfig(cluster, server.kubeconfig)
    world.transport = RoutingTransport(server, world.transport)
    world.restart()
    yield cluster
    world.client.close()


@pytest.mark.parametrize(
    ("guards", "healthy", "words"),
    [
        ([{"maxUnavailable": 0}], 2, "can never allow"),
        ([{"minAvailable": 2}], 2, "can never allow"),
        ([{"minAvailable": "100%"}], None, "can never allow"),
        ([{"minAvailable": 1}], 1, "allows no eviction now: 1 of its 2"),
        ([{"minAvailable": 1}] * 2, None, "select the same pod"),
        ([{"minAvailable": 1}], None, None),
        ([{"maxUnavailable": 0, "selector": {"matchLabels": {"app": "db"}}}], 2, None),
    ],
)
def test_budgets_are_judged(world, server, namespace, cluster, guards, healthy, words):
    node = f"coreos-{uuid.uuid4().hex}"  # not named after its address
    labels = {WORKER_ID_LABEL: workers(world)[0].id}
    server.create("/api/v1/nodes", {"metadata": {"name": node, "labels": labels}})
    spec = {"nodeName": node, "containers": [{"name": "main", "image": "web"}]}
    for name in ("web-1", "web-2"):
        pod = {"metadata": {"name": name, "labels": {"app": "web"}}, "spec": spec}
        server.create(f"/api/v1/namespaces/{namespace}/pods", pod)
    budgets = f"/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets"
    for number, guard in enumerate(guards):
        guard = {"selector": {"matchLabels": {"app": "web"}}} | guard
        server.create(budgets, {"metadata": {"name": f"b{number}"}, "spec": guard})
    if healthy:
        counts = {"currentHealthy": healthy, "desiredHealthy": healthy, "expectedPods": 2}
        server.edit(f"{budgets}/b0/status", {"status": counts}, "controller")

    run = world.act("upgrade-cluster", dry_run=True, cluster="shop", version="1.36")

    server.delete(f"/api/v1/nodes/{node}")
    assert {each.level for each in run.findings} <= {"warning"}
    said = [each.text for each in run.findings if each.check == "disruption-budgets"]
    assert [words in text for text in said] == [True] * bool(words)


def test_a_call_to_a_deprecated_api_shows_in_the_metrics_as_moorage_reads_them(
    world, server, cluster
):
    """A current release serves no API that has a date of removal, so this one has none."""
    server.get("/api/v1/componentstatuses/none")
    series = _GAUGE.findall(_metrics(ApiServer(world.client.session("us-south", 0), cluster)))
    assert any('removed_release="",resource="componentstatuses"' in each for each in series)

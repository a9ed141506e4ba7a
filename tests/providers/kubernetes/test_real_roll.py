"""A whole action, whose drain meets a real API server. The test plays the controllers."""

from moorage.providers.kubernetes.drain import WORKER_ID_LABEL
from support.kube_apiserver import RoutingTransport
from support.running_clusters import seed, workers


def test_a_real_budget_pauses_a_roll_until_it_allows_the_eviction(world, server, namespace):
    cluster = seed(world, "classic", zones=1, version="1.35")
    world.act("update-master", cluster="shop", version="1.36")
    world.sim.set_kubeconfig(cluster, server.kubeconfig)
    world.transport = RoutingTransport(server, world.transport)
    world.restart()
    [worker] = workers(world)
    node = f"/api/v1/nodes/{worker.ip}"
    pods = f"/api/v1/namespaces/{namespace}/pods"
    budgets = f"/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets"
    labels = {WORKER_ID_LABEL: worker.id}
    server.create("/api/v1/nodes", {"metadata": {"name": worker.ip, "labels": labels}})
    spec = {"nodeName": worker.ip, "containers": [{"name": "main", "image": "web"}]}
    server.create(pods, {"metadata": {"name": "web-1", "labels": {"app": "web"}}, "spec": spec})
    running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    server.edit(f"{pods}/web-1/status", {"status": running}, "kubelet")
    guard = {"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}}
    server.create(budgets, {"metadata": {"name": "keep-one"}, "spec": guard})

    def report(healthy):
        counts = {"currentHealthy": healthy, "desiredHealthy": 1, "expectedPods": 2}
        status = {"observedGeneration": 1, "disruptionsAllowed": healthy - 1, **counts}
        server.edit(f"{budgets}/keep-one/status", {"status": status}, "controller")

    report(healthy=1)
    run = world.act("update-workers", cluster="shop")
    assert run.state == "paused"
    assert f"{namespace}/web-1" in run.error
    assert "keep-one" in run.error
    assert server.get(node)["spec"]["unschedulable"]

    report(healthy=2)
    world.moorage.resume(run.id)
    world.work_until(lambda: "deletionTimestamp" in server.get(f"{pods}/web-1")["metadata"])
    world.work_for(60)
    assert not world.sim.disruptions()
    server.delete(f"{pods}/web-1")
    assert world.finish(run).state == "succeeded"
    assert world.sim.disruptions() == {worker.id: 1}
    assert not server.get(node)["spec"].get("unschedulable")
    world.client.close()

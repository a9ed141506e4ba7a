"""Nodes, pods and budgets on a real API server, as their kubelet and controllers keep them."""

import uuid

from moorage.providers.kubernetes.drain import WORKER_ID_LABEL


class Node:
    """That of the simulated `worker`, or else of a worker that only Kubernetes knows."""

    def __init__(self, server, namespace, worker=None, *, labelled=True, cordoned=False):
        self.server, self.pods = server, f"/api/v1/namespaces/{namespace}/pods"
        self.id = worker.id if worker else f"kube-{uuid.uuid4().hex}"
        self.ip = ".".join(map(str, (10, *uuid.uuid4().bytes[:3])))
        labels = {WORKER_ID_LABEL: self.id} if labelled else {}
        node = {
            "metadata": {"name": self.ip, "labels": labels},
            "spec": {"unschedulable": cordoned},
        }
        server.create("/api/v1/nodes", node)
        self.path = f"/api/v1/nodes/{self.ip}"

    @property
    def cordoned(self):
        return self.server.get(self.path)["spec"].get("unschedulable", False)

    @property
    def running(self):
        return [pod["metadata"]["name"] for pod in self.server.get(self.pods)["items"]]

    def start(self, name, phase="Running", ready="True", grace=30, volumes=(), **metadata):
        """With no grace period, an evicted pod goes without a kubelet."""
        spec = {
            "nodeName": self.ip,
            "terminationGracePeriodSeconds": grace,
            "containers": [{"name": "main", "image": "web"}],
            "volumes": volumes,
        }
        self.server.create(self.pods, {"metadata": {"name": name, **metadata}, "spec": spec})
        status = {"phase": phase, "conditions": [{"type": "Ready", "status": ready}]}
        self.server.edit(f"{self.pods}/{name}/status", {"status": status}, "kubelet")

    def stop_evicted(self):
        pods = [pod["metadata"] for pod in self.server.get(self.pods)["items"]]
        evicted = [pod["name"] for pod in pods if "deletionTimestamp" in pod]
        for name in evicted:
            answer = self.server.http.delete(f"{self.pods}/{name}?gracePeriodSeconds=0")
            assert answer.status_code in (200, 404), answer.text  # it may have gone by itself
        return evicted


def owned_by(kind):
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": "web", "uid": "1", "controller": True}
    return {"ownerReferences": [owner]}


def set_budget(server, namespace, healthy, name="web", needs=2):
    """It guards the pods with the label app=web."""
    budgets = f"/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets"
    if not server.get(f"{budgets}/{name}"):
        selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web"]}]}
        spec = {"minAvailable": needs, "selector": selector}
        server.create(budgets, {"metadata": {"name": name}, "spec": spec})
    status = {
        "observedGeneration": 1,
        "currentHealthy": healthy,
        "desiredHealthy": needs,
        "expectedPods": 3,
        "disruptionsAllowed": max(healthy - needs, 0),
    }
    server.edit(f"{budgets}/{name}/status", {"status": status}, "controller")

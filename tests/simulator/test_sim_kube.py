import json

import pytest

from moorage.simulator import Fault, Request, kube
from support.sim_vpc import VpcCloud

APPLY = "application/apply-patch+yaml"
MERGE = "application/merge-patch+json"
SETTINGS = "/api/v1/namespaces/default/configmaps/settings"
DEFINITION = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/backups.example.com"
BACKUP = "/apis/example.com/v1/namespaces/default/backups/nightly"
WEB = "/apis/apps/v1/namespaces/default/deployments/web"
AUTOSCALER = "/api/v1/namespaces/kube-system/configmaps/iks-ca-configmap"
POD_TEMPLATE = {"selector": {"matchLabels": {"app": "shop"}}, "template": {"spec": {}}}


class Cluster:
    def __init__(self):
        self.cloud = VpcCloud()
        self.simulator, self.wait = self.cloud.simulator, self.cloud.wait
        self.id = self.simulator.seed_cluster("shop", "vpc-gen2", size=3)
        config = self.iks("GET", f"/v2/getKubeconfig?cluster={self.id}")
        self.token = config["users"][0]["user"]["token"]

    def iks(self, method, path, body=None):
        answer = self.cloud.send(method, f"/global{path}", body)
        assert answer.status < 300, answer.body
        return answer.json() if answer.body else None

    def call(self, method, path, body=None, content_type="application/json"):
        headers = {"authorization": f"Bearer {self.token}", "content-type": content_type}
        content = body if isinstance(body, bytes) else json.dumps(body).encode() if body else b""
        return self.simulator.handle(Request(method, f"/kube/{self.id}{path}", headers, content))

    def get(self, path):
        answer = self.call("GET", path)
        assert answer.status == 200, answer.body
        return answer.json()

    def apply(self, path, kind, query="fieldManager=us", metadata=None, **content):
        parts = path.split("/")
        version = parts[2] if parts[1] == "api" else f"{parts[2]}/{parts[3]}"
        metadata = {"name": parts[-1], **(metadata or {})}
        document = {"apiVersion": version, "kind": kind, "metadata": metadata, **content}
        return self.call("PATCH", f"{path}?{query}", document, APPLY)

    def define_backups(self, path=DEFINITION, plural="backups"):
        keep = {"type": "object", "properties": {"keep": {"type": "integer", "maximum": 9}}}
        schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": keep}}}
        spec = {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"kind": "Backup", "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        }
        return self.apply(path, "CustomResourceDefinition", spec=spec)

    def pods(self, node):
        return self.get(f"/api/v1/pods?fieldSelector=spec.nodeName%3D{node}")["items"]

    def evict_from(self, node):
        name = self.pods(node)[0]["metadata"]["name"]
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        return self.call("POST", f"/api/v1/namespaces/default/pods/{name}/eviction", body)

    def verbs(self):
        return [effect.verb for effect in self.simulator.effects()]

    def usable(self):
        return {item.name: item.usable for item in self.simulator.inventory("kube_object")}


@pytest.fixture
def cluster():
    return Cluster()


def conditions(document):
    return {c["type"]: (c["status"], c["reason"]) for c in document["status"]["conditions"]}


def test_a_repeated_apply_changes_nothing_and_a_dropped_field_goes(cluster):
    first = cluster.apply(SETTINGS, "ConfigMap", data={"a": "1", "b": "2"})
    again = cluster.apply(SETTINGS, "ConfigMap", data={"a": "1", "b": "2"})
    assert (first.status, again.status, again.json()) == (201, 200, first.json())
    changed = cluster.apply(SETTINGS, "ConfigMap", data={"a": "1"}).json()
    assert changed["data"] == {"a": "1"}
    assert changed["metadata"]["uid"] == first.json()["metadata"]["uid"]
    assert changed["metadata"]["managedFields"][0]["fieldsV1"] == {"f:data": {"f:a": {}}}
    assert cluster.verbs() == ["create", "update"]


def test_a_hand_edit_conflicts_until_forced(cluster):
    cluster.apply(SETTINGS, "ConfigMap", data={"a": "1"})
    cluster.call("PATCH", f"{SETTINGS}?fieldManager=editor", {"data": {"a": "2", "b": "3"}}, MERGE)
    refused = cluster.apply(SETTINGS, "ConfigMap", data={"a": "1"})
    (cause,) = refused.json()["details"]["causes"]
    assert (refused.status, cause["field"]) == (409, ".data.a") and "editor" in cause["message"]
    forced = cluster.apply(SETTINGS, "ConfigMap", "fieldManager=us&force=true", data={"a": "1"})
    assert forced.json()["data"] == {"a": "1", "b": "3"}


def test_a_shared_field_outlives_one_of_its_owners(cluster):
    for manager in ("us", "them"):
        cluster.apply(SETTINGS, "ConfigMap", f"fieldManager={manager}", data={"a": "1"})
    assert cluster.apply(SETTINGS, "ConfigMap").json()["data"] == {"a": "1"}


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"query": "fieldManager=us&dryRun=All"}, 201),
        ({"query": ""}, 422),
        ({"metadata": {"name": "other"}}, 400),
        ({"metadata": {"managedFields": []}}, 400),
        ({"metadata": {"resourceVersion": "1"}}, 409),
        ({"dtaa": {}}, 500),
        ({"data": {"a": 1}}, 500),
    ],
)
def test_a_dry_or_bad_apply_stores_nothing(cluster, options, status):
    assert cluster.apply(SETTINGS, "ConfigMap", **options).status == status
    assert (cluster.call("GET", SETTINGS).json()["reason"], cluster.verbs()) == ("NotFound", [])


def test_a_yaml_secret_is_read_back_encoded(cluster):
    body = b"apiVersion: v1\nkind: Secret\nmetadata: {name: key}\nstringData: {a: b}"
    path = "/api/v1/namespaces/default/secrets/key?fieldManager=us"
    assert cluster.call("PATCH", path, body).status == 415
    stored = cluster.call("PATCH", path, body, APPLY).json()
    assert (stored["data"], stored.get("stringData")) == ({"a": "Yg=="}, None)


def test_a_custom_kind_is_served_late_and_held_to_its_schema(cluster):
    assert cluster.define_backups().json()["status"]["conditions"] is None
    early = cluster.apply(BACKUP, "Backup")
    assert (early.status, early.headers["Content-Type"]) == (404, "text/plain")
    cluster.wait(2)
    assert conditions(cluster.get(DEFINITION))["Established"] == ("False", "Installing")
    assert cluster.call("GET", "/apis/example.com/v1").status == 404
    cluster.wait(5)
    assert cluster.get("/apis/example.com/v1")["resources"][0]["name"] == "backups"
    specs = [{"kepe": 1}, {"keep": 10}, {"keep": 9}]
    assert [cluster.apply(BACKUP, "Backup", spec=spec).status for spec in specs] == [500, 422, 201]

    assert cluster.call("DELETE", DEFINITION).status == 200
    assert cluster.apply(f"{BACKUP}-2", "Backup").status == 403
    cluster.wait()
    assert cluster.usable() == {}


def test_a_definition_whose_kind_is_taken_is_never_established(cluster):
    rival = DEFINITION.replace("backups", "copies")
    cluster.define_backups()
    cluster.define_backups(rival, "copies")
    cluster.wait()
    assert conditions(cluster.get(rival))["Established"] == ("False", "NotAccepted")


def test_a_namespace_terminates_and_waits_for_finalizers(cluster):
    namespace = "/api/v1/namespaces/shop"
    held = f"{namespace}/configmaps/held"
    assert cluster.apply(held, "ConfigMap").json()["details"]["kind"] == "namespaces"
    cluster.apply(namespace, "Namespace")
    cluster.apply(held, "ConfigMap", metadata={"finalizers": ["example.com/hold"]})
    assert cluster.call("DELETE", namespace, {"preconditions": {"uid": "other"}}).status == 409
    assert cluster.call("DELETE", namespace).json()["status"]["phase"] == "Terminating"
    refused = cluster.apply(f"{held}-2", "ConfigMap").json()
    assert refused["details"]["causes"][0]["reason"] == "NamespaceTerminating"
    cluster.wait()
    assert "deletionTimestamp" in cluster.apply(namespace, "Namespace").json()["metadata"]
    cluster.call("PATCH", held, {"metadata": {"finalizers": None}}, MERGE)
    assert cluster.call("DELETE", namespace).status == 404


def test_a_workload_is_ready_late_after_each_change(cluster):
    for generation, replicas in enumerate((2, 3), 1):
        applied = cluster.apply(WEB, "Deployment", spec=POD_TEMPLATE | {"replicas": replicas})
        assert applied.json()["status"].get("observedGeneration") != generation
        assert cluster.usable() == {"Deployment/default/web": False}
        cluster.wait()
        status = cluster.get(WEB)["status"]
        assert (status["observedGeneration"], status["readyReplicas"]) == (generation, replicas)
        assert cluster.usable() == {"Deployment/default/web": True}
    assert cluster.apply(WEB, "Deployment", spec=POD_TEMPLATE | {"selector": {}}).status == 422


def test_its_faults_play_in_turn(cluster):
    kinds = ("kube_forbidden", "kube_webhook_down", "kube_workload_fails")
    cluster.simulator.add_faults(*(Fault(kind, times=1) for kind in kinds))
    answers = [cluster.apply(WEB, "Deployment", spec=POD_TEMPLATE) for _ in range(3)]
    assert [answer.status for answer in answers] == [403, 500, 201]
    assert "failed calling webhook" in answers[1].json()["message"]
    cluster.wait()
    assert conditions(cluster.get(WEB))["Progressing"] == ("False", "ProgressDeadlineExceeded")


def test_objects_need_the_token_and_go_with_their_cluster(cluster):
    cluster.apply(SETTINGS, "ConfigMap")
    cluster.token = "wrong"
    assert cluster.call("GET", SETTINGS).status == 401
    cluster.iks("DELETE", f"/v1/clusters/{cluster.id}")
    cluster.wait(3000)
    assert (cluster.simulator.inventory(), cluster.call("GET", SETTINGS).status) == ([], 503)


def test_nodes_mirror_workers(cluster):
    def from_nodes():
        selector = "labelSelector=ibm-cloud.kubernetes.io/worker-pool-name%3Ddefault"
        nodes = [node["metadata"] for node in cluster.get(f"/api/v1/nodes?{selector}")["items"]]
        return {n["labels"]["ibm-cloud.kubernetes.io/worker-id"]: n["name"] for n in nodes}

    def from_iks():
        workers = cluster.iks("GET", f"/v2/vpc/getWorkers?cluster={cluster.id}&pool=default")
        return {w["id"]: w["networkInterfaces"][0]["ipAddress"] for w in workers}

    cluster.simulator.seed_pool(cluster.id, "edge")
    assert from_nodes() == from_iks() and len(from_nodes()) == 3
    cluster.simulator.autoscale(cluster.id, "default", size=1)
    assert from_nodes() == from_iks() and len(from_nodes()) == 1


def test_a_drain_moves_at_the_pace_of_the_budget(cluster):
    first, second, _ = (node["metadata"]["name"] for node in cluster.get("/api/v1/nodes")["items"])
    kube.set_disruption_budget(cluster.simulator, "shop", max_unavailable=1)
    cordon = {"metadata": {"annotations": {"by": "us"}}, "spec": {"unschedulable": True}}
    for node in (first, first, second):
        cluster.call("PATCH", f"/api/v1/nodes/{node}", cordon, kube.writes.STRATEGIC)
    assert cluster.evict_from(first).status == 201
    blocked = cluster.evict_from(second)
    (cause,) = blocked.json()["details"]["causes"]
    assert blocked.status == 429 and "budget web needs 2" in cause["message"]
    cluster.wait()
    assert [p["metadata"]["ownerReferences"][0]["kind"] for p in cluster.pods(first)] == [
        "DaemonSet"
    ]
    assert cluster.evict_from(second).status == 201

    uncordon = {"metadata": {"annotations": {"by": None}}, "spec": {"unschedulable": None}}
    cluster.call("PATCH", f"/api/v1/nodes/{first}", uncordon, MERGE)
    node = cluster.get(f"/api/v1/nodes/{first}")
    assert not node["spec"] and "annotations" not in node["metadata"]
    assert cluster.verbs() == ["cordon", "cordon", "evict", "evict", "uncordon"]


def test_the_autoscalers_entries_switch_pools_after_a_delay(cluster):
    def autoscaled():
        pools = cluster.iks("GET", f"/v2/vpc/getWorkerPools?cluster={cluster.id}")
        return [pool["poolName"] for pool in pools if pool["autoscaleEnabled"]]

    assert cluster.call("GET", AUTOSCALER).status == 404
    cluster.simulator.autoscale(cluster.id, "default")
    cluster.simulator.seed_pool(cluster.id, "edge")
    entries = json.loads(cluster.get(AUTOSCALER)["data"]["workerPoolsConfig.json"])
    assert [(e["name"], e["enabled"]) for e in entries] == [("default", True), ("edge", False)]
    data = {"workerPoolsConfig.json": json.dumps([entries[0] | {"name": "edge"}])}
    assert cluster.call("PATCH", AUTOSCALER, {"data": data}, MERGE).status == 200
    assert autoscaled() == ["default"]
    cluster.wait()
    assert (autoscaled(), cluster.get(AUTOSCALER)["data"]) == (["edge"], data)

"""What is decided from an object alone: its order, its drift, its readiness, its masking."""

import pytest
from pydantic import ValidationError

from moorage.providers.kubernetes.documents import documents_of
from moorage.providers.kubernetes.drift import differences
from moorage.providers.kubernetes.manifest import Manifest
from moorage.providers.kubernetes.readiness import has_condition, readiness
from moorage.sdk.steps import Broken, Ready, Waiting


def document(kind, api_version="v1", name="a", **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def conditions(**statuses):
    pairs = ((name, *f"{value}/".split("/")[:2]) for name, value in statuses.items())
    return {"conditions": [{"type": t, "status": s, "reason": r} for t, s, r in pairs]}


def test_documents_are_ordered_so_that_none_waits_on_a_later_one():
    bodies = [
        document("Namespace"),
        document("CustomResourceDefinition", "apiextensions.k8s.io/v1"),
        document("ConfigMap"),
        document("Deployment", "apps/v1"),
        document("Service", "serving.knative.dev/v1"),
        document("ValidatingWebhookConfiguration", "admissionregistration.k8s.io/v1"),
    ]
    packed = [None, {"kind": "List", "items": bodies[::-1]}, bodies[1]]

    assert [each.body for each in documents_of(packed, "default")] == bodies


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({}, "either manifest or files"),
        ({"files": ["empty.yaml"]}, "no Kubernetes object"),
        ({"documents": ["hunter2"]}, "object 1: add apiVersion"),
        ({"manifest": document("Pod", name=7)}, "metadata.name must be text"),
        ({"manifest": document("Job") | {"metadata": {"generateName": "a"}}}, "generateName"),
        ({"manifest": document("Secret", stringData={"pin": ["hunter2"]})}, "stringData.pin must"),
        ({"documents": [document("Pod"), document("Pod", spec={})]}, "Pod a is given twice"),
        (
            {"manifest": document("Pod"), "wait_for": [{"kind": "Job", "condition": "Complete"}]},
            "matches no object",
        ),
    ],
)
def test_a_wrong_manifest_is_refused_without_quoting_values(attributes, message):
    with pytest.raises(ValidationError, match=message) as refusal:
        Manifest.spec(cluster="shop", **attributes)

    assert "hunter2" not in str(refusal.value)


def test_nothing_shown_depends_on_a_secrets_value():
    def shown(value):
        secret = document("Secret", stringData={"password": value}, data={"key": value})
        secret["metadata"]["annotations"] = {
            "kubectl.kubernetes.io/last-applied-configuration": value
        }
        packed = {"kind": "List", "items": [secret]}
        return Manifest().shown({"manifest": packed, "documents": [secret]})

    assert shown("hunter2") == shown("swordfish")
    assert "password" in str(shown("hunter2"))


@pytest.mark.parametrize(
    ("wanted", "live", "drifted"),
    [
        ({"limits": {"cpu": 0.5, "m": "1024Mi"}}, {"limits": {"cpu": "500m", "m": "1Gi"}}, []),
        ({"limits": {"cpu": "1"}}, {"limits": {"cpu": "1100m"}}, ["limits.cpu"]),
        ({"data": {"version": "1.0"}}, {"data": {"version": "1"}}, ["data.version"]),
        ({"paused": False, "env": [], "note": None}, {"defaulted": 1}, []),
        ({"replicas": 0}, {"replicas": 1}, ["replicas"]),
        ({"c": [{"name": "a", "x": 1}]}, {"c": [{"name": "sidecar"}, {"name": "a", "x": 1}]}, []),
        ({"c": [{"name": "a", "x": 1}]}, {"c": [{"name": "a", "x": 2}]}, ["c[a].x"]),
        ({"c": [{"name": "a"}]}, {}, ["c[a]"]),
        ({"args": ["a"]}, {"args": ["a", "b"]}, ["args"]),
    ],
)
def test_without_managed_fields_drift_is_found_by_value(wanted, live, drifted):
    assert differences(wanted, live) == drifted


UP = {"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}
CRASHING = {"containerStatuses": [{"state": {"waiting": {"reason": "CrashLoopBackOff"}}}]}
CRD = "apiextensions.k8s.io/v1/CustomResourceDefinition"


@pytest.mark.parametrize(
    ("api_type", "status", "verdict"),
    [
        (CRD, {"conditions": None}, Waiting),
        (CRD, conditions(Established="False/Installing"), Waiting),
        (CRD, conditions(NamesAccepted="False"), Broken),
        (CRD, conditions(Established="True"), Ready),
        ("apps/v1/Deployment", {}, Waiting),
        ("apps/v1/Deployment", UP | conditions(Available="True"), Ready),
        ("apps/v1/Deployment", UP | conditions(Available="True") | {"replicas": 2}, Waiting),
        ("apps/v1/Deployment", conditions(Progressing="False/ProgressDeadlineExceeded"), Broken),
        ("apps/v1/StatefulSet", UP | {"currentReplicas": 1}, Ready),
        ("apps/v1/StatefulSet", UP | {"currentReplicas": 1, "updateRevision": "2"}, Waiting),
        ("apps/v1/DaemonSet", {"desiredNumberScheduled": 0}, Waiting),
        ("apps/v1/DaemonSet", {"observedGeneration": 2, "desiredNumberScheduled": 1}, Waiting),
        ("apps/v1/DaemonSet", {"observedGeneration": 2, "desiredNumberScheduled": 0}, Ready),
        ("batch/v1/Job", {}, Waiting),
        ("batch/v1/Job", {"startTime": "2027-01-05T09:00:00Z"}, Ready),
        ("batch/v1/Job", conditions(Failed="True"), Broken),
        ("v1/Pod", {"phase": "Running"} | conditions(Ready="True"), Ready),
        ("v1/Pod", {"phase": "Running"} | CRASHING, Broken),
        ("v1/PersistentVolumeClaim", {"phase": "Pending"}, Waiting),
        ("example.com/v1/Backup", None, Ready),
        ("example.com/v1/Backup", {"observedGeneration": 1}, Waiting),
        ("example.com/v1/Backup", conditions(Stalled="True"), Broken),
        ("serving.knative.dev/v1/Service", conditions(Ready="Unknown"), Waiting),
    ],
)
def test_readiness_follows_kstatus(api_type, status, verdict):
    api_version, _, kind = api_type.rpartition("/")
    live = document(kind, api_version, status=status) | {"metadata": {"generation": 2}}

    assert isinstance(readiness(live), verdict)


def test_a_named_condition_counts_only_for_the_current_generation():
    def verdict(observed):
        ready = {"type": "Ready", "status": "True", "observedGeneration": observed}
        live = {"metadata": {"generation": 2}, "status": {"conditions": [ready]}}
        return type(has_condition(live, "Ready", "true"))

    assert (verdict(1), verdict(2)) == (Waiting, Ready)

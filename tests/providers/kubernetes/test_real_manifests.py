"""The planner and the engine against a real API server. Each test plays the controllers."""

import base64
import time

import pytest

from support.kube_apiserver import finish
from support.kube_stacks import (
    all_in_redis,
    config_map,
    crd,
    deployment,
    document,
    secret,
)
from support.vpc_stacks import said, succeeded
from support.world import EXAMPLES, load


def test_the_worst_order_applies_and_is_deleted_in_reverse(world, server, sent, tmp_path):
    source = tmp_path / "stack.yaml"
    source.write_text(
        "stack: platform\nregion: us-south\nresources:\n"
        "  backups: {kind: kubernetes_manifest, cluster: shop, files: [backups.yaml]}\n"
    )
    (tmp_path / "backups.yaml").write_text((EXAMPLES / "backups.k8s.yaml").read_text())
    paths = [
        "/api/v1/namespaces/backups",
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/backups.example.com",
        "/apis/example.com/v1/namespaces/backups/backups/nightly",
    ]
    for _ in range(2):
        sent.clear()
        succeeded(finish(world, world.moorage.apply(load(source)), lambda: None))
        assert server.get(paths[2])["spec"] == {"target": "${HOME}/nightly"}
        assert not succeeded(world.apply(source)).operations

        succeeded(finish(world, world.moorage.destroy(load(source)), server.finish_namespaces))
        assert sent == [*(f"PATCH {p}" for p in paths), *(f"DELETE {p}" for p in paths[::-1])]
        assert not any(map(server.get, paths))


def test_defaults_are_no_drift_but_an_edit_is_and_needs_force(world, server, namespace, app, sent):
    path = f"/apis/apps/v1/namespaces/{namespace}/deployments/web"
    web = deployment(
        ports=[{"containerPort": 80}],
        resources={"limits": {"cpu": 0.5, "memory": "1024Mi"}},
        env=[{"name": "EMPTY", "value": ""}],
        args=["--fast"],
    )
    service = document("Service", "web", spec={"ports": [{"port": 80}]})
    later = document("PodDisruptionBudget", "web", "policy/v1", spec={"maxUnavailable": 1})

    paused = world.apply(app(web, service, later))
    assert paused.state == "paused"
    assert f"Deployment {namespace}/web: replicas is 0 of 2" in said(paused)
    assert len(sent) == 3
    server.roll_out(path)
    succeeded(world.resume(paused))

    server.edit(path, {"metadata": {"labels": {"team": "shop"}}})
    assert not succeeded(world.apply(app(web, service, later))).operations
    assert len(sent) == 3

    server.edit(path, {"spec": {"replicas": 5}}, manager="scaler")
    [planned] = world.plan(app(web, service, later)).operations
    assert planned.detail == f"update Deployment {namespace}/web (spec.replicas)"
    refused = world.apply(app(web, service, later))
    assert refused.state == "failed"
    assert 'conflict with "scaler"' in said(refused)
    assert "force_conflicts" in said(refused)

    succeeded(world.apply(app(web, service, later, force_conflicts=True, wait=False)))
    assert server.get(path)["spec"]["replicas"] == 2


RBAC, NETWORKING = "rbac.authorization.k8s.io/v1", "networking.k8s.io/v1"
READERS = document(
    "RoleBinding",
    "a",
    RBAC,
    roleRef={"kind": "ClusterRole", "name": "view"},
    subjects=[{"kind": "Group", "name": "ops"}],
)
MORE_READERS = {"subjects": [*READERS["subjects"], {"kind": "Group", "name": "guests"}]}
DENY_ALL = document("NetworkPolicy", "a", NETWORKING, spec={"podSelector": {}, "ingress": []})
SERVICE = document("Service", "a", spec={"ports": [{"port": 80}], "selector": {"app": "web"}})


@pytest.mark.parametrize(
    ("body", "plural", "edit", "field"),
    [
        (READERS, "rolebindings", MORE_READERS, "subjects"),
        (DENY_ALL, "networkpolicies", {"spec": {"ingress": [{}]}}, "spec.ingress"),
        (
            DENY_ALL,
            "networkpolicies",
            {"spec": {"podSelector": {"matchLabels": {"app": "none"}}}},
            "spec.podSelector",
        ),
        (SERVICE, "services", {"spec": {"selector": {"track": "old"}}}, "spec.selector"),
    ],
)
def test_an_addition_to_an_atomic_field_is_drift(
    world, server, namespace, app, body, plural, edit, field
):
    root = "/api/v1" if body["apiVersion"] == "v1" else f"/apis/{body['apiVersion']}"
    source = app(body, force_conflicts=True)
    succeeded(world.apply(source))
    assert not world.plan(source).operations

    server.edit(f"{root}/namespaces/{namespace}/{plural}/a", edit)
    assert f"({field})" in world.plan(source).operations[0].detail
    succeeded(world.apply(source))
    assert not world.plan(source).operations


def test_an_adopted_atomic_list_may_hold_defaults_but_no_more_items(
    world, server, namespace, app, sent
):
    folder = f"/apis/{RBAC}/namespaces/{namespace}/rolebindings"
    server.create(folder, READERS)
    succeeded(world.apply(app(READERS, adopt=True)))
    assert not sent

    server.edit(f"{folder}/a", MORE_READERS)
    assert "(subjects)" in world.plan(app(READERS, adopt=True)).operations[0].detail


def test_a_removed_field_and_a_vanished_object_are_put_back(world, server, app, settings):
    source = app(config_map(mode="fast", size="1"))
    succeeded(world.apply(source))

    server.edit(settings, {"data": {"size": None}})
    assert "(data.size)" in world.plan(source).operations[0].detail
    succeeded(world.apply(source))
    server.delete(settings)
    assert "create ConfigMap" in world.plan(source).operations[0].detail
    succeeded(world.apply(source))

    assert server.get(settings)["data"] == {"mode": "fast", "size": "1"}


def test_what_leaves_the_manifest_is_deleted(world, server, app, settings, sent):
    succeeded(world.apply(app(config_map(mode="a", size="1"), config_map("old"), config_map("x"))))
    sent.clear()

    [planned] = world.plan(app(config_map(mode="a"))).operations
    succeeded(world.apply(app(config_map(mode="a"))))

    assert planned.destructive
    assert "delete ConfigMap" in planned.detail and "/old" in planned.detail
    folder = settings.rpartition("/")[0]
    assert sent == [f"PATCH {settings}", f"DELETE {folder}/x", f"DELETE {folder}/old"]
    assert server.get(settings)["data"] == {"mode": "a"}


def test_an_object_that_took_our_ones_name_is_neither_changed_nor_deleted(
    world, server, app, settings
):
    succeeded(world.apply(app(config_map(mode="ours"))))
    server.delete(settings)
    server.create(settings.rpartition("/")[0], config_map(mode="theirs"))

    assert "adopt: true" in said(world.apply(app(config_map(mode="ours"))))
    succeeded(world.destroy(app(config_map(mode="ours"))))

    assert server.get(settings)["data"] == {"mode": "theirs"}


def test_an_existing_object_is_refused_unless_adopted(world, server, app, settings, sent):
    server.create(settings.rpartition("/")[0], config_map(theirs="1"))

    assert "/settings" in said(world.apply(app(config_map("new"), config_map(ours="1"))))
    assert sent == []
    succeeded(world.apply(app(config_map(ours="1"), adopt=True)))
    assert server.get(settings)["data"] == {"theirs": "1", "ours": "1"}
    succeeded(world.destroy(app(config_map(ours="1"))))
    assert server.get(settings) is None


def test_a_finalizer_is_named_and_never_stripped(world, server, app, settings):
    succeeded(world.apply(app(config_map())))
    server.edit(settings, {"metadata": {"finalizers": ["example.com/backup"]}})

    paused = world.destroy(app(config_map()))

    assert paused.state == "paused"
    assert "finalizer example.com/backup" in said(paused)
    assert server.get(settings)["metadata"]["finalizers"] == ["example.com/backup"]
    server.edit(settings, {"metadata": {"finalizers": None}})
    succeeded(world.resume(paused))


def test_a_mistyped_field_fails_at_once_and_is_named(world, app, sent):
    run = world.apply(app(deployment(imagePolicy="Always")))

    assert run.state == "failed"
    assert "imagePolicy" in said(run)
    assert sent == []


def test_a_retired_api_version_fails_and_names_the_one_that_is_served(world, app):
    run = world.apply(app(document("CronJob", "nightly", "batch/v1beta1")))

    assert run.state == "failed"
    assert "Use batch/v1" in said(run)


def test_a_webhook_that_is_down_is_waited_for(world, server, namespace, app, settings, sent):
    hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["*"],
        "resources": ["configmaps"],
    }
    hook = {
        "name": "check.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": namespace, "name": "not-there"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [rule],
    }
    server.create(hooks, {"metadata": {"name": namespace}, "webhooks": [hook]})
    probe = f"{settings.rpartition('/')[0]}?dryRun=All"
    while server.http.post(probe, json=config_map()).is_success:
        time.sleep(0.02)

    run = world.moorage.apply(load(app(config_map())))
    world.work_until(lambda: len(sent) == 3)
    assert server.get(settings) is None
    server.delete(f"{hooks}/{namespace}")

    succeeded(finish(world, run, lambda: None))
    assert server.get(settings)


def test_a_named_condition_is_waited_for_on_a_cluster_wide_resource(world, server, namespace, app):
    group = f"{namespace}.example.com"
    widget = document("Widget", "one", f"{group}/v1", spec={"parts": [1, 2], "size": {"x": 1}})
    source = app(widget, crd(group), wait_for=[{"kind": "Widget", "condition": "Built"}])
    path = f"/apis/{group}/v1/widgets/one"

    paused = finish(world, world.moorage.apply(load(source)), lambda: None)
    assert "no condition Built yet" in said(paused)
    server.edit(path, {"status": {"conditions": [{"type": "Built", "status": "True"}]}})
    succeeded(world.resume(paused))
    assert not world.plan(source).operations

    server.edit(path, {"spec": {"size": {"x": None}}})
    assert "(spec.size.x)" in world.plan(source).operations[0].detail
    assert "would take Widget one along" in said(world.apply(app(widget)))


def test_a_secret_reaches_the_cluster_and_nothing_else(world, server, namespace, app, monkeypatch):
    path = f"/api/v1/namespaces/{namespace}/secrets/database"
    source = app(secret(url="db://${secret.PASSWORD}@db"))
    digests = set()
    for password in ("hunter2-first", "hunter2-second"):
        monkeypatch.setenv("MOORAGE_SECRET_PASSWORD", password)
        assert succeeded(world.apply(source)).operations
        assert not world.plan(source).operations

        live = server.get(path)
        assert base64.b64decode(live["data"]["url"]).decode() == f"db://{password}@db"
        digests.add(str(live["metadata"]["annotations"]))
        stored = all_in_redis(world.store.redis)
        assert "PASSWORD" in stored
        assert password not in stored and live["data"]["url"] not in stored
        assert server.token not in stored
    assert len(digests) == 1

    monkeypatch.delenv("MOORAGE_SECRET_PASSWORD")
    succeeded(world.destroy(source))
    assert server.get(path) is None


def test_a_literal_secret_is_masked_in_the_plan_and_in_an_error(world, app):
    wrong = secret(**{".dockerconfigjson": "hunter2"}) | {"type": "kubernetes.io/dockerconfigjson"}

    run = world.apply(app(wrong))

    assert "422" in said(run)
    assert "hunter2" not in f"{run.operations} {run.error} {world.moorage.events(run.id)}"

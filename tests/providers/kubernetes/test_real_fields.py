"""Fields that change hands, on a real API server."""

import json
from copy import deepcopy

import pytest

from support.kube_stacks import annotated, config_map, deployment, document
from support.vpc_stacks import said, succeeded

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


@pytest.fixture
def web(namespace):
    return f"/apis/apps/v1/namespaces/{namespace}/deployments/web"


def with_spec(body, **fields):
    return body | {"spec": {k: v for k, v in (body["spec"] | fields).items() if v is not None}}


def made_by(server, tool, path, body):
    if tool == "kubectl":
        return server.apply(path, body, tool)
    if tool == "kubectl-client-side-apply":
        body = annotated(body, **{LAST_APPLIED: json.dumps(body)})
    return server.create(f"{path.rpartition('/')[0]}?fieldManager={tool}", body)


def test_replicas_that_leave_the_manifest_keep_their_number(world, server, app, web):
    def apply(body):
        run = succeeded(world.apply(app(body, wait=False)))
        assert not world.plan(app(body, wait=False)).operations
        return run, server.get(web)["spec"]["replicas"]

    apply(with_spec(deployment(), replicas=6))

    run, replicas = apply(with_spec(deployment(), replicas=None))
    assert replicas == 6 and "spec.replicas has left" in run.warnings[0]
    assert apply(with_spec(deployment(image="web:2"), replicas=None))[1] == 6
    server.edit(f"{web}/scale", {"spec": {"replicas": 9}}, "autoscaler")
    assert apply(with_spec(deployment(image="web:3"), replicas=None))[1] == 9


@pytest.mark.parametrize("tool", [None, "kubectl-client-side-apply"])
def test_a_default_that_no_longer_fits_is_cleared(world, server, app, web, tool):
    if tool:
        made_by(server, tool, web, deployment())
    succeeded(world.apply(app(deployment(), wait=False, adopt=True)))
    uid = server.get(web)["metadata"]["uid"]
    source = app(with_spec(deployment(), strategy={"type": "Recreate"}), wait=False)

    run = succeeded(world.apply(source))

    live = server.get(web)
    assert (live["metadata"]["uid"], live["spec"]["strategy"]) == (uid, {"type": "Recreate"})
    assert not (run.warnings or run.operations[0].destructive or world.plan(source).operations)


def test_so_is_a_stateful_sets(world, server, namespace, app):
    body = document("StatefulSet", "a", "apps/v1", spec=deployment()["spec"])
    succeeded(world.apply(app(body, wait=False)))

    succeeded(world.apply(app(with_spec(body, updateStrategy={"type": "OnDelete"}), wait=False)))

    live = server.get(f"/apis/apps/v1/namespaces/{namespace}/statefulsets/a")
    assert live["spec"]["updateStrategy"] == {"type": "OnDelete"}


@pytest.mark.parametrize("tool", ["kubectl-client-side-apply", "kubectl", "helm"])
def test_an_adopted_objects_fields_change_and_go_as_if_they_had_always_been_ours(
    world, server, app, web, sent, tool
):
    env = [{"name": "OLD", "value": "1"}, {"name": "KEPT", "value": "1"}]
    first = deployment(env=env, livenessProbe={"httpGet": {"port": 80}}, args=["-v"])
    first["spec"]["template"]["spec"]["containers"].append({"name": "side", "image": "side:1"})
    made_by(server, tool, web, first)
    succeeded(world.apply(app(first, wait=False, adopt=True)))
    assert sent == []
    second = deployment(env=env[1:], image="web:2", imagePullPolicy="Always")
    second = with_spec(second, replicas=None)

    succeeded(world.apply(app(second, wait=False)))

    spec = server.get(web)["spec"]
    [container] = spec["template"]["spec"]["containers"]
    assert second["spec"]["template"]["spec"]["containers"][0].items() <= container.items()
    assert not {"livenessProbe", "args"} & container.keys()
    assert spec["replicas"] == 2
    assert not world.plan(app(second, wait=False)).operations


@pytest.mark.parametrize("tool", ["kubectl-client-side-apply", "kubectl"])
def test_an_adoption_changes_what_differs_and_names_what_stays(world, server, app, settings, tool):
    made_by(server, tool, settings, config_map(mode="old", extra="1"))

    run = succeeded(world.apply(app(config_map(mode="new"), adopt=True)))

    assert server.get(settings)["data"] == {"mode": "new", "extra": "1"}
    assert "keeps data.extra" in run.warnings[0]


def test_a_value_that_a_tool_has_changed_since_is_not_taken_unasked(world, server, app, settings):
    succeeded(world.apply(app(config_map(mode="ours"))))
    server.edit(settings, {"data": {"mode": "theirs"}}, "kubectl-client-side-apply")

    assert "data.mode" in world.plan(app(config_map(mode="newer"))).warnings[0]
    run = world.apply(app(config_map(mode="newer")))

    assert run.state == "failed" and "ignore_changes" in said(run)
    assert server.get(settings)["data"] == {"mode": "theirs"}


def test_a_field_that_a_controller_takes_can_be_left_to_it(world, server, namespace, app, sent):
    path = f"/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/{namespace}"
    rule = {"apiGroups": ["mesh.example.com"], "apiVersions": ["v1"], "operations": ["CREATE"]}
    rule |= {"resources": ["routes"]}
    taken = {"failurePolicy": "Fail", "rules": [rule | {"resources": ["routes", "gates"]}]}
    check = {
        "name": "check.mesh.example.com",
        "failurePolicy": "Ignore",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"name": "mesh", "namespace": namespace}},
        "rules": [rule],
    }
    vendor = document(
        "ValidatingWebhookConfiguration",
        namespace,
        "admissionregistration.k8s.io/v1",
        webhooks=[check],
    )
    succeeded(world.apply(app(vendor)))
    server.edit(path, {"webhooks": [check | taken]}, "mesh")
    assert "failurePolicy" in world.plan(app(vendor)).operations[0].detail
    ignoring = {"ignore_changes": ["webhooks[*].failurePolicy", "webhooks[*].rules"]}

    assert not succeeded(world.apply(app(vendor, **ignoring))).operations
    assert len(sent) == 1

    newer = deepcopy(vendor)
    newer["webhooks"][0]["timeoutSeconds"] = 3
    succeeded(world.apply(app(newer, force_conflicts=True, **ignoring)))
    [live] = server.get(path)["webhooks"]
    assert (live["failurePolicy"], live["timeoutSeconds"]) == ("Fail", 3)
    assert live["rules"][0]["resources"] == ["routes", "gates"]


def test_a_plan_names_the_fields_that_an_edit_changes(world, app):
    succeeded(world.apply(app(deployment(), wait=False)))

    [planned] = world.plan(app(deployment(image="web:2"), wait=False)).operations

    assert planned.detail.endswith("(spec.template.spec.containers[web].image)")


def pod_with(**fields):
    body = deployment()
    body["spec"]["template"]["spec"] |= fields
    return body


def service(**spec):
    return document("Service", "web", spec={"ports": [{"port": 80}], **spec})


FROM_NAME = {"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
EDITS = {
    "an account leaves": (pod_with(serviceAccountName="admin"), deployment()),
    "a default source gives way": (
        pod_with(volumes=[{"name": "v"}]),
        pod_with(volumes=[{"name": "v", "secret": {"secretName": "a"}}]),
    ),
    "a probe changes its kind": (
        deployment(livenessProbe={"httpGet": {"port": 80}}),
        deployment(livenessProbe={"exec": {"command": ["true"]}}),
    ),
    "a value becomes a reference": (
        deployment(env=[{"name": "A", "value": "1"}]),
        deployment(env=[{"name": "A", **FROM_NAME}]),
    ),
    "a type leaves": (service(type="LoadBalancer"), service()),
    "an affinity leaves": (service(sessionAffinity="ClientIP"), service()),
}


@pytest.mark.parametrize("tool", [None, "kubectl-client-side-apply"])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_ends_as_a_new_object_would(world, server, namespace, app, edit, tool):
    before, after = EDITS[edit]
    root = "/api/v1" if before["kind"] == "Service" else "/apis/apps/v1"
    folder = f"{root}/namespaces/{{}}/{before['kind'].lower()}s"
    if tool:
        made_by(server, tool, f"{folder.format(namespace)}/web", before)
    succeeded(world.apply(app(before, wait=False, adopt=True)))

    run = succeeded(world.apply(app(after, wait=False)))

    new = server.create(folder.format(server.new_namespace()), after)["spec"]
    live = server.get(f"{folder.format(namespace)}/web")["spec"]
    addresses = {"clusterIP": None, "clusterIPs": None}
    assert live | addresses == new | addresses
    assert not (run.warnings or run.operations[0].destructive)


@pytest.mark.parametrize("edit", ["a probe changes its kind", "a value becomes a reference"])
def test_an_adoption_clears_what_its_document_rules_out(world, server, app, web, edit):
    before, after = EDITS[edit]
    made_by(server, "helm", web, before)

    succeeded(world.apply(app(after, wait=False, adopt=True)))

    assert not world.plan(app(after, wait=False)).operations

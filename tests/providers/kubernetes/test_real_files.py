"""Files as tools print them, the server's own words, and objects that move, on a real server."""

import httpx
import pytest
import yaml

from support.kube_apiserver import finish
from support.kube_stacks import config_map, crd, deployment, document, job
from support.vpc_stacks import said, succeeded
from support.world import load


@pytest.fixture
def from_file(tmp_path, namespace, sent):
    def stack(text):
        (tmp_path / "objects.yaml").write_text(text, encoding="utf-8")
        resource = {"kind": "kubernetes_manifest", "cluster": "shop", "files": ["objects.yaml"]}
        resources = {"app": resource | {"namespace": namespace, "wait": False}}
        (tmp_path / "s.yaml").write_text(yaml.safe_dump({"stack": "s", "resources": resources}))
        return tmp_path / "s.yaml"

    return stack


def test_any_unicode_arrives_as_written(world, server, from_file, settings):
    text = "🔥 é 日本 \\ud83d \x7f\x85\xa0\u2028\u2029\ufeff\uffff\t\x1b\n"
    source = from_file(yaml.safe_dump(config_map(text=text)))

    succeeded(world.apply(source))

    assert server.get(settings)["data"] == {"text": text}
    assert not world.plan(source).operations


def test_a_dump_of_one_namespace_applies_to_another(world, server, namespace, from_file):
    other = server.new_namespace()
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "7"}
    owned = {"name": "web-1", "ownerReferences": [owner | {"controller": True}]}
    originals = {
        "/apis/apps/v1/namespaces/{}/deployments": deployment(),
        "/apis/batch/v1/namespaces/{}/jobs": job(),
        "/api/v1/namespaces/{}/services": document("Service", "a", spec={"ports": [{"port": 80}]}),
        "/api/v1/namespaces/{}/configmaps": config_map() | {"metadata": owned},
        "/api/v1/namespaces/{}/pods": document("Pod", "", spec=job()["spec"]["template"]["spec"])
        | {"metadata": owned},
    }
    items = [server.create(path.format(other), body) for path, body in originals.items()]
    dump = yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": items, "metadata": {}})
    source = from_file(dump.replace(other, namespace))

    run = succeeded(world.apply(source))

    copies = [server.get(path.format(namespace))["items"] for path in originals]
    assert [len(each) for each in copies] == [1, 1, 1, 1, 0]
    assert "ownerReferences" not in copies[3][0]["metadata"]
    assert "Pod web-1 is left out, since Deployment web makes it" in run.warnings[0]
    assert not world.plan(source).operations


def test_the_servers_warnings_are_shown_by_the_plan_and_with_the_result(world, app):
    source = app(deployment(ports=[{"containerPort": 80}]), document("Endpoints", "a"), wait=False)

    assert "v1 Endpoints is deprecated" in world.plan(source).warnings[0]
    assert "v1 Endpoints is deprecated" in said(succeeded(world.apply(source)))


def test_a_long_message_keeps_its_end(world, app):
    run = world.apply(app(config_map(**{"x" * 250 + "!" * 250: ""})))

    assert "regex used for validation" in run.error


@pytest.mark.parametrize(
    ("kind", "version", "advice"),
    [
        ("Ingress", "networking.k8s.io/v1beta1", "Use networking.k8s.io/v1"),
        ("Ingress", "extensions/v1beta1", "Use networking.k8s.io/v1"),
        ("Role", "rbac.authorization.k8s.io/v1beta1", "Use rbac.authorization.k8s.io/v1"),
        ("PodSecurityPolicy", "policy/v1beta1", "Pod Security labels"),
    ],
)
def test_a_removed_version_is_refused_before_any_write(world, app, sent, kind, version, advice):
    run = world.apply(app(config_map(), document(kind, "a", version)))

    assert run.refused and advice in run.error
    assert sent == []


def test_a_version_that_a_crd_no_longer_has_fails_at_once(world, server, namespace, app):
    group = f"{namespace}.example.com"
    succeeded(finish(world, world.moorage.apply(load(app(crd(group)))), lambda: None))
    old = app(document("Widget", "one", f"{group}/v1alpha1"), name="other")

    run = finish(world, world.moorage.apply(load(old)), lambda: None)

    assert run.state == "failed" and f"Use {group}/v1," in said(run)


@pytest.mark.parametrize("method", ["GET", "PATCH"])
@pytest.mark.parametrize(("seconds", "state"), [(100, "succeeded"), (3600, "failed")])
def test_forbidden_is_waited_out_for_two_minutes(world, server, app, method, seconds, state):
    inner, began = world.transport.handle_request, world.clock()

    def handle(request):
        chosen = str(request.url).startswith(server.url) and method in ("GET", request.method)
        if chosen and world.clock() < began + seconds:
            return httpx.Response(403, json={"kind": "Status", "reason": "Forbidden"})
        return inner(request)

    world.transport.handle_request = handle

    assert world.apply(app(config_map(), config_map("other"))).state == state
    assert world.clock() < began + 200


@pytest.mark.parametrize("shape", ["to one that exists", "to a new one", "with a rename"])
def test_a_namespace_that_moves_keeps_its_uid_and_contents(world, server, namespace, app, shape):
    def stack(**resources):
        made = {name: app(*each)["resources"]["app"] for name, each in resources.items()}
        return app(config_map()) | {"resources": made}

    path = f"/api/v1/namespaces/{namespace}-orchard"
    orchard, shared = document("Namespace", f"{namespace}-orchard"), config_map("shared")
    inside = config_map() | {"metadata": {"name": "in", "namespace": f"{namespace}-orchard"}}
    succeeded(world.apply(stack(base=[shared], app=[orchard, inside])))
    before = server.get(path)
    server.create(f"{path}/configmaps", config_map("theirs"))
    after = {
        "to one that exists": stack(base=[shared, orchard], app=[inside]),
        "to a new one": stack(base=[shared], app=[inside], spaces=[orchard]),
        "with a rename": stack(base=[shared], renamed=[orchard, inside]),
    }[shape]

    run = succeeded(world.apply(after, prune=True))

    assert "takes over" in run.notes[0] and not any(op.destructive for op in run.operations)
    assert server.get(path) == before
    assert not world.plan(after, prune=True).operations
    planned = world.destroy(after, dry_run=True)
    assert f"ConfigMap {namespace}-orchard/theirs" in planned.warnings[0]
    succeeded(finish(world, world.moorage.destroy(load(after)), server.finish_namespaces))
    assert server.get(path) is None and world.moorage.stacks() == []


@pytest.mark.parametrize("prune", [False, True])
def test_an_object_that_may_be_moving_under_an_unknown_name_is_not_deleted(
    world, server, app, settings, prune
):
    def stack(**resources):
        made = {name: app(each)["resources"]["app"] for name, each in resources.items()}
        return app(config_map()) | {"resources": made}

    succeeded(world.apply(stack(app=config_map())))
    before, rest = server.get(settings), {} if prune else {"app": config_map("other")}
    rest["first"] = config_map("first")
    name = "${first.objects[0].uid}"

    refused = world.apply(stack(**rest, late=config_map(name)), prune=prune)

    assert "It may declare ConfigMap" in refused.error and server.get(settings) == before
    succeeded(world.plan(stack(**rest, late=document("ServiceAccount", name)), prune=prune))


def test_many_objects_are_read_by_a_few_lists_and_written_once(world, server, app, settings, sent):
    inner, reads = world.transport.handle_request, []

    def handle(request):
        reads.extend([request] * (request.method == "GET" and "configmaps" in request.url.path))
        return inner(request)

    world.transport.handle_request = handle
    source = app(*(config_map(f"n{number}", mode="a") for number in range(40)))

    succeeded(world.apply(source))
    assert not world.plan(source).operations
    succeeded(world.destroy(source))

    assert len(sent) == len(set(sent)) == 80
    # The destroy polls while the apply's writes may not show yet, but never object by object.
    assert len(reads) < 40 and all(each.url.path.endswith("/configmaps") for each in reads)
    assert server.get(settings.rpartition("/")[0])["items"] == []

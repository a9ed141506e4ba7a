"""Jobs, Helm's hooks and immutable fields, on a real API server."""

import httpx
import pytest

from moorage.sdk.testing.trouble import Death
from support.kube_apiserver import finish
from support.kube_stacks import annotated, config_map, deployment, document, hook, job
from support.vpc_stacks import said, succeeded
from support.world import load

FLEETING = job(ttlSecondsAfterFinished=0)
COMPLETE = [{"kind": "Job", "condition": "Complete"}]
RBAC = "rbac.authorization.k8s.io/v1"


@pytest.fixture
def migrate(namespace):
    return f"/apis/batch/v1/namespaces/{namespace}/jobs/migrate"


@pytest.fixture
def with_release(app):
    def stack(*documents, **attributes):
        source = app(*documents, **attributes)
        release = app(config_map(), depends_on="app")["resources"]["app"]
        return source | {"resources": source["resources"] | {"release": release}}

    return stack


def after_write(world, path, action):
    """Runs `action` once, between the server's answer to a write and the worker's seeing it."""
    inner, left = world.transport.handle_request, [action]

    def handle(request):
        response = inner(request)
        chosen = request.method == "PATCH" and request.url.path == path
        if chosen and left and "dryRun" not in request.url.params:
            response.read()
            left.pop()()
        return response

    world.transport.handle_request = handle


def names(sent):
    return [write.rpartition("/")[2] for write in sent]


def test_a_job_that_goes_before_its_condition_is_seen_holds_back_what_follows(
    world, server, with_release, migrate, settings, sent
):
    source = with_release(FLEETING, wait_for=COMPLETE)
    after_write(world, migrate, lambda: (server.end_job(migrate, "Failed"), server.delete(migrate)))

    for _ in range(2):
        run = world.apply(source)
        assert run.state == "failed"
        assert "before its condition Complete was seen" in said(run)
    assert "ttlSecondsAfterFinished of 300" in run.warnings[0]
    assert (sent, server.get(settings)) == ([f"PATCH {migrate}"], None)

    succeeded(world.apply(with_release(FLEETING)))
    assert names(sent) == ["migrate", "settings"]


def test_a_job_that_was_seen_to_fail_stays_failed_once_it_has_gone(world, server, app, migrate):
    after_write(world, migrate, lambda: server.end_job(migrate, "Failed"))
    assert world.apply(app(FLEETING)).state == "failed"
    server.delete(migrate)

    assert "migrate failed" in said(world.apply(app(FLEETING)))
    assert server.get(migrate) is None


def test_a_finished_job_that_deleted_itself_runs_again_only_if_its_spec_changes(
    world, server, app, migrate, sent
):
    after_write(world, migrate, lambda: server.end_job(migrate))
    succeeded(world.apply(app(FLEETING, wait_for=COMPLETE)))
    server.delete(migrate)

    assert not world.plan(app(FLEETING, wait_for=COMPLETE)).operations
    succeeded(world.apply(app(annotated(FLEETING, chart="2"), config_map(), wait_for=COMPLETE)))
    assert names(sent) == ["migrate", "settings"]

    newer = job(image="migrate:2", ttlSecondsAfterFinished=0)
    after_write(world, migrate, lambda: server.delete(migrate))
    assert "was seen" in said(world.apply(app(newer, config_map(), wait_for=COMPLETE)))
    assert names(sent) == ["migrate", "settings", "migrate"]


def test_a_job_that_is_on_its_way_out_still_tells_how_it_ended(world, server, app, migrate, sent):
    def end():
        server.end_job(migrate)
        server.http.delete(migrate, params={"propagationPolicy": "Foreground"})

    after_write(world, migrate, end)

    succeeded(world.apply(app(FLEETING, wait_for=COMPLETE)))
    assert not world.plan(app(FLEETING, wait_for=COMPLETE)).operations
    assert len(sent) == 1


@pytest.mark.parametrize("mishap", [Death(), httpx.ReadTimeout("lost")], ids=["death", "timeout"])
@pytest.mark.parametrize("gone", [False, True])
def test_a_job_whose_answer_was_lost_is_not_sent_again(
    world, server, app, migrate, sent, mishap, gone
):
    def strike():
        if gone:
            server.delete(migrate)
        raise mishap

    after_write(world, migrate, strike)

    run = world.apply(app(FLEETING, wait=False))
    if gone:
        assert (run.state, run.pause_reason) == ("paused", "doubt")
        run = world.resume(run, assume="done", operation="app")

    succeeded(run)
    assert not world.plan(app(FLEETING, wait=False)).operations
    assert sent == [f"PATCH {migrate}"]


def test_a_job_with_a_new_image_is_made_again_alone(world, server, app, migrate, settings, sent):
    succeeded(world.apply(app(job(), config_map(), wait=False)))
    before = server.get(migrate)["metadata"]["uid"]
    newer = job(image="migrate:2"), config_map()
    sent.clear()

    assert "protected" in world.apply(app(*newer, wait=False, protect=True)).error
    [planned] = world.plan(app(*newer, wait=False)).operations
    assert planned.destructive and planned.detail.startswith("replace Job")
    assert "spec.template is immutable" in planned.losses[-1]
    succeeded(world.apply(app(*newer, wait=False)))

    assert sent == [f"DELETE {migrate}", f"PATCH {migrate}"]
    assert server.get(migrate)["metadata"]["uid"] != before
    assert not world.plan(app(*newer, wait=False)).operations


def test_a_job_is_not_deleted_for_a_successor_that_is_invalid(world, app, sent):
    succeeded(world.apply(app(job(), wait=False)))

    run = world.apply(app(job(image="migrate:2", backoffLimit=-1), wait=False))

    assert run.refused and len(sent) == 1


def stateful(service):
    spec = deployment()["spec"] | {"serviceName": service}
    return document("StatefulSet", "a", "apps/v1", spec=spec)


def selecting(label):
    body = deployment()
    labels = {"matchLabels": {"app": label}}
    body["spec"]["template"]["metadata"]["labels"] = labels["matchLabels"]
    return body | {"spec": body["spec"] | {"selector": labels}}


@pytest.mark.parametrize(
    "version",
    [
        stateful,
        selecting,
        lambda text: config_map(mode=text) | {"immutable": True},
        lambda text: document("RoleBinding", "a", RBAC, roleRef={"kind": "Role", "name": text}),
        lambda text: document("Service", "a", spec={"ports": [{"port": 80}]} | HEADLESS[text]),
        lambda text: document("StorageClass", "a", "storage.k8s.io/v1", provisioner=text),
    ],
    ids=["StatefulSet", "Deployment", "ConfigMap", "RoleBinding", "Service", "StorageClass"],
)
def test_any_immutable_change_is_a_marked_replacement(world, app, sent, version):
    succeeded(world.apply(app(version("one"), wait=False)))

    run = succeeded(world.apply(app(version("two"), wait=False)))

    assert run.operations[0].destructive
    assert [write.split()[0] for write in sent] == ["PATCH", "DELETE", "PATCH"]


HEADLESS = {"one": {}, "two": {"clusterIP": "None"}}


def test_what_holds_data_is_never_made_again(world, app, sent):
    def claim(mode):
        spec = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
        return app(document("PersistentVolumeClaim", "data", spec=spec), wait=False)

    succeeded(world.apply(claim("ReadWriteOnce")))
    run = world.apply(claim("ReadWriteMany"))

    assert run.refused and "spec is immutable" in run.error
    assert len(sent) == 1


def test_hooks_run_when_and_in_the_order_that_helm_runs_them(world, server, namespace, app, sent):
    jobs = f"/apis/batch/v1/namespaces/{namespace}/jobs"

    def chart(version):
        return app(
            hook(job("erase"), "pre-delete"),
            hook(job("probe"), "test"),
            hook(job("seed", f"seed:{version}"), "post-install"),
            config_map(version=version),
            hook(job("backup", f"backup:{version}"), "pre-upgrade", -5),
            hook(job("migrate", f"migrate:{version}"), "pre-install, pre-upgrade"),
            hook(config_map("early"), "pre-install,pre-upgrade", -9),
        )

    def run_jobs():
        for each in server.get(jobs)["items"]:
            if not each["status"]:
                name = each["metadata"]["name"]
                assert names(sent)[-1] == name, "something was sent before the hook had ended"
                server.end_job(f"{jobs}/{name}")

    run = succeeded(finish(world, world.moorage.apply(load(chart("1"))), run_jobs))
    assert names(sent) == ["early", "migrate", "settings", "seed"]
    assert "Job erase is left out, since it is a Helm hook for pre-delete" in run.warnings[0]
    assert not world.plan(chart("1")).operations

    sent.clear()
    succeeded(finish(world, world.moorage.apply(load(chart("2"))), run_jobs))
    assert names(sent) == ["backup", "migrate", "migrate", "settings"]
    assert not world.plan(chart("2")).operations

    succeeded(world.destroy(chart("2")))
    assert server.get(jobs)["items"] == []

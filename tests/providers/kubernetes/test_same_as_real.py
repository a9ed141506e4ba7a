"""The simulator and a real API server give the same answers to what manifests rely on."""

import httpx
import pytest

from support.kube_apiserver import KubeApiServer
from support.kube_stacks import config_map, deployment, document, job
from support.kubeconfigs import simulated

RBAC = "rbac.authorization.k8s.io/v1"


@pytest.fixture(params=["real", "simulated"])
def api(request, server):
    if request.param == "real":
        return server
    world = request.getfixturevalue("world")
    world.sim.seed_cluster("shop")
    cluster, user = simulated(world.sim)
    twin = KubeApiServer(cluster["server"], user["token"], server.authority)
    twin.http = httpx.Client(
        base_url=twin.url, headers=twin.http.headers, transport=world.transport
    )
    return twin


@pytest.fixture
def inside(api):
    namespace = api.new_namespace()
    return lambda version, plural: (
        f"/{'apis' if '/' in version else 'api'}/{version}/namespaces/{namespace}/{plural}"
    )


def try_apply(api, path, body, manager="us", **query):
    headers = {"Content-Type": "application/apply-patch+yaml"}
    content = {"content": body} if isinstance(body, bytes) else {"json": body}
    query |= {"fieldManager": manager}
    return api.http.patch(path, headers=headers, params=query, **content)


@pytest.mark.parametrize(("name", "term"), [("a:b", "a:b"), ("a b", "a b"), ("a,b=c", r"a\,b\=c")])
def test_any_name_of_a_role_can_be_selected(api, inside, name, term):
    roles = inside(RBAC, "roles")
    for each in (name, "plain"):
        api.create(roles, document("Role", each, RBAC))

    listed = api.http.get(roles, params={"fieldSelector": f"metadata.name={term}"}).json()

    assert [item["metadata"]["name"] for item in listed["items"]] == [name]


def test_a_list_comes_in_pages(api, inside):
    maps = inside("v1", "configmaps")
    for name in "abc":
        api.create(maps, config_map(name))

    first = api.get(f"{maps}?limit=2")
    last = api.http.get(maps, params={"limit": 2, "continue": first["metadata"]["continue"]}).json()

    assert [item["metadata"]["name"] for item in first["items"] + last["items"]] == [*"abc"]
    assert not last["metadata"].get("continue")


def test_the_groups_are_listed_with_their_versions(api):
    versions = {group["name"]: group["versions"] for group in api.get("/apis")["groups"]}

    assert versions["batch"] == [{"groupVersion": "batch/v1", "version": "v1"}]


def test_an_apply_is_read_as_yaml(api, inside):
    path = inside("v1", "configmaps/a")
    body = '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"a":"%s"}}'

    assert try_apply(api, path, (body % r"\ud83d\udd25").encode()).status_code == 400
    assert try_apply(api, path, (body % r"🔥\\ud83d").encode()).json()["data"]["a"] == r"🔥\ud83d"


def test_a_dry_run_answers_in_full_and_stores_nothing(api, inside):
    path = inside("v1", "configmaps/settings")

    answer = try_apply(api, path, config_map(a="1"), dryRun="All")

    assert (answer.status_code, answer.json()["data"], api.get(path)) == (201, {"a": "1"}, None)


def test_a_uid_keeps_an_apply_from_creating(api, inside):
    body = job() | {"metadata": {"name": "migrate", "uid": "7"}}

    assert try_apply(api, inside("batch/v1", "jobs/migrate"), body).status_code == 409


def test_a_field_can_be_handed_to_another_manager(api, inside):
    path = inside("v1", "configmaps/settings")
    [entry] = api.apply(path, config_map(a="1", b="1"), "them")["metadata"]["managedFields"]
    [cause] = try_apply(api, path, config_map(a="2")).json()["details"]["causes"]
    assert (cause["reason"], cause["field"]) == ("FieldManagerConflict", ".data.a")

    api.edit(path, {"metadata": {"managedFields": [entry | {"manager": "us"}]}})

    assert api.apply(path, config_map(a="2"), "us")["data"] == {"a": "2"}


def binding(role):
    reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": role}
    return document("RoleBinding", "a", RBAC, roleRef=reference)


@pytest.mark.parametrize(
    ("plural", "version", "field"),
    [
        ("jobs", lambda text: job("a", text), "spec.template"),
        ("configmaps", lambda text: config_map("a", a=text) | {"immutable": True}, "data"),
        ("rolebindings", binding, "roleRef"),
    ],
)
def test_an_immutable_field_is_named(api, inside, plural, version, field):
    path = inside(version("one")["apiVersion"], f"{plural}/a")
    api.apply(path, version("one"), "us")

    answer = try_apply(api, path, version("two"))

    assert (answer.status_code, answer.json()["details"]["causes"][0]["field"]) == (422, field)


def test_an_unknown_field_is_an_internal_error(api, inside):
    answer = try_apply(api, inside("apps/v1", "deployments/web"), deployment() | {"sepc": {}})

    assert answer.status_code == 500
    assert answer.json()["message"].startswith("failed to create typed patch object")


def test_a_delete_goes_by_uid(api, inside):
    path = inside("v1", "configmaps/settings")
    uid = api.apply(path, config_map(), "us")["metadata"]["uid"]

    def delete(uid):
        return api.http.request("DELETE", path, json={"preconditions": {"uid": uid}}).status_code

    assert [delete("7"), delete(uid), delete(uid)] == [409, 200, 404]

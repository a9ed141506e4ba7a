import pytest

from moorage.providers.ibm.api.services import IKS, RESOURCE_MANAGER, TAGGING, VPC
from moorage.providers.kubernetes.api.protocol import KUBERNETES
from moorage.transport.calls import Call, CallFailed
from moorage.transport.shapes import judge

CLUSTER = Call(IKS, "GET", "/v2/getCluster")
POOLS = Call(IKS, "GET", "/v1/clusters/c/workerpools")
GROUP = Call(VPC, "GET", "/security_groups/g")
GROUPS = Call(VPC, "GET", "/security_groups")
TAGS = Call(TAGGING, "GET", "/v3/tags")
RESOURCE_GROUPS = Call(RESOURCE_MANAGER, "GET", "/v2/resource_groups")
POOL = {"id": "p", "name": "edge", "machineType": "b3c.4x16", "sizePerZone": 0}
WHOLE_POOL = POOL | {
    "state": "active",
    "zones": [],
    "labels": {},
    "autoscaleEnabled": False,
    "isolation": "public",
    "operatingSystem": "",
}
A_GROUP = {"id": "g", "name": "g", "crn": "c", "vpc": {"id": "v"}, "rules": [], "targets": []}


def kube(path):
    return Call(KUBERNETES, "GET", path, cluster_id="c")


@pytest.mark.parametrize(
    ("call", "body", "problem"),
    [
        (CLUSTER, None, "the body is null"),
        (CLUSTER, {}, "id is missing"),
        (POOLS, {}, "the body has another type"),
        (POOLS, [None], "0 is null"),
        (POOLS, [POOL | {"sizePerZone": "2"}], "0.size has another type"),
        (POOLS, [POOL | {"zones": [{"id": ""}]}], "0.zones.0.id is empty"),
        (POOLS, [{name.upper(): value for name, value in POOL.items()}], ""),
        (GROUP, A_GROUP | {"vpc": {"id": None}}, "vpc.id is null"),
        (GROUP, A_GROUP | {"a_later_field": None}, ""),
        (GROUPS, {"security_groups": None}, "security_groups is null"),
        (TAGS, {"total_count": 1, "items": None}, "the body has no list of items"),
        (TAGS, {"total_count": 0, "items": None}, ""),
        (RESOURCE_GROUPS, {}, "resources is missing"),
        (kube("/api/v1/nodes"), {"items": None}, "items is null"),
        (kube("/apis/example.com/v1"), {}, "resources is missing"),
        (kube("/api/v1/namespaces/a"), {"apiVersion": "v1", "kind": "x"}, "metadata is missing"),
        (Call(IKS, "GET", "/unknown"), None, "the body is null"),
    ],
)
def test_a_wrong_shape_is_named(call, body, problem):
    assert judge(call, body).problem == problem


def test_a_wrong_shape_is_a_passing_failure_that_is_neither_quoted_nor_remembered(server):
    spoiled, sound = (200, A_GROUP | {"rules": "hunter22"}), (200, A_GROUP)
    server.script("/vpc/security_groups/g", spoiled, spoiled, spoiled, sound)
    client = server.client()
    cloud = server.visit(client)

    with pytest.raises(CallFailed, match="wrong shape: rules has another type") as failure:
        cloud.get(GROUP, cached=True)

    assert not failure.value.permanent
    assert "hunter22" not in f"{failure.value} {failure.value.answer.body}"
    assert cloud.get(GROUP, cached=True) == A_GROUP


@pytest.mark.parametrize(
    ("first", "calls"),
    [(None, 2), ([POOL], 2), ([WHOLE_POOL | {"zones": None}], 2), ([WHOLE_POOL], 1)],
)
def test_an_answer_that_may_have_lost_a_part_is_asked_for_again(server, first, calls):
    server.script("/iks" + POOLS.path, (200, first), (200, [WHOLE_POOL]))
    assert server.visit(server.client()).get(POOLS) == [WHOLE_POOL]
    assert len(server.calls("/iks" + POOLS.path)) == calls

import pytest

from moorage.config.settings import Settings
from moorage.errors import InvalidInput
from support.findings import found
from support.running_clusters import seed
from support.vpc_stacks import succeeded

PRIVATE = {"IBMCLOUD_VISIBILITY": "private"}


def choosing(endpoint):
    return {"MOORAGE_KUBERNETES_ENDPOINT": endpoint}


def plan_an_upgrade(world, provider, env):
    seed(world, provider, version="1.35")
    world.restart(**env)
    return succeeded(world.act("upgrade-cluster", dry_run=True, cluster="shop", version="1.36"))


@pytest.mark.parametrize("read_only", ["", "1"])
@pytest.mark.parametrize(
    ("provider", "env", "endpoint"),
    [
        ("vpc-gen2", {}, ""),
        ("vpc-gen2", PRIVATE, "private"),
        ("vpc-gen2", PRIVATE | choosing("default"), ""),
        ("vpc-gen2", choosing("vpe"), "vpe"),
        ("classic", PRIVATE, ""),  # which has only a public one
    ],
)
def test_the_endpoint_follows_the_visibility_unless_chosen(
    world, provider, env, endpoint, read_only
):
    run = plan_an_upgrade(world, provider, env | {"MOORAGE_READ_ONLY": read_only})
    assert run.findings == []
    hosts = {call.target.split("/")[2] for call in world.sim.calls("kube.*")}
    assert {host.rpartition(".")[0] for host in hosts} == {endpoint}
    posts = [call for call in world.sim.calls("iks.*") if call.method == "POST"]
    assert bool(posts) == bool(endpoint and not read_only)


def test_an_endpoint_that_the_cluster_lacks_is_named(world):
    finding = found(plan_an_upgrade(world, "classic", choosing("vpe")), "kubernetes-access")
    assert "no address for its vpe endpoint" in finding.text
    assert "MOORAGE_KUBERNETES_ENDPOINT" in finding.cure


def test_an_unknown_endpoint_is_refused():
    with pytest.raises(InvalidInput, match="MOORAGE_KUBERNETES_ENDPOINT"):
        Settings.from_env(choosing("nearest"))

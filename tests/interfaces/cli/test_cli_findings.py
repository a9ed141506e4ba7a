from moorage.simulator.iks.model import Clusters

UPGRADE = ("run", "upgrade-cluster", "--cluster", "shop", "--version", "1.37", "--json")


def test_a_refusal_is_in_the_json_of_a_plan_and_of_a_run(shell):
    shell.world.sim.set_role("Operator")
    for flag in ("--dry-run", "--yes"):
        refused = shell(*UPGRADE, flag)
        first = refused.json["findings"][0]
        assert (refused.code, first["check"], first["level"]) == (2, "kubernetes-access", "refusal")
        assert "Administrator" in first["cure"]
    assert shell.world.sim.effects() == []


def test_a_pool_moves_to_coreos_without_a_flavor(shell):
    shell.world.sim.seed_cluster("red", "vpc-gen2", version="4.21_openshift")
    with shell.world.sim.world() as state:
        [cluster] = state.service(Clusters).named("red")
        cluster.pools["default"].operating_system = "REDHAT_9_64"
    replace = ("run", "replace-pool", "--cluster", "red", "--pool", "default", "--dry-run")
    assert '"RHCOS"' in shell(*replace, "--operating-system", "RHCOS").out
    neither = shell(*replace)
    assert (neither.code, "give a flavor, an operating_system" in neither.err) == (2, True)

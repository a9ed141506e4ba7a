"""A cluster's name means one cluster, whichever region and namesakes there are."""

import httpx

from moorage.sdk.registry import ACTIONS
from moorage.service.admin.retention import expire_runs
from moorage.simulator import Fault
from moorage.simulator.iks.lifecycle import delete_cluster
from support.identities import act, estate, limited, refusal, stack
from support.iks_stacks import attachment, classic_cluster, classic_pool, vlans, vpc_pool
from support.vpc_stacks import converge, succeeded, writes
from support.world import EXAMPLES

CRN = "crn:v1:bluemix:public:secrets-manager:us-south:a/account:instance:secret:id"
PARAMETERS = {
    "resize-pool": {"pool": "nope", "size": 1},
    "replace-pool": {"pool": "nope", "flavor": "b3c.8x32"},
    "rotate-certificate": {"secret": "tls", "crn": CRN},
    **{f"{verb}-worker": {"worker": "nope"} for verb in ("replace", "reboot", "reload")},
    "rebalance-pool": {"pool": "nope"},
    "sleep-cluster": {},
    "wake-cluster": {},
    "update-master": {"version": "1.37"},
    "update-workers": {},
    "upgrade-cluster": {"version": "1.37"},
}
CONFIG_MAP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}
SECRET = {"secret_name": "tls", "cert_crn": CRN}
ALB = {"zone": "dal10", "type": "public"}
IN_FRANKFURT = [{"zone": "fra02", **vlans("fra02")}]


def everything_in(cluster):
    resources = [
        classic_pool(zones=0),
        vpc_pool(),
        attachment(worker_pool="nope"),
        {"kind": "ibm_container_alb", **ALB},
        {"kind": "ibm_container_vpc_alb", **ALB},
        {"kind": "ibm_container_addons", "addons": [{"name": "cluster-autoscaler"}]},
        {"kind": "ibm_container_ingress_secret_tls", "secret_namespace": "default", **SECRET},
        {"kind": "kubernetes_manifest", "manifest": CONFIG_MAP},
    ]
    certificate = {"kind": "ibm_container_alb_cert", "cluster_id": cluster, **SECRET}
    return {f"r{n}": r | {"cluster": cluster} for n, r in enumerate(resources)} | {"c": certificate}


def namesakes(world):
    return world.sim.seed_cluster("shop"), world.sim.seed_cluster("shop", zones=["fra02"])


def pools_in(world, cluster):
    return sorted(pool.name for pool in world.sim.inventory("pool") if pool.parent == cluster)


def test_every_kind_and_action_refuses_a_cluster_outside_the_stated_region(world):
    cluster = world.sim.seed_cluster("shop")

    for named in ("shop", cluster):
        where, resources = f"is in us-south ({cluster}), not in eu-de", everything_in(named)
        error = refusal(world.apply(stack("shop", "eu-de", **resources)))
        assert error.count(where) == len(resources)
        for action in ACTIONS:
            assert where in refusal(
                act(world, action, "eu-de", cluster=named, **PARAMETERS[action])
            )
    assert not writes(world)


def test_every_kind_and_action_refuses_namesakes_when_no_region_is_stated(world):
    us, eu = namesakes(world)
    both, resources = f"in eu-de ({eu}) and us-south ({us})", everything_in("shop")

    assert refusal(world.apply(stack(**resources))).count(both) == len(resources)
    for action in ACTIONS:
        assert both in refusal(act(world, action, cluster="shop", **PARAMETERS[action]))
    assert not writes(world)


def test_a_null_list_hides_no_namesake(world, monkeypatch):
    namesakes(world)
    send = world.transport.handle_request

    def spoiled(request):
        if request.url.path.endswith("/v1/clusters"):
            return httpx.Response(200, text="null", headers={"content-type": "application/json"})
        return send(request)

    monkeypatch.setattr(world.transport, "handle_request", spoiled)

    assert act(world, "resize-pool", cluster="shop", pool="default", size=1).state == "failed"
    assert not writes(world)


def test_a_stated_region_chooses_between_namesakes(world):
    _, eu = namesakes(world)

    succeeded(act(world, "resize-pool", "eu-de", cluster="shop", pool="default", size=3))
    converge(world, stack("shop", "eu-de", edge=classic_pool() | {"zones": IN_FRANKFURT}))

    assert {e.parent for e in world.sim.effects() if e.type == "pool"} == {eu}


def test_the_only_cluster_of_a_name_serves_anywhere_and_stays_meant_once_it_has_a_namesake(world):
    eu = world.sim.seed_cluster("shop", zones=["fra02"])
    converge(world, stack(edge=classic_pool() | {"zones": IN_FRANKFURT}))
    us = world.sim.seed_cluster("shop")

    grown = {"edge": classic_pool(2) | {"zones": IN_FRANKFURT}}
    grown["more"] = classic_pool(zones=0, worker_pool_name="more")
    converge(world, stack(**grown))
    assert not succeeded(world.apply(stack("shop", "eu-de", **grown))).operations
    assert pools_in(world, eu) == ["default", "edge", "more"]

    succeeded(world.destroy(stack(**grown)))
    assert pools_in(world, eu) == pools_in(world, us) == ["default"]


def test_a_namesake_does_not_stand_in_for_a_cluster_that_has_gone(world):
    ours = world.sim.seed_cluster("shop", zones=["fra02"])
    guest = stack("guest", edge=classic_pool(zones=0))
    converge(world, guest)
    with world.sim.world() as cloud:
        delete_cluster(cloud, cloud.things[ours])
    world.work_for(3600)
    other = world.sim.seed_cluster("shop")

    assert "there is no cluster 'shop'" in refusal(world.apply(guest))
    assert pools_in(world, other) == ["default"]


def test_a_new_cluster_is_keyed_by_the_region_of_its_zones(world):
    other = world.sim.seed_cluster("shop")
    source = stack(main=classic_cluster(datacenter="fra02"))
    world.sim.add_faults(Fault("error_after_commit", route="iks.create_cluster", times=1))

    converge(world, source)

    assert list(estate(world).holdings("shop")["main"].objects) == ["eu-de/cluster/shop"]
    succeeded(world.apply(source, replace=["main"]))
    succeeded(world.destroy(source))
    assert [cluster.id for cluster in world.sim.inventory("cluster")] == [other]


def test_a_new_cluster_outside_the_stated_region_is_refused(world):
    source = stack("shop", "us-south", main=classic_cluster(datacenter="fra02"))

    assert "is in eu-de, not in us-south" in refusal(world.apply(source))


def test_adopting_makes_no_second_cluster_when_the_first_is_elsewhere(world):
    world.sim.seed_cluster("shop")
    main = classic_cluster(datacenter="fra02", adopt=True)

    for region in ("eu-de", None):
        assert "us-south" in refusal(world.apply(stack("shop", region, main=main)))


def test_the_name_of_a_stacks_new_cluster_means_no_namesake(world):
    other = world.sim.seed_cluster("shop", zones=["fra02"])
    edge = classic_pool(cluster="${main.name}")

    converge(world, stack("shop", "us-south", main=classic_cluster(), edge=edge))

    assert pools_in(world, other) == ["default"]


def test_a_cluster_out_of_reach_is_answered_like_one_that_does_not_exist(world):
    world.sim.seed_cluster("dev-1")
    hidden = world.sim.seed_cluster("prod")
    world.sim.seed_cluster("prod", zones=["fra02"])
    reach = ["dev-*", f"{hidden[:6]}*"]  # a pattern never matches an id
    alb = next(item.id for item in world.sim.inventory("alb") if item.parent == hidden)

    def answers(named, region):
        runs = [limited(world, stack("shop", region, **everything_in(named)), reach)]
        runs += [act(world, a, region, reach, cluster=named, **PARAMETERS[a]) for a in ACTIONS]
        return [refusal(run).replace(named, "X") for run in runs]

    def by_alb(alb_id):
        source = stack(it={"kind": "ibm_container_alb", "alb_id": alb_id})
        return refusal(limited(world, source, reach)).replace(alb_id, "X")

    for region in (None, "jp-tok"):
        assert answers("prod", region) == answers(hidden, region) == answers("none", region)
    assert by_alb(alb) == by_alb("none")
    succeeded(act(world, "resize-pool", None, reach, cluster="dev-1", pool="default", size=3))


def test_the_id_of_one_namesake_does_not_reach_the_other(world):
    us, eu = namesakes(world)
    edge, main = classic_pool(zones=0), classic_cluster(datacenter="fra02", adopt=True)

    assert "may not reach" in refusal(limited(world, stack("a", "eu-de", main=main), [us]))
    assert eu not in refusal(limited(world, stack("a", "eu-de", edge=edge), [us]))
    succeeded(limited(world, stack("b", edge=edge), [us]))
    assert pools_in(world, eu) == ["default"]


def test_a_limited_caller_is_not_told_of_other_stacks(world):
    world.sim.seed_cluster("shop")
    converge(world, stack("vault", ledgers=classic_pool(protect=True)))
    pool = {"cluster": "shop", "pool": "edge"}

    runs = [
        limited(world, stack(edge=classic_pool(zones=0, adopt=True)), ["shop"]),
        act(world, "replace-pool", None, ["shop"], flavor="b3c.8x32", **pool),
        act(world, "resize-pool", None, ["shop"], size=2, **pool),
    ]

    assert [run.state for run in runs] == ["failed", "failed", "succeeded"]
    for said in (run.model_dump_json() for run in runs):
        assert "may not see" in said
        assert "vault" not in said
        assert "ledgers" not in said


def test_an_actions_runs_are_listed_by_its_clusters_name_and_id_until_they_expire(world):
    shop_id = world.sim.seed_cluster("shop", size=1)
    world.sim.seed_cluster("other", size=1)
    asked = [("shop", 2), (shop_id, 3), ("other", 2)]
    runs = [world.act("resize-pool", cluster=c, pool="default", size=n).id for c, n in asked]

    for spelling in ("shop", shop_id):
        assert [run.id for run in world.service.runs(subject=spelling)] == [runs[1], runs[0]]
    world.clock.sleep(3600)
    expire_runs(world.store, 60)
    assert world.store.redis.keys("moorage:runs-of:*") == []


def test_a_plan_warns_of_a_taken_name_though_the_cluster_refers_to_new_resources(world):
    before = world.plan(EXAMPLES / "platform.yaml")
    world.sim.seed_cluster("shop")
    after = world.plan(EXAMPLES / "platform.yaml")

    assert not before.warnings
    assert ["a cluster named shop already exists" in each for each in after.warnings] == [True]

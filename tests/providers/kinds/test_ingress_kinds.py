import pytest

from moorage.simulator import Fault
from support.vpc_stacks import converge, said, stack, succeeded, writes
from support.world import EXAMPLES, load

CRN = "crn:v1:bluemix:public:secrets-manager:us-south:a/0000:1111:secret:"
ALB_KINDS = {"classic": "ibm_container_alb", "vpc-gen2": "ibm_container_vpc_alb"}


def alb(provider="classic", **attributes):
    zone = "dal10" if provider == "classic" else "us-south-1"
    chosen = {} if "alb_id" in attributes else {"cluster": "shop", "zone": zone, "type": "private"}
    return {"kind": ALB_KINDS[provider], **chosen, **attributes}


def tls(number=1, name="shop", **attributes):
    secret = {
        "kind": "ibm_container_ingress_secret_tls",
        "cluster": "shop",
        "secret_name": "shop-tls",
        "secret_namespace": "web",
        "cert_crn": f"{CRN}{number}",
    }
    return stack(name, tls=secret | attributes) | {"outputs": {"status": "${tls.status}"}}


@pytest.mark.parametrize("case", ["private-alb", "ingress-certificate"])
def test_a_reported_case_applies_and_destroys_in_one_go_with_its_faults(world, case):
    variables = {"cluster": world.sim.seed_cluster("shop")} if "certificate" in case else {}
    source, before = EXAMPLES / f"{case}.yaml", len(world.sim.inventory())
    world.sim.add_preset(case)

    succeeded(world.apply(source, variables))
    first = writes(world)
    assert len(first) == len(set(first))
    assert {"iks.enable_alb", "iks.create_secret"} & set(first)
    assert all(item.usable for item in world.sim.inventory("secret"))

    assert not succeeded(world.apply(source, variables)).operations
    assert writes(world) == first

    succeeded(world.destroy(source, variables))
    assert len(world.sim.inventory()) == before
    succeeded(world.apply(source, variables))


@pytest.mark.parametrize("provider", ALB_KINDS)
def test_an_alb_is_enabled_and_disabled_and_destroy_leaves_it_alone(world, provider):
    world.sim.seed_cluster("shop", provider)
    source = stack(alb=alb(provider)) | {"outputs": {"state": "${alb.state}"}}

    assert converge(world, source) == ["iks.enable_alb"]
    assert world.apply(source).outputs == {"state": "enabled"}
    assert converge(world, stack(alb=alb(provider, enable=False))) == ["iks.disable_alb"]
    assert converge(world, source) == ["iks.enable_alb"]

    succeeded(world.destroy(source))
    assert len(writes(world)) == 3
    assert converge(world, stack("other", alb=alb(provider))) == []


def test_both_ways_of_naming_an_alb_meet_at_one_owner(world):
    cluster = world.sim.seed_cluster("shop")
    converge(world, stack(alb=alb()))

    run = world.apply(stack("other", alb=alb(alb_id=f"private-cr{cluster}-alb1", enable=False)))

    assert "belongs to alb of stack shop" in said(run)


def test_an_alb_chosen_by_zone_is_waited_for(world):
    cluster = {
        "kind": "ibm_container_cluster",
        "name": "shop",
        "datacenter": "dal10",
        "machine_type": "b3c.4x16",
        "private_vlan_id": "1001",
        "wait_till": "MasterNodeReady",
    }

    sent = converge(world, stack(main=cluster, alb=alb(cluster="${main.id}")))

    assert sent == ["iks.create_cluster", "iks.enable_alb"]


@pytest.mark.parametrize(
    ("resource", "message"),
    [(alb("vpc-gen2"), "need the kind ibm_container_alb"), (alb(alb_id="x"), "no ALB 'x'")],
)
def test_an_alb_that_cannot_exist_is_refused_in_the_plan(world, resource, message):
    world.sim.seed_cluster("shop")

    assert message in said(world.apply(stack(alb=resource)))


def test_a_new_crn_is_set_in_place_and_awaited_through_a_lost_answer(world):
    world.sim.seed_cluster("shop")
    converge(world, tls(1))
    world.sim.add_faults(Fault("error_after_commit", route="iks.update_secret"))

    run = succeeded(world.apply(tls(2)))

    assert run.outputs == {"status": "updated"}
    assert writes(world) == ["iks.create_secret", "iks.update_secret"]
    assert converge(world, tls(2)) == []


def test_a_failed_secret_fails_the_run_and_a_corrected_crn_repairs_it(world):
    world.sim.seed_cluster("shop")
    world.sim.add_faults(Fault("secret_fails", times=1))

    assert "shop-tls is create_failed" in said(world.apply(tls(1)))
    assert converge(world, tls(2)) == ["iks.update_secret"]


@pytest.mark.parametrize("earlier", [[], [tls(0)]], ids=["create", "update"])
def test_resume_has_a_failed_secret_fetch_its_certificate_again(world, earlier):
    world.sim.seed_cluster("shop")
    for source in earlier:
        converge(world, source)
    world.sim.add_faults(Fault("secret_fails", times=1))
    run = world.apply(tls(1))
    assert "_failed" in said(run)
    sent = len(writes(world))

    succeeded(world.resume(run))

    assert writes(world, sent) == ["iks.update_secret"]


def test_a_create_waits_for_a_name_that_is_still_being_deleted(world):
    world.sim.seed_cluster("shop")
    converge(world, tls(1))
    run = world.moorage.destroy(load(tls(1)))
    world.work_until(lambda: "iks.delete_secret" in writes(world))
    world.moorage.cancel(run.id)
    world.finish(run)

    assert converge(world, tls(2)) == ["iks.create_secret"]
    assert world.sim.count(status=409) == 0


def test_someone_elses_secret_is_refused_unless_adopted(world):
    world.sim.seed_cluster("shop")
    converge(world, tls(name="first"))
    world.moorage.forget("first")

    assert "adopt: true" in said(world.apply(tls()))
    assert converge(world, tls(adopt=True)) == []
    succeeded(world.destroy(tls(adopt=True)))
    assert writes(world)[-1] == "iks.delete_secret"

"""Each failure, bare and then guarded, in virtual time."""

import pytest

from moorage.simulator import Fault
from moorage.simulator.terraform import configurations
from simulation.guards import Folder

POOL = "ibm_container_worker_pool.pool0"


def made(bench, type):
    return len(bench.sim.effects("create", type))


def assert_passes(bench, folder, **options):
    """One apply, no open receipt, and an empty next plan without the guard."""
    command = bench.command(folder, **options)
    assert not command.errors
    assert not command.report["open_receipts"]
    assert not command.report["warnings"]
    assert bench.command(folder, "plan", guarded=False).changes == []
    return command


def rescues(command):
    return [f"{each['object']} {each['text']}" for each in command.report["rescues"]]


@pytest.mark.parametrize(("route", "code"), [("create_pool", "E0d39"), ("add_zone", "Ede7d")])
def test_bare_a_create_that_answers_500_is_orphaned(bench, route, code):
    bench.sim.add_faults(Fault("error_after_commit", route=f"iks.{route}", times=1))

    (error,) = bench.command(Folder(configurations.pools(2)), guarded=False).errors.values()

    assert code in error


@pytest.mark.parametrize("route", ["iks.create_pool", "iks.add_zone"])
@pytest.mark.parametrize(
    "fault",
    [
        {"kind": "error_after_commit"},
        {"kind": "drop_after_commit"},
        {"kind": "hang_after_commit"},
        {"kind": "html_504"},
        {"kind": "not_json"},
        {"kind": "error_lands_later", "seconds": 60},
        {"kind": "latency", "seconds": 75},
        {"kind": "invisible", "seconds": 90},
    ],
    ids=lambda fault: fault["kind"],
)
def test_a_create_that_took_effect_is_sent_once(bench, route, fault):
    bench.sim.add_faults(Fault(**fault, route=route, times=2))

    assert_passes(bench, Folder(configurations.pools(2, ["dal10"])))

    assert bench.sim.count(write=True) == 4


@pytest.mark.parametrize("kind", ["error", "drop", "hang", "rate_limited", "revoke_token"])
def test_a_create_without_effect_is_sent_again(bench, kind):
    bench.sim.add_faults(Fault(kind, route="iks.create_pool", times=1))

    assert_passes(bench, Folder(configurations.pools(1, [])))

    assert (bench.sim.count("iks.create_pool"), made(bench, "pool")) == (2, 1)


def test_the_report_names_each_rescue(bench):
    bench.sim.add_faults(Fault("error_after_commit", route="iks.create_pool", contains="pool1"))

    command = assert_passes(bench, Folder(configurations.pools(2, [])))

    assert rescues(command) == ["pool pool1 of cluster shop was found after 500 G0002"]
    assert command.report["calls"]["guarded_writes"] == len(command.report["runs"]) == 2


def test_a_secret_is_applied_destroyed_and_applied(bench):
    folder = Folder(configurations.certificate())
    (error,) = bench.command(Folder(configurations.certificate()), guarded=False).errors.values()
    assert "E0024" in error
    next(iter(folder.resources.values()))["name"] = "other-tls"

    first = assert_passes(bench, folder)
    assert not bench.command(folder, "destroy").errors
    again = assert_passes(bench, folder)

    assert "read 404 at first" in rescues(first)[0]
    assert "waited until an earlier one of that name was deleted" in rescues(again)[0]


def test_a_private_cluster_is_held_for_its_albs_only_when_asked(bench):
    folder = Folder(configurations.private_cluster())
    assert "empty list" in bench.command(folder).errors["ibm_container_alb.private"]
    assert not bench.command(folder, "destroy").errors

    command = bench.command(folder, wait_for_albs=True)

    assert not command.errors
    assert "cluster store was shown as not ready while it had no ALBs" in rescues(command)


@pytest.mark.parametrize("faults", [[], [Fault("error_after_commit", method="POST")]])
def test_writes_to_a_load_balancer_take_turns(bench, faults):
    folder = Folder(configurations.load_balancer())
    bench.sim.add_faults(Fault("lb_reads_active"), *faults)

    assert_passes(bench, folder)
    assert not bench.command(folder, "destroy").errors

    assert len(bench.sim.effects("create")) == len(folder.resources)
    assert not bench.sim.inventory("vpc")


def test_bare_writes_to_a_load_balancer_collide(bench):
    errors = bench.command(Folder(configurations.load_balancer()), guarded=False).errors

    assert "load_balancer_update_conflict" in str(errors)


def test_every_other_guarded_create_survives_a_lost_answer(bench):
    vpc, subnet = "${ibm_is_vpc.main}", "${ibm_is_subnet.front}"
    workers = {"flavor": "bx2.4x16", "vpcID": vpc, "workerCount": 1}
    workers["zones"] = [{"id": "us-south-1", "subnetID": subnet}]
    resources = configurations.load_balancer(0) | {
        "ibm_is_public_gateway.out": {
            "name": "out",
            "vpc": {"id": vpc},
            "zone": {"name": "us-south-1"},
        },
        "ibm_container_vpc_cluster.edge": {
            "name": "edge",
            "provider": "vpc-gen2",
            "workerPool": {"name": "default", **workers},
        },
        "ibm_container_vpc_worker_pool.more": {
            "cluster": "${ibm_container_vpc_cluster.edge}",
            "name": "more",
            **workers,
        },
        "ibm_container_cluster.store": configurations.private_cluster()[
            "ibm_container_cluster.store"
        ],
    }
    bench.sim.add_faults(Fault("drop_after_commit", route="*.create_*"))

    command = assert_passes(bench, Folder(resources))

    assert bench.sim.count("*.create_*") == len(resources)
    assert sum("was found after" in each for each in rescues(command)) == len(resources)


def test_an_apply_straight_after_a_destroy_makes_a_new_pool(bench):
    folder = Folder(configurations.pools(1, ["dal10"]))
    assert_passes(bench, folder)
    old = folder.state.pop(POOL)["id"]
    folder.state.clear()
    bench.as_outsider().iks("DELETE", "/v1/clusters/shop/workerpools/pool0")

    assert_passes(bench, folder)

    assert folder.state[POOL]["id"] != old


def test_a_token_that_expires_in_mid_write_is_replaced_by_its_callers_next(bench):
    bench.sim.add_faults(
        Fault("token_expires_early", seconds=20, times=1),
        Fault("error_after_commit", route="iks.create_pool"),
    )

    assert_passes(bench, Folder(configurations.pools(1, [])))

    assert bench.sim.count(status=401)
    assert bench.sim.count("iks.create_pool") == 1


@pytest.mark.parametrize(
    "fault", [Fault("forbidden", write=True), Fault("error", status=400, write=True)]
)
def test_a_refusal_is_the_clouds_own(bench, fault):
    bench.sim.add_faults(fault)
    folder = Folder(configurations.pools(1, []))

    guarded, bare = bench.command(folder), bench.command(folder, guarded=False)

    assert guarded.errors == bare.errors != {}
    assert not guarded.receipts


def test_no_success_is_given_while_every_read_fails(bench):
    bench.sim.add_faults(Fault("error_after_commit", route="iks.create_pool"))
    bench.before_call = lambda _: (
        made(bench, "pool") and bench.sim.add_faults(Fault("error", route="iks.*", write=False))
    )
    folder = Folder(configurations.pools(1, []))

    command = bench.command(folder)

    assert "504" in command.errors[POOL]
    assert (folder.state, bench.sim.count("iks.create_pool")) == ({}, 1)
    assert [each.import_id for each in command.receipts] == [None]


def test_a_create_that_was_answered_409_is_not_sent_again_behind_its_callers_back(bench):
    resources = configurations.pools(1, []) | configurations.private_cluster()  # which is slow
    bench.sim.add_faults(Fault("invisible", route="iks.create_pool", seconds=20, times=1))
    request = {name: value for name, value in resources[POOL].items() if name != "cluster"}
    bench.as_outsider().iks("POST", "/v1/clusters/shop/workerpools", request)

    command = bench.command(Folder(resources))

    assert "E0d39" in command.errors[POOL]
    assert bench.sim.count("iks.create_pool") == 2


@pytest.mark.parametrize("fault", ["error_after_commit", "drop_after_commit", "invisible"])
def test_a_security_group_target_takes_its_turn_and_is_made_once(bench, fault):
    assert_passes(bench, folder := Folder(configurations.load_balancer(0)))
    group = {"name": "web", "vpc": {"id": folder.state["ibm_is_vpc.main"]["id"]}}
    group_id = bench.as_outsider().vpc("POST", "/security_groups", group)["id"]
    target = {"group": group_id, "target": "${ibm_is_lb.front}"}
    folder.resources = configurations.load_balancer(2) | {"ibm_is_security_group_target.a": target}
    bench.sim.add_faults(Fault("lb_reads_active"), Fault(fault, method="PUT", seconds=60, times=1))
    before = bench.sim.count(write=True)

    assert_passes(bench, folder)
    assert bench.sim.count(write=True) - before == 3

    del folder.state["ibm_is_vpc.main"], folder.resources["ibm_is_vpc.main"]  # the group is in it
    folder.resources["ibm_is_subnet.front"]["vpc"] = group["vpc"]
    assert not bench.command(folder, "destroy").errors
    assert not bench.sim.count(status=409, route="vpc.*target*")


@pytest.mark.parametrize(
    ("fields", "resource_type"),
    [
        ({"type": ""}, "ibm_container_alb_cert"),
        ({"type": "TLS"}, "ibm_container_ingress_secret_tls"),
    ],
)
def test_a_secrets_receipt_names_the_type_to_import_it_as(bench, fields, resource_type):
    folder = Folder(configurations.certificate(), state_can_be_read=False)
    (secret,) = folder.resources.values()
    secret |= fields
    folder.resources[POOL] = configurations.pools(1, [])[POOL] | {"cluster": "absent"}
    bench.sim.add_faults(Fault("error_after_commit", route="iks.create_secret"))

    command = bench.command(folder)

    (receipt,) = command.receipts
    assert list(command.errors) == [POOL]
    assert (receipt.resource_type, receipt.import_id) == (resource_type, "shop/shop-tls/default")

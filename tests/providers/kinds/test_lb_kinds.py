from pathlib import Path

import httpx
import pytest

from moorage.simulator import Fault, vpc
from support.lb_stacks import (
    backends,
    balancer,
    bare,
    listener,
    members,
    part,
    pool,
    serving,
    target,
)
from support.vpc_stacks import (
    Outsider,
    converge,
    group,
    said,
    stack,
    subnet,
    succeeded,
    writes,
)
from support.world import load

EXAMPLE = Path(__file__).parents[3] / "examples" / "load-balancer.yaml"


@pytest.fixture
def outsider(world):
    return Outsider(world)


def test_the_reported_case_applies_destroys_and_applies_again_with_no_conflict(world, outsider):
    world.sim.add_preset("load-balancer")

    converge(world, EXAMPLE)
    made = outsider.only("/load_balancers")
    assert (made["provisioning_status"], len(made["security_groups"])) == ("active", 2)

    before = len(writes(world))
    succeeded(world.destroy(EXAMPLE))
    assert world.sim.inventory() == []
    assert [w for w in writes(world, before) if "lb_" in w or "target" in w] == []

    run = succeeded(world.apply(EXAMPLE))
    assert run.outputs == {"hostname": outsider.only("/load_balancers")["hostname"]}
    assert not any(vpc.conflicts(world.sim).values())


def test_a_new_load_balancer_and_its_parts_cost_one_write(world):
    source = serving(
        hosts=members(4, 5),
        api=pool("api", algorithm="weighted_round_robin"),
        api_hosts=members(6, 7, pool="${api.pool_id}", weight=0),
        other=listener(port=81, default_pool="${api.id}"),
    )

    sent = converge(world, source)

    assert sent == ["vpc.create_vpc", "vpc.create_subnet", "vpc.create_load_balancer"]
    assert len(world.sim.inventory("lb_member")) == 4


def test_no_weight_is_awaited_from_a_pool_that_shows_none(world):
    converge(world, bare(web=pool(algorithm="weighted_forwarding"), hosts=members(4, weight=10)))

    assert not world.sim.count("vpc.update_*")


def test_a_new_pool_takes_its_members_along_even_if_the_answer_is_lost(world):
    converge(world, bare())
    world.sim.add_faults(Fault("error_after_commit", route="vpc.create_lb_pool"))

    assert converge(world, bare(web=pool(), hosts=members(4, 5))) == ["vpc.create_lb_pool"]
    assert len(world.sim.inventory("lb_member")) == 2


def test_parts_are_added_and_removed_one_at_a_time(world, outsider):
    converge(world, bare(web=pool()))
    world.sim.add_faults(Fault("lb_reads_active", seconds=8))

    converge(world, serving(hosts=members(4, 5), edge=group("edge"), bound=target("edge")))
    assert outsider.only("/load_balancers")["provisioning_status"] == "active"
    converge(world, bare(), prune=True)

    left = outsider.only("/load_balancers")
    assert (left["pools"], left["listeners"], left["provisioning_status"]) == ([], [], "active")
    assert world.sim.count(status=409) == 0


def test_two_stacks_that_change_one_load_balancer_at_once_meet_no_conflict(world, outsider):
    converge(world, bare())
    lb, net = outsider.only("/load_balancers")["id"], outsider.only("/vpcs")["id"]
    world.sim.add_faults(Fault("lb_reads_active", seconds=8))

    def team(name, port):
        return stack(
            name,
            web=pool(name, lb=lb),
            http=listener(lb=lb, port=port),
            edge=group(name, vpc=net),
            bound=target("edge", target=lb),
        )

    sources = team("red", 81), team("blue", 82), bare(lb=balancer(logging=True))
    started = [world.moorage.apply(load(source)) for source in sources]
    runs = [world.finish(run) for run in started]

    assert [run.state for run in runs] == ["succeeded"] * 3
    assert len(world.sim.inventory("lb_listener")) == 2
    assert world.sim.count(status=409) == 0


def test_someone_elses_change_is_waited_out(world):
    converge(world, bare())
    world.sim.add_faults(Fault("lb_maintenance", seconds=600, times=1))

    converge(world, bare(web=pool()))

    assert world.sim.count(status=409) == 1


def test_a_failed_load_balancer_gets_no_change_and_can_be_destroyed(world):
    world.sim.add_faults(Fault("vpc_resource_fails", contains="load_balancer", times=1))

    run = world.apply(serving())

    assert run.state == "failed"
    assert "--replace lb" in said(run)
    succeeded(world.destroy(serving()))
    assert world.sim.inventory() == []


def test_every_part_is_refused_until_it_is_adopted_without_a_write(world):
    source = serving(edge=group("edge"), bound=target("edge"))
    converge(world, source)
    world.moorage.forget("shop")

    for attributes in source["resources"].values():
        assert "adopt" in said(world.apply(source))
        attributes["adopt"] = True

    assert converge(world, source) == []


def test_a_load_balancer_changes_in_place(world, outsider):
    more = {"back": subnet(name="back", ipv4_cidr_block="10.240.1.0/24")}
    more |= {"a": group("a"), "b": group("b")}
    converge(world, serving(**more))
    first = outsider.only("/load_balancers")

    for name in ("a", "b"):
        changed = balancer(
            name="store",
            logging=True,
            subnets=["${back.id}", "${front.id}"],
            security_groups=[f"${{{name}.id}}"],
        )
        converge(world, serving(lb=changed, **more))
        now = outsider.only("/load_balancers")
        assert [each["name"] for each in now["security_groups"]] == [name]

    assert (now["id"], now["name"], len(now["subnets"])) == (first["id"], "store", 2)
    assert now["logging"]["datapath"]["active"]


def test_a_pool_changes_in_place_and_keeps_its_members(world, outsider):
    converge(world, serving())
    cookie = {"session_persistence_type": "app_cookie", "session_persistence_app_cookie_name": "c"}
    changed = pool("site", algorithm="weighted_round_robin", health_monitor_port=81, **cookie)

    sent = converge(world, serving(web=changed))
    assert sent == ["vpc.update_lb_pool"]
    assert part(outsider, "pools")["session_persistence"]["cookie_name"] == "c"

    converge(world, serving(web=changed, hosts=members(4, weight=7)))
    assert backends(outsider)["10.240.0.4", 8000]["weight"] == 7

    converge(world, serving(web=pool(health_type="tcp"), hosts=members(4, weight=7)))
    now = part(outsider, "pools")
    assert now["health_monitor"] == {"type": "tcp", "delay": 5, "timeout": 2, "max_retries": 2}
    assert "session_persistence" not in now


def test_a_listener_changes_in_place(world, outsider):
    converge(world, serving())
    first = part(outsider, "listeners")

    converge(world, serving(http=listener(port=81, connection_limit=100)))
    secure = listener(port=81, connection_limit=100, protocol="https", certificate_instance="crn:1")
    converge(world, serving(http=secure))

    now = part(outsider, "listeners")
    assert (now["id"], now["port"], now["protocol"]) == (first["id"], 81, "https")
    assert now["default_pool"] == first["default_pool"]


def test_a_listener_keeps_its_pool_when_its_new_protocol_would_not_fit(world, outsider):
    converge(world, serving())

    run = world.apply(serving(http=listener(protocol="tcp")))

    assert "pool web speaks http" in said(run)
    assert part(outsider, "listeners")["default_pool"]["name"] == "web"


def test_a_redirect_is_made_after_its_listener_and_can_be_removed(world):
    secure = listener(port=443, protocol="https", certificate_instance="crn:1")
    redirect = {"http_status_code": 301, "listener": {"id": "${secure.listener_id}"}}
    plain = listener(default_pool="")

    sent = converge(world, serving(secure=secure, http=plain | {"https_redirect": redirect}))

    assert sent[-2:] == ["vpc.create_load_balancer", "vpc.create_lb_listener"]
    assert converge(world, serving(secure=secure, http=plain)) == ["vpc.update_lb_listener"]


@pytest.mark.parametrize("successor", [members(5), members(4, port=8001)], ids=["host", "port"])
class TestAMemberThatIsReplaced:
    def test_goes_once_its_successor_is_healthy(self, world, outsider, successor):
        converge(world, serving())

        sent = converge(world, serving(hosts=successor), prune=True)

        assert sent == ["vpc.create_lb_member", "vpc.delete_lb_member"]
        assert [member["health"] for member in backends(outsider).values()] == ["ok"]

    def test_stays_while_its_successor_is_not(self, world, outsider, successor):
        converge(world, serving())
        outsider.wait()
        world.sim.add_faults(Fault("lb_member_faulted"))

        run = world.apply(serving(hosts=successor), prune=True)

        assert run.state == "paused"
        assert "is faulted" in said(run)
        assert backends(outsider)["10.240.0.4", 8000]["health"] == "ok"


def test_members_with_no_back_end_hang_no_apply(world):
    world.sim.add_faults(Fault("lb_member_faulted"))
    converge(world, bare(web=pool(), hosts=members(4)))

    converge(world, bare(web=pool(), hosts=members(5)), prune=True)
    converge(world, serving(hosts=members(5, 6)))

    assert len(world.sim.inventory("lb_member")) == 2


def test_a_group_is_swapped_by_attaching_first_and_the_last_one_stays(world, outsider):
    groups = {"a": group("a"), "b": group("b")}
    default = target("net", security_group="${net.default_security_group}", adopt=True)
    converge(world, bare(old=default, **groups))

    converge(world, bare(new=target("a"), **groups), prune=True)
    assert [g["name"] for g in outsider.only("/load_balancers")["security_groups"]] == ["a"]

    assert "last security group" in said(world.apply(bare(**groups), prune=True))


def test_waiting_for_a_successor_does_not_keep_others_from_the_load_balancer(world):
    converge(world, serving())
    world.work_for(300)
    world.sim.add_faults(Fault("lb_member_faulted"))
    world.sim.add_faults(Fault("invisible", route="vpc.create_security_group", seconds=120))
    # The group that lets health checks through may be what the successor is waiting for.
    source = serving(hosts=members(4, port=8001), edge=group("edge"), bound=target("edge"))

    run = world.apply(source)

    assert {op.resource: op.state for op in run.operations}["bound"] == "succeeded"


@pytest.mark.parametrize(
    ("then", "ports"), [(serving(), [8000]), (bare(web=pool()), [])], ids=["revert", "prune"]
)
def test_a_move_that_was_cancelled_leaves_no_member_behind(world, outsider, then, ports):
    converge(world, serving())
    world.work_for(300)
    world.sim.add_faults(Fault("lb_member_faulted"))
    stuck = world.apply(serving(hosts=members(4, port=8001)))
    world.finish(world.moorage.cancel(stuck.id))

    converge(world, then, prune=True)

    assert [port for _, port in backends(outsider)] == ports


def test_a_part_may_take_a_value_from_its_new_load_balancer(world, outsider):
    converge(world, serving(web=pool("${lb.name}"), http=listener(protocol="${web.protocol}")))

    assert part(outsider, "listeners")["default_pool"]["name"] == "shop"


@pytest.mark.parametrize(("used", "user"), [("web", "http"), ("front", "lb"), ("net", "lb")])
def test_what_is_in_use_is_replaced_only_together_with_its_user(world, used, user):
    converge(world, serving())
    before = len(writes(world))

    assert f"--replace '{user}'" in said(world.apply(serving(), replace=[used]))
    assert writes(world, before) == []

    converge(world, serving(), replace=[used, user])


def test_a_load_balancer_that_vanished_and_is_made_again_leaves_no_lock_behind(world, outsider):
    converge(world, bare())
    outsider.call("DELETE", f"/load_balancers/{outsider.only('/load_balancers')['id']}")
    outsider.wait(3600)

    assert converge(world, bare()) == ["vpc.create_load_balancer"]
    assert world.store.redis.keys("moorage:write-locks:*") == []


def test_moving_a_member_whose_id_was_never_read_deletes_that_one(world, outsider):
    run = world.moorage.apply(load(serving()))
    world.work_until(
        lambda: any(
            op.resource == "lb" and op.state == "succeeded"
            for op in world.moorage.run(run.id).operations
        )
    )
    world.finish(world.moorage.cancel(run.id))

    succeeded(world.apply(serving(hosts=members(4, port=8001))))

    assert list(backends(outsider)) == [("10.240.0.4", 8001)]


def test_a_member_that_is_made_again_in_a_new_pool_stays_owned(world):
    converge(world, serving())
    moved = serving(api=pool("api"), hosts=members(4, pool="${api.id}"))

    succeeded(world.apply(moved, replace=["hosts[10.240.0.4]"]))

    assert len(world.sim.inventory("lb_member")) == 1
    assert converge(world, moved) == []


def test_a_stale_list_does_not_hide_what_a_cancelled_run_deleted(world, monkeypatch):
    converge(world, serving())
    world.clock.sleep(3600)
    handle, first_answers, stale_until = world.transport.handle_request, {}, 0

    def lagging(request):
        response = handle(request)
        if request.url.path.endswith("/listeners") and request.method == "GET":
            first = first_answers.setdefault(request.url, response.read())
            if world.clock() < stale_until:
                return httpx.Response(200, content=first)
        return response

    monkeypatch.setattr(world.transport, "handle_request", lagging)
    run = world.moorage.apply(load(serving()), replace=["http"])
    world.work_until(lambda: world.sim.count("vpc.delete*"))
    deleted_at = world.clock()
    world.moorage.cancel(run.id)
    world.work_until(lambda: not world.moorage.summary(run.id).settling)
    stale_until = deleted_at + 25

    again = succeeded(world.apply(serving()))

    assert [(each.action, each.resource) for each in again.operations] == [("create", "http")]

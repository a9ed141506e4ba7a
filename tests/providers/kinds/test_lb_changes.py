"""Any valid load balancer becomes any other in one apply, and members change together."""

import random

import pytest

from moorage.simulator import Fault, vpc
from support.lb_stacks import backends, bare, draw_parts, listener, members, part, pool, serving
from support.vpc_stacks import Outsider, converge, said, succeeded, writes
from support.world import load

PUT = "vpc.replace_lb_members"
MANY = range(10, 26)


@pytest.fixture
def outsider(world):
    return Outsider(world)


def hosts_in(outsider):
    return sorted(int(address.rpartition(".")[2]) for address, _ in backends(outsider))


@pytest.mark.parametrize("before", [(), (4, 5)])
@pytest.mark.parametrize("fault", ["", "error_after_commit"])
def test_sixteen_new_members_take_one_cycle(world, outsider, before, fault):
    converge(world, serving(hosts=members(*before)))
    cycles = sum(vpc.cycles(world.sim).values())
    world.sim.add_faults(*([Fault(fault, route=PUT)] if fault else []))

    assert converge(world, serving(hosts=members(*before, *MANY))) == [PUT]

    assert sum(vpc.cycles(world.sim).values()) == cycles + 1
    assert hosts_in(outsider) == [*before, *MANY]
    [owned] = world.moorage.stacks("shop")
    ids = {each.outputs["id"].rpartition("/")[2] for each in owned.resources}
    assert {member["id"] for member in backends(outsider).values()} <= ids


@pytest.mark.parametrize(
    ("after", "calls"),
    [
        (members(4), 1),
        (members(), 1),
        (members(4, 7, 8, 9), 2),
        (members(4, 5, 6, port=8001), 2),
        (members(4, 5, 6, weight=7), 1),
    ],
    ids=["fewer", "none", "others", "port", "weight"],
)
def test_members_leave_move_and_change_together(world, outsider, after, calls):
    web = pool(algorithm="weighted_round_robin")
    converge(world, serving(web=web, hosts=members(4, 5, 6)))

    assert converge(world, serving(web=web, hosts=after), prune=True) == [PUT] * calls

    assert {(*where, each["weight"]) for where, each in backends(outsider).items()} == {
        (host, after["port"], after.get("weight", 50)) for host in after["for_each"]
    }


def test_old_members_stay_while_the_new_are_not_healthy_and_a_cancel_loses_none(world, outsider):
    converge(world, serving(hosts=members(4, 5)))
    world.sim.add_faults(Fault("lb_member_faulted", contains=":8001"))

    run = world.apply(serving(hosts=members(4, 5, port=8001)))

    assert run.state == "paused" and "is faulted" in said(run)
    assert backends(outsider)["10.240.0.4", 8000]["health"] == "ok"
    world.finish(world.moorage.cancel(run.id))
    converge(world, serving(hosts=members(4, 5)))
    assert sorted(backends(outsider)) == [("10.240.0.4", 8000), ("10.240.0.5", 8000)]


def test_what_a_cancelled_run_added_can_be_pruned(world, outsider):
    converge(world, serving(hosts=members(4)))
    run = world.moorage.apply(load(serving(hosts=members(4, 5, 6))))
    world.work_until(lambda: PUT in writes(world))
    world.finish(world.moorage.cancel(run.id))

    converge(world, serving(hosts=members(4)), prune=True)

    assert hosts_in(outsider) == [4]


@pytest.mark.parametrize("when", ["before the plan", "after the plan"])
def test_someone_elses_member_is_never_made_anew(world, outsider, when):
    converge(world, serving())
    at = part(outsider, "pools")["href"].partition("/v1")[2] + "/members"
    source = serving(hosts=members(4, 5, 6))
    if when == "after the plan":
        run = world.moorage.apply(load(source))
        world.work_until(lambda: world.moorage.summary(run.id).state == "running")
    theirs = outsider.start(at, port=8000, target={"address": "10.240.0.99"})

    succeeded(world.finish(run) if when == "after the plan" else world.apply(source))

    assert hosts_in(outsider) == [4, 5, 6, 99]
    assert backends(outsider)["10.240.0.99", 8000]["id"] == theirs


def test_a_protected_member_is_never_made_anew_and_an_unpruned_one_stays(world, outsider):
    converge(world, serving(hosts=members(4, protect=True)))
    assert PUT not in converge(world, serving(hosts=members(4, 5, 6, protect=True)))
    converge(world, serving(hosts=members(4, 5, 6, protect=False)))

    assert converge(world, serving(hosts=members(7, 8))) == [PUT]

    assert hosts_in(outsider) == [4, 5, 6, 7, 8]
    converge(world, serving(hosts=members(7)), prune=True)
    assert hosts_in(outsider) == [7]


def test_a_weight_is_sent_once_its_pool_takes_one(world, outsider):
    converge(world, serving(hosts=members(4, weight=7)))

    converge(world, serving(web=pool(algorithm="weighted_round_robin"), hosts=members(4, weight=7)))

    assert backends(outsider)["10.240.0.4", 8000]["weight"] == 7


@pytest.mark.parametrize("seed", range(3))
def test_any_valid_load_balancer_becomes_any_other_in_one_apply(world, outsider, seed):
    rng = random.Random(seed)
    for _ in range(5):
        pools, listeners, hosts = draw_parts(rng)

        converge(world, bare(**pools, **listeners, **hosts), prune=True)

        at = f"/load_balancers/{outsider.only('/load_balancers')['id']}"
        assert {(p["name"], p["protocol"]) for p in outsider.get(f"{at}/pools")["pools"]} == {
            (each["name"], each["protocol"]) for each in pools.values()
        }
        names = {f"${{{address}.id}}": each["name"] for address, each in pools.items()}
        assert {
            (each["port_min"], each["port_max"], each.get("default_pool", {}).get("name"))
            for each in outsider.get(f"{at}/listeners")["listeners"]
        } == {
            (e["port"] or e["port_min"], e["port"] or e["port_max"], names.get(e["default_pool"]))
            for e in listeners.values()
        }
    assert all(call.status < 400 for call in world.sim.calls(write=True))


def test_a_swap_that_is_cancelled_half_way_is_finished_by_the_next_apply(world, outsider):
    def wired(first, second):
        x, y = listener(default_pool=first), listener(port=81, default_pool=second)
        return bare(a=pool("red"), b=pool("blue"), x=x, y=y)

    converge(world, wired("${a.id}", "${b.id}"))
    swapped, before = wired("${b.id}", "${a.id}"), len(writes(world))
    run = world.moorage.apply(load(swapped))
    world.work_until(lambda: writes(world, before))
    world.finish(world.moorage.cancel(run.id))

    converge(world, swapped)

    at = f"/load_balancers/{outsider.only('/load_balancers')['id']}/listeners"
    served = {each["port"]: each["default_pool"]["name"] for each in outsider.get(at)["listeners"]}
    assert served == {80: "blue", 81: "red"}


def test_a_pool_and_its_listener_change_protocol_together(world, outsider):
    converge(world, serving())
    before = len(writes(world))

    converge(world, serving(web=pool(protocol="tcp"), http=listener(protocol="tcp")))

    assert part(outsider, "listeners")["default_pool"]["name"] == "web"
    assert all("update" in route for route in writes(world, before))

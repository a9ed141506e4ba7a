"""Writes to load balancers themselves."""

from ..http.routing import Call
from ..messages import ApiError, Response
from . import bodies
from .balancer_model import Balancer, delete_accepted
from .listeners import new_listener
from .model import find, in_account
from .network_model import Subnet, Target
from .pools import BALANCER, new_pool
from .protocol import api, bad_field
from .reads import answer, check_if_match, serve_reads
from .targets import check_group_count, group_for

serve_reads(Balancer, "/load_balancers")


@api.route("POST", "/load_balancers", "create_load_balancer")
def create_balancer(call: Call) -> Response:
    spec = bodies.parse(bodies.Balancer, call.json())
    subnets = _subnets(call, spec)
    balancer = Balancer(call, spec, subnets[0].vpc)
    _check_subnets(balancer, subnets)
    balancer.subnets = subnets
    balancer.check_room()
    if len(in_account(call, Balancer)) >= call.world.quotas["vpc.load_balancers"]:
        raise ApiError(400, "load_balancer_over_quota", "The region has no room for another.")
    ids = dict.fromkeys(group.id for group in spec.security_groups)
    check_group_count(call, len(ids))
    bindings = [Target(call, group_for(call, balancer, id), balancer) for id in ids]
    for pool in spec.pools:
        new_pool(call, balancer, pool)
    for listener in spec.listeners:
        new_listener(call, balancer, listener)

    outcomes = balancer.begin(call, [balancer, *balancer.descendants(), *bindings])
    if not bindings:
        Target(call, balancer.vpc.default_group, balancer).enter_ready(None)

    def finish() -> None:
        for resource, state in outcomes.items():
            resource.become("failed" if outcomes[balancer] == "failed" else state)

    balancer.cycle("create_pending", "vpc.lb_create", finish)
    return answer(call, 201, balancer)


@api.route("PATCH", BALANCER, "update_load_balancer")
def update_balancer(call: Call) -> Response:
    balancer = find(call, Balancer)
    spec = bodies.patched(call, balancer.spec, ("name", "logging", "dns", "subnets"))
    if not call.json():
        raise ApiError(400, "load_balancer_unchanged_update", "The patch is empty.")
    balancer.require_idle()
    check_if_match(call, balancer)
    subnets = _subnets(call, spec)
    _check_subnets(balancer, subnets)
    if balancer.family == "network" and subnets != balancer.subnets:
        raise bad_field("bad_request", "subnets", "A network load balancer keeps its subnet.")
    balancer.update(call, spec)
    left = [subnet for subnet in balancer.subnets if subnet not in subnets]
    balancer.subnets = subnets
    _drain(left)
    balancer.change(call, updates=[balancer])
    return answer(call, 200, balancer)


@api.route("DELETE", BALANCER, "delete_load_balancer")
def delete_balancer(call: Call) -> Response:
    balancer = find(call, Balancer)
    balancer.require_idle(deleting=True)
    check_if_match(call, balancer)

    def finish() -> None:
        for binding in balancer.bindings():
            binding.vanish()
        balancer.vanish()
        _drain(balancer.subnets)

    call.effect("delete", balancer)
    balancer.cycle("delete_pending", "vpc.lb_delete", finish)
    for resource in (balancer, *balancer.descendants()):
        resource.become("delete_pending")
    return delete_accepted(call)


def _drain(subnets: list[Subnet]) -> None:
    for subnet in subnets:
        subnet.draining_until = subnet.world.now + subnet.world.scaled("vpc.subnet_drain")


def _subnets(call: Call, spec: bodies.Balancer) -> list[Subnet]:
    try:
        return [find(call, Subnet, subnet.id) for subnet in spec.subnets]
    except ApiError as error:
        raise bad_field("load_balancer_subnet_not_found", "subnets", error.message) from None


def _check_subnets(balancer: Balancer, subnets: list[Subnet]) -> None:
    for subnet in subnets:
        if not subnet.usable or subnet.vpc is not balancer.vpc:
            message = f"Subnet {subnet.id} is not an available subnet of VPC {balancer.vpc.id}."
            raise bad_field("load_balancer_invalid_subnet", "subnets", message)
    if balancer.family == "network" and len(subnets) > 1:
        raise bad_field("bad_request", "subnets", "A network load balancer takes one subnet.")

"""Writes to a load balancer's pools and their members."""

from ..http.routing import Call
from ..messages import ApiError, Response, reply
from . import bodies
from .balancer_model import Balancer, Member, Pool, delete_accepted
from .model import find, in_use
from .protocol import api, bad_field
from .reads import answer, check_if_match, serve_reads

BALANCER = "/load_balancers/{load_balancer}"
POOLS = f"{BALANCER}/pools"
POOL = f"{POOLS}/{{lb_pool}}"
MEMBERS = f"{POOL}/members"
MEMBER = f"{MEMBERS}/{{lb_member}}"
PROTOCOLS = {"application": ("tcp", "http", "https"), "network": ("tcp", "udp")}

serve_reads(Pool, POOLS, under=Balancer, paged=False)
serve_reads(Member, MEMBERS, under=Pool, paged=False)


def idle_balancer(call: Call) -> Balancer:
    balancer = find(call, Balancer)
    balancer.require_idle()
    return balancer


def check_protocol(balancer: Balancer, protocol: str) -> None:
    if protocol not in PROTOCOLS[balancer.family]:
        message = f"The {balancer.family} family has no protocol {protocol}."
        raise bad_field("validation_enum", "protocol", message)


def check_compatible(listener_protocol: str, pool_protocol: str) -> None:
    if listener_protocol.removesuffix("s") != pool_protocol.removesuffix("s"):
        message = f"A {listener_protocol} listener cannot use a {pool_protocol} pool."
        raise bad_field("listener_pool_protocols_conflict", "protocol", message)


def new_pool(call: Call, balancer: Balancer, spec: bodies.Pool) -> Pool:
    _check_pool(balancer, spec)
    pool = Pool(call, spec, balancer)
    pool.check_room()
    for member in spec.members:
        _new_member(call, pool, member)
    pool.join_owner()
    return pool


@api.route("POST", POOLS, "create_lb_pool")
def create_pool(call: Call) -> Response:
    spec = bodies.parse(bodies.Pool, call.json())
    balancer = idle_balancer(call)
    pool = new_pool(call, balancer, spec)
    balancer.change(call, creates=[pool, *pool.descendants()])
    return answer(call, 201, pool)


@api.route("PATCH", POOL, "update_lb_pool")
def update_pool(call: Call) -> Response:
    pool = find(call, Pool)
    spec = bodies.patched(call, pool.spec, bodies.Pool.model_fields.keys() - {"members"})
    if monitor := call.json().get("health_monitor"):
        bodies.parse(bodies.HealthMonitor, monitor)  # a patch must repeat the required fields
    balancer = idle_balancer(call)
    check_if_match(call, pool)
    _check_pool(balancer, spec)
    for listener in pool.listeners():
        check_compatible(listener.spec.protocol, spec.protocol)
    pool.update(call, spec)
    balancer.change(call, updates=[pool])
    return answer(call, 200, pool)


@api.route("DELETE", POOL, "delete_lb_pool")
def delete_pool(call: Call) -> Response:
    pool = find(call, Pool)
    balancer = idle_balancer(call)
    forwarding = [
        other
        for other in pool.siblings()
        if (other.spec.failsafe_policy or {}).get("target") == {"id": pool.id}
    ]
    in_use("pool_delete_conflict", pool, [*pool.listeners(), *forwarding])
    balancer.change(call, deletes=[pool])
    return delete_accepted(call)


def _check_pool(balancer: Balancer, spec: bodies.Pool) -> None:
    check_protocol(balancer, spec.protocol)
    if spec.health_monitor.timeout >= spec.health_monitor.delay:
        message = "The health check's timeout must be less than its delay."
        raise bad_field("health_monitor_timeout_delay_conflict", "health_monitor.timeout", message)


def _member_name(spec: bodies.Member) -> str:
    """A member has no name. In the inventory it goes by what makes it unique."""
    targets = list(spec.target.given().values())
    if len(targets) != 1:
        raise bad_field("bad_request", "target", "Give one of address, fqdn and id.")
    return f"{targets[0]}:{spec.port}"


def _new_member(call: Call, pool: Pool, spec: bodies.Member) -> Member:
    member = Member(call, spec, pool, _member_name(spec))
    member.pool = pool
    member.check_room()
    member.join_owner()
    return member


@api.route("POST", MEMBERS, "create_lb_member")
def create_member(call: Call) -> Response:
    pool = find(call, Pool)
    spec = bodies.parse(bodies.Member, call.json())
    balancer = idle_balancer(call)
    member = _new_member(call, pool, spec)
    balancer.change(call, creates=[member])
    return answer(call, 201, member)


@api.route("PUT", MEMBERS, "replace_lb_members")
def replace_members(call: Call) -> Response:
    """Every member is made anew, even one that was there before."""
    pool = find(call, Pool)
    specs = bodies.parse(bodies.Members, call.json()).members
    balancer = idle_balancer(call)
    if len(set(map(_member_name, specs))) < len(specs):
        raise ApiError(*Member.DUPLICATE, "Two members have the same target and port.")
    if len(specs) > call.world.quotas["vpc.members_per_pool"]:
        raise ApiError(400, Member.OVER_QUOTA, "The pool has no room for so many members.")
    for old in pool.children(Member):
        old.delete(call)
    members = [_new_member(call, pool, spec) for spec in specs]
    balancer.change(call, creates=members)
    return reply(200, {"members": [member.document() for member in members]})


@api.route("PATCH", MEMBER, "update_lb_member")
def update_member(call: Call) -> Response:
    member = find(call, Member)
    spec = bodies.patched(call, member.spec, bodies.Member.model_fields)
    balancer = idle_balancer(call)
    member.update(call, spec, _member_name(spec))
    balancer.change(call, updates=[member])
    return answer(call, 200, member)


@api.route("DELETE", MEMBER, "delete_lb_member")
def delete_member(call: Call) -> Response:
    member = find(call, Member)
    idle_balancer(call).change(call, deletes=[member])
    return delete_accepted(call)

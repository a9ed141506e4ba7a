"""Writes to security groups and their rules."""

from ..http.routing import Call
from ..messages import ApiError, Response
from . import bodies
from .model import find, in_use
from .network_model import Group, Rule, Target, Vpc
from .protocol import api, bad_field
from .reads import RENAMED_ALL_PROTOCOL, answer, serve_reads

GROUP = "/security_groups/{security_group}"
RULES = f"{GROUP}/rules"
RULE = f"{RULES}/{{security_group_rule}}"

serve_reads(
    Group, "/security_groups", filters=("resource_group.id", "vpc.id", "vpc.crn", "vpc.name")
)
serve_reads(Rule, RULES, under=Group, paged=False)


@api.route("POST", "/security_groups", "create_security_group")
def create_group(call: Call) -> Response:
    spec = bodies.parse(bodies.Group, call.json())
    group = Group(call, spec, find(call, Vpc, spec.vpc.id))
    group.vpc.require_available()
    group.check_room()
    rules = [_new_rule(call, group, rule) for rule in spec.rules]
    for resource in (group, *rules):
        resource.enter_ready(call)
    return answer(call, 201, group)


@api.route("PATCH", GROUP, "update_security_group")
def update_group(call: Call) -> Response:
    group = find(call, Group)
    group.update(call, bodies.patched(call, group.spec, ("name",)))
    return answer(call, 200, group)


@api.route("DELETE", GROUP, "delete_security_group")
def delete_group(call: Call) -> Response:
    group = find(call, Group)
    if group is group.vpc.default_group:
        message = "A VPC's default security group cannot be deleted."
        raise ApiError(409, "security_group_vpc_default", message)
    targets = [binding.target for binding in group.children(Target)]
    in_use("security_group_interfaces_attached", group, targets)
    rules = [rule for other in group.siblings() for rule in other.children(Rule)]
    referring = [rule for rule in rules if rule.spec.remote.id == group.id]
    in_use("security_group_remoting_rules", group, referring)
    group.delete(call)
    return Response(204)


@api.route("POST", RULES, "create_security_group_rule")
def create_rule(call: Call) -> Response:
    rule = _new_rule(call, find(call, Group), bodies.parse(bodies.Rule, call.json()))
    rule.enter_ready(call)
    return answer(call, 201, rule)


@api.route("PATCH", RULE, "update_security_group_rule")
def update_rule(call: Call) -> Response:
    rule = find(call, Rule)
    spec = bodies.patched(call, rule.spec, bodies.Rule.model_fields.keys() - {"protocol"})
    _check_rule(call, find(call, Group), spec)
    rule.update(call, spec)
    return answer(call, 200, rule)


@api.route("DELETE", RULE, "delete_security_group_rule")
def delete_rule(call: Call) -> Response:
    find(call, Rule).delete(call)
    return Response(204)


def _new_rule(call: Call, group: Group, spec: bodies.Rule) -> Rule:
    """Identical rules are accepted. Only a name makes one unique."""
    old_spelling = call.query["version"] < RENAMED_ALL_PROTOCOL
    if spec.protocol == ("icmp_tcp_udp" if old_spelling else "all"):
        message = f"This version has no protocol {spec.protocol}."
        raise bad_field("validation_enum", "protocol", message)
    _check_rule(call, group, spec)
    rule = Rule(call, spec, group)
    rule.check_room()
    rule.join_owner()
    return rule


def _check_rule(call: Call, group: Group, spec: bodies.Rule) -> None:
    low, high = spec.port_min, spec.port_max
    if (low or high) and not (spec.protocol in ("tcp", "udp") and low and high and low <= high):
        message = "Ports go with tcp or udp, both together and the lower first."
        raise bad_field("bad_request", "port_min", message)
    typed = spec.type is not None
    if (typed and spec.protocol != "icmp") or (spec.code is not None and not typed):
        raise bad_field("bad_request", "type", "A type goes with icmp, and a code with a type.")
    if len(spec.local.given()) != 1 or spec.local.id:
        raise bad_field("bad_request", "local", "Give one of address and cidr_block.")
    if len(spec.remote.given()) != 1:
        raise bad_field("bad_request", "remote", "Give one of address, cidr_block and id.")
    if spec.remote.id is not None and find(call, Group, spec.remote.id).vpc is not group.vpc:
        raise bad_field("bad_request", "remote", "The remote group is in another VPC.")

"""Writes to VPCs and their address prefixes."""

from ipaddress import IPv4Network

from ..http.routing import Call
from ..messages import ApiError, Response, reply
from . import bodies
from .endpoint_gateways import EndpointGateway
from .model import REGION, find, in_account, in_use
from .network_model import Gateway, Group, Prefix, Rule, Subnet, Vpc
from .protocol import api, bad_field
from .reads import answer, check_if_match, serve_reads

VPC = "/vpcs/{vpc}"
PREFIXES = f"{VPC}/address_prefixes"
PREFIX = f"{PREFIXES}/{{address_prefix}}"
DEFAULT_CIDRS = ("10.240.0.0/18", "10.240.64.0/18", "10.240.128.0/18")
RESERVED = [
    IPv4Network(cidr)
    for cidr in ("127.0.0.0/8", "161.26.0.0/16", "166.8.0.0/14", "169.254.0.0/16", "224.0.0.0/4")
]

serve_reads(Vpc, "/vpcs", filters=("resource_group.id", "classic_access"))
serve_reads(Prefix, PREFIXES, under=Vpc)


@api.route("POST", "/vpcs", "create_vpc")
def create_vpc(call: Call) -> Response:
    vpc = Vpc(call, bodies.parse(bodies.Vpc, call.json()), None)
    vpc.check_room()
    vpc.enter_pending(call, "vpc.vpc_create")
    _add_default_group(call, vpc)
    if vpc.spec.address_prefix_management == "auto":
        for number, cidr in enumerate(DEFAULT_CIDRS, 1):
            zone = bodies.Zone(name=f"{REGION}-{number}")
            spec = bodies.Prefix(cidr=cidr, zone=zone, is_default=True)
            Prefix(call, spec, vpc).enter_ready(None)
    return answer(call, 201, vpc)


def _add_default_group(call: Call, vpc: Vpc) -> None:
    spec = bodies.Group(vpc=bodies.ById(id=vpc.id), resource_group=vpc.spec.resource_group)
    group = vpc.default_group = Group(call, spec, vpc)
    group.enter_ready(None)
    for direction, remote in (
        ("inbound", {"id": group.id}),
        ("outbound", {"cidr_block": "0.0.0.0/0"}),
    ):
        rule = {"direction": direction, "protocol": "icmp_tcp_udp", "remote": remote}
        Rule(call, bodies.parse(bodies.Rule, rule), group).enter_ready(None)


@api.route("PATCH", VPC, "update_vpc")
def update_vpc(call: Call) -> Response:
    vpc = find(call, Vpc)
    check_if_match(call, vpc)
    vpc.update(call, bodies.patched(call, vpc.spec, ("name", "dns")))
    return answer(call, 200, vpc)


@api.route("PATCH", "/network_acls/{id}", "update_network_acl")
def update_network_acl(call: Call) -> Response:
    return _rename_default(call, in_account(call, Vpc), "network_acl")


@api.route("PATCH", f"{VPC}/routing_tables/{{id}}", "update_vpc_routing_table")
def update_routing_table(call: Call) -> Response:
    return _rename_default(call, [find(call, Vpc)], "routing_table")


def _rename_default(call: Call, vpcs: list[Vpc], kind: str) -> Response:
    id, name = call.params["id"], bodies.patched(call, bodies.Named(), ("name",)).name
    for vpc in vpcs:
        if vpc.default_reference(kind)["id"] == id:
            if name and name != vpc.default_reference(kind)["name"]:
                vpc.default_names[id] = name
                call.effect("update", vpc)
            return reply(200, vpc.default_reference(kind))
    raise ApiError(404, "not_found", f"The {kind} with ID '{id}' cannot be found.")


@api.route("DELETE", VPC, "delete_vpc")
def delete_vpc(call: Call) -> Response:
    vpc = find(call, Vpc)
    check_if_match(call, vpc)
    in_use(
        "vpc_in_use",
        vpc,
        [*vpc.children(Subnet), *vpc.children(Gateway), *vpc.children(EndpointGateway)],
    )
    vpc.delete(call, "vpc.vpc_delete")
    return Response(204)


@api.route("POST", PREFIXES, "create_address_prefix")
def create_prefix(call: Call) -> Response:
    vpc = find(call, Vpc)
    prefix = Prefix(call, bodies.parse(bodies.Prefix, call.json()), vpc)
    vpc.require_available()
    check_size(prefix.network, "cidr")
    prefix.check_room()
    for taken in (*RESERVED, *(other.network for other in prefix.siblings())):
        if taken.overlaps(prefix.network):
            raise ApiError(409, "address_prefix_conflict", f"{prefix.network} overlaps {taken}.")
    _check_one_default(prefix, prefix.spec)
    prefix.enter_ready(call)
    return answer(call, 201, prefix)


@api.route("PATCH", PREFIX, "update_address_prefix")
def update_prefix(call: Call) -> Response:
    prefix = find(call, Prefix)
    spec = bodies.patched(call, prefix.spec, ("name", "is_default"))
    _check_one_default(prefix, spec)
    prefix.update(call, spec)
    return answer(call, 200, prefix)


@api.route("DELETE", PREFIX, "delete_address_prefix")
def delete_prefix(call: Call) -> Response:
    prefix = find(call, Prefix)
    in_use("address_prefix_in_use", prefix, prefix.subnets())
    prefix.delete(call)
    return Response(204)


def check_size(network: IPv4Network, field: str) -> None:
    if not 9 <= network.prefixlen <= 29:
        raise bad_field("bad_request", field, f"{network} is not between /9 and /29.")


def _check_one_default(prefix: Prefix, spec: bodies.Prefix) -> None:
    defaults = (other.spec.zone for other in prefix.siblings() if other.spec.is_default)
    if spec.is_default and spec.zone in defaults:
        message = f"Zone {spec.zone.name} already has a default prefix."
        raise ApiError(409, "address_prefix_conflict", message)

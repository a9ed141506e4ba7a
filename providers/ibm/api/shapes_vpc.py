"""What Moorage relies on in the VPC API's answers.

Only what IBM's SDK requires of a response is required here. That includes every list, so a `null`
one is never an empty one.
"""

from functools import cache
from typing import Any, Self

from pydantic import create_model, model_validator

from ....transport.calls import Call
from ....transport.shapes import USUAL, Shape, Word


class Identified(Shape):
    id: Word


class Named(Shape):
    name: Word


class Reference(Identified, Named):
    pass


class Crn(Shape):
    crn: Word


class Address(Shape):
    address: str


class Resource(Reference, Crn):
    resource_group: Identified = USUAL


class Default(Reference):
    crn: str = USUAL


class SourceIp(Shape):
    ip: Address
    zone: Named


class DnsServer(Address):
    zone_affinity: Named | None = None


class Resolver(Shape):
    type: Word
    manual_servers: list[DnsServer] | None = None


class VpcDns(Shape):
    enable_hub: bool = USUAL
    resolver: Resolver = USUAL


class Vpc(Resource):
    status: Word
    classic_access: bool = USUAL
    default_security_group: Default = USUAL
    default_network_acl: Default = USUAL
    default_routing_table: Default = USUAL
    cse_source_ips: list[SourceIp] | None = USUAL
    dns: VpcDns = USUAL


class AddressPrefix(Reference):
    cidr: Word
    zone: Named
    is_default: bool
    has_subnets: bool


class FloatingIp(Identified, Address):
    pass


class PublicGateway(Resource):
    status: Word
    vpc: Identified
    zone: Named
    floating_ip: FloatingIp = USUAL


class Subnet(Resource):
    status: Word
    vpc: Identified
    zone: Named
    ipv4_cidr_block: Word
    available_ipv4_address_count: int
    total_ipv4_address_count: int = USUAL
    ip_version: str = USUAL
    network_acl: Identified = USUAL
    routing_table: Identified = USUAL
    public_gateway: Identified | None = None


class Peer(Shape):
    """A rule's remote or local side, or a pool member's target."""

    id: str = ""
    address: str = ""
    cidr_block: str = ""
    fqdn: str = ""

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.id or self.address or self.cidr_block or self.fqdn):
            raise ValueError("names nothing")
        return self


class RuleOfGroup(Identified):
    remote: Peer


class Rule(RuleOfGroup, Named):
    direction: Word
    protocol: Word
    local: Peer = USUAL
    ip_version: str = USUAL
    port_min: int | None = None
    port_max: int | None = None
    type: int | None = None
    code: int | None = None

    @model_validator(mode="after")
    def _has_both_ports_or_neither(self) -> Self:
        if (self.port_min is None) != (self.port_max is None):
            raise ValueError("has only one end of its range of ports")
        return self


class Target(Identified):
    name: str = USUAL
    resource_type: str = USUAL
    crn: str | None = None


class SecurityGroup(Resource):
    vpc: Identified
    rules: list[RuleOfGroup]
    targets: list[Target]


class Profile(Named):
    family: str = USUAL


class Datapath(Shape):
    active: bool


class Logging(Shape):
    datapath: Datapath


class BalancerDns(Shape):
    instance: Crn
    zone: Identified


class Provisioned(Identified):
    provisioning_status: Word


class Balancer(Resource, Provisioned):
    operating_status: str
    hostname: str
    is_public: bool
    subnets: list[Identified]
    security_groups: list[Identified]
    pools: list[Reference]
    public_ips: list[Address]
    private_ips: list[Address]
    is_private_path: bool = USUAL
    route_mode: bool = USUAL
    profile: Profile = USUAL
    logging: Logging = USUAL
    dns: BalancerDns | None = None


class HealthMonitor(Shape):
    type: Word
    delay: int
    timeout: int
    max_retries: int
    url_path: str | None = None
    port: int | None = None


class Persistence(Shape):
    type: str
    cookie_name: str | None = None


class Failsafe(Shape):
    target: Identified | None = None


class Pool(Provisioned, Named):
    algorithm: Word
    protocol: Word
    health_monitor: HealthMonitor
    proxy_protocol: str = USUAL
    session_persistence: Persistence | None = None
    failsafe_policy: Failsafe | None = None


class Member(Provisioned):
    health: str
    port: int
    target: Peer
    weight: int | None = None


class Redirect(Shape):
    http_status_code: int
    listener: Identified
    uri: str | None = None


class Listener(Provisioned):
    protocol: Word
    port: int
    port_min: int
    port_max: int
    accept_proxy_protocol: bool = USUAL
    default_pool: Identified | None = None
    certificate_instance: Crn | None = None
    connection_limit: int | None = None
    idle_connection_timeout: int | None = None
    https_redirect: Redirect | None = None


# By the collections in a path, which alternate with ids.
_ITEMS: dict[tuple[str, ...], type[Shape]] = {
    ("vpcs",): Vpc,
    ("vpcs", "address_prefixes"): AddressPrefix,
    ("endpoint_gateways",): Reference,
    ("public_gateways",): PublicGateway,
    ("subnets",): Subnet,
    ("security_groups",): SecurityGroup,
    ("security_groups", "rules"): Rule,
    ("security_groups", "targets"): Target,
    ("load_balancers",): Balancer,
    ("load_balancers", "pools"): Pool,
    ("load_balancers", "pools", "members"): Member,
    ("load_balancers", "listeners"): Listener,
}


def shape_of(call: Call) -> Any | None:
    segments = call.path.split("/")[1:]
    item = _ITEMS.get(tuple(segments[::2]))
    return _page(segments[-1], item) if item and len(segments) % 2 else item


@cache
def _page(collection: str, item: Any) -> type[Shape]:
    fields: dict[str, Any] = {collection: (list[item], ...)}
    return create_model("Page", __base__=Shape, **fields)

"""Request bodies. Types are strict and unknown fields are refused, so a sloppy client is caught."""

from collections.abc import Collection
from ipaddress import IPv4Address, IPv4Network
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from ..http.merge_patch import merged
from ..http.routing import Call
from ..messages import ApiError
from .protocol import bad_field

_REGIONS = (
    "au-syd|br-sao|ca-mon|ca-tor|eu-de|eu-es|eu-gb|in-che|in-mum|jp-osa|jp-tok|us-east|us-south"
)
_OTHER_PROTOCOLS = r"any|ah|esp|gre|ip_in_ip|l2tp|rsvp|sctp|vrrp|number_\d{1,3}"

Name = Annotated[str, Field(max_length=63, pattern=r"^[a-z]([-a-z0-9]*[a-z0-9])?$")]
Port = Annotated[int, Field(ge=1, le=65535)]
Address = Annotated[str, AfterValidator(lambda text: str(IPv4Address(text)))]
Cidr = Annotated[str, AfterValidator(lambda text: str(IPv4Network(text)))]
Object = dict[str, Any]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)

    def given(self, *left_out: str) -> Object:
        return self.model_dump(exclude_none=True, exclude=set(left_out))


class ById(Body):
    id: str


class ByIdOrName(Body):
    id: str | None = None
    name: str | None = None


class Zone(Body):
    name: str = Field(pattern=f"^({_REGIONS})-[123]$")


class Named(Body):
    name: Name | None = None


class Grouped(Named):
    resource_group: ById | None = None


class Vpc(Grouped):
    address_prefix_management: Literal["auto", "manual"] = "auto"
    classic_access: bool = False
    dns: Object | None = None


class Prefix(Named):
    cidr: Cidr
    zone: Zone
    is_default: bool = False


class Gateway(Grouped):
    vpc: ById
    zone: Zone
    floating_ip: Object | None = None


class Subnet(Grouped):
    vpc: ById
    zone: Zone | None = None
    ipv4_cidr_block: Cidr | None = None
    total_ipv4_address_count: int | None = Field(None, ge=8, le=2**23)
    ip_version: Literal["ipv4"] = "ipv4"
    public_gateway: ById | None = None
    network_acl: ById | None = None
    routing_table: ById | None = None


class Endpoint(Body):
    address: Address | None = None
    cidr_block: Cidr | None = None
    id: str | None = None


class Rule(Named):
    direction: Literal["inbound", "outbound"]
    protocol: str = Field(pattern=f"^(tcp|udp|icmp|all|icmp_tcp_udp|{_OTHER_PROTOCOLS})$")
    ip_version: Literal["ipv4"] = "ipv4"
    remote: Endpoint = Field(default_factory=lambda: Endpoint(cidr_block="0.0.0.0/0"))
    local: Endpoint = Field(default_factory=lambda: Endpoint(cidr_block="0.0.0.0/0"))
    port_min: Port | None = None
    port_max: Port | None = None
    type: int | None = Field(None, ge=0, le=254)
    code: int | None = Field(None, ge=0, le=255)


class Group(Grouped):
    vpc: ById
    rules: list[Rule] = Field(default_factory=list)


class MemberTarget(Body):
    address: Address | None = None
    fqdn: str | None = None
    id: str | None = None


class Member(Body):
    port: Port
    target: MemberTarget
    weight: int = Field(50, ge=0, le=100)


class Members(Body):
    members: list[Member]


class HealthMonitor(Body):
    type: Literal["tcp", "http", "https"]
    delay: int = Field(ge=2, le=60)
    timeout: int = Field(ge=1, le=59)
    max_retries: int = Field(ge=1, le=10)
    port: Port | None = None
    url_path: str | None = None
    request: Object | None = None
    response: Object | None = None


class Persistence(Body):
    type: Literal["source_ip", "app_cookie", "http_cookie"]
    cookie_name: str | None = None


class Pool(Named):
    algorithm: Literal[
        "round_robin", "weighted_round_robin", "least_connections", "weighted_forwarding"
    ]
    protocol: Literal["tcp", "http", "https", "udp"]
    health_monitor: HealthMonitor
    members: list[Member] = Field(default_factory=list)
    proxy_protocol: Literal["disabled", "v1", "v2"] = "disabled"
    session_persistence: Persistence | None = None
    failsafe_policy: Object | None = None
    client_authentication: Object | None = None
    server_authentication: Object | None = None


class Certificate(Body):
    crn: str


class Redirect(Body):
    http_status_code: Literal[301, 302, 303, 307, 308]
    listener: ById
    uri: str | None = None


class Listener(Body):
    protocol: Literal["tcp", "http", "https", "udp"]
    port: Port | None = None
    port_min: Port | None = None
    port_max: Port | None = None
    default_pool: ByIdOrName | None = None
    certificate_instance: Certificate | None = None
    connection_limit: int = Field(15000, ge=1, le=15000)
    idle_connection_timeout: int = Field(50, ge=50, le=7200)
    accept_proxy_protocol: bool = False
    https_redirect: Redirect | None = None
    client_authentication: Object | None = None


class Profile(Body):
    name: Literal["dynamic", "network-fixed", "network-private-path"]


class Datapath(Body):
    active: bool = False


class Logging(Body):
    datapath: Datapath = Field(default_factory=Datapath)


class Balancer(Grouped):
    is_public: bool
    subnets: list[ById] = Field(min_length=1, max_length=15)
    profile: Profile | None = None
    security_groups: list[ById] = Field(default_factory=list)
    pools: list[Pool] = Field(default_factory=list)
    listeners: list[Listener] = Field(default_factory=list)
    logging: Logging = Field(default_factory=Logging)
    dns: Object | None = None
    route_mode: bool = False
    is_private_path: bool = False


BodyT = TypeVar("BodyT", bound=Body)
_CODES = {"missing": "validation_required_field", "literal_error": "validation_enum"}
# Each of these has one of several forms. A merged patch could leave two, so it replaces them.
_REPLACED_WHOLE = ("remote", "local", "target", "default_pool")


def parse(kind: type[BodyT], document: Object) -> BodyT:
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        usual = "validation_invalid_name" if field == "name" else "bad_request"
        code = _CODES.get(first["type"], usual)
        raise bad_field(code, field, f"{field}: {first['msg']}") from None


def patched(call: Call, body: BodyT, changeable: Collection[str], *stale: str) -> BodyT:
    """The body that a resource would have been created with, had this patch been part of it."""
    if not call.request.headers.get("content-type", "").startswith("application/merge-patch+json"):
        raise ApiError(415, "bad_request", "A PATCH must be application/merge-patch+json.")
    patch = call.json()
    for field in patch:
        if field not in changeable:
            raise bad_field("bad_request", field, f"{field} cannot be changed.")
    replaced = (field for field in _REPLACED_WHOLE if field in patch)
    return parse(type(body), merged(body.given(*stale, *replaced), patch))

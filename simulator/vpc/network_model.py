"""VPCs and what lies directly in them, as the API shows them."""

from __future__ import annotations

from functools import cached_property
from ipaddress import IPv4Network

from ..http.routing import Call
from ..iks.model import Clusters
from . import bodies
from .bodies import Object
from .model import Resource, crn, in_account

RESERVED_ADDRESSES = 5


class Vpc(Resource[bodies.Vpc]):
    TYPE = "vpc"
    COLLECTION = "vpcs"
    QUOTA = "vpc.vpcs"

    default_group: Group

    @cached_property
    def default_names(self) -> dict[str, str]:
        """Of its default ACL and routing table, by id, once they are renamed."""
        return {}

    def default_reference(self, kind: str, id: str | None = None) -> Object:
        """ACLs and routing tables are only ever referred to; they can be renamed, and no more."""
        id = id or f"{self.id[:-4]}{'0ac1' if kind == 'network_acl' else '07ab'}"
        return {
            "crn": crn(self.account, kind.replace("_", "-"), id),
            "href": f"{self.world.base_url}/v1/{kind}s/{id}",
            "id": id,
            "name": self.default_names.get(id, f"default-{id[-8:]}"),
            "resource_type": kind,
        }

    def document(self) -> Object:
        resolver = {
            "type": "system",
            "configuration": "default",
            "servers": [{"address": "161.26.0.10"}, {"address": "161.26.0.11"}],
        }
        dns = {"enable_hub": False, "resolution_binding_count": 0, "resolver": resolver}
        return self.common() | {
            "status": self.state,
            "classic_access": self.spec.classic_access,
            "cse_source_ips": [],
            "default_network_acl": self.default_reference("network_acl"),
            "default_routing_table": self.default_reference("routing_table"),
            "default_security_group": self.default_group.reference(),
            "dns": dns | (self.spec.dns or {}),
            "health_state": "ok" if self.usable else "inapplicable",
            "health_reasons": [],
            "public_address_ranges": [],
        }


class InVpc(Resource[bodies.BodyT]):
    def __init__(self, call: Call, spec: bodies.BodyT, vpc: Vpc) -> None:
        super().__init__(call, spec, vpc)
        self.vpc = vpc


class Prefix(InVpc[bodies.Prefix]):
    TYPE = "address_prefix"
    COLLECTION = "address_prefixes"
    NESTED = True
    QUOTA = "vpc.prefixes_per_vpc"

    @cached_property
    def network(self) -> IPv4Network:
        return IPv4Network(self.spec.cidr)

    def subnets(self) -> list[Subnet]:
        return [each for each in self.vpc.children(Subnet) if each.network.subnet_of(self.network)]

    def document(self) -> Object:
        return {
            "id": self.id,
            "href": self.href,
            "name": self.name,
            "created_at": self.created_at,
            "cidr": self.spec.cidr,
            "zone": self.zone_reference(self.spec.zone.name),
            "is_default": self.spec.is_default,
            "has_subnets": bool(self.subnets()),
        }


class Gateway(InVpc[bodies.Gateway]):
    TYPE = "public_gateway"
    COLLECTION = "public_gateways"

    def document(self) -> Object:
        ip = f"{self.id[:-4]}f10a"
        return self.common() | {
            "status": self.state,
            "vpc": self.vpc.reference(),
            "zone": self.zone_reference(self.spec.zone.name),
            "floating_ip": {
                "address": f"203.0.113.{self.serial % 254 + 1}",
                "crn": crn(self.account, "floating-ip", ip, self.spec.zone.name),
                "href": f"{self.world.base_url}/v1/floating_ips/{ip}",
                "id": ip,
                "name": self.name,
            },
        }


class Subnet(InVpc[bodies.Subnet]):
    TYPE = "subnet"
    COLLECTION = "subnets"
    QUOTA = "vpc.subnets_per_vpc"
    ID_PREFIX = "0717"

    network: IPv4Network
    zone: str
    draining_until = float("-inf")  # until then, a deleted load balancer's interfaces remain

    @property
    def crn(self) -> str:
        return crn(self.account, "subnet", self.id, self.zone)

    @property
    def room(self) -> int:
        return self.network.num_addresses - RESERVED_ADDRESSES

    @property
    def gateway(self) -> Gateway | None:
        wanted = self.spec.public_gateway
        return next((g for g in self.vpc.children(Gateway) if wanted and g.id == wanted.id), None)

    def document(self) -> Object:
        acl, table = self.spec.network_acl, self.spec.routing_table
        document = self.common() | {
            "status": self.state,
            "vpc": self.vpc.reference(),
            "zone": self.zone_reference(self.zone),
            "ip_version": "ipv4",
            "ipv4_cidr_block": str(self.network),
            "total_ipv4_address_count": self.network.num_addresses,
            "available_ipv4_address_count": max(
                0, self.room - self.world.service(Clusters).workers_in(self.id)
            ),
            "network_acl": self.vpc.default_reference("network_acl", acl.id if acl else None),
            "routing_table": self.vpc.default_reference(
                "routing_table", table.id if table else None
            ),
        }
        if gateway := self.gateway:
            document["public_gateway"] = gateway.reference()
        return document


class Group(InVpc[bodies.Group]):
    TYPE = "security_group"
    COLLECTION = "security_groups"
    QUOTA = "vpc.groups_per_vpc"

    def reference(self) -> Object:
        return {"crn": self.crn, "href": self.href, "id": self.id, "name": self.name}

    def document(self) -> Object:
        return self.common() | {
            "vpc": self.vpc.reference(),
            "rules": [rule.document() for rule in self.shown(Rule)],
            "targets": [target.document() for target in self.shown(Target)],
        }


class Rule(Resource[bodies.Rule]):
    TYPE = "security_group_rule"
    COLLECTION = "rules"
    NESTED = True
    QUOTA = "vpc.rules_per_group"
    OVER_QUOTA = "security_group_rules_per_sg_exceeded"

    def document(self) -> Object:
        document = self.spec.given() | {
            "id": self.id,
            "href": self.href,
            "name": self.name,
            "resource_type": self.type,
        }
        if self.spec.protocol == "all":
            document["protocol"] = "icmp_tcp_udp"
        for group in in_account(self, Group) if self.spec.remote.id else ():
            if group.id == self.spec.remote.id:
                document["remote"] = group.reference()
        return document


class Target(Resource[bodies.ById]):
    """Binds a security group to a load balancer. A read of it shows the load balancer."""

    TYPE = "security_group_target"
    COLLECTION = "targets"
    NESTED = True

    def __init__(self, call: Call, group: Group, target: Resource[bodies.Balancer]) -> None:
        super().__init__(call, bodies.ById(id=target.id), group, target.name)
        self.id = f"{group.id}/{target.id}"
        self.group = group
        self.target = target

    def document(self) -> Object:
        return self.target.reference()

"""Subnets, and their attachment to a public gateway."""

from collections.abc import Iterator, Mapping
from ipaddress import IPv4Network
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import model_validator

from ....sdk.attributes import Change, Spec, attribute
from ....sdk.bodies import dig
from ....sdk.kind import Place, StepContext, key
from ....sdk.steps import Look, Seen, Send, Step
from ....transport.calls import path
from ..tags import Tags, access_tags_attribute, tags_attribute
from .api import Item, call, listing, named, require, with_id
from .base import VpcKind
from .values import Cidr, Id, Name, overlap, resource_group_attribute

if TYPE_CHECKING:
    from ....transport.session import Cloud


class SubnetSpec(Spec):
    vpc: Id = attribute("The VPC's id.", Change.RECREATE)
    name: Name = attribute("Unique in the VPC.", Change.UPDATE)
    zone: str = attribute("Such as `us-south-1`.", Change.RECREATE)
    ipv4_cidr_block: Cidr | None = attribute(
        "The range, inside an address prefix of the zone.", Change.RECREATE, None
    )
    total_ipv4_address_count: int | None = attribute(
        "In place of a range: a power of two, cut from the zone's default prefix.",
        Change.RECREATE,
        None,
    )
    ip_version: Literal["ipv4"] = attribute("Always `ipv4`.", Change.RECREATE, "ipv4")
    public_gateway: str = attribute("The id of the zone's public gateway.", Change.UPDATE, "")
    network_acl: str | None = attribute("A network ACL's id.", Change.UPDATE, None)
    routing_table: str | None = attribute("A routing table's id.", Change.UPDATE, None)
    resource_group: str | None = resource_group_attribute()
    tags: Tags = tags_attribute()
    access_tags: Tags = access_tags_attribute()

    @model_validator(mode="after")
    def _has_one_size(self) -> Self:
        block, count = self.ipv4_cidr_block, self.total_ipv4_address_count
        if count is None and not block:
            raise ValueError("give ipv4_cidr_block or total_ipv4_address_count")
        if count is not None and (count < 8 or count.bit_count() != 1):
            raise ValueError("total_ipv4_address_count must be a power of two, 8 or more")
        if block and count and IPv4Network(block).num_addresses != count:
            raise ValueError(f"{block} does not hold {count} addresses: give only one of the two")
        return self


class Subnet(VpcKind[SubnetSpec]):
    """A subnet. It waits for the address prefix that holds its range without being told."""

    name = "ibm_is_subnet"
    spec = SubnetSpec
    noun = "subnet"
    blocks_delete_of = frozenset({"public_gateway", "vpc"})
    renamed_by = "name"
    may_be_in_the_way_of = frozenset({name})
    may_run_after = frozenset({"ibm_is_vpc_address_prefix"})
    fields: ClassVar = {
        "vpc": "vpc.id",
        "name": "name",
        "zone": "zone.name",
        "ipv4_cidr_block": "ipv4_cidr_block",
        "total_ipv4_address_count": "total_ipv4_address_count",
        "ip_version": "ip_version",
        "public_gateway": "public_gateway.id",
        "network_acl": "network_acl.id",
        "routing_table": "routing_table.id",
        "resource_group": "resource_group.id",
    }
    outputs: ClassVar = {
        "id": "The subnet's id.",
        "crn": "Its CRN.",
        "status": "Such as `available`.",
        "ipv4_cidr_block": "Its range, also when it was sized by count.",
        "available_ipv4_address_count": "How many addresses are free.",
    }

    def locate(self, cloud: "Cloud", spec: SubnetSpec) -> Place:
        require(cloud, "/vpcs", spec.vpc, "VPC")
        # Two subnets sized by count at the same moment could be offered the same free range.
        lock = "" if spec.ipv4_cidr_block else key(cloud.region, "ranges", spec.vpc, spec.zone)
        return Place(key(cloud.region, "subnet", spec.vpc, spec.name), write_lock=lock)

    def runs_after(self, mine: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
        vpcs = {str(mine.get("vpc")), str(other.get("vpc"))}
        if len(vpcs) > 1 and not any(vpc.endswith(".vpc}") for vpc in vpcs):
            return False
        try:
            return IPv4Network(mine["ipv4_cidr_block"]).subnet_of(IPv4Network(other["cidr"]))
        except (KeyError, ValueError):
            # Sized by count, or a range is a reference: any prefix of its zone may be the one.
            zones = {str(mine.get("zone")), str(other.get("zone"))}
            return len(zones) == 1 or any("${" in zone for zone in zones)

    def lies_in(self, mine: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
        return mine["vpc"] == other["vpc"] and overlap(mine["ipv4_cidr_block"], other["cidr"])

    def in_the_way(
        self, mine: Mapping[str, Any], other: Mapping[str, Any]
    ) -> Mapping[str, Any] | None:
        blocks = mine["ipv4_cidr_block"], other["ipv4_cidr_block"]
        return {} if mine["vpc"] == other["vpc"] and overlap(*blocks) else None

    def collection(self, context: StepContext[SubnetSpec]) -> str:
        return "/subnets"

    def siblings(self, context: StepContext[SubnetSpec]) -> list[Item]:
        return listing(context.cloud, "/subnets", {"vpc.id": context.spec.vpc})

    def clashes(self, context: StepContext[SubnetSpec], item: Item) -> bool:
        overlaps = overlap(context.spec.ipv4_cidr_block, item["ipv4_cidr_block"])
        return overlaps or self.is_it(context, item)

    def outputs_of(self, context: StepContext[SubnetSpec], item: Item) -> dict[str, Any]:
        return {name: item[name] for name in self.outputs}

    def prototype(self, spec: SubnetSpec) -> dict[str, Any]:
        body = super().prototype(spec)
        if spec.ipv4_cidr_block:
            body.pop("total_ipv4_address_count", None)
        return body

    def updates(self, context: StepContext[SubnetSpec]) -> Iterator[Step]:
        def set_gateway(item: Item) -> Look:
            wanted, at = context.spec.public_gateway, path("/subnets/{}/public_gateway", item["id"])
            if (dig(item, "public_gateway.id") or "") == wanted:
                return Seen()
            return Send(call("PUT", at, {"id": wanted}) if wanted else call("DELETE", at))

        yield self.patch_step(
            context, f"update {self.label(context)}", context.changes - {"public_gateway"}
        )
        if "public_gateway" in context.changes:
            yield self.change_step(context, "set the public gateway", set_gateway)

    def blockers(self, context: StepContext[SubnetSpec], item: Item) -> list[str]:
        balancers = listing(context.cloud, "/load_balancers")
        return named("load balancer", [b for b in balancers if with_id(b["subnets"], item["id"])])

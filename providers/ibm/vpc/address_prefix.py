"""The ranges of a VPC from which subnets are cut."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from ....sdk.attributes import Change, Spec, attribute
from ....sdk.kind import Place, StepContext, key
from ....transport.calls import path
from .api import Item, listing, named, require
from .base import VpcKind
from .values import Cidr, Id, Name, overlap

if TYPE_CHECKING:
    from ....transport.session import Cloud


class AddressPrefixSpec(Spec):
    vpc: Id = attribute("The VPC's id.", Change.RECREATE)
    name: Name = attribute("Unique in the VPC.", Change.UPDATE)
    zone: str = attribute("Such as `us-south-1`.", Change.RECREATE)
    cidr: Cidr = attribute("The range, such as `10.0.0.0/16`.", Change.RECREATE)
    is_default: bool = attribute(
        "Whether the zone's subnets that are sized by count come from it.", Change.UPDATE, False
    )


class AddressPrefix(VpcKind[AddressPrefixSpec]):
    """A range of addresses in one zone of a VPC."""

    name = "ibm_is_vpc_address_prefix"
    spec = AddressPrefixSpec
    noun = "address prefix"
    renamed_by = "name"
    may_be_in_the_way_of = frozenset({name})
    typical_seconds = 3
    fields: ClassVar = {
        "name": "name",
        "zone": "zone.name",
        "cidr": "cidr",
        "is_default": "is_default",
    }
    outputs: ClassVar = {
        "id": "`<VPC id>/<prefix id>`.",
        "address_prefix": "The prefix's own id.",
        "has_subnets": "Whether a subnet lies in it.",
    }

    def locate(self, cloud: "Cloud", spec: AddressPrefixSpec) -> Place:
        require(cloud, "/vpcs", spec.vpc, "VPC")
        return Place(key(cloud.region, "address-prefix", spec.vpc, spec.name), within=(spec.vpc,))

    def in_the_way(
        self, mine: Mapping[str, Any], other: Mapping[str, Any]
    ) -> Mapping[str, Any] | None:
        if mine["vpc"] != other["vpc"]:
            return None
        if overlap(mine["cidr"], other["cidr"]):
            return {}
        # A zone has one default prefix.
        both = mine["is_default"] and other["is_default"] and mine["zone"] == other["zone"]
        return {"is_default": False} if both else None

    def collection(self, context: StepContext[AddressPrefixSpec]) -> str:
        return path("/vpcs/{}/address_prefixes", context.spec.vpc)

    def live(self, context: StepContext[AddressPrefixSpec], item: Item) -> dict[str, Any]:
        return super().live(context, item) | {"vpc": context.spec.vpc}

    def outputs_of(self, context: StepContext[AddressPrefixSpec], item: Item) -> dict[str, Any]:
        return {
            "id": f"{context.spec.vpc}/{item['id']}",
            "address_prefix": item["id"],
            "has_subnets": item["has_subnets"],
        }

    def blockers(self, context: StepContext[AddressPrefixSpec], item: Item) -> list[str]:
        subnets = listing(context.cloud, "/subnets", {"vpc.id": context.spec.vpc})
        return named("subnet", [s for s in subnets if overlap(item["cidr"], s["ipv4_cidr_block"])])

"""A zone's way out to the internet."""

from typing import TYPE_CHECKING, Any, ClassVar

from ....sdk.attributes import Change, Spec, attribute
from ....sdk.bodies import dig
from ....sdk.kind import Place, StepContext, key
from ..tags import Tags, access_tags_attribute, tags_attribute
from .api import Item, listing, named, require
from .base import VpcKind
from .values import Id, Name, resource_group_attribute

if TYPE_CHECKING:
    from ....transport.session import Cloud


class PublicGatewaySpec(Spec):
    vpc: Id = attribute("The VPC's id.", Change.RECREATE)
    name: Name = attribute("Unique in the VPC.", Change.UPDATE)
    zone: str = attribute("Such as `us-south-1`.", Change.RECREATE)
    resource_group: str | None = resource_group_attribute()
    tags: Tags = tags_attribute()
    access_tags: Tags = access_tags_attribute()


class PublicGateway(VpcKind[PublicGatewaySpec]):
    """Outbound internet access for the subnets that name it. A VPC has at most one per zone."""

    name = "ibm_is_public_gateway"
    spec = PublicGatewaySpec
    noun = "public gateway"
    blocks_delete_of = frozenset({"vpc"})
    fields: ClassVar = {
        "vpc": "vpc.id",
        "name": "name",
        "zone": "zone.name",
        "resource_group": "resource_group.id",
    }
    outputs: ClassVar = {
        "id": "The gateway's id.",
        "crn": "Its CRN.",
        "status": "Such as `available`.",
        "floating_ip": "The `id` and `address` of its public address.",
    }

    def locate(self, cloud: "Cloud", spec: PublicGatewaySpec) -> Place:
        require(cloud, "/vpcs", spec.vpc, "VPC")
        return Place(key(cloud.region, "public-gateway", spec.vpc, spec.zone))

    def collection(self, context: StepContext[PublicGatewaySpec]) -> str:
        return "/public_gateways"

    def siblings(self, context: StepContext[PublicGatewaySpec]) -> list[Item]:
        return [
            item for item in super().siblings(context) if dig(item, "vpc.id") == context.spec.vpc
        ]

    def is_it(self, context: StepContext[PublicGatewaySpec], item: Item) -> bool:
        return dig(item, "zone.name") == context.spec.zone

    def clashes(self, context: StepContext[PublicGatewaySpec], item: Item) -> bool:
        return self.is_it(context, item) or item["name"] == context.spec.name

    def outputs_of(self, context: StepContext[PublicGatewaySpec], item: Item) -> dict[str, Any]:
        floating_ip = {name: dig(item, f"floating_ip.{name}") for name in ("id", "address")}
        return {name: item[name] for name in ("id", "crn", "status")} | {"floating_ip": floating_ip}

    def blockers(self, context: StepContext[PublicGatewaySpec], item: Item) -> list[str]:
        subnets = listing(context.cloud, "/subnets", {"vpc.id": context.spec.vpc})
        return named("subnet", [s for s in subnets if dig(s, "public_gateway.id") == item["id"]])

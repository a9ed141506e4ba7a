"""The VPC itself."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, model_validator

from ....sdk.attributes import Change, Spec, attribute
from ....sdk.bodies import dig
from ....sdk.checks import Check, Planned
from ....sdk.kind import Found, Place, StepContext, key
from ....sdk.steps import Broken, Look, Seen, Send, Step, Waiting
from ....transport.calls import path
from ..tags import Tags, access_tags_attribute, tags_attribute
from .api import Item, call, listing, named
from .base import VpcKind
from .endpoint_gateways import NoEndpointGateways, held_by_gateways
from .values import Block, Name, Nested, address, resource_group_attribute

if TYPE_CHECKING:
    from ....transport.session import Cloud

# What the cloud makes with a VPC, and where each is renamed.
_DEFAULTS = {
    "default_security_group": "/security_groups/{1}",
    "default_network_acl": "/network_acls/{1}",
    "default_routing_table": "/vpcs/{0}/routing_tables/{1}",
}


class DnsServer(Nested):
    address: Annotated[str, AfterValidator(address)]
    zone_affinity: str = ""


class Resolver(Nested):
    type: Literal["system", "manual"] = "system"
    manual_servers: list[DnsServer] = []

    @model_validator(mode="after")
    def _servers_go_with_manual(self) -> Self:
        if bool(self.manual_servers) != (self.type == "manual"):
            raise ValueError("give manual_servers together with type: manual")
        return self


class VpcDns(Nested):
    enable_hub: bool = False
    resolver: Block[Resolver] = []


class VpcSpec(Spec):
    name: Name = attribute("Unique in the region.", Change.UPDATE)
    address_prefix_management: Literal["auto", "manual"] = attribute(
        "`auto` makes a default address prefix in each zone.", Change.RECREATE, "auto"
    )
    classic_access: bool = attribute(
        "Whether it reaches classic infrastructure.", Change.RECREATE, False
    )
    resource_group: str | None = resource_group_attribute()
    dns: Block[VpcDns] = attribute(
        "`enable_hub`, and a `resolver` with `type` and `manual_servers`.", Change.UPDATE, []
    )
    default_security_group_name: Name | None = attribute(
        "A name for its default security group, until a resource adopts that.", Change.UPDATE, None
    )
    default_network_acl_name: Name | None = attribute(
        "A name for its default network ACL.", Change.UPDATE, None
    )
    default_routing_table_name: Name | None = attribute(
        "A name for its default routing table.", Change.UPDATE, None
    )
    tags: Tags = tags_attribute()
    access_tags: Tags = access_tags_attribute()


class Vpc(VpcKind[VpcSpec]):
    """A virtual private cloud. Deleting it takes its address prefixes and security groups."""

    name = "ibm_is_vpc"
    spec = VpcSpec
    noun = "VPC"
    renamed_by = "name"
    fields: ClassVar = {
        "name": "name",
        "classic_access": "classic_access",
        "resource_group": "resource_group.id",
    }
    outputs: ClassVar = {
        "id": "The VPC's id.",
        "crn": "Its CRN.",
        "status": "Such as `available`.",
        "default_security_group": "The id of its default security group.",
        "default_security_group_crn": "That group's CRN.",
        "default_network_acl": "The id of its default network ACL.",
        "default_network_acl_crn": "That ACL's CRN.",
        "default_routing_table": "The id of its default routing table.",
        "default_routing_table_crn": "That table's CRN.",
        "cse_source_addresses": "The `address` and `zone_name` that IBM's services see.",
    }

    def locate(self, cloud: "Cloud", spec: VpcSpec) -> Place:
        return Place(key(cloud.region, "vpc", spec.name))

    def overlaps(
        self, context: StepContext[VpcSpec], found: Found
    ) -> Mapping[str, Collection[str]]:
        attribute = "default_security_group_name"
        group = key(
            context.cloud.region, "security-group", found.id, found.attributes.get(attribute)
        )
        return {attribute: [group]}

    def collection(self, context: StepContext[VpcSpec]) -> str:
        return "/vpcs"

    def live(self, context: StepContext[VpcSpec], item: Item) -> dict[str, Any]:
        names = {f"{part}_name": dig(item, f"{part}.name") for part in _DEFAULTS}
        return super().live(context, item) | names | {"dns": _dns_block(item)}

    def outputs_of(self, context: StepContext[VpcSpec], item: Item) -> dict[str, Any]:
        return {
            **{name: item[name] for name in ("id", "crn", "status")},
            **{part: dig(item, f"{part}.id") for part in _DEFAULTS},
            **{f"{part}_crn": dig(item, f"{part}.crn") for part in _DEFAULTS},
            "cse_source_addresses": [
                {"address": dig(source, "ip.address"), "zone_name": dig(source, "zone.name")}
                for source in item.get("cse_source_ips") or ()
            ],
        }

    def request(self, values: Mapping[str, Any]) -> dict[str, Any]:
        body = super().request(values)
        if "dns" in values:
            body["dns"] = _dns_request(VpcDns.model_validate(next(iter(values["dns"]), {})))
        return body

    def prototype(self, spec: VpcSpec) -> dict[str, Any]:
        management = {"address_prefix_management": spec.address_prefix_management}
        return super().prototype(spec) | management

    def patch(
        self, context: StepContext[VpcSpec], item: Item, values: Mapping[str, Any]
    ) -> dict[str, Any]:
        body = self.request(values)
        if dig(body, "dns.resolver.type") == "system":
            # The API leaves another type only if that type's setting is cleared with it.
            setting = {"manual": "manual_servers", "delegated": "vpc"}
            if stale := setting.get(dig(item, "dns.resolver.type")):
                body["dns"]["resolver"][stale] = None
        return body

    def updates(self, context: StepContext[VpcSpec]) -> Iterator[Step]:
        def rename(part: str, item: Item) -> Look:
            wanted = getattr(context.spec, f"{part}_name")
            if wanted in (None, item[part]["name"]):
                return Seen()
            at = _DEFAULTS[part].format(path("{}", item["id"]), path("{}", item[part]["id"]))
            return Send(call("PATCH", at, {"name": wanted}))

        yield from super().updates(context)
        for part in _DEFAULTS:
            if f"{part}_name" in context.changes:
                name = f"rename the {part.replace('_', ' ')}"
                yield self.change_step(context, name, partial(rename, part))

    def checks(self, planned: Planned) -> Iterable[Check]:
        if planned.action == "delete" and planned.found:
            yield NoEndpointGateways(planned.cloud.region, planned.found.id)

    def blocked(self, context: StepContext[VpcSpec], item: Item) -> Waiting | Broken | None:
        return super().blocked(context, item) or held_by_gateways(context.cloud, item)

    def blockers(self, context: StepContext[VpcSpec], item: Item) -> list[str]:
        subnets = listing(context.cloud, "/subnets", {"vpc.id": item["id"]})
        gateways = listing(context.cloud, "/public_gateways")
        return named("subnet", subnets) + named(
            "public gateway", [each for each in gateways if dig(each, "vpc.id") == item["id"]]
        )


def _dns_request(dns: VpcDns) -> dict[str, Any]:
    resolver: dict[str, Any] = {"type": "system"}
    for manual in dns.resolver:
        servers = [
            {"address": server.address}
            | ({"zone_affinity": {"name": server.zone_affinity}} if server.zone_affinity else {})
            for server in manual.manual_servers
        ]
        resolver = {"type": manual.type, "manual_servers": servers}
    return {"enable_hub": dns.enable_hub, "resolver": resolver}


def _dns_block(item: Item) -> list[dict[str, Any]]:
    hub, type_ = bool(dig(item, "dns.enable_hub")), dig(item, "dns.resolver.type") or "system"
    servers = [
        {"address": server["address"], "zone_affinity": dig(server, "zone_affinity.name") or ""}
        for server in dig(item, "dns.resolver.manual_servers") or ()
    ]
    resolver = [] if type_ == "system" else [{"type": type_, "manual_servers": servers}]
    return [{"enable_hub": hub, "resolver": resolver}] if hub or resolver else []

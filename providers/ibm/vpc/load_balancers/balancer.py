"""Load balancers."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from .....errors import InvalidInput
from .....sdk.attributes import Change, Spec, attribute
from .....sdk.bodies import dig
from .....sdk.kind import Found, Place, StepContext, key
from .....sdk.steps import Broken, Look, Seen, Send, Sent, Step, Waiting
from .....transport.calls import path
from ...tags import Tags, access_tags_attribute, tags_attribute
from ..api import Item, call, is_deleting, listing, require, status_of, with_id
from ..values import Block, Id, Ids, Name, Nested, resource_group_attribute
from . import inline
from .base import LbPart, lock_name, target_key
from .listener import LbListener
from .pool import LbPool
from .pool_member import LbPoolMember

if TYPE_CHECKING:
    from .....transport.session import Cloud


class LbDns(Nested):
    instance_crn: Id
    zone_id: Id


class LbSpec(Spec):
    name: Name = attribute("Unique in the VPC.", Change.UPDATE)
    subnets: Ids = attribute("The ids of its subnets, all of one VPC.", Change.UPDATE)
    type: Literal["public", "private", "private_path"] = attribute(
        "Who can reach it.", Change.RECREATE, "public"
    )
    profile: str | None = attribute(
        "`network-fixed` or `network-private-path`. Default: an application load balancer.",
        Change.RECREATE,
        None,
    )
    route_mode: bool = attribute(
        "Whether it routes, in the network family.", Change.RECREATE, False
    )
    security_groups: Ids | None = attribute(
        "Ids of groups to use in place of the VPC's default. Those that others attach stay.",
        Change.UPDATE,
        None,
    )
    logging: bool = attribute("Whether its traffic is logged.", Change.UPDATE, False)
    dns: Block[LbDns] = attribute(
        "The `instance_crn` and `zone_id` of a private DNS zone for its name.", Change.UPDATE, []
    )
    resource_group: str | None = resource_group_attribute()
    tags: Tags = tags_attribute()
    access_tags: Tags = access_tags_attribute()


class LoadBalancer(LbPart[LbSpec]):
    """A load balancer. A new one takes its pools, members and listeners along in one cycle.

    Every change to it or its parts waits its turn, and is done when it is `active` again.
    """

    name = "ibm_is_lb"
    spec = LbSpec
    noun = "load balancer"
    renamed_by = "name"
    blocks_delete_of = frozenset({"subnets", "security_groups"})
    typical_seconds = 120
    inline_children = frozenset({LbPool.name, LbPoolMember.name, LbListener.name})
    fields: ClassVar = {
        "name": "name",
        "profile": "profile.name",
        "route_mode": "route_mode",
        "logging": "logging.datapath.active",
        "resource_group": "resource_group.id",
    }
    outputs: ClassVar = {
        "id": "The load balancer's id.",
        "crn": "Its CRN.",
        "hostname": "The name at which clients reach it.",
        "public_ips": "Its public addresses.",
        "private_ips": "Its private addresses.",
        "status": "Such as `active`.",
        "operating_status": "`online` or `offline`.",
    }

    def locate(self, cloud: "Cloud", spec: LbSpec) -> Place:
        vpc_id = require(cloud, "/subnets", spec.subnets[0], "subnet")["vpc"]["id"]
        return Place(key(cloud.region, "lb", vpc_id, spec.name), facts={"vpc": vpc_id})

    def write_lock(self, context: StepContext[LbSpec]) -> str:
        return lock_name(context.cloud, context.id) if context.id else ""

    def check(self, context: StepContext[LbSpec], found: Found | None) -> None:
        if context.action not in ("update", "adopt") or "subnets" not in context.changes:
            return
        item = self.find(context)
        if not item or not self.differences(context, item, {"subnets"}):
            return
        if dig(item, "profile.family") == "network" or not _in_its_vpc(context, item):
            raise InvalidInput(
                f"The subnets of {self.label(context)} can change in place only within its VPC, "
                "and "
                f"not in the network family. To make it anew, add --replace {context.address}."
            )

    def overlaps(self, context: StepContext[LbSpec], found: Found) -> Mapping[str, Collection[str]]:
        wanted, live = context.spec.security_groups, found.attributes.get("security_groups", ())
        if not wanted or not set(wanted) < set(live):
            return {}
        unwanted = sorted(set(live) - set(wanted))
        return {"security_groups": [target_key(context.cloud, id, found.id) for id in unwanted]}

    def collection(self, context: StepContext[LbSpec]) -> str:
        return "/load_balancers"

    def is_it(self, context: StepContext[LbSpec], item: Item) -> bool:
        return item["name"] == context.spec.name and _in_its_vpc(context, item)

    def live(self, context: StepContext[LbSpec], item: Item) -> dict[str, Any]:
        public = "public" if item["is_public"] else "private"
        dns = {"instance_crn": dig(item, "dns.instance.crn"), "zone_id": dig(item, "dns.zone.id")}
        live = super().live(context, item) | {
            "type": "private_path" if item.get("is_private_path") else public,
            "subnets": _ids(item["subnets"]),
            "security_groups": _ids(item["security_groups"]),
            "dns": [dns] if item.get("dns") else [],
        }
        if context.spec.security_groups:
            ours = {
                *context.spec.security_groups,
                *_earlier_groups(context),
                _default_group(context),
            }
            live["security_groups"] = [id for id in live["security_groups"] if id in ours]
        return live

    def outputs_of(self, context: StepContext[LbSpec], item: Item) -> dict[str, Any]:
        return {
            **{name: item[name] for name in ("id", "crn", "hostname", "operating_status")},
            **{
                name: [ip["address"] for ip in item[name]] for name in ("public_ips", "private_ips")
            },
            "status": status_of(item),
        }

    def request(self, values: Mapping[str, Any]) -> dict[str, Any]:
        body = super().request(values)
        for name in values.keys() & {"subnets", "security_groups"}:
            body[name] = [{"id": id} for id in values[name]]
        if "type" in values:
            body["is_public"] = values["type"] == "public"
            if values["type"] == "private_path":
                body["is_private_path"] = True
        if "dns" in values:
            body["dns"] = None
            for dns in values["dns"]:
                body["dns"] = {
                    "instance": {"crn": dns["instance_crn"]},
                    "zone": {"id": dns["zone_id"]},
                }
        return body

    def creation(self, context: StepContext[LbSpec]) -> Send:
        request = super().creation(context).call
        children, note = inline.inline(context.children)
        return Send(replace(request, body=request.body | children), note)

    def created(self, context: StepContext[LbSpec], item: Item, sent: Sent | None) -> Look:
        seen = super().created(context, item, sent)
        if not (sent and isinstance(seen, Seen)) or seen.mismatch:
            return seen
        children = inline.keys(context.cloud, item, sent.note)
        # Even when active: members that are not claimed now would later look foreign.
        hopeless = status_of(item) == "failed" or is_deleting(item)
        if sent.note["members"].keys() - children.keys() and not hopeless:
            return Waiting(f"{self.label(context)} does not list its pools yet")
        return replace(seen, children=children)

    def updates(self, context: StepContext[LbSpec]) -> Iterator[Step]:
        wanted = context.spec.security_groups or []

        def bind(group_id: str | None, item: Item) -> Look:
            group_id = group_id or _default_group(context)
            if bool(with_id(item["security_groups"], group_id)) == (group_id in wanted):
                return Seen()
            at = path("/security_groups/{}/targets/{}", group_id, item["id"])
            return Send(call("PUT" if group_id in wanted else "DELETE", at))

        yield self.patch_step(
            context, f"update {self.label(context)}", context.changes - {"security_groups"}
        )
        if wanted and "security_groups" in context.changes:
            # Attach first: the last group cannot be detached.
            for id in wanted:
                yield self.change_step(context, f"attach security group {id}", partial(bind, id))
            for id in sorted(set(_earlier_groups(context)) - set(wanted)):
                yield self.change_step(context, f"detach security group {id}", partial(bind, id))
            yield self.change_step(
                context, "detach the default security group", partial(bind, None)
            )

    def blocked(self, context: StepContext[LbSpec], item: Item) -> Waiting | Broken | None:
        if status_of(item) in ("active", "failed"):
            return None
        return Waiting(f"{self.label(context)} is {status_of(item)}")


def _ids(references: list[Item]) -> list[str]:
    return sorted(reference["id"] for reference in references)


def _in_its_vpc(context: StepContext[LbSpec], item: Item) -> bool:
    """A load balancer does not say which VPC it is in; its subnets do."""
    subnets = listing(context.cloud, "/subnets", {"vpc.id": context.place.facts["vpc"]})
    return bool({*_ids(subnets), *context.spec.subnets} & set(_ids(item["subnets"])))


def _earlier_groups(context: StepContext[LbSpec]) -> list[str]:
    return (context.previous and context.previous.security_groups) or []


def _default_group(context: StepContext[LbSpec]) -> str:
    vpc = context.cloud.get(call("GET", path("/vpcs/{}", context.place.facts["vpc"])), cached=True)
    return dig(vpc, "default_security_group.id") or ""

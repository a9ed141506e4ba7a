"""Load balancers."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from .....errors import InvalidInput
from .....sdk.attributes import Change, Spec, attribute
from .....sdk.bodies import dig
from .....sdk.kind import Found, Job, Place, key
from .....sdk.steps import Broken, Look, Seen, Send, Sent, Step, Waiting
from .....transport.calls import path
from ...tags import Tags, access_tags_attribute, tags_attribute
from ..api import Item, call, is_going, listing, require, status_of, with_id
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
    pins = frozenset({"subnets", "security_groups"})
    typical_seconds = 120
    carries = frozenset({LbPool.name, LbPoolMember.name, LbListener.name})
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

    def locate(self, cloud: "Cloud", spec: LbSpec, resource_group_id: str | None) -> Place:
        vpc_id = require(cloud, "/subnets", spec.subnets[0], "subnet")["vpc"]["id"]
        return Place(key(cloud.region, "lb", vpc_id, spec.name), facts={"vpc": vpc_id})

    def write_lock(self, job: Job[LbSpec]) -> str:
        return lock_name(job.cloud, job.id) if job.id else ""

    def check(self, job: Job[LbSpec], found: Found | None) -> None:
        if job.action not in ("update", "adopt") or "subnets" not in job.changes:
            return
        item = self.find(job)
        if not item or not self.differences(job, item, {"subnets"}):
            return
        if dig(item, "profile.family") == "network" or not _in_its_vpc(job, item):
            raise InvalidInput(
                f"The subnets of {self.label(job)} can change in place only within its VPC, and "
                f"not in the network family. To make it anew, add --replace {job.address}."
            )

    def cedes(self, job: Job[LbSpec], found: Found) -> Mapping[str, Collection[str]]:
        wanted, live = job.spec.security_groups, found.attributes.get("security_groups", ())
        if not wanted or not set(wanted) < set(live):
            return {}
        unwanted = sorted(set(live) - set(wanted))
        return {"security_groups": [target_key(job.cloud, id, found.id) for id in unwanted]}

    def collection(self, job: Job[LbSpec]) -> str:
        return "/load_balancers"

    def is_it(self, job: Job[LbSpec], item: Item) -> bool:
        return item["name"] == job.spec.name and _in_its_vpc(job, item)

    def live(self, job: Job[LbSpec], item: Item) -> dict[str, Any]:
        public = "public" if item["is_public"] else "private"
        dns = {"instance_crn": dig(item, "dns.instance.crn"), "zone_id": dig(item, "dns.zone.id")}
        live = super().live(job, item) | {
            "type": "private_path" if item.get("is_private_path") else public,
            "subnets": _ids(item["subnets"]),
            "security_groups": _ids(item["security_groups"]),
            "dns": [dns] if item.get("dns") else [],
        }
        if job.spec.security_groups:
            ours = {*job.spec.security_groups, *_earlier_groups(job), _default_group(job)}
            live["security_groups"] = [id for id in live["security_groups"] if id in ours]
        return live

    def outputs_of(self, job: Job[LbSpec], item: Item) -> dict[str, Any]:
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

    def creation(self, job: Job[LbSpec]) -> Send:
        request = super().creation(job).call
        children, note = inline.inline(job.children)
        return Send(replace(request, body=request.body | children), note)

    def created(self, job: Job[LbSpec], item: Item, sent: Sent | None) -> Look:
        seen = super().created(job, item, sent)
        if not (sent and isinstance(seen, Seen)) or seen.mismatch:
            return seen
        children = inline.keys(job.cloud, item, sent.note)
        # Even when active: members that are not claimed now would later look foreign.
        hopeless = status_of(item) == "failed" or is_going(item)
        if sent.note["members"].keys() - children.keys() and not hopeless:
            return Waiting(f"{self.label(job)} does not list its pools yet")
        return replace(seen, children=children)

    def updates(self, job: Job[LbSpec]) -> Iterator[Step]:
        wanted = job.spec.security_groups or []

        def bind(group_id: str | None, item: Item) -> Look:
            group_id = group_id or _default_group(job)
            if bool(with_id(item["security_groups"], group_id)) == (group_id in wanted):
                return Seen()
            at = path("/security_groups/{}/targets/{}", group_id, item["id"])
            return Send(call("PUT" if group_id in wanted else "DELETE", at))

        yield self.patch_step(job, f"update {self.label(job)}", job.changes - {"security_groups"})
        if wanted and "security_groups" in job.changes:
            # Attach first: the last group cannot be detached.
            for id in wanted:
                yield self.change_step(job, f"attach security group {id}", partial(bind, id))
            for id in sorted(set(_earlier_groups(job)) - set(wanted)):
                yield self.change_step(job, f"detach security group {id}", partial(bind, id))
            yield self.change_step(job, "detach the default security group", partial(bind, None))

    def blocked(self, job: Job[LbSpec], item: Item) -> Waiting | Broken | None:
        if status_of(item) in ("active", "failed"):
            return None
        return Waiting(f"{self.label(job)} is {status_of(item)}")


def _ids(references: list[Item]) -> list[str]:
    return sorted(reference["id"] for reference in references)


def _in_its_vpc(job: Job[LbSpec], item: Item) -> bool:
    """A load balancer does not say which VPC it is in; its subnets do."""
    subnets = listing(job.cloud, "/subnets", {"vpc.id": job.place.facts["vpc"]})
    return bool({*_ids(subnets), *job.spec.subnets} & set(_ids(item["subnets"])))


def _earlier_groups(job: Job[LbSpec]) -> list[str]:
    return (job.previous and job.previous.security_groups) or []


def _default_group(job: Job[LbSpec]) -> str:
    vpc = job.cloud.get(call("GET", path("/vpcs/{}", job.place.facts["vpc"])), lasting=True)
    return dig(vpc, "default_security_group.id") or ""

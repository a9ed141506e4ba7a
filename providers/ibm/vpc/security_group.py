"""Security groups. Their rules and targets are kinds of their own."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, TypedDict

from ....sdk.attributes import Change, Spec, attribute
from ....sdk.bodies import dig
from ....sdk.kind import Place, StepContext, key
from ....sdk.steps import Broken, Look, Readiness, Ready, Seen, Send, Sent, Step
from ....transport.calls import path
from ..tags import Tags, access_tags_attribute, tags_attribute
from .api import Item, call, fetch, listing, named, require, with_id
from .base import VpcKind
from .values import Id, Name, resource_group_attribute

if TYPE_CHECKING:
    from ....transport.session import Cloud


class SecurityGroupSpec(Spec):
    vpc: Id = attribute("The VPC's id.", Change.RECREATE)
    name: Name = attribute("Unique in the VPC.", Change.UPDATE)
    resource_group: str | None = resource_group_attribute()
    tags: Tags = tags_attribute()
    access_tags: Tags = access_tags_attribute()


class SecurityGroupMemo(TypedDict):
    rules: list[str]  # the ids of its rules that name a group, which are deleted first


class SecurityGroup(VpcKind[SecurityGroupSpec]):
    """A security group. It starts with no rules, and so allows nothing."""

    name = "ibm_is_security_group"
    spec = SecurityGroupSpec
    noun = "security group"
    renamed_by = "name"
    typical_seconds = 3
    fields: ClassVar = {"vpc": "vpc.id", "name": "name", "resource_group": "resource_group.id"}
    outputs: ClassVar = {"id": "The group's id.", "crn": "Its CRN."}

    def locate(self, cloud: "Cloud", spec: SecurityGroupSpec) -> Place:
        require(cloud, "/vpcs", spec.vpc, "VPC")
        return Place(key(cloud.region, "security-group", spec.vpc, spec.name), within=(spec.vpc,))

    def collection(self, context: StepContext[SecurityGroupSpec]) -> str:
        return "/security_groups"

    def siblings(self, context: StepContext[SecurityGroupSpec]) -> list[Item]:
        return listing(context.cloud, "/security_groups", {"vpc.id": context.spec.vpc})

    def outputs_of(self, context: StepContext[SecurityGroupSpec], item: Item) -> dict[str, Any]:
        return {name: item[name] for name in self.outputs}

    def blockers(self, context: StepContext[SecurityGroupSpec], item: Item) -> list[str]:
        referring = [
            group
            for group in self.siblings(context)
            if any(dig(rule, "remote.id") == item["id"] for rule in group["rules"])
        ]
        return _targets(item) + named("a rule of security group", referring)

    def delete(self, context: StepContext[SecurityGroupSpec]) -> Iterator[Step]:
        memo: SecurityGroupMemo = context.memo

        # A rule that names a group blocks that group's deletion, so two groups that name each
        # other could never go. Such rules go first, but only once they protect nothing.
        def group() -> Item:
            return (context.id and self.by_id(context, context.id)) or {"rules": [], "targets": []}

        def unused() -> Readiness:
            item = group()
            if item["targets"] and (blocked := self.blocked(context, item)):
                return blocked
            vpc = fetch(context.cloud, "/vpcs", context.spec.vpc)
            if dig(vpc, "default_security_group.id") == context.id:
                return Broken(
                    f"{self.label(context)} is its VPC's default and goes only with the VPC. "
                    f"Give it up with `moorage forget {context.stack} {context.address}`."
                )
            memo["rules"] = [rule["id"] for rule in item["rules"] if dig(rule, "remote.id")]
            return Ready()

        def remove(rule_id: str, _: Sent | None) -> Look:
            if not with_id(group()["rules"], rule_id):
                return Seen()
            return Send(
                call("DELETE", path("/security_groups/{}/rules/{}", group()["id"], rule_id))
            )

        yield self.step(f"wait until {self.label(context)} is unused", progress=unused)
        for rule_id in memo["rules"]:
            yield self.step(f"delete rule {rule_id}", look=partial(remove, rule_id))
        yield from super().delete(context)


def _targets(group: Item) -> list[str]:
    return [
        text
        for target in group["targets"]
        for text in named(target.get("resource_type", "target").replace("_", " "), [target])
    ]

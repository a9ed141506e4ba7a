"""The attachment of a security group to a load balancer, interface or gateway."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

from ....sdk.attributes import Change, Spec, attribute
from ....sdk.bodies import dig
from ....sdk.kind import Found, Place, StepContext
from ....sdk.steps import Broken, Look, Seen, Send, Sent, Step, Waiting
from ....transport.calls import path
from .api import Item, call, fetch, item_path, require
from .load_balancers.base import LbPart, place_in, target_key
from .values import Id

if TYPE_CHECKING:
    from ....transport.session import Cloud


class TargetSpec(Spec):
    security_group: Id = attribute("The security group's id.", Change.RECREATE)
    target: Id = attribute(
        "The id of a load balancer, network interface, endpoint gateway or VPN server.",
        Change.RECREATE,
    )


class SecurityGroupTarget(LbPart[TargetSpec]):
    """Attaches a security group. On a load balancer it is done when that is `active` again."""

    name = "ibm_is_security_group_target"
    spec = TargetSpec
    noun = "target"
    known_by = frozenset({"security_group", "target"})
    blocks_delete_of = frozenset({"security_group"})
    add_before_remove = True
    fields: ClassVar = {}
    outputs: ClassVar = {
        "id": "`<group id>/<target id>`.",
        "name": "The target's name.",
        "crn": "Its CRN, if it has one.",
        "resource_type": "Such as `load_balancer`.",
    }

    def locate(self, cloud: "Cloud", spec: TargetSpec) -> Place:
        require(cloud, "/security_groups", spec.security_group, "security group")
        own_key = target_key(cloud, spec.security_group, spec.target)
        if fetch(cloud, "/load_balancers", spec.target):
            return place_in(cloud, spec.target, own_key)
        return Place(own_key)

    def collection(self, context: StepContext[TargetSpec]) -> str:
        return path("/security_groups/{}/targets", context.spec.security_group)

    def label(self, context: StepContext[TargetSpec]) -> str:
        return f"target {context.spec.target}"

    def find(self, context: StepContext[TargetSpec]) -> Item | None:
        return super().by_id(context, context.spec.target)

    def by_id(self, context: StepContext[TargetSpec], id: str) -> Item | None:
        return self.find(context)

    def live(self, context: StepContext[TargetSpec], item: Item) -> dict[str, Any]:
        return {"security_group": context.spec.security_group, "target": item["id"]}

    def found(self, context: StepContext[TargetSpec], item: Item) -> Found:
        return replace(super().found(context, item), id=_id_of(context.spec))

    def outputs_of(self, context: StepContext[TargetSpec], item: Item) -> dict[str, Any]:
        return {name: item.get(name) for name in self.outputs} | {"id": _id_of(context.spec)}

    def creation(self, context: StepContext[TargetSpec]) -> Send:
        return Send(call("PUT", item_path(self.collection(context), context.spec.target)))

    def created(self, context: StepContext[TargetSpec], item: Item, sent: Sent | None) -> Look:
        return Seen(_id_of(context.spec))

    def create_step(self, context: StepContext[TargetSpec]) -> Step:
        return replace(super().create_step(context), id_from=lambda _: _id_of(context.spec))

    def blocked(self, context: StepContext[TargetSpec], item: Item) -> Waiting | Broken | None:
        if "lb" not in context.place.facts:
            return None
        groups = dig(fetch(context.cloud, "/load_balancers", item["id"]), "security_groups") or ()
        if [group["id"] for group in groups] == [context.spec.security_group]:
            return Broken(
                f"this is the last security group of load balancer {item['name']}, which must "
                "keep one. Attach another, then resume."
            )
        return None


def _id_of(spec: TargetSpec) -> str:
    # The API gives the target's own id. With that, a detach would look like deleting the target.
    return f"{spec.security_group}/{spec.target}"

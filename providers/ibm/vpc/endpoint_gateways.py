"""Endpoint gateways, which keep a VPC from being deleted.

A VPC's first cluster makes shared ones, named `iks-…`, which outlive its last. Others may use
them, so Moorage names them and leaves their deletion to a person.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from ....sdk.bodies import dig
from ....sdk.checks import CannotTell, Check, Concern, warn
from ....sdk.steps import Broken, Waiting
from ....transport.calls import Call, CallFailed
from ..api.services import VPC
from .api import Item

if TYPE_CHECKING:
    from ....transport.session import Cloud

_CURE = "If nothing else uses them, delete each with `ibmcloud is endpoint-gateway-delete ID`"


def _in_vpc(cloud: "Cloud", vpc_id: str) -> list[Item] | None:
    call = Call(VPC, "GET", "/endpoint_gateways", {"vpc.id": vpc_id})
    if (listed := cloud.pages(call, "endpoint_gateways")) is None:
        return None
    return [each for each in listed if dig(each, "vpc.id") in (None, vpc_id)]


def _staying(gateways: list[Item]) -> str:
    staying = (each for each in gateways if each.get("lifecycle_state") != "deleting")
    return ", ".join(sorted(f"{each.get('name')} ({each['id']})" for each in staying))


def held_by_gateways(cloud: "Cloud", vpc: Item) -> Waiting | Broken | None:
    try:
        gateways = _in_vpc(cloud, vpc["id"])
    except CallFailed as failure:
        if not failure.permanent:
            raise
        return None  # a key need not be allowed to list them, and the delete itself will tell
    if not gateways:
        return None
    if names := _staying(gateways):
        return Broken(
            f"VPC {vpc['name']} cannot be deleted while it has the endpoint gateways {names}. "
            f"{_CURE}, then resume"
        )
    return Waiting(f"the endpoint gateways of VPC {vpc['name']} are being deleted")


@dataclass(frozen=True)
class NoEndpointGateways(Check):
    """Only a warning: some go with a cluster that the same plan deletes."""

    name = "endpoint-gateways"
    region: str
    vpc_id: str

    def question(self) -> str:
        return "whether the VPC has endpoint gateways"

    def concerns(self, cloud: "Cloud", together: Sequence[Self]) -> Iterator[Concern]:
        if (gateways := _in_vpc(cloud.in_region(self.region), self.vpc_id)) is None:
            raise CannotTell("their list answered 404")
        if names := _staying(gateways):
            yield warn(
                f"The VPC has the endpoint gateways {names}. The run stops at the VPC if any is "
                "left by then, and those that its clusters share outlive them.",
                f"{_CURE}, once the clusters are gone.",
            )

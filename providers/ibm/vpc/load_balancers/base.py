"""What everything that changes a load balancer shares: it takes one slow change at a time."""

from typing import TYPE_CHECKING, ClassVar

from .....sdk.kind import Place, S, StepContext, key
from .....sdk.steps import Broken, Waiting
from ..api import fetch, is_deleting, require, status_of
from ..base import VpcKind

if TYPE_CHECKING:
    from .....transport.session import Cloud


def lock_name(cloud: "Cloud", lb_id: str) -> str:
    return key(cloud.region, "load-balancer", lb_id)


def target_key(cloud: "Cloud", group_id: str, target_id: str) -> str:
    return key(cloud.region, "security-group-target", group_id, target_id)


def place_in(cloud: "Cloud", lb_id: str, own_key: str, *also_within: str) -> Place:
    require(cloud, "/load_balancers", lb_id, "load balancer")
    return Place(
        own_key,
        facts={"lb": lb_id},
        within=(*also_within, lb_id),
        write_lock=lock_name(cloud, lb_id),
    )


class LbPart(VpcKind[S]):
    """Something whose every write makes the load balancer in `facts["lb"]` busy."""

    typical_seconds: ClassVar[float] = 60
    timeout_seconds: ClassVar[float] = 60 * 60
    # For as long as a read can be stale, `active` may date from before the change.
    quiet_seconds: ClassVar[float] = 30

    def obstacle(self, context: StepContext[S]) -> Waiting | Broken | None:
        if not (lb_id := context.place.facts.get("lb")):
            return None
        leaving = context.action == "delete"
        if not (balancer := fetch(context.cloud, "/load_balancers", lb_id)):
            return None if leaving else Broken(f"load balancer {lb_id} is gone. Apply again.")
        status = status_of(balancer)
        text = f"load balancer {balancer['name']} is {status}"
        if status == "failed" or (is_deleting(balancer) and not leaving):
            return Broken(f"{text} and takes no change. Replace it, or ask IBM support.")
        return None if status == "active" else Waiting(text)

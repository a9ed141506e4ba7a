"""Resource groups: people know them by name, and every other API takes an id."""

from typing import TYPE_CHECKING

from ...errors import InvalidInput
from ...sdk.kind import Kind, S
from ...transport.calls import Answer, Call, CallFailed, Outcome
from .api.services import RESOURCE_MANAGER

if TYPE_CHECKING:
    from ...transport.session import Cloud


class InResourceGroup(Kind[S]):
    group_noun = "resource group"
    group_attributes = frozenset({"resource_group_id", "resource_group"})  # in IKS, and in VPC

    def group_id(self, cloud: "Cloud", name: str) -> str:
        return resource_group_id(cloud, name)


def resource_group_id(cloud: "Cloud", name: str) -> str:
    """The id of the account's resource group with this name."""
    query = {"account_id": cloud.account_id}
    call = Call(RESOURCE_MANAGER, "GET", "/v2/resource_groups", query)
    if (body := cloud.get(call)) is None:
        raise CallFailed(Answer(call, Outcome.UNKNOWN, 404))
    groups = body.get("resources") or []
    match [group["id"] for group in groups if group.get("name") == name]:
        case [only]:
            return only
        case []:
            visible = ", ".join(sorted(repr(group.get("name")) for group in groups)) or "none"
            raise InvalidInput(
                f"No resource group is named {name!r}; the API key can see {visible}. "
                "Correct the name, or give the key's identity the Viewer role on the group."
            )
        case several:
            raise InvalidInput(
                f"Several resource groups are named {name!r}. Give the id of the one that you "
                f"mean: {', '.join(several)}."
            )

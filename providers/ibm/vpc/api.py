"""Reading the VPC API in a way that never mistakes a failed read for absence."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from ....sdk.kind import ParentMissing
from ....transport.calls import Answer, Call, CallFailed, Outcome, path
from ..api.services import VPC

if TYPE_CHECKING:
    from ....transport.session import Cloud

Item = Mapping[str, Any]  # an object as the API returns it


def call(method: str, at: str, body: Any = None) -> Call:
    return Call(VPC, method, at, body=body)


def item_path(collection: str, id: str) -> str:
    return collection + path("/{}", id)


def listing(cloud: "Cloud", collection: str, query: Mapping[str, str] | None = None) -> list[Item]:
    """Every page of a collection. That of a parent which is gone is empty."""
    request = Call(VPC, "GET", collection, query or {})
    parent, _, name = collection.rpartition("/")
    items = cloud.pages(request, name)
    if items is not None:
        return items
    if not parent:
        advice = "Check the region, and that IBMCLOUD_IS_NG_API_ENDPOINT ends in /v1."
        raise CallFailed(Answer(request, Outcome.UNKNOWN, 404), advice)
    parents, _, parent_id = parent.rpartition("/")
    if with_id(listing(cloud, parents), unquote(parent_id)):
        raise CallFailed(Answer(request, Outcome.UNKNOWN, 404, message="its parent is listed"))
    return []


def with_id(items: list[Item], id: str) -> Item | None:
    return next((item for item in items if item["id"] == id), None)


def fetch(cloud: "Cloud", collection: str, id: str) -> Item | None:
    """One object. None only if a read gives 404 and the list lacks it too."""
    item = cloud.get(call("GET", item_path(collection, id)))
    return item or with_id(listing(cloud, collection), id)


def require(cloud: "Cloud", collection: str, id: str, noun: str) -> Item:
    """The object that a spec refers to."""
    if item := fetch(cloud, collection, id):
        return item
    raise ParentMissing(
        f"No {noun} in {cloud.region} has the id {id!r}. Give its id, not its name, "
        "and check the stack's region."
    )


def status_of(item: Item) -> str:
    """Prefixes, groups and rules have no status: they are usable once they exist."""
    return item.get("provisioning_status", item.get("status", "available"))


def is_deleting(item: Item) -> bool:
    return status_of(item) in ("deleting", "delete_pending")


def named(noun: str, items: list[Item]) -> list[str]:
    """Objects as a message names them, such as `subnet front (deleting)`."""
    return [
        f"{noun} {item.get('name') or item['id']}" + (" (deleting)" if is_deleting(item) else "")
        for item in items
    ]


def nest(values: Mapping[str, Any]) -> dict[str, Any]:
    """A body from values by dotted path. An empty reference is cleared as a whole."""
    body: dict[str, Any] = {}
    for dotted, value in values.items():
        parts = dotted.split(".")
        if value == "":
            value = None
            if parts[-1] in ("id", "crn"):
                parts.pop()
        level = body
        for part in parts[:-1]:
            level = level.setdefault(part, {})
        level[parts[-1]] = value
    return body

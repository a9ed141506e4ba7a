"""The clusters of an account, as a provider lists them for `moorage clusters` and for rollouts.

A provider names under `inventories` each function that takes a `Cloud` and lists some clusters.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from .clusters import ClusterRef
from .registry import Registry

if TYPE_CHECKING:
    from ..transport.session import Cloud

INVENTORIES = Registry("inventories")


class WorkerStatus(BaseModel):
    id: str
    pool: str
    zone: str
    address: str = Field(description="The private address, which is also the node's name.")
    version: str
    target_version: str = Field(description="What an update would bring it to.")
    state: str
    message: str
    outdated: bool
    unhealthy: bool


class PoolStatus(BaseModel):
    name: str
    id: str
    flavor: str
    size: int = Field(description="Workers in each zone.")
    zones: list[str]
    autoscaled: bool
    operating_system: str
    key: str = Field(default="", exclude=True)  # its object key, by which its owner is found
    stack: str | None = Field(default=None, description="The stack that owns it.")


@dataclass(frozen=True)
class ListedCluster(ClusterRef, ABC):
    """What a list says of a cluster. Each method costs a read or two."""

    infrastructure: str
    version: str  # of its master, in full
    minor: str  # the same as an upgrade names it
    state: str
    end_of_support: date | None
    patch: str  # a newer version of the same minor that waits for the master, if any

    @abstractmethod
    def workers(self, cloud: "Cloud") -> list[WorkerStatus]: ...

    @abstractmethod
    def pools(self, cloud: "Cloud") -> list[PoolStatus]: ...

    @abstractmethod
    def tags(self, cloud: "Cloud") -> list[str]: ...


def list_clusters(cloud: "Cloud") -> list[ListedCluster]:
    """All of the account's, in every region. Raises CallFailed rather than give only some."""
    by_id = {each.id: each for listing in INVENTORIES.values() for each in listing(cloud)}
    return sorted(by_id.values(), key=lambda each: (each.name, each.region))


def normal_tag(tag: str) -> str:
    """Letter case, and spaces around a tag or its colon, make no difference."""
    return ":".join(part.strip() for part in tag.lower().split(":"))


def has_tags(tags: Iterable[str], wanted: Iterable[str]) -> bool:
    return {*map(normal_tag, wanted)} <= {*map(normal_tag, tags)}

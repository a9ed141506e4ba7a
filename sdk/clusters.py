"""A cluster as the engine knows it: the unit by which runs are locked and tokens are limited."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import unquote

from .kind import key

# What the id of a cluster looks like. A name may look the same.
CLUSTER_ID = re.compile(r"[a-z0-9]{20}|[a-f0-9]{32}")


def cluster_key(region: str, name: str) -> str:
    return key(region, "cluster", name)


def cluster_lock(region: str, name: str) -> str:
    return key("cluster", region, name)


def locked_clusters(locks: Iterable[str]) -> list[tuple[str, str]]:
    """The region and name of each cluster among these locks."""
    parts = (lock.split("/") for lock in locks if lock.startswith("cluster/"))
    return [(unquote(region), unquote(name)) for _, region, name in parts]


@dataclass(frozen=True)
class ClusterRef:
    """Which cluster is meant. A provider's subclass adds what else it knows of one."""

    id: str
    name: str
    region: str

    @property
    def key(self) -> str:
        return cluster_key(self.region, self.name)

    @property
    def lock(self) -> str:
        return cluster_lock(self.region, self.name)

    @property
    def within(self) -> tuple[str, ...]:
        """`Place.within` for something that goes when this cluster does."""
        return (self.key, self.id)

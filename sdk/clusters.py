"""A cluster as the engine knows it: the unit by which runs are locked and tokens are limited."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar
from urllib.parse import unquote

from ..errors import InvalidInput
from .kind import Kind, ParentMissing, S, key

if TYPE_CHECKING:
    from ..transport.session import Cloud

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


C = TypeVar("C", bound=ClusterRef)


def the_one_meant(cloud: "Cloud", called: Sequence[C]) -> C | None:
    """The one in the stated region. If none was stated, the only one, wherever it is."""
    meant = [each for each in called if not cloud.region_stated or each.region == cloud.region]
    if len(meant) == 1 or not called:
        return next(iter(meant), None)
    places = " and ".join(sorted(f"{each.region} ({each.id})" for each in meant or called))
    if meant:
        raise InvalidInput(
            f"There are {len(meant)} clusters named {meant[0].name}, in {places}. "
            "State the region, or give the id of the one that you mean."
        )
    raise InvalidInput(
        f"Cluster {called[0].name} is in {places}, not in {cloud.region}. "
        "State that region, or name another cluster."
    )


def no_such_cluster(name_or_id: str) -> ParentMissing:
    return ParentMissing(
        f"there is no cluster {name_or_id!r} in this account. Check the name or id; "
        "for a cluster of the same stack, refer to it as ${RESOURCE.id}"
    )


class InCluster(Kind[S]):
    """A kind whose objects are in a cluster. Its `scope` is a `ClusterScope`.

    The planner decides which cluster is meant, and `locate` is given that cluster's id.
    """

    cluster_attribute: ClassVar[str] = "cluster"

    def cluster_named(self, cloud: "Cloud", known: Mapping[str, Any]) -> str:
        """The name or id of the cluster that it is in. Empty if that is not among `known`."""
        return str(known.get(self.cluster_attribute) or "")

    def absence(self, known: Mapping[str, Any]) -> ParentMissing:
        """The error for a cluster that does not exist, or that the requester may not see."""
        return no_such_cluster(str(known[self.cluster_attribute]))

    def locks_in(self, cloud: "Cloud", cluster: Any, known: Mapping[str, Any]) -> Mapping[str, str]:
        """The run's locks for a create that cannot be located yet, though its cluster can."""
        return {cluster.lock: "shared"}


class IsCluster(Kind[S]):
    """A kind whose objects are clusters. It has a `name`, and its `scope` is a `ClusterScope`."""

    # For messages: the attributes that decide its region, as a plural noun.
    placed_by: ClassVar[str]

    @abstractmethod
    def early_locks(self, cloud: "Cloud", known: Mapping[str, Any]) -> Mapping[str, str]:
        """The run's locks for a create of which only these attributes are known."""

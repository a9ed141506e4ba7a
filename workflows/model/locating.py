"""Turns what a request calls a cluster into the one cluster that it means."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...errors import InvalidInput
from ...ledger.ownership import Ownership
from ...sdk.attributes import Spec
from ...sdk.clusters import ClusterRef, InCluster, IsCluster, locked_clusters, the_one_meant
from ...sdk.connections import connection_named
from ...sdk.kind import Kind, ParentMissing, Place
from ...sdk.scope import ClusterScope, Scope
from ...transport.session import Cloud
from .access_scope import OR_OUT_OF_REACH, AccessScope
from .record import Record


def stays_in(record: Record, cloud: Cloud) -> bool:
    """Whether a request for this region means the recorded object, and not a new one there."""
    if locked_clusters(record.place.run_locks) and not cloud.region_stated:
        return True  # a cluster is found wherever it is, whatever the default region
    if record.connection:
        return True  # a connection is in no region
    # An earlier release let a stack state one region and work in a cluster of another.
    as_applied = record.region == cloud.region and record.region_stated is not False
    return as_applied or cloud.region == region_of(record)


def region_of(record: Record) -> str:
    return next((region for region, _ in locked_clusters(record.place.run_locks)), record.region)


@dataclass
class Locator:
    """The clusters as one request sees them. One that is out of its reach does not exist."""

    cloud: Cloud
    owners: Ownership
    reach: AccessScope | None
    stack: str = ""
    # The names of the clusters that the plan makes. None for a name that is not known yet.
    planned_names: set[str | None] = field(default_factory=set)

    def cluster(self, scope: Scope | None, name_or_id: str, kept: str = "") -> ClusterRef | None:
        """`kept` is the id of the cluster that the resource is already in, if any."""
        seen = self._visible(scope, name_or_id)
        stated = [c for c in seen if self.cloud.region_stated and c.region == self.cloud.region]
        if same := next((each for each in seen if each.id == kept), None):
            return same
        if seen == stated:
            return the_one_meant(self.cloud, seen)
        # Within a stack, a name goes on meaning the cluster that the stack already works in.
        ours = [each for each in seen if each.id in self._in_use]
        if len(ours) == 1 and stated and ours != stated:
            raise InvalidInput(
                f"This stack works in the cluster {name_or_id} of {ours[0].region} "
                f"({ours[0].id}), and its own region has another of that name ({stated[0].id}). "
                "Give the id of the one that you mean."
            )
        if len(ours) == 1:
            return ours[0]
        # If that one is gone, or not listed yet, no namesake in another region takes its place.
        regions = {region for region, name in self._in_use.values() if name == name_or_id}
        if regions and not self.cloud.region_stated:
            seen = [each for each in seen if each.region in regions]
        return the_one_meant(self.cloud, seen)

    def place(self, kind: Kind[Any], spec: Spec, kept: str = "") -> Place:
        cloud, attributes = self.cloud, spec.declared()
        if cluster := self._cluster_of(kind, attributes, kept):
            cloud = cloud.in_region(cluster.region)
            if isinstance(kind, InCluster) and kind.cluster_attribute in attributes:
                spec = spec.model_copy(update={kind.cluster_attribute: cluster.id})
        place = kind.locate(cloud, spec)
        if connection_named(kind, attributes):
            return place  # the requester's `connections` decide whether it may be used
        if not cluster or cluster.lock not in place.run_locks:
            self._check_locks(kind, place.run_locks)
        return place

    def early_locks(
        self, kind: Kind[Any], known: Mapping[str, Any], kept: str = ""
    ) -> tuple[Mapping[str, str], str]:
        """The locks of a new resource that cannot be located yet, as some attributes are unknown.

        Also gives its cluster's id, so that the operation does not look the name up again.
        """
        if isinstance(kind, IsCluster) and (locks := kind.early_locks(self.cloud, known)):
            self._check_locks(kind, locks)
            return locks, ""
        if not isinstance(kind, InCluster):
            return {}, ""
        try:
            cluster = self._cluster_of(kind, known, kept)
        except ParentMissing:
            if self.planned_names & {None, known.get(kind.cluster_attribute)}:
                return {}, ""  # the operation that creates the cluster has the lock
            raise
        if cluster:
            return kind.locks_in(self.cloud.in_region(cluster.region), cluster, known), cluster.id
        return {}, ""

    def expect(self, kind: Kind[Any], known: Mapping[str, Any]) -> None:
        """Note that the plan creates this. A new cluster's name then means no other cluster."""
        if isinstance(kind, IsCluster):
            self.planned_names.add(known.get("name"))

    def holder_of_name(self, kind: Kind[Any], locks: Mapping[str, str]) -> ClusterRef | None:
        """For a new cluster with these locks: the one in its region that already has its name."""
        wanted = locked_clusters(locks) if isinstance(kind, IsCluster) else []
        seen = (each for _, name in wanted for each in self._visible(kind.scope, name))
        return next((each for each in seen if each.lock in locks), None)

    def refuse_if_elsewhere(self, kind: Kind[Any], spec: Spec) -> None:
        """Whoever wants to adopt a cluster does not want a second one, in another region."""
        if not isinstance(kind, IsCluster):
            return
        if cluster := the_one_meant(self.cloud, self._visible(kind.scope, spec.declared()["name"])):
            raise InvalidInput(
                f"Cluster {cluster.name} is in region {cluster.region}, and the declared "
                f"{kind.placed_by} are not. Declare it as it is (`moorage import` prints that), "
                "or remove `adopt` to make another."
            )

    def _cluster_of(
        self, kind: Kind[Any], known: Mapping[str, Any], kept: str
    ) -> ClusterRef | None:
        if not isinstance(kind, InCluster):
            return None
        try:
            if not (named := kind.cluster_named(self.cloud, known)):
                return None
            if named in self.planned_names or not (
                cluster := self.cluster(kind.scope, named, kept)
            ):
                raise kind.absence(known)
        except ParentMissing as absence:
            raise ParentMissing(
                f"{absence}. {OR_OUT_OF_REACH}" if self.reach else absence
            ) from None
        if named not in (cluster.name, cluster.id):
            raise InvalidInput(f"The cloud spells that cluster {cluster.name}. Write it so.")
        return cluster

    def _check_locks(self, kind: Kind[Any], locks: Mapping[str, str]) -> None:
        """Reach and region, for a resource that names no existing cluster, such as a new one."""
        if self.reach:
            self.reach.check(kind, locks, self.cloud, self.owners)
        if not (isinstance(kind, IsCluster) and self.cloud.region_stated):
            return
        for region, name in locked_clusters(locks):
            if region != self.cloud.region:
                raise InvalidInput(
                    f"As declared, cluster {name} is in {region}, not in {self.cloud.region}. "
                    f"State that region, or give it {kind.placed_by} of {self.cloud.region}."
                )

    def _visible(self, scope: Scope | None, name_or_id: str) -> list[ClusterRef]:
        assert isinstance(scope, ClusterScope), "what names a cluster must declare a ClusterScope"
        reach, called = self.reach, scope.called(self.cloud, name_or_id)
        return [each for each in called if not reach or reach.includes(each, self.owners)]

    @cached_property
    def _in_use(self) -> dict[str, tuple[str, str]]:
        """The region and name of each cluster that the stack owns or works in, by id."""
        clusters: dict[str, tuple[str, str]] = {}
        for held in self.owners.holdings(self.stack).values() if self.stack else ():
            if (record := Record.parse(held.record)) and stays_in(record, self.cloud):
                place = record.place
                for named in locked_clusters(place.run_locks):
                    own_id = held.objects.get(place.key, "")
                    clusters[place.facts.get("cluster_id", own_id)] = named
        return clusters

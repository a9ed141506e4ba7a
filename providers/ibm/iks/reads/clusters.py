"""Finding a cluster by name or id, and naming its pools in keys and locks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from .....sdk.clusters import CLUSTER_ID, ClusterRef, no_such_cluster, the_one_meant
from .....sdk.kind import Place, key
from .....sdk.scope import ClusterScope
from .....transport.calls import Call, path
from .calls import doubt, get, listing, says_nothing, text

if TYPE_CHECKING:
    from .....transport.session import Cloud


@dataclass(frozen=True)
class Cluster(ClusterRef):
    """What never changes about a cluster."""

    vpc: bool
    openshift: bool = False

    @classmethod
    def from_body(cls, body: Any, region: str, vpc: bool = False) -> Self:
        return cls(
            id=text(body, "id"),
            name=text(body, "name"),
            region=text(body, "region") or region,
            vpc=vpc or text(body, "provider").lower().startswith("vpc"),
            openshift="openshift" in (text(body, "type") + text(body, "masterKubeVersion")).lower(),
        )

    @classmethod
    def from_facts(cls, facts: Mapping[str, str]) -> Self:
        return cls(
            id=facts["cluster_id"],
            name=facts["cluster_name"],
            region=facts["cluster_region"],
            vpc=facts["cluster_provider"] == "vpc",
            openshift=facts["cluster_type"] == "openshift",
        )

    def facts(self) -> dict[str, str]:
        """As text, for `Place.facts` or a memo."""
        return {
            "cluster_id": self.id,
            "cluster_name": self.name,
            "cluster_region": self.region,
            "cluster_provider": "vpc" if self.vpc else "classic",
            "cluster_type": "openshift" if self.openshift else "kubernetes",
        }

    def place(self, sort: str, *parts: str, **facts: str) -> Place:
        """The place of something in this cluster, which goes when the cluster does."""
        object_key = key(self.region, sort, self.id, *parts)
        return Place(object_key, self.facts() | facts, self.within, self.locks())

    def pool_key(self, pool_name: str) -> str:
        return key(self.region, "pool", self.id, pool_name)

    def zone_key(self, pool_name: str, zone: str) -> str:
        return key(self.region, "zone", self.id, pool_name, zone)

    def worker_key(self, worker_id: str) -> str:
        return key(self.region, "worker", self.id, worker_id)

    @property
    def fewest_workers(self) -> int:
        """The cloud refuses a change that would leave it with fewer."""
        return 2 if self.openshift else 1

    def locks(self, pool_name: str | None = None, *, exclusive: bool = False) -> dict[str, str]:
        """The run's locks for work in this cluster, or in one of its pools."""
        locks = {self.lock: "exclusive" if exclusive else "shared"}
        if pool_name is not None:
            locks[key("pool", self.region, self.name, pool_name)] = "exclusive"
        return locks


def cluster_with_id(cloud: "Cloud", cluster_id: str) -> Cluster | None:
    """The answer may be minutes old. None proves no absence."""
    body = _with_id(cloud, cluster_id)
    return Cluster.from_body(body, cloud.region) if body else None


def clusters_called(cloud: "Cloud", name_or_id: str) -> list[Cluster]:
    """The cluster with this id, or else each of this name, in any region and of either flavour."""
    return [cluster for cluster, _ in entries_called(cloud, name_or_id)]


def entries_called(cloud: "Cloud", name_or_id: str) -> list[tuple[Cluster, Any]]:
    """As `clusters_called`, each with what the service said of it."""
    if body := _with_id(cloud, name_or_id):
        return [(Cluster.from_body(body, cloud.region), body)]
    # Only the lists show namesakes: what the service does with a name that two have is unknown.
    if listed := _all_listed(cloud, name_or_id):
        return listed
    # A list may lag, and the service may know the name in another letter case.
    if not text(body := cloud.get(get("/v2/getCluster", cluster=name_or_id)), "id"):
        return []
    cluster = Cluster.from_body(body, cloud.region)
    call = _list_call(cluster.vpc)
    if text(body, "provider").lower() != "satellite" and says_nothing(cloud, call):
        raise doubt(cloud, call, "the list of clusters is null, and may hide a namesake")
    others = [each for each in _all_listed(cloud, cluster.name) if each[0].id != cluster.id]
    return [(cluster, body), *others]


IKS_CLUSTERS = ClusterScope(clusters_called, cluster_with_id, "ibmcloud ks cluster ls")


def find_cluster(cloud: "Cloud", name_or_id: str) -> Cluster | None:
    """A cluster as a person named it. Refuses namesakes, and one outside a stated region."""
    return the_one_meant(cloud, clusters_called(cloud, name_or_id))


def require_cluster(cloud: "Cloud", name_or_id: str) -> Cluster:
    """For kinds, which are handed the id of a cluster whose region the planner has judged."""
    called = clusters_called(cloud, name_or_id)
    by_id = next((each for each in called if each.id == name_or_id), None)
    if cluster := by_id or the_one_meant(cloud, called):
        return cluster
    raise no_such_cluster(name_or_id)


def cluster_body(cloud: "Cloud", name_or_id: str, vpc: bool) -> Any | None:
    """The cluster as it is now, in its flavour's shape. None only when it is certainly absent."""
    call = _read_call(name_or_id, vpc)
    if text(body := cloud.get(call), "id"):
        return body
    if _listed(cloud, name_or_id, vpc):
        raise doubt(cloud, call, "the cluster is listed but could not be read")
    return None


def listed_clusters(cloud: "Cloud", vpc: bool) -> list[Any]:
    """What the service says of each of the account's clusters of one flavour, in any region."""
    call = _list_call(vpc)
    entries = listing(cloud, call)
    if entries is None:
        raise doubt(cloud, call, "the list of clusters could not be read")
    return [entry for entry in entries if text(entry, "state").lower() != "deleted"]


def cluster_list(cloud: "Cloud", cluster: Cluster, call: Call) -> list[Any] | None:
    """A list of things in a cluster. None only when the cluster itself is certainly gone."""
    entries = listing(cloud, call)
    if entries is None and _listed(cloud, cluster.id, cluster.vpc):
        raise doubt(cloud, call, f"cluster {cluster.name} is listed but could not be read")
    return entries


def _read_call(name_or_id: str, vpc: bool) -> Call:
    if vpc:
        return get("/v2/vpc/getCluster", cluster=name_or_id)
    return get(path("/v1/clusters/{}", name_or_id))


def _list_call(vpc: bool) -> Call:
    return get("/v2/vpc/getClusters", provider="vpc-gen2") if vpc else get("/v1/clusters")


def _with_id(cloud: "Cloud", cluster_id: str) -> Any | None:
    if not CLUSTER_ID.fullmatch(cluster_id):
        return None
    body = cloud.get(get("/v2/getCluster", cluster=cluster_id), cached=True)
    # A name can look like an id, and may since have passed to another cluster.
    return body if text(body, "id") == cluster_id else None


def _all_listed(cloud: "Cloud", name_or_id: str) -> list[tuple[Cluster, Any]]:
    by_id = {
        text(entry, "id"): (Cluster.from_body(entry, cloud.region, vpc), entry)
        for vpc in (False, True)
        for entry in _listed(cloud, name_or_id, vpc)
    }
    return [by_id[name_or_id]] if name_or_id in by_id else list(by_id.values())


def _listed(cloud: "Cloud", name_or_id: str, vpc: bool) -> list[Any]:
    """A 404 alone proves nothing: the service gives one now and then for a live cluster."""
    entries = listed_clusters(cloud, vpc)
    return [entry for entry in entries if name_or_id in (text(entry, "id"), text(entry, "name"))]

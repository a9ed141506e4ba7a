"""An account's clusters, with their versions, pools, workers and tags."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any

from ....sdk.bodies import dig
from ....sdk.inventory import ListedCluster, PoolStatus, WorkerStatus
from ....transport.calls import Call, CallFailed
from ..tags import read_tags
from .kinds.values import minor_version
from .reads.calls import doubt, get, listing, text
from .reads.clusters import Cluster
from .reads.listings import node_bodies
from .reads.node_health import is_unhealthy
from .reads.nodes import WorkerNode, list_nodes
from .reads.pools import list_pools
from .reads.versions import Minor

if TYPE_CHECKING:
    from ....transport.session import Cloud


@dataclass(frozen=True)
class _Listed(ListedCluster):
    cluster: Cluster
    crn: str  # the list of VPC clusters has none

    def workers(self, cloud: "Cloud") -> list[WorkerStatus]:
        # Each worker says which system its pool wants, so the pools need not be read.
        systems = {
            text(body, "id"): text(body, "lifecycle.desiredOperatingSystem")
            for body in node_bodies(cloud, self.cluster)
        }
        return [
            WorkerStatus(
                id=node.id,
                pool=node.pool_name,
                zone=node.zone,
                address=node.ip,
                version=node.version,
                target_version=node.target_version,
                state=node.health if node.state == "deployed" and node.health else node.state,
                message=node.message,
                outdated=self._is_outdated(node, systems[node.id]),
                unhealthy=is_unhealthy(node),
            )
            for node in list_nodes(cloud, self.cluster)
            if not node.deleting
        ]

    def pools(self, cloud: "Cloud") -> list[PoolStatus]:
        return [
            PoolStatus(
                name=pool.name,
                id=pool.id,
                flavor=pool.flavor,
                size=pool.size,
                zones=[zone.name for zone in pool.zones],
                autoscaled=pool.autoscaled,
                operating_system=pool.operating_system,
                key=self.cluster.pool_key(pool.name),
            )
            for pool in list_pools(cloud, self.cluster)
            if not pool.deleting
        ]

    def tags(self, cloud: "Cloud") -> list[str]:
        call = get("/v2/getCluster", cluster=self.id)
        if not (crn := self.crn or text(cloud.get(call, cached=True), "crn")):
            raise doubt(cloud, call, f"the CRN of cluster {self.name} could not be read")
        return read_tags(cloud, crn)

    def _is_outdated(self, node: WorkerNode, wanted_system: str) -> bool:
        own, master = Minor.of(node.version), Minor.of(self.version)
        return own is not None and (
            (master is not None and own < master)
            or node.target_version not in ("", node.version)
            or bool(wanted_system and node.operating_system not in ("", wanted_system))
        )


def classic_clusters(cloud: "Cloud") -> list[ListedCluster]:
    return _clusters(cloud, get("/v1/clusters"), vpc=False)


def vpc_clusters(cloud: "Cloud") -> list[ListedCluster]:
    return _clusters(cloud, get("/v2/vpc/getClusters", provider="vpc-gen2"), vpc=True)


def _clusters(cloud: "Cloud", call: Call, vpc: bool) -> list[ListedCluster]:
    if (entries := listing(cloud, call)) is None:
        raise doubt(cloud, call, "the list of clusters could not be read")
    live = [entry for entry in entries if text(entry, "state").lower() != "deleted"]
    ends = _ends_of_support(cloud) if live else {}
    return [_listed(Cluster.from_body(entry, cloud.region, vpc), entry, ends) for entry in live]


def _listed(cluster: Cluster, entry: Any, ends: dict[str, str]) -> _Listed:
    version = text(entry, "masterKubeVersion")
    minor, target = minor_version(version), text(entry, "targetVersion")
    waits = minor_version(target) == minor and _numbers(target) > _numbers(version)
    return _Listed(
        id=cluster.id,
        name=cluster.name,
        region=cluster.region,
        infrastructure="vpc" if cluster.vpc else "classic",
        version=version,
        minor=minor,
        state=text(entry, "state").lower(),
        end_of_support=_day(text(entry, "versionEOS")) or _day(ends.get(minor, "")),
        patch=target if waits else "",
        cluster=cluster,
        crn=text(entry, "crn"),
    )


def _ends_of_support(cloud: "Cloud") -> dict[str, str]:
    """By minor version. The clusters are worth listing without them."""
    body = None
    with suppress(CallFailed):
        body = cloud.get(get("/v1/versions"))
    return {
        f"{text(entry, 'major')}.{text(entry, 'minor')}{suffix}": text(entry, "end_of_service")
        for family, suffix in (("kubernetes", ""), ("openshift", "_openshift"))
        for entry in dig(body, family) or ()
    }


def _numbers(version: str) -> list[int]:
    """`1.36.5_1537` as 1, 36, 5, 1537."""
    parts = version.partition(" ")[0].replace("_", ".").split(".")
    return [int(part) for part in parts if part.isdecimal()]


def _day(timestamp: str) -> date | None:
    try:
        return date.fromisoformat(timestamp[:10])
    except ValueError:
        return None

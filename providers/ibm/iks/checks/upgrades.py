"""What to know before a master is updated, which cannot be undone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from .....sdk.bodies import at
from .....sdk.checks import CannotTell, Check, Concern, refuse, warn
from ....kubernetes.api.server import condition
from ....kubernetes.removed_apis import requested_apis
from ..reads.clusters import Cluster
from ..reads.master import read_cluster
from ..reads.nodes import list_nodes
from ..reads.openshift import OPERATORS, ClusterVersion, cluster_version
from ..reads.pools import COREOS, list_pools
from ..reads.versions import Minor
from ..steps.upgrade import Stage, Upgrade
from .kubernetes_access import api_server
from .pools import Balance
from .taking_down import before_taking_down

if TYPE_CHECKING:
    from .....transport.session import Cloud

_MOST_NAMED = 5
_LAST_WITH_RHEL = Minor(4, 22, True)


def before_upgrading(upgrade: Upgrade, stage: Stage, *, first: bool) -> Iterator[Check]:
    """`first` is for the stage that starts from the cluster as it is now."""
    cloud, cluster = upgrade.cloud, upgrade.cluster
    if stage.what == "workers":
        nodes = upgrade.roll(stage.version, {}).outdated() if first else list_nodes(cloud, cluster)
        yield Balance(cluster)
        yield from before_taking_down(
            cluster,
            [node for node in nodes if not node.deleting],
            drain=upgrade.drain,
            replaces=True,
            ignore_storage=upgrade.ignore_storage,
        )
        return
    target, now = Minor.of(stage.version), upgrade.master()[1]
    if not target or target <= now:  # an update that is under way is only waited for
        return
    yield CaRotation(cluster)
    yield RemovedApis(cluster, bool(upgrade.drain), target)
    if cluster.openshift:
        yield Upgradeable(cluster, bool(upgrade.drain), first)
    if cluster.vpc and cluster.openshift and target > _LAST_WITH_RHEL:
        yield NoRhel(cluster)


def _named(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def _require_kubernetes(may_call: bool) -> None:
    if not may_call:
        raise CannotTell("without draining, Moorage does not call the Kubernetes API")


@dataclass(frozen=True)
class CaRotation(Check):
    """Only a warning, as a stage that is in progress ends within minutes."""

    name = "ca-rotation"
    cluster: Cluster

    def question(self) -> str:
        return f"whether the certificate authority of {self.cluster.name} is being rotated"

    def concerns(self, cloud: "Cloud", together: Sequence[Self]) -> Iterator[Concern]:
        live = read_cluster(cloud, self.cluster.id, self.cluster.vpc)
        if live and live.ca_rotation:
            yield warn(
                f"IBM does not update a master while its certificate authority is being rotated, "
                f"and cluster {self.cluster.name} says: {live.ca_rotation}.",
                "The run waits for a stage that is in progress. If the rotation waits for you, "
                f"finish it first: `ibmcloud ks cluster ca status --cluster {self.cluster.id}`.",
            )


@dataclass(frozen=True)
class RemovedApis(Check):
    """Only a warning: the caller may be a tool that asks for every version that is served."""

    name = "removed-apis"
    cluster: Cluster
    may_call_kubernetes: bool
    target: Minor = field(compare=False)

    def question(self) -> str:
        return f"whether {self.cluster.name} uses APIs that the new version removes"

    def concerns(self, cloud: "Cloud", together: Sequence[Self]) -> Iterator[Concern]:
        _require_kubernetes(self.may_call_kubernetes)
        target = max(each.target for each in together)
        requested = requested_apis(api_server(cloud, self.cluster), target.openshift)
        if gone := sorted(
            api for api, release in requested.items() if release <= target.kubernetes
        ):
            finder = "`oc get apirequestcounts`" if target.openshift else "The audit log"
            yield warn(
                f"Something in cluster {self.cluster.name} still calls APIs that {target} no "
                f"longer serves: {_named(gone)}.",
                f"{finder} names the callers. Move them to a later version of each API first.",
            )


@dataclass(frozen=True)
class Upgradeable(Check):
    name = "openshift-upgradeable"
    cluster: Cluster
    may_call_kubernetes: bool
    first: bool = field(compare=False)  # no roll comes before the update, which might mend it

    def question(self) -> str:
        return f"whether OpenShift and its operators let {self.cluster.name} be updated"

    def concerns(self, cloud: "Cloud", together: Sequence[Self]) -> Iterator[Concern]:
        _require_kubernetes(self.may_call_kubernetes)
        api = api_server(cloud, self.cluster)
        if (version := cluster_version(api)) is None:
            raise CannotTell("the cluster has no ClusterVersion")
        yield from self._of_version(version, any(each.first for each in together))
        if unwell := [
            operator["metadata"]["name"]
            for operator in at(api.get(OPERATORS), "items") or ()
            if condition(operator, "Degraded").get("status") == "True"
            or condition(operator, "Available").get("status") == "False"
        ]:
            yield warn(
                f"These operators of cluster {self.cluster.name} are degraded or unavailable, "
                f"and an update may not finish: {_named(unwell)}.",
                "Repair them first. `oc get clusteroperators` says what is wrong.",
            )

    def _of_version(self, version: ClusterVersion, first: bool) -> Iterator[Concern]:
        if version.progressing:
            yield warn(
                f"The operators of cluster {self.cluster.name} are still being updated "
                f"({version.progressing}). The master's update waits for them.",
                "If that lasts, `oc get clusteroperators` shows which one is behind.",
            )
        if version.not_upgradeable:
            certain = first and not version.progressing
            yield (refuse if certain else warn)(version.objection, version.cure)


@dataclass(frozen=True)
class NoRhel(Check):
    name = "operating-system"
    cluster: Cluster

    def question(self) -> str:
        return f"whether {self.cluster.name} still has RHEL workers"

    def concerns(self, cloud: "Cloud", together: Sequence[Self]) -> Iterator[Concern]:
        for pool in list_pools(cloud, self.cluster):
            if pool.operating_system not in ("", COREOS) and not pool.deleting:
                yield warn(
                    f"Pool {pool.name} runs {pool.operating_system}, and {_LAST_WITH_RHEL} is the "
                    "last version with RHEL workers in a VPC.",
                    f"Run `moorage run replace-pool --cluster {self.cluster.name} --pool "
                    f"{pool.name} --operating-system {COREOS}` first.",
                )

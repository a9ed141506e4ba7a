"""What the classic and the VPC cluster kinds have in common."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from .....errors import InvalidInput
from .....sdk.kind import Found, Job, Kind, Place, key_parts
from .....sdk.losses import Loss, takes_workers_down
from .....sdk.series import numbered, tidying
from .....sdk.steps import Effect, Look, Progress, Ready, Seen, Send, Sent, Step, Waiting
from .....transport.calls import Call, CallFailed
from ...tags import live_tags, tag_steps
from ..reads.albs import ALB_SECONDS, albs_exist, list_albs
from ..reads.calls import given, text
from ..reads.clusters import Cluster, cluster_key, cluster_lock, entries_called
from ..reads.master import LiveCluster, read_cluster
from ..reads.pools import DEFAULT_POOL, Pool, PoolRef, find_pool, list_pools
from ..reads.refusals import advise
from ..reads.regions import region_of
from ..steps import cluster_steps
from ..steps.pool_steps import differences
from ..steps.upgrade import Upgrade
from .cluster_spec import OUTPUTS, ClusterSpec, cluster_attributes, cluster_outputs
from .managed_pool import (
    PoolAttributes,
    declared_zones,
    stand_in,
    unfinished,
    wait_for_vpc_albs,
)
from .values import WorkerSpec

if TYPE_CHECKING:
    from .....transport.session import Cloud

C = TypeVar("C", bound=ClusterSpec)

_HAS_DEFAULT_POOL = "has default pool"
_UPGRADE = "upgrade"
# Fixed by the create call and readable at once, so they tell our cluster from a namesake.
_TELLING = ("datacenter", "vpc_id", "kube_version", "resource_group_id", "machine_type", "flavor")


@dataclass(frozen=True)
class Ingress:
    """What a cluster will get. One with a public ALB also gets a hostname."""

    zones: list[str]
    alb_types: tuple[str, ...]


def _place_of(region: str, name: str) -> Place:
    return Place(key=cluster_key(region, name), run_locks={cluster_lock(region, name): "shared"})


class ClusterKind(Kind[C]):
    vpc: ClassVar[bool]
    pool: ClassVar[PoolAttributes]
    outputs: ClassVar[Mapping[str, str]] = OUTPUTS

    @abstractmethod
    def create_call(self, spec: C) -> Call: ...

    @abstractmethod
    def own_attributes(self, live: LiveCluster, pool: Pool | None) -> dict[str, Any]:
        """The live values of this flavour's attributes, with None for what is not known."""

    @abstractmethod
    def ingress(self, job: Job[C], live: LiveCluster) -> Ingress: ...

    @abstractmethod
    def first_zone(self, known: Mapping[str, Any]) -> str:
        """The zone that decides the cluster's region. Empty if it is not among `known`."""

    def locate(self, cloud: "Cloud", spec: C, resource_group_id: str | None) -> Place:
        return self._place(cloud, spec.declared())

    def early_locks(self, cloud: "Cloud", known: Mapping[str, Any]) -> Mapping[str, str]:
        """The run's locks for a create of which only these attributes are known."""
        return self._place(cloud, known).run_locks if "name" in known else {}

    def true_place(self, job: Job[C]) -> Place:
        live = read_cluster(job.cloud, job.id or "", self.vpc)
        return _place_of(live.cluster.region, live.cluster.name) if live else job.place

    def cedes(self, job: Job[C], found: Found) -> Mapping[str, Collection[str]]:
        cluster = replace(self.cluster(job), id=found.id)
        return dict.fromkeys(self.pool.described(), (cluster.pool_key(DEFAULT_POOL),))

    def locks(self, job: Job[C]) -> Mapping[str, str]:
        exclusive = (
            job.action in ("create", "delete")
            or bool(self._upgrade(job))
            or takes_workers_down(self.losses(job))
        )
        touches_pool = bool(self.pool.names() & job.changes)
        return self.cluster(job).locks(DEFAULT_POOL if touches_pool else None, exclusive=exclusive)

    def losses(self, job: Job[C]) -> Iterable[Loss]:
        if not job.id:
            return ()
        if job.action == "delete":
            return cluster_steps.cluster_losses(job.cloud, self.cluster(job))
        upgrade = self._upgrade(job)
        rolls = upgrade.losses() if upgrade else ()
        return [*self.pool.losses(job, self.default_pool(job)), *rolls]

    def sizes(self, job: Job[C]) -> Mapping[str, int]:
        return self.pool.sizes(job, self.default_pool(job))

    def rebuilds(self, job: Job[C]) -> Collection[str]:
        return (self.cluster(job).pool_key(DEFAULT_POOL),)

    def takes(self, job: Job[C]) -> Mapping[str, str]:
        live = self._find(job)
        if live is None or live.going:
            return {}
        pools = list_pools(job.cloud, live.cluster)
        return {
            live.cluster.pool_key(pool.name): f"worker pool {pool.name}"
            for pool in pools
            if pool.name != DEFAULT_POOL and not pool.going
        }

    def cluster(self, job: Job[C]) -> Cluster:
        """Enough to address it without a read. Only a read tells whether it is OpenShift."""
        region, _, name = key_parts(job.place.key)
        return Cluster(job.id or "", name, region, self.vpc)

    def default_pool(self, job: Job[C]) -> PoolRef:
        return PoolRef(job.cloud, self.cluster(job), DEFAULT_POOL)

    def read(self, job: Job[C]) -> Found | None:
        if (live := self._find(job)) is None:
            return None
        if live.going:
            return Found(live.cluster.id, {}, cluster_outputs(live, []), going=True)
        ref = PoolRef(job.cloud, live.cluster, DEFAULT_POOL)
        pool = found if (found := ref.find()) and not found.going else stand_in(job, ref)
        attributes = self._attributes(live, pool) | live_tags(job, live.crn)
        if pool:
            attributes = self.pool.live(job, ref, pool) | attributes
        if not live.kms_enabled:
            attributes["kms_config"] = None
        outputs = cluster_outputs(live, list_albs(job.cloud, live.cluster))
        unmanaged, left = self.pool.unmanaged(pool), unfinished(job, ref)
        return Found(live.cluster.id, attributes, outputs, unmanaged, unfinished=left)

    def check(self, job: Job[C], found: Found | None) -> None:
        if found is None or job.action == "delete":
            return
        if (live := self._find(job)) and live.cluster.vpc != self.vpc:
            kind = "ibm_container_vpc_cluster" if live.cluster.vpc else "ibm_container_cluster"
            raise InvalidInput(f"The cluster {job.spec.name} that exists is an {kind}. Use that.")
        changed = sorted(self.pool.names() & job.changes)
        if (
            changed
            and job.action in ("update", "replace")
            and self.pool.size not in found.attributes
        ):
            raise InvalidInput(
                f"{changed[0]} acts on the pool named {DEFAULT_POOL}, which cluster "
                f"{job.spec.name} does not have. Set it back, and declare pools as resources."
            )
        if upgrade := self._upgrade(job):
            upgrade.route()
        self.pool.check(job, self.default_pool(job), found)

    def apply(self, job: Job[C]) -> Iterator[Step]:
        return numbered(self._steps(job))

    def undo(self, job: Job[C]) -> Iterator[Step]:
        upgrade = self._upgrade(job)
        rolls = upgrade.undo(job.memo.get(_UPGRADE, {})) if upgrade else ()
        return tidying(chain(self.pool.undo(job, self.default_pool(job)), rolls))

    def _steps(self, job: Job[C]) -> Iterator[Step]:
        if job.action == "create":
            yield self._create(job)
        new = job.action in ("create", "adopt")
        if new:
            yield self._wait_for_master(job)
        yield from self.pool.replace(job, self.default_pool(job))
        if job.memo.get(_HAS_DEFAULT_POOL, True):
            yield from self._default_pool_steps(job, new)
        if new and job.spec.wait_till == "IngressReady":
            yield self._wait_for_ingress(job)
        if new and job.spec.wait_till == "Normal":
            yield cluster_steps.wait_until_normal(job.cloud, self.cluster(job))
        if upgrade := self._upgrade(job):
            yield from upgrade.steps(job.memo.setdefault(_UPGRADE, {}))
        yield from self._settings(job)

    def delete(self, job: Job[C]) -> Iterator[Step]:
        if job.id:
            storage = job.spec.force_delete_storage
            yield cluster_steps.delete_cluster(job.cloud, self.cluster(job), storage)

    def _upgrade(self, job: Job[C]) -> Upgrade | None:
        spec, before = job.spec, job.previous
        version = spec.kube_version if "kube_version" in job.changes else None
        patch = bool(spec.patch_version) and "patch_version" in job.changes
        if job.action == "create":
            # A create counts every attribute as changed, yet may be finishing an older version's.
            version = version if before and before.kube_version != version else None
            patch = False
        if not version and not patch:
            return None
        workers = patch or spec.update_all_workers
        drain = not isinstance(spec, WorkerSpec) or spec.drain
        return Upgrade(job.cloud, self.cluster(job), version, workers, drain=drain)

    def _find(self, job: Job[C]) -> LiveCluster | None:
        ours = read_cluster(job.cloud, job.id, self.vpc) if job.id else None
        if ours or not (namesake := self._namesake(job.cloud, job.spec.declared())):
            return ours
        return read_cluster(job.cloud, namesake.id, namesake.vpc)

    def _namesake(self, cloud: "Cloud", known: Mapping[str, Any]) -> Cluster | None:
        """The cluster that has this name in the region where these zones would put one."""
        name, zone = str(known["name"]), self.first_zone(known)
        region = region_of(zone) or cloud.region
        for cluster, body in entries_called(cloud, name):
            in_zone = zone and zone.lower() == text(body, "dataCenter")
            if cluster.region == region or in_zone or cluster.id == name:
                return cluster
        return None

    def _place(self, cloud: "Cloud", known: Mapping[str, Any]) -> Place:
        if cluster := self._namesake(cloud, known):
            return _place_of(cluster.region, cluster.name)
        return _place_of(region_of(self.first_zone(known)) or cloud.region, str(known["name"]))

    def _attributes(self, live: LiveCluster, pool: Pool | None) -> dict[str, Any]:
        values = cluster_attributes(live) | self.own_attributes(live, pool)
        return {name: value for name, value in values.items() if value is not None}

    def _create(self, job: Job[C]) -> Step:
        def look(_: Sent | None) -> Look:
            if (live := self._find(job)) is None:
                group = job.spec.resource_group_id or job.resource_group_id
                headers = given(**{"X-Auth-Resource-Group": group})
                return Send(replace(self.create_call(job.spec), headers=headers))
            if live.going:
                return Waiting(f"an earlier cluster {job.spec.name} is still being deleted")
            ours = live.cluster.id == job.id
            return Seen(live.cluster.id, "" if ours else self._unlike(job, live))

        return Step(
            name=f"create cluster {job.spec.name}",
            look=look,
            effect=Effect.CREATE,
            id_from=lambda body: text(body, "clusterID", "id") or None,
            advise=advise,
            typical_seconds=60,
        )

    def _unlike(self, job: Job[C], live: LiveCluster) -> str:
        if live.cluster.vpc != self.vpc:
            return f"it is a {'VPC' if live.cluster.vpc else 'classic'} cluster"
        values, wanted = self._attributes(live, None), job.spec.declared()
        with suppress(CallFailed):  # a cluster this young may not list its pools yet
            if pool := find_pool(job.cloud, live.cluster, DEFAULT_POOL):
                values[self.pool.flavor] = pool.flavor
        known = (name for name in _TELLING if values.get(name) and wanted.get(name))
        return differences({name: (values[name], wanted[name]) for name in known})

    def _wait_for_master(self, job: Job[C]) -> Step:
        def judge(_: LiveCluster) -> Progress:
            # Many clusters have lost their default pool by the time that they are adopted.
            job.memo[_HAS_DEFAULT_POOL] = (pool := self.default_pool(job).find()) is not None
            if job.action == "create" and not (pool and pool.zones):
                return Waiting("the default pool is not listed yet")
            return Ready("master ready")

        progress = cluster_steps.once_master_serves(job.cloud, self.cluster(job), judge)
        return Step(name="wait for the master", progress=progress, typical_seconds=1200)

    def _default_pool_steps(self, job: Job[C], new: bool) -> Iterator[Step]:
        ref, stage = self.default_pool(job), job.spec.wait_till
        yield from self.pool.changes(job, ref)
        # Zones are removed only after the wait, so an adoption that changes them cannot skip it.
        early = job.action == "create" or (new and "zones" not in job.changes)
        if early and stage == "OneWorkerNodeReady":
            yield cluster_steps.wait_for_one_worker(ref)
        elif not (early and stage == "MasterNodeReady") and self.pool.needs_wait(job):
            yield from self.pool.settle(job, ref)
        if not new and stage == "IngressReady" and (zones := declared_zones(job)):
            yield wait_for_vpc_albs(ref, zones)

    def _wait_for_ingress(self, job: Job[C]) -> Step:
        def judge(live: LiveCluster) -> Progress:
            expected = self.ingress(job, live)
            if expected.alb_types and not live.cluster.openshift:
                albs = list_albs(job.cloud, live.cluster)
                exist = albs_exist(albs, expected.zones, expected.alb_types)
                if isinstance(exist, Waiting):
                    return exist
            if "public" in expected.alb_types and not live.ingress_hostname:
                return Waiting("no Ingress hostname yet")
            return Ready()

        progress = cluster_steps.once_master_serves(job.cloud, self.cluster(job), judge)
        return Step(name="wait for Ingress", progress=progress, typical_seconds=ALB_SECONDS)

    def _settings(self, job: Job[C]) -> Iterator[Step]:
        cloud, cluster, spec = job.cloud, self.cluster(job), job.spec
        if "kms_config" in job.changes and spec.kms_config:
            before = job.previous.kms_config if job.previous else None
            unused = {"wait_for_apply"}
            new_key = bool(before) and (
                before.model_dump(exclude=unused) != spec.kms_config.model_dump(exclude=unused)
            )
            yield cluster_steps.enable_kms(cloud, cluster, spec.kms_config, new_key)
        if "image_security_enforcement" in job.changes:
            yield cluster_steps.set_image_security(cloud, cluster, spec.image_security_enforcement)
        yield from tag_steps(job, lambda: live.crn if (live := self._find(job)) else None)

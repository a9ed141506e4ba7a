"""What the classic and the VPC cluster kinds have in common."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar, TypedDict, TypeVar

from .....errors import InvalidInput
from .....sdk.checks import Check, Planned
from .....sdk.clusters import IsCluster, cluster_key, cluster_lock
from .....sdk.kind import Found, Place, StepContext, key_parts
from .....sdk.losses import Loss, is_disruptive
from .....sdk.series import numbered, tidying
from .....sdk.steps import Effect, Look, Readiness, Ready, Seen, Send, Sent, Step, Waiting
from .....transport.calls import Call, CallFailed
from ....kubernetes.drain import Draining
from ...resource_groups import InResourceGroup
from ...tags import live_tags, tag_steps
from ..checks.declared import of_cluster, of_new_cluster
from ..reads.albs import ALB_SECONDS, albs_exist, list_albs
from ..reads.calls import given, text
from ..reads.clusters import IKS_CLUSTERS, Cluster, entries_called
from ..reads.master import LiveCluster, read_cluster
from ..reads.pools import DEFAULT_POOL, Pool, PoolRef, find_pool, list_pools
from ..reads.refusals import advise
from ..reads.regions import region_of
from ..steps import cluster_steps
from ..steps.pool_steps import differences
from ..steps.upgrade import Upgrade, UpgradeMemo
from .base import NEW_MACHINE_TYPE
from .cluster_spec import OUTPUTS, ClusterSpec, cluster_attributes, cluster_outputs
from .managed_pool import (
    PoolAttributes,
    changes_family,
    declared_zones,
    stand_in,
    unfinished,
    wait_for_vpc_albs,
)
from .values import WorkerSpec

if TYPE_CHECKING:
    from .....transport.session import Cloud

C = TypeVar("C", bound=ClusterSpec)

ClusterMemo = TypedDict(
    "ClusterMemo", {"has default pool": bool, "upgrade": UpgradeMemo}, total=False
)
# Fixed by the create call and readable at once, so they tell our cluster from a namesake.
_IDENTIFYING = (
    "datacenter",
    "vpc_id",
    "kube_version",
    "resource_group_id",
    "machine_type",
    "flavor",
)


@dataclass(frozen=True)
class ExpectedIngress:
    """What a cluster will get. One with a public ALB also gets a hostname."""

    zones: list[str]
    alb_types: tuple[str, ...]


def _place_of(region: str, name: str) -> Place:
    return Place(key=cluster_key(region, name), run_locks={cluster_lock(region, name): "shared"})


class ClusterKind(InResourceGroup[C], IsCluster[C]):
    scope = IKS_CLUSTERS
    placed_by = "zones"
    replacement_words = NEW_MACHINE_TYPE
    vpc: ClassVar[bool]
    pool: ClassVar[PoolAttributes]
    outputs: ClassVar[Mapping[str, str]] = OUTPUTS

    @abstractmethod
    def create_call(self, spec: C) -> Call: ...

    @abstractmethod
    def own_attributes(self, live: LiveCluster, pool: Pool | None) -> dict[str, Any]:
        """The live values of this flavour's attributes, with None for what is not known."""

    @abstractmethod
    def ingress(self, context: StepContext[C], live: LiveCluster) -> ExpectedIngress: ...

    @abstractmethod
    def first_zone(self, known: Mapping[str, Any]) -> str:
        """The zone that decides the cluster's region. Empty if it is not among `known`."""

    def locate(self, cloud: "Cloud", spec: C) -> Place:
        return self._place(cloud, spec.declared())

    def early_locks(self, cloud: "Cloud", known: Mapping[str, Any]) -> Mapping[str, str]:
        return self._place(cloud, known).run_locks if "name" in known else {}

    def true_place(self, context: StepContext[C]) -> Place:
        live = read_cluster(context.cloud, context.id or "", self.vpc)
        return _place_of(live.cluster.region, live.cluster.name) if live else context.place

    def overlaps(self, context: StepContext[C], found: Found) -> Mapping[str, Collection[str]]:
        cluster = replace(self.cluster(context), id=found.id)
        return dict.fromkeys(self.pool.described(), (cluster.pool_key(DEFAULT_POOL),))

    def locks(self, context: StepContext[C]) -> Mapping[str, str]:
        exclusive = (
            context.action in ("create", "delete")
            or bool(self._upgrade(context))
            or is_disruptive(self.losses(context))
        )
        touches_pool = bool(self.pool.names() & context.changes)
        return self.cluster(context).locks(
            DEFAULT_POOL if touches_pool else None, exclusive=exclusive
        )

    def losses(self, context: StepContext[C]) -> Iterable[Loss]:
        if not context.id:
            return ()
        if context.action == "delete":
            return cluster_steps.cluster_losses(context.cloud, self.cluster(context))
        upgrade = self._upgrade(context)
        rolls = upgrade.losses() if upgrade else ()
        return [*self.pool.losses(context, self.default_pool(context)), *rolls]

    def sizes(self, context: StepContext[C]) -> Mapping[str, int]:
        return self.pool.sizes(context, self.default_pool(context))

    def recreated_objects(self, context: StepContext[C]) -> Collection[str]:
        return (self.cluster(context).pool_key(DEFAULT_POOL),)

    def cascade_deletes(self, context: StepContext[C]) -> Mapping[str, str]:
        live = self._find(context)
        if live is None or live.deleting:
            return {}
        pools = list_pools(context.cloud, live.cluster)
        return {
            live.cluster.pool_key(pool.name): f"worker pool {pool.name}"
            for pool in pools
            if pool.name != DEFAULT_POOL and not pool.deleting
        }

    def cluster(self, context: StepContext[C]) -> Cluster:
        """Enough to address it without a read. Only a read tells whether it is OpenShift."""
        region, _, name = key_parts(context.place.key)
        return Cluster(context.id or "", name, region, self.vpc)

    def default_pool(self, context: StepContext[C]) -> PoolRef:
        return PoolRef(context.cloud, self.cluster(context), DEFAULT_POOL)

    def read(self, context: StepContext[C]) -> Found | None:
        if (live := self._find(context)) is None:
            return None
        if live.deleting:
            return Found(live.cluster.id, {}, cluster_outputs(live, []), deleting=True)
        ref = PoolRef(context.cloud, live.cluster, DEFAULT_POOL)
        pool = found if (found := ref.find()) and not found.deleting else stand_in(context, ref)
        attributes = self._attributes(live, pool) | live_tags(context, live.crn)
        if pool:
            attributes = self.pool.live(context, ref, pool) | attributes
        if not live.kms_enabled:
            attributes["kms_config"] = None
        outputs = cluster_outputs(live, list_albs(context.cloud, live.cluster))
        unmanaged, left = self.pool.unmanaged(pool), unfinished(context, ref)
        sizes = self.pool.size_of(ref) if pool else {}
        return Found(live.cluster.id, attributes, outputs, unmanaged, unfinished=left, sizes=sizes)

    def check(self, context: StepContext[C], found: Found | None) -> None:
        if found is None or context.action == "delete":
            return
        if (live := self._find(context)) and live.cluster.vpc != self.vpc:
            kind = "ibm_container_vpc_cluster" if live.cluster.vpc else "ibm_container_cluster"
            raise InvalidInput(
                f"The cluster {context.spec.name} that exists is an {kind}. Use that."
            )
        changed = sorted(self.pool.names() & context.changes)
        if (
            changed
            and context.action in ("update", "replace")
            and self.pool.size not in found.attributes
        ):
            raise InvalidInput(
                f"{changed[0]} acts on the pool named {DEFAULT_POOL}, which cluster "
                f"{context.spec.name} does not have. Set it back, and declare pools as resources."
            )
        if upgrade := self._upgrade(context):
            upgrade.route()
        self.pool.check(context, self.default_pool(context), found)

    def checks(self, planned: Planned) -> Iterable[Check]:
        if planned.context and planned.found and (live := self._find(planned.context)):
            upgrade = self._upgrade(planned.context)
            return of_cluster(planned, self.pool, live.cluster, upgrade)
        return of_new_cluster(planned, self.pool, self.vpc) if planned.action == "create" else ()

    def needs_roll(self, spec: C, found: Found, changes: Collection[str]) -> bool:
        return changes_family(spec, found, changes)

    def apply(self, context: StepContext[C]) -> Iterator[Step]:
        return numbered(self._steps(context))

    def undo(self, context: StepContext[C]) -> Iterator[Step]:
        memo: ClusterMemo = context.memo
        upgrade = self._upgrade(context)
        rolls = upgrade.undo(memo.get("upgrade", {})) if upgrade else ()
        return tidying(chain(self.pool.undo(context, self.default_pool(context)), rolls))

    def _steps(self, context: StepContext[C]) -> Iterator[Step]:
        memo: ClusterMemo = context.memo
        if context.action == "create":
            yield self._create(context)
        new = context.action in ("create", "adopt") or context.never_ready
        if new:
            yield self._wait_for_master(context, memo)
        yield from self.pool.replace(context, self.default_pool(context))
        if memo.get("has default pool", True):
            yield from self._default_pool_steps(context, new)
        if new and context.spec.wait_till == "IngressReady":
            yield self._wait_for_ingress(context)
        if new and context.spec.wait_till == "Normal":
            yield cluster_steps.wait_until_normal(context.cloud, self.cluster(context))
        if upgrade := self._upgrade(context):
            yield from upgrade.steps(memo.setdefault("upgrade", {}))
        yield from self._settings(context)

    def delete(self, context: StepContext[C]) -> Iterator[Step]:
        if context.id:
            storage = context.spec.force_delete_storage
            yield cluster_steps.delete_cluster(context.cloud, self.cluster(context), storage)

    def _upgrade(self, context: StepContext[C]) -> Upgrade | None:
        spec, before = context.spec, context.previous
        version = spec.kube_version if "kube_version" in context.changes else None
        patch = bool(spec.patch_version) and "patch_version" in context.changes
        if context.action == "create":
            # A create counts every attribute as changed, yet may be finishing an older version's.
            version = version if before and before.kube_version != version else None
            patch = False
        if not version and not patch:
            return None
        workers = patch or spec.update_all_workers
        assert isinstance(spec, WorkerSpec)
        upgrade = Upgrade(context.cloud, self.cluster(context), version, workers)
        return replace(upgrade, drain=Draining.of(spec), ignore_storage=spec.ignore_storage)

    def _find(self, context: StepContext[C]) -> LiveCluster | None:
        ours = read_cluster(context.cloud, context.id, self.vpc) if context.id else None
        if ours or not (namesake := self._namesake(context.cloud, context.spec.declared())):
            return ours
        return read_cluster(context.cloud, namesake.id, namesake.vpc)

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

    def _create(self, context: StepContext[C]) -> Step:
        def look(_: Sent | None) -> Look:
            if (live := self._find(context)) is None:
                group = context.spec.resource_group_id or context.resource_group_id
                headers = given(**{"X-Auth-Resource-Group": group})
                return Send(replace(self.create_call(context.spec), headers=headers))
            if live.deleting:
                return Waiting(f"an earlier cluster {context.spec.name} is still being deleted")
            ours = live.cluster.id == context.id
            return Seen(live.cluster.id, "" if ours else self._unlike(context, live))

        return Step(
            name=f"create cluster {context.spec.name}",
            look=look,
            effect=Effect.CREATE,
            id_from=lambda body: text(body, "clusterID", "id") or None,
            advise=advise,
            typical_seconds=60,
        )

    def _unlike(self, context: StepContext[C], live: LiveCluster) -> str:
        if live.cluster.vpc != self.vpc:
            return f"it is a {'VPC' if live.cluster.vpc else 'classic'} cluster"
        values, wanted = self._attributes(live, None), context.spec.declared()
        with suppress(CallFailed):  # a cluster this young may not list its pools yet
            if pool := find_pool(context.cloud, live.cluster, DEFAULT_POOL):
                values[self.pool.flavor] = pool.flavor
        known = (name for name in _IDENTIFYING if values.get(name) and wanted.get(name))
        return differences({name: (values[name], wanted[name]) for name in known})

    def _wait_for_master(self, context: StepContext[C], memo: ClusterMemo) -> Step:
        def judge(_: LiveCluster) -> Readiness:
            # Many clusters have lost their default pool by the time that they are adopted.
            pool = self.default_pool(context).find()
            memo["has default pool"] = pool is not None
            if context.action == "create" and not (pool and pool.zones):
                return Waiting("the default pool is not listed yet")
            return Ready("master ready")

        progress = cluster_steps.once_master_serves(context.cloud, self.cluster(context), judge)
        return Step(name="wait for the master", progress=progress, typical_seconds=1200)

    def _default_pool_steps(self, context: StepContext[C], new: bool) -> Iterator[Step]:
        ref, stage = self.default_pool(context), context.spec.wait_till
        yield from self.pool.changes(context, ref)
        # Zones are removed only after the wait, so an adoption that changes them cannot skip it.
        early = context.action == "create" or (new and "zones" not in context.changes)
        if early and stage == "OneWorkerNodeReady":
            yield cluster_steps.wait_for_one_node(ref)
        elif not (early and stage == "MasterNodeReady") and self.pool.needs_wait(context):
            yield from self.pool.settle(context, ref)
        if not new and stage == "IngressReady" and (zones := declared_zones(context)):
            yield wait_for_vpc_albs(ref, zones)

    def _wait_for_ingress(self, context: StepContext[C]) -> Step:
        def judge(live: LiveCluster) -> Readiness:
            expected = self.ingress(context, live)
            if expected.alb_types and not live.cluster.openshift:
                albs = list_albs(context.cloud, live.cluster)
                exist = albs_exist(albs, expected.zones, expected.alb_types)
                if isinstance(exist, Waiting):
                    return exist
            if "public" in expected.alb_types and not live.ingress_hostname:
                return Waiting("no Ingress hostname yet")
            return Ready()

        progress = cluster_steps.once_master_serves(context.cloud, self.cluster(context), judge)
        return Step(name="wait for Ingress", progress=progress, typical_seconds=ALB_SECONDS)

    def _settings(self, context: StepContext[C]) -> Iterator[Step]:
        cloud, cluster, spec = context.cloud, self.cluster(context), context.spec
        if "kms_config" in context.changes and spec.kms_config:
            before = context.previous.kms_config if context.previous else None
            unused = {"wait_for_apply"}
            new_key = bool(before) and (
                before.model_dump(exclude=unused) != spec.kms_config.model_dump(exclude=unused)
            )
            yield cluster_steps.enable_kms(cloud, cluster, spec.kms_config, new_key)
        if "image_security_enforcement" in context.changes:
            yield cluster_steps.set_image_security(cloud, cluster, spec.image_security_enforcement)
        yield from tag_steps(context, lambda: live.crn if (live := self._find(context)) else None)

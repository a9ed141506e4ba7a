"""`ibm_container_worker_pool_zone_attachment`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypedDict

from pydantic import model_validator

from .....sdk.attributes import Change, attribute
from .....sdk.checks import Check, Planned
from .....sdk.kind import Found, OneOf, ParentMissing, Place, StepContext
from .....sdk.losses import Loss
from .....sdk.steps import Broken, Readiness, Ready, Step
from ..checks.declared import of_new_zone
from ..reads.albs import ALB_SECONDS, albs_exist, list_albs
from ..reads.clusters import Cluster, require_cluster
from ..reads.nodes import wait_for_nodes
from ..reads.pools import PoolRef, Zone, find_pool, list_pools
from ..steps.pool_losses import zone_removal
from ..steps.zone_steps import attachment_id, create_attachment, delete_attachment, set_vlans
from .base import InIksCluster
from .pool_kind import InClusterSpec, of_flavour, pool_locks
from .values import Name, check_vlans

if TYPE_CHECKING:
    from .....transport.session import Cloud

_VLANS = ("private_vlan_id", "public_vlan_id")
ZoneMemo = TypedDict("ZoneMemo", {"ALB types": list[str]}, total=False)


class ZoneAttachmentSpec(InClusterSpec):
    worker_pool: Name = attribute("The pool's name or id.", Change.RECREATE)
    zone: Name = attribute("The zone, such as `dal12`.", Change.RECREATE)
    private_vlan_id: Name | None = attribute(
        "The private VLAN. A change applies to workers made from then on.", Change.UPDATE, None
    )
    public_vlan_id: str = attribute(
        "The public VLAN. Without one the workers are private only.", Change.UPDATE, ""
    )
    wait_till_albs: bool = attribute(
        "Wait until the zone has its ALBs. Turn it off for a cluster made with `no_subnet`.",
        Change.LOCAL,
        True,
    )

    @model_validator(mode="after")
    def _public_needs_private(self) -> Self:
        check_vlans(self.private_vlan_id, self.public_vlan_id)
        return self


class ZoneAttachment(InIksCluster[ZoneAttachmentSpec]):
    """One zone of a classic pool. It is done when the zone has its healthy workers and its ALBs."""

    name = "ibm_container_worker_pool_zone_attachment"
    spec = ZoneAttachmentSpec
    outputs: ClassVar[Mapping[str, str]] = {
        "id": "`<cluster id>/<pool name>/<zone>`.",
        "worker_count": "How many workers the pool should have in the zone.",
    }

    def locate(self, cloud: "Cloud", spec: ZoneAttachmentSpec) -> Place:
        cluster = of_flavour(require_cluster(cloud, spec.cluster), vpc=False)
        if (pool := find_pool(cloud, cluster, spec.worker_pool)) is None:
            names = ", ".join(sorted(pool.name for pool in list_pools(cloud, cluster))) or "none"
            raise ParentMissing(
                f"cluster {cluster.name} has no pool {spec.worker_pool!r}; it has {names}. For a "
                "pool of the same stack, refer to it as ${RESOURCE.worker_pool_name}"
            )
        return Place(
            key=cluster.zone_key(pool.name, spec.zone),
            facts=cluster.facts() | {"pool_name": pool.name},
            within=(*cluster.within, cluster.pool_key(pool.name)),
            run_locks=cluster.locks(pool.name),
        )

    def locks_in(
        self, cloud: "Cloud", cluster: Cluster, known: Mapping[str, Any]
    ) -> Mapping[str, str]:
        return pool_locks(cloud, of_flavour(cluster, vpc=False), known.get("worker_pool"))

    def read(self, context: StepContext[ZoneAttachmentSpec]) -> Found | None:
        ref = _ref(context)
        if (pool := ref.find()) is None or (zone := pool.zone(context.spec.zone)) is None:
            return None
        cluster = ref.cluster
        attributes: dict[str, Any] = {
            "cluster": OneOf(cluster.name, cluster.id),
            "worker_pool": OneOf(
                pool.name, pool.id, f"{cluster.id}/{pool.id}", f"{cluster.name}/{pool.id}"
            ),
            "zone": zone.name,
        }
        if zone.private_vlan_id:
            attributes |= zone.model_dump(include=set(_VLANS))
        own_id = attachment_id(ref, zone.name)
        outputs = {"id": own_id, "worker_count": pool.size}
        return Found(own_id, attributes, outputs, deleting=pool.deleting)

    def checks(self, planned: Planned) -> Iterable[Check]:
        return of_new_zone(planned) if planned.action == "create" else ()

    def apply(self, context: StepContext[ZoneAttachmentSpec]) -> Iterator[Step]:
        ref, spec = _ref(context), context.spec
        vlans: dict[str, Any] = {name: getattr(spec, name) or "" for name in _VLANS}
        zone = Zone(name=spec.zone, **vlans)
        if context.action == "create":
            yield create_attachment(ref, zone, owned=bool(context.id))
        if changed := context.changes.intersection(_VLANS):
            yield set_vlans(ref, zone, changed, new=context.action == "create")
        if context.action == "update":
            return
        yield wait_for_nodes(ref, context.memo, [spec.zone])
        if spec.wait_till_albs and not ref.cluster.openshift:
            yield _wait_for_albs(ref, spec.zone, context.memo)

    def losses(self, context: StepContext[ZoneAttachmentSpec]) -> Iterable[Loss]:
        ref = _ref(context)
        pool = ref.find() if context.action == "delete" else None
        return [zone_removal(ref.cluster, pool, context.spec.zone)] if pool else []

    def delete(self, context: StepContext[ZoneAttachmentSpec]) -> Iterator[Step]:
        yield delete_attachment(_ref(context), context.spec.zone)


def _ref(context: StepContext[ZoneAttachmentSpec]) -> PoolRef:
    return PoolRef(
        context.cloud, Cluster.from_facts(context.place.facts), context.place.facts["pool_name"]
    )


def _wait_for_albs(ref: PoolRef, zone: str, memo: ZoneMemo) -> Step:
    def progress() -> Readiness:
        if "ALB types" not in memo:
            if isinstance(pool := ref.live(), Broken):
                return pool
            if not pool.size:
                return Ready()  # no node for an ALB to run on
            live = pool.zone(zone)
            memo["ALB types"] = ["private", *(["public"] if live and live.public_vlan_id else [])]
        albs = list_albs(ref.cloud, ref.cluster)
        # A private-only cluster gets no public ALB, whatever VLANs a later zone has.
        elsewhere = {alb["alb_type"] for alb in albs if alb["zone"] != zone}
        types = set(memo["ALB types"])
        return albs_exist(albs, [zone], types & elsewhere if elsewhere else types)

    return Step(name=f"wait for the ALBs in {zone}", progress=progress, typical_seconds=ALB_SECONDS)

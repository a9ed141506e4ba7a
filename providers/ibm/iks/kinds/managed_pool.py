"""A pool as a stack declares it: a pool resource, or the default pool of a cluster resource."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

from .....errors import InvalidInput
from .....sdk.kind import Found, StepContext
from .....sdk.losses import Loss
from .....sdk.sleep import SizeOf
from .....sdk.steps import Broken, Readiness, Ready, Step
from ....kubernetes.drain import Draining
from ..reads.albs import ALB_SECONDS, albs_exist, list_albs
from ..reads.nodes import wait_for_nodes
from ..reads.pools import Pool, PoolRef, Zone, needs_new_pool
from ..steps.pool_losses import pool_replacement, shrinkage, zone_removal
from ..steps.pool_steps import resize_pool, set_labels, set_operating_system, set_taints
from ..steps.replacement import Replacement, ReplacementMemo, spare_pools
from ..steps.zone_steps import attach_zone, detach_zone
from .values import taint_blocks, taint_map

# Attributes that every kind spells as `Pool` does.
_PLAIN = (
    "hardware",
    "disk_encryption",
    "operating_system",
    "vpc_id",
    "secondary_storage",
    "host_pool_id",
    "kms_instance_id",
    "crk",
    "kms_account_id",
    "entitlement",
)
PoolMemo = TypedDict(
    "PoolMemo", {"replacement": ReplacementMemo, "surplus zones": list[str]}, total=False
)


@dataclass(frozen=True)
class PoolAttributes:
    """Maps a kind's attributes to a `Pool` and back. The fields say how the kind spells them."""

    flavor: str
    size: str
    labels: str = "labels"

    def wanted(self, spec: Any, name: str) -> Pool:
        plain = {field: getattr(spec, field, None) for field in _PLAIN}
        return Pool(
            name=name,
            flavor=getattr(spec, self.flavor),
            size=getattr(spec, self.size),
            labels=getattr(spec, self.labels),
            taints=taint_map(spec.taints),
            zones=tuple(Zone(**zone.model_dump()) for zone in getattr(spec, "zones", ())),
            security_groups=tuple(getattr(spec, "security_groups", None) or ()),
            **{field: value for field, value in plain.items() if value is not None},
        )

    def live(self, context: StepContext[Any], ref: PoolRef, pool: Pool) -> dict[str, Any]:
        """For `Found.attributes`. What the cloud did not say is left out."""
        values = {field: getattr(pool, field) for field in _PLAIN}
        values |= {self.flavor: pool.flavor, self.size: pool.size, self.labels: pool.labels}
        if ref.cluster.vpc:
            values["zones"] = [{"name": z.name, "subnet_id": z.subnet_id} for z in pool.zones]
        declared = "taints" in context.spec.model_fields_set or (
            context.previous and context.previous.taints
        )
        if declared or pool.taints is not None:
            values["taints"] = taint_blocks(ref.taints_from_list(pool))
        known = type(context.spec).model_fields
        return {name: value for name, value in values.items() if name in known and value != ""}

    def unmanaged(self, pool: Pool | None) -> frozenset[str]:
        return frozenset({self.size} if pool and pool.autoscaled else ())

    def size_of(self, ref: PoolRef) -> dict[str, SizeOf]:
        """For `Found.sizes`."""
        return {self.size: SizeOf(ref.cluster.id, ref.cluster.pool_key(ref.name))}

    def names(self) -> frozenset[str]:
        """The attributes whose change is a change to the pool."""
        return frozenset(
            {self.flavor, self.size, self.labels, "taints", "operating_system", "zones"}
        )

    def described(self) -> frozenset[str]:
        """The attributes that describe the pool, whether or not they can change."""
        return self.names() | {*_PLAIN, "security_groups"} - {"vpc_id"}

    def replacement(self, context: StepContext[Any], ref: PoolRef) -> Replacement | None:
        """For a new machine type, or for the pools that an unfinished replacement has left."""
        if not (
            context.action == "replace" or "replacement" in context.memo or spares_of(context, ref)
        ):
            return None
        wanted = self.wanted(context.spec, ref.name)
        new_system = context.action == "replace" and "operating_system" in context.changes
        return Replacement(
            ref.cloud,
            ref.cluster,
            ref.name,
            context.objects,
            wanted.flavor if self.flavor in context.changes else None,
            drain=Draining.of(context.spec),
            unreadable=wanted.model_dump(include={"entitlement", "security_groups"}),
            declared=context.place.key == ref.cluster.pool_key(ref.name),
            operating_system=wanted.operating_system if new_system else None,
        )

    def replace(self, context: StepContext[Any], ref: PoolRef) -> Iterator[Step]:
        if replacement := self.replacement(context, ref):
            memo: PoolMemo = context.memo
            yield from replacement.steps(memo.setdefault("replacement", {}))

    def undo(self, context: StepContext[Any], ref: PoolRef) -> Iterator[Step]:
        if replacement := self.replacement(context, ref):
            memo: PoolMemo = context.memo
            yield from replacement.undo(memo.get("replacement", {}))

    def check(self, context: StepContext[Any], ref: PoolRef, found: Found) -> None:
        if replacement := self.replacement(context, ref):
            replacement.route()
        if "zones" in context.changes:
            _refuse_new_subnets(context.spec, found.attributes)

    def losses(self, context: StepContext[Any], ref: PoolRef) -> list[Loss]:
        replaced, zones = self.replacement(context, ref) is not None, declared_zones(context)
        if not (replaced or (context.id and (zones or self.size in context.changes))):
            return []
        pool = found if (found := ref.find()) and not found.deleting else stand_in(context, ref)
        losses = [pool_replacement(ref.cluster, ref.name, pool)] if replaced else []
        if pool is None:
            return losses
        pool = pool.model_copy(update={"name": ref.name})  # as it is called once it is replaced
        if self.size in context.changes:
            losses += shrinkage(
                ref.cluster, pool, getattr(context.spec, self.size), self.size, zones
            )
        surplus = [zone.name for zone in pool.zones if zones and zone.name not in zones]
        return losses + [zone_removal(ref.cluster, pool, zone) for zone in surplus]

    def sizes(self, context: StepContext[Any], ref: PoolRef) -> dict[str, int]:
        if self.size not in context.changes:
            return {}
        return {ref.cluster.pool_key(ref.name): getattr(context.spec, self.size)}

    def changes(self, context: StepContext[Any], ref: PoolRef) -> Iterator[Step]:
        """Labels and taints come first, so that new nodes start with them."""
        wanted = self.wanted(context.spec, ref.name)
        if self.labels in context.changes:
            yield set_labels(ref, wanted.labels)
        if "taints" in context.changes:
            yield set_taints(ref, wanted.taints or {})
        if "operating_system" in context.changes and wanted.operating_system:
            yield set_operating_system(ref, wanted.operating_system)
        if "zones" in context.changes:
            yield from (attach_zone(ref, zone) for zone in wanted.zones)
        if self.size in context.changes:
            yield resize_pool(ref, wanted.size, self.size)

    def needs_wait(self, context: StepContext[Any]) -> bool:
        """A new label need not wait for a node that happens to be unhealthy."""
        return context.action != "update" or bool({self.size, "zones"} & context.changes)

    def settle(self, context: StepContext[Any], ref: PoolRef) -> Iterator[Step]:
        """Wait for the nodes, and only then give up the zones that are no longer wanted."""
        zones = declared_zones(context)
        size = getattr(context.spec, self.size) if self.size in context.changes else None
        yield wait_for_nodes(ref, context.memo, zones, size=size)
        if not zones:
            return
        memo: PoolMemo = context.memo

        def note_surplus() -> Readiness:
            if isinstance(pool := ref.live(), Broken):
                return pool
            memo["surplus zones"] = [zone.name for zone in pool.zones if zone.name not in zones]
            return Ready()

        yield Step(name=f"check the zones of pool {ref.name}", progress=note_surplus)
        yield from (detach_zone(ref, zone) for zone in memo.get("surplus zones", ()))


def changes_family(spec: Any, found: Found, changes: Collection[str]) -> bool:
    """Whether the declared operating system takes a new pool."""
    system = found.attributes.get("operating_system", "")
    return "operating_system" in changes and needs_new_pool(system, spec.operating_system)


def spares_of(context: StepContext[Any], ref: PoolRef) -> list[PoolRef]:
    return spare_pools(ref.cloud, ref.cluster, ref.name, context.objects)


def stand_in(context: StepContext[Any], ref: PoolRef) -> Pool | None:
    """The temporary pool, at the stage of a replacement when no pool has the declared name."""
    pools = (spare.find() for spare in spares_of(context, ref))
    return next((pool for pool in pools if pool and not pool.deleting), None)


def unfinished(context: StepContext[Any], ref: PoolRef) -> str:
    """For `Found.unfinished`."""
    names = ", ".join(spare.name for spare in spares_of(context, ref))
    return f"an earlier replacement left pool {names}" if names else ""


def declared_zones(context: StepContext[Any]) -> list[str]:
    """The VPC zones that this operation brings about, if it is about zones at all."""
    return [zone.name for zone in context.spec.zones] if "zones" in context.changes else []


def wait_for_vpc_albs(ref: PoolRef, zones: list[str]) -> Step:
    """A zone that is new to a cluster gets the types of ALB that its other zones have."""

    def progress() -> Readiness:
        albs = list_albs(ref.cloud, ref.cluster)
        return albs_exist(albs, zones, {alb["alb_type"] for alb in albs})

    return Step(name="wait for the zones' ALBs", progress=progress, typical_seconds=ALB_SECONDS)


def _refuse_new_subnets(spec: Any, live: Mapping[str, Any]) -> None:
    subnets = {zone["name"]: zone["subnet_id"] for zone in live.get("zones", ())}
    for zone in spec.zones:
        if subnets.get(zone.name) not in (None, "", zone.subnet_id):
            raise InvalidInput(
                f"zones: {zone.name} uses subnet {subnets[zone.name]}, and the cloud cannot move "
                "a zone to another subnet. Remove the zone in one apply and add it back in the "
                "next, or make a new pool."
            )

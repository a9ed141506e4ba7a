"""What the classic and the VPC pool kinds have in common."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from .....errors import InvalidInput
from .....sdk.attributes import Change, Spec, attribute
from .....sdk.checks import Check, Planned
from .....sdk.kind import Found, OneOf, Place, StepContext, key_parts
from .....sdk.losses import Loss, is_disruptive
from .....sdk.series import numbered, tidying
from .....sdk.steps import Step
from ..checks.declared import of_pool_resource
from ..reads.clusters import Cluster, require_cluster
from ..reads.pools import PoolRef, find_pool
from ..steps.pool_losses import pool_deletion
from ..steps.pool_steps import create_pool, delete_pool
from .base import NEW_MACHINE_TYPE, InIksCluster
from .managed_pool import PoolAttributes, changes_family, spares_of, stand_in, unfinished
from .values import Name

if TYPE_CHECKING:
    from .....transport.session import Cloud


class InClusterSpec(Spec):
    cluster: Name = attribute("The cluster's name or id.", Change.RECREATE)
    resource_group_id: str | None = attribute(
        "Has no effect: everything in a cluster is in the cluster's group.", Change.LOCAL, None
    )


class PoolSpec(InClusterSpec):
    worker_pool_name: Name = attribute("Unique in the cluster.", Change.RECREATE)


P = TypeVar("P", bound=PoolSpec)


def of_flavour(cluster: Cluster, vpc: bool) -> Cluster:
    if cluster.vpc and not vpc:
        raise InvalidInput(
            f"{cluster.name} is a VPC cluster. Use ibm_container_vpc_worker_pool and its `zones`."
        )
    if vpc and not cluster.vpc:
        raise InvalidInput(f"{cluster.name} is a classic cluster. Use ibm_container_worker_pool.")
    return cluster


def pool_locks(cloud: "Cloud", cluster: Cluster, name_or_id: object | None) -> dict[str, str]:
    return cluster.locks(_name(cloud, cluster, str(name_or_id)) if name_or_id else None)


def _name(cloud: "Cloud", cluster: Cluster, name_or_id: str) -> str:
    """A pool is keyed and locked by its own name, even if the stack gives its id for that."""
    pool = find_pool(cloud, cluster, name_or_id)
    return pool.name if pool else name_or_id


def _place(cluster: Cluster, name: str) -> Place:
    return Place(cluster.pool_key(name), cluster.facts(), cluster.within, cluster.locks(name))


class PoolKind(InIksCluster[P]):
    replacement_words = NEW_MACHINE_TYPE
    vpc: ClassVar[bool]
    pool: ClassVar[PoolAttributes]
    outputs: ClassVar[Mapping[str, str]] = {
        "id": "`<cluster id>/<pool id>`, as in Terraform.",
        "worker_pool_id": "The pool's own id.",
        "cluster_id": "The cluster's id.",
        "autoscale_enabled": "Whether the cluster autoscaler controls the size.",
        "state": "The pool's state, which says nothing about its workers.",
    }

    def locate(self, cloud: "Cloud", spec: P) -> Place:
        cluster = of_flavour(require_cluster(cloud, spec.cluster), self.vpc)
        return _place(cluster, _name(cloud, cluster, spec.worker_pool_name))

    def locks_in(
        self, cloud: "Cloud", cluster: Cluster, known: Mapping[str, Any]
    ) -> Mapping[str, str]:
        return pool_locks(cloud, of_flavour(cluster, self.vpc), known.get("worker_pool_name"))

    def true_place(self, context: StepContext[P]) -> Place:
        ref = self.ref(context)
        pool = ref.find() if ref.id and ref.name.endswith(ref.id) else None
        return _place(ref.cluster, pool.name) if pool else context.place

    def ref(self, context: StepContext[P]) -> PoolRef:
        cluster = Cluster.from_facts(context.place.facts)
        return PoolRef(context.cloud, cluster, key_parts(context.place.key)[-1], context.id)

    def read(self, context: StepContext[P]) -> Found | None:
        ref = self.ref(context)
        pool = ref.find_or_namesake()
        if pool is None or pool.deleting:
            pool = stand_in(context, ref) or pool
        if pool is None:
            return None
        spellings = dict.fromkeys([context.spec.worker_pool_name, ref.name, pool.name])
        attributes: dict[str, Any] = {
            "cluster": OneOf(ref.cluster.name, ref.cluster.id),
            "worker_pool_name": OneOf(*spellings) if len(spellings) > 1 else pool.name,
        }
        if not pool.deleting:
            attributes |= self.pool.live(context, ref, pool)
        outputs = {
            "id": f"{ref.cluster.id}/{pool.id}",
            "worker_pool_id": pool.id,
            "cluster_id": ref.cluster.id,
            "autoscale_enabled": pool.autoscaled,
            "state": pool.state,
        }
        unmanaged = self.pool.unmanaged(pool)
        return Found(
            pool.id,
            attributes,
            outputs,
            unmanaged,
            pool.deleting,
            unfinished(context, ref),
            sizes=self.pool.size_of(ref),
        )

    def check(self, context: StepContext[P], found: Found | None) -> None:
        if found and context.action != "delete":
            self.pool.check(context, self.ref(context), found)

    def checks(self, planned: Planned) -> Iterable[Check]:
        return of_pool_resource(planned, self.pool, self.vpc)

    def needs_roll(self, spec: P, found: Found, changes: Collection[str]) -> bool:
        return changes_family(spec, found, changes)

    def losses(self, context: StepContext[P]) -> Iterable[Loss]:
        ref = self.ref(context)
        if context.action != "delete":
            return self.pool.losses(context, ref)
        pools = (each.find() for each in (*spares_of(context, ref), *([ref] if context.id else ())))
        return [pool_deletion(ref.cluster, pool) for pool in pools if pool]

    def sizes(self, context: StepContext[P]) -> Mapping[str, int]:
        return self.pool.sizes(context, self.ref(context))

    def locks(self, context: StepContext[P]) -> Mapping[str, str]:
        ref = self.ref(context)
        return ref.cluster.locks(ref.name, exclusive=is_disruptive(self.losses(context)))

    def apply(self, context: StepContext[P]) -> Iterator[Step]:
        return numbered(self._steps(context))

    def undo(self, context: StepContext[P]) -> Iterator[Step]:
        return tidying(self.pool.undo(context, self.ref(context)))

    def _steps(self, context: StepContext[P]) -> Iterator[Step]:
        yield from self.pool.replace(context, self.ref(context))
        if context.action == "create":
            ref = self.ref(context)
            yield create_pool(ref, self.pool.wanted(context.spec, ref.name))
        yield from self.pool.changes(context, self.ref(context))
        if self.pool.needs_wait(context):
            yield from self.pool.settle(context, self.ref(context))

    def delete(self, context: StepContext[P]) -> Iterator[Step]:
        yield from map(delete_pool, spares_of(context, self.ref(context)))
        if context.id:
            yield delete_pool(self.ref(context))

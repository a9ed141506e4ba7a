"""What the classic and the VPC pool kinds have in common."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from .....errors import InvalidInput
from .....sdk.attributes import Change, Spec, attribute
from .....sdk.kind import Found, Job, Kind, OneOf, Place, key_parts
from .....sdk.losses import Loss, takes_workers_down
from .....sdk.series import numbered, tidying
from .....sdk.steps import Step
from ..reads.clusters import Cluster, require_cluster
from ..reads.pools import PoolRef, find_pool
from ..steps.pool_losses import pool_deletion
from ..steps.pool_steps import create_pool, delete_pool
from .managed_pool import PoolAttributes, spares_of, stand_in, unfinished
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
    return Place(
        key=cluster.pool_key(name),
        facts=cluster.facts(),
        within=cluster.within,
        run_locks=cluster.locks(name),
    )


class PoolKind(Kind[P]):
    vpc: ClassVar[bool]
    pool: ClassVar[PoolAttributes]
    outputs: ClassVar[Mapping[str, str]] = {
        "id": "`<cluster id>/<pool id>`, as in Terraform.",
        "worker_pool_id": "The pool's own id.",
        "cluster_id": "The cluster's id.",
        "autoscale_enabled": "Whether the cluster autoscaler controls the size.",
        "state": "The pool's state, which says nothing about its workers.",
    }

    def locate(self, cloud: "Cloud", spec: P, resource_group_id: str | None) -> Place:
        cluster = of_flavour(require_cluster(cloud, spec.cluster), self.vpc)
        return _place(cluster, _name(cloud, cluster, spec.worker_pool_name))

    def locks_in(
        self, cloud: "Cloud", cluster: Cluster, known: Mapping[str, Any]
    ) -> Mapping[str, str]:
        return pool_locks(cloud, of_flavour(cluster, self.vpc), known.get("worker_pool_name"))

    def true_place(self, job: Job[P]) -> Place:
        ref = self.ref(job)
        pool = ref.find() if ref.id and ref.name.endswith(ref.id) else None
        return _place(ref.cluster, pool.name) if pool else job.place

    def ref(self, job: Job[P]) -> PoolRef:
        cluster = Cluster.from_facts(job.place.facts)
        return PoolRef(job.cloud, cluster, key_parts(job.place.key)[-1], job.id)

    def read(self, job: Job[P]) -> Found | None:
        ref = self.ref(job)
        pool = ref.find_or_namesake()
        if pool is None or pool.going:
            pool = stand_in(job, ref) or pool
        if pool is None:
            return None
        spellings = dict.fromkeys([job.spec.worker_pool_name, ref.name, pool.name])
        attributes: dict[str, Any] = {
            "cluster": OneOf(ref.cluster.name, ref.cluster.id),
            "worker_pool_name": OneOf(*spellings) if len(spellings) > 1 else pool.name,
        }
        if not pool.going:
            attributes |= self.pool.live(job, ref, pool)
        outputs = {
            "id": f"{ref.cluster.id}/{pool.id}",
            "worker_pool_id": pool.id,
            "cluster_id": ref.cluster.id,
            "autoscale_enabled": pool.autoscaled,
            "state": pool.state,
        }
        unmanaged = self.pool.unmanaged(pool)
        return Found(pool.id, attributes, outputs, unmanaged, pool.going, unfinished(job, ref))

    def check(self, job: Job[P], found: Found | None) -> None:
        if found and job.action != "delete":
            self.pool.check(job, self.ref(job), found)

    def losses(self, job: Job[P]) -> Iterable[Loss]:
        ref = self.ref(job)
        if job.action != "delete":
            return self.pool.losses(job, ref)
        pools = (each.find() for each in (*spares_of(job, ref), *([ref] if job.id else ())))
        return [pool_deletion(ref.cluster, pool) for pool in pools if pool]

    def sizes(self, job: Job[P]) -> Mapping[str, int]:
        return self.pool.sizes(job, self.ref(job))

    def locks(self, job: Job[P]) -> Mapping[str, str]:
        ref = self.ref(job)
        return ref.cluster.locks(ref.name, exclusive=takes_workers_down(self.losses(job)))

    def apply(self, job: Job[P]) -> Iterator[Step]:
        return numbered(self._steps(job))

    def undo(self, job: Job[P]) -> Iterator[Step]:
        return tidying(self.pool.undo(job, self.ref(job)))

    def _steps(self, job: Job[P]) -> Iterator[Step]:
        yield from self.pool.replace(job, self.ref(job))
        if job.action == "create":
            ref = self.ref(job)
            yield create_pool(ref, self.pool.wanted(job.spec, ref.name))
        yield from self.pool.changes(job, self.ref(job))
        if self.pool.needs_wait(job):
            yield from self.pool.settle(job, self.ref(job))

    def delete(self, job: Job[P]) -> Iterator[Step]:
        yield from map(delete_pool, spares_of(job, self.ref(job)))
        if job.id:
            yield delete_pool(self.ref(job))

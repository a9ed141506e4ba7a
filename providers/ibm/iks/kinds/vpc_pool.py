"""`ibm_container_vpc_worker_pool`."""

from collections.abc import Iterator

from .....sdk.attributes import Change, attribute
from .....sdk.kind import StepContext
from .....sdk.steps import Step
from .base import InVpc
from .managed_pool import PoolAttributes, declared_zones, wait_for_vpc_albs
from .pool_kind import PoolKind, PoolSpec
from .values import Labels, VpcWorkerSpec


class VpcPoolSpec(VpcWorkerSpec, PoolSpec):
    worker_count: int = attribute(
        "Workers in each zone. Not compared while the pool is autoscaled.", Change.UPDATE, ge=0
    )
    labels: Labels = attribute("Kubernetes labels for the workers.", Change.UPDATE, {})
    wait_till_albs: bool = attribute(
        "Wait until a zone that is new to the cluster has its ALBs.", Change.LOCAL, True
    )


class VpcPool(InVpc, PoolKind[VpcPoolSpec]):
    """A worker pool of a VPC cluster. It is done when every zone has its healthy workers."""

    name = "ibm_container_vpc_worker_pool"
    spec = VpcPoolSpec
    vpc = True
    pool = PoolAttributes(flavor="flavor", size="worker_count")

    def apply(self, context: StepContext[VpcPoolSpec]) -> Iterator[Step]:
        yield from super().apply(context)
        if (
            context.spec.wait_till_albs
            and context.spec.worker_count
            and (zones := declared_zones(context))
        ):
            yield wait_for_vpc_albs(self.ref(context), zones)

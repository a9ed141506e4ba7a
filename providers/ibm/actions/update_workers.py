"""`update-workers`."""

from pydantic import Field

from ....sdk.action import ActionPart, PlanContext, Timeout
from ....stacks.conditions.parameters import TakesConditions
from ....transport.session import Cloud
from ...kubernetes.drain import Draining
from ..iks.reads.clusters import Cluster
from ..iks.steps.upgrade import Upgrade
from .base import Drain, IgnoreStorage, RefusePodLoss
from .pools import require_pool
from .versions import MaxUnavailable, VersionAction


class UpdateWorkers(TakesConditions, VersionAction):
    """Bring outdated workers to the master's version, a few at a time and spread over zones."""

    name = "update-workers"
    pool: str | None = Field(
        None,
        description="Only this pool, by name or id.",
        min_length=1,
        max_length=100,
        examples=["default"],
    )
    max_unavailable: MaxUnavailable = 1
    drain: Drain = True
    refuse_pod_loss: RefusePodLoss = False
    ignore_storage: IgnoreStorage = False
    timeout: Timeout = None

    def upgrade(self, cloud: Cloud, cluster: Cluster) -> Upgrade:
        roll = (self.pool, self.max_unavailable, Draining.of(self), self.ignore_storage)
        return Upgrade(cloud, cluster, None, True, *roll)

    def plan(self, context: PlanContext) -> list[ActionPart]:
        cluster = self.find_cluster(context)
        if self.pool:
            require_pool(context.cloud, cluster, self.pool)
        return self.parts(context, self.upgrade(context.cloud, cluster), self.timeout)

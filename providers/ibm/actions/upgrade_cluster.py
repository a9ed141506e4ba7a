"""`upgrade-cluster`."""

from ....sdk.action import ActionPart, PlanContext, Timeout
from ....stacks.conditions.parameters import TakesConditions
from ....transport.session import Cloud
from ...kubernetes.drain import Draining
from ..iks.reads.clusters import Cluster
from ..iks.steps.upgrade import Upgrade
from .base import Drain, IgnoreStorage, RefusePodLoss
from .versions import MaxUnavailable, Version, VersionAction


class UpgradeCluster(TakesConditions, VersionAction):
    """Update the master, then the workers, and also on the way if they would trail too far."""

    name = "upgrade-cluster"
    version: Version
    max_unavailable: MaxUnavailable = 1
    drain: Drain = True
    refuse_pod_loss: RefusePodLoss = False
    ignore_storage: IgnoreStorage = False
    timeout: Timeout = None

    def upgrade(self, cloud: Cloud, cluster: Cluster) -> Upgrade:
        roll = (self.max_unavailable, Draining.of(self), self.ignore_storage)
        return Upgrade(cloud, cluster, self.version, True, None, *roll)

    def plan(self, context: PlanContext) -> list[ActionPart]:
        upgrade = self.upgrade(context.cloud, self.find_cluster(context))
        return self.parts(context, upgrade, self.timeout)

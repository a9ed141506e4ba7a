"""`update-master`."""

from ....sdk.action import ActionPart, PlanContext, Timeout
from ....stacks.conditions.parameters import TakesConditions
from ....transport.session import Cloud
from ..iks.reads.clusters import Cluster
from ..iks.steps.upgrade import Upgrade
from .versions import Version, VersionAction


class UpdateMaster(TakesConditions, VersionAction):
    """Update the master, one minor version at a time. The workers stay as they are."""

    name = "update-master"
    version: Version
    timeout: Timeout = None

    def upgrade(self, cloud: Cloud, cluster: Cluster) -> Upgrade:
        return Upgrade(cloud, cluster, self.version, nodes=False)

    def plan(self, context: PlanContext) -> list[ActionPart]:
        upgrade = self.upgrade(context.cloud, self.find_cluster(context))
        remark = (
            "The workers are still on their old version; IBM supports them up to "
            f"{upgrade.master()[1].supported_skew} behind the master. Update them with "
            f"`moorage run update-workers --cluster {upgrade.cluster.name}`."
        )
        return self.parts(context, upgrade, self.timeout, remark)

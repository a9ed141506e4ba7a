"""What every action on an IKS cluster has in common."""

import operator
from typing import Annotated, cast

from pydantic import Field

from ....sdk.action import Action, PlanContext
from ....sdk.clusters import ClusterRef
from ....sdk.kind import key_parts
from ....transport.session import Cloud
from ...kubernetes.drain import NeedsDrain
from ..iks.reads.clusters import IKS_CLUSTERS, Cluster
from ..iks.reads.pools import find_pool

Drain = Annotated[
    bool,
    Field(
        description="Drain workers first. Without it, Kubernetes is never called.", examples=[False]
    ),
]
RefusePodLoss = Annotated[
    NeedsDrain,
    Field(
        description="Refuse to drain a pod that has no controller, or has emptyDir data.",
        examples=[False],
        exclude_if=operator.not_,  # a request without it keeps the fingerprint that it has had
    ),
]
IgnoreStorage = Annotated[
    bool,
    Field(
        description="Go on although the workers hold the data of ODF or Portworx.",
        examples=[True],
        exclude_if=operator.not_,  # so that a request keeps the fingerprint that it had without it
    ),
]


class ClusterAction(Action):
    scope = IKS_CLUSTERS
    cluster: str = Field(
        description="The cluster's name or id.", min_length=1, max_length=100, examples=["shop"]
    )

    def subject(self) -> str:
        return self.cluster

    def find_cluster(self, context: PlanContext) -> Cluster:
        return cast(Cluster, context.cluster(self.cluster))

    def object_id(self, cloud: Cloud, cluster: ClusterRef, object_key: str) -> str:
        assert isinstance(cluster, Cluster)
        if not object_key.startswith(cluster.pool_key("")):
            return ""
        pool = find_pool(cloud, cluster, key_parts(object_key)[-1])
        return pool.id if pool else ""

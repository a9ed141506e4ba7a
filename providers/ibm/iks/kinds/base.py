"""The base of every kind whose objects are in an IKS cluster."""

from typing import ClassVar

from .....sdk.clusters import InCluster
from .....sdk.declaring import TakesInstances
from .....sdk.kind import S
from .....sdk.losses import ReplacementWords
from ...resource_groups import InResourceGroup
from ..reads.clusters import IKS_CLUSTERS

NEW_MACHINE_TYPE = ReplacementWords(
    deletes="A new machine type deletes its present workers and pool",
    takes_down="Replacing the pool would replace the workers of",
    not_while_adopting="It cannot be adopted and have its workers replaced in one go. Adopt it "
    "with the machine type that it has, then change that.",
)


class InIksCluster(InResourceGroup[S], InCluster[S]):
    scope = IKS_CLUSTERS


class InVpc(TakesInstances):
    """What the kinds whose workers are in a VPC share."""

    blocks_delete_of: ClassVar[frozenset[str]] = frozenset({"vpc_id", "zones", "security_groups"})
    blocks_from_instances: ClassVar = {"zones": {"name": "zone", "subnet_id": "id"}}

"""The base of every kind whose objects are in an IKS cluster."""

from .....sdk.clusters import InCluster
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

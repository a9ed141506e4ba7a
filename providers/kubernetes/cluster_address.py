"""Which cluster a set of objects is in, and how its API server is reached."""

from typing import TYPE_CHECKING, Any, TypeVar

from ...sdk.attributes import Change, Spec, attribute
from ...sdk.kind import OneOf, Place, StepContext, key
from ..ibm.iks.kinds.base import InIksCluster
from ..ibm.iks.reads.clusters import Cluster, cluster_body, require_cluster
from .api.server import ApiServer

if TYPE_CHECKING:
    from ...transport.session import Cloud


class ClusterAddress(Spec):
    cluster: str = attribute("The cluster's name or id.", Change.RECREATE, min_length=1)


A = TypeVar("A", bound=ClusterAddress)


class OnCluster(InIksCluster[A]):
    """A kind whose objects are Kubernetes objects."""

    def locate(self, cloud: "Cloud", spec: A) -> Place:
        return require_cluster(cloud, spec.cluster).place("manifests")


def api_of(context: StepContext[Any]) -> ApiServer:
    return ApiServer(context.cloud, context.place.facts["cluster_id"])


def cluster_is_gone(context: StepContext[Any]) -> bool:
    cluster = Cluster.from_facts(context.place.facts)
    return cluster_body(context.cloud, cluster.id, cluster.vpc) is None


def key_in_cluster(
    context: StepContext[Any], group: str, kind: str, namespace: str, name: str
) -> str:
    facts = context.place.facts
    cluster = (facts["cluster_region"], "kubernetes", facts["cluster_id"])
    return key(*cluster, group, kind, namespace, name)


def address_attributes(context: StepContext[Any]) -> dict[str, Any]:
    """For `Found.attributes`: each way in which a stack may name the cluster."""
    facts = context.place.facts
    return {"cluster": OneOf(facts["cluster_id"], facts["cluster_name"])}

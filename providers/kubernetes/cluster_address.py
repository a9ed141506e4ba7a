"""Which cluster a set of objects is in, and how its API server is reached.

A place's facts say both. `cluster_id` and its fellows name an IBM cluster; `connection` and
`cluster_uid` one that a kubeconfig leads to. A resource that changes from one way to the other
keeps the keys of its objects, and `key_prefix` then says how those begin.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

from pydantic import model_validator

from ...errors import InvalidInput
from ...sdk.attributes import Change, Spec, attribute
from ...sdk.checks import Check, Planned
from ...sdk.connections import ANYWHERE
from ...sdk.kind import OneOf, Place, StepContext, key
from ...transport.calls import CallFailed
from ..ibm.iks.checks.kubernetes_access import KubernetesAccess
from ..ibm.iks.kinds.base import InIksCluster
from ..ibm.iks.reads.clusters import Cluster, cluster_body, require_cluster
from .api.connection import KubeconfigConnection
from .api.identity import KUBE_SYSTEM, by_address, identity_in, is_by_address
from .api.server import ApiServer

if TYPE_CHECKING:
    from ...transport.session import Cloud


class ClusterAddress(Spec):
    cluster: str | None = attribute(
        "An IBM cluster's name or id.", Change.RECREATE, None, min_length=1
    )
    connection: str | None = attribute(
        "In place of `cluster`: a connection with a kubeconfig, to any cluster.",
        Change.RECREATE,
        None,
        min_length=1,
    )

    @model_validator(mode="after")
    def _names_one_cluster(self) -> Self:
        if bool(self.cluster) == bool(self.connection):
            raise ValueError("give either cluster or connection")
        return self


A = TypeVar("A", bound=ClusterAddress)


class OnCluster(InIksCluster[A]):
    """A kind whose objects are Kubernetes objects."""

    connection_type = "kubeconfig"
    route_attributes = frozenset({"cluster", "connection"})

    def locate(self, cloud: "Cloud", spec: A) -> Place:
        if not spec.connection:
            return require_cluster(cloud, spec.cluster or "").place("manifests")
        uid = _identity(_through(cloud, spec.connection))
        return Place(
            key(ANYWHERE, "manifests", uid), {"connection": spec.connection, "cluster_uid": uid}
        )

    def checks(self, planned: Planned) -> Iterable[Check]:
        facts = planned.context.place.facts if planned.context else {}
        if "cluster_id" in facts and planned.action == "create":  # otherwise the plan has read it
            yield KubernetesAccess(Cluster.from_facts(facts), "A manifest", certain=False)

    def rerouted(self, context: StepContext[A], place: Place) -> Place | None:
        before, facts = context.place, dict(place.facts)
        if "connection" in before.facts:
            known = before.facts["cluster_uid"]
        elif cluster_is_gone(context):
            return None
        else:
            known = _identity(api_of(context))
        api = api_of(replace(context, place=place))
        if is_by_address(known):
            same = known == by_address(api.cloud.address_of(api.call("GET", "")))
        else:
            same = known == (facts.get("cluster_uid") or _identity(api))
        if not same:
            return None
        if "connection" in facts:
            facts["cluster_uid"] = known
        if _key_prefix(replace(place, facts=facts)) != _key_prefix(before):
            facts["key_prefix"] = _key_prefix(before)
        # What has been in an IBM cluster still goes with it, and waits for its upgrades.
        return replace(before if "connection" in facts else place, facts=facts)


def api_of(context: StepContext[Any]) -> ApiServer:
    facts = context.place.facts
    if "connection" in facts:
        return _through(context.cloud, facts["connection"], facts["cluster_uid"])
    return ApiServer(context.cloud, facts["cluster_id"])


def cluster_is_gone(context: StepContext[Any]) -> bool:
    if "connection" in context.place.facts:
        return False  # nothing tells that from a cluster that does not answer
    cluster = Cluster.from_facts(context.place.facts)
    return cluster_body(context.cloud, cluster.id, cluster.vpc) is None


def key_in_cluster(
    context: StepContext[Any], group: str, kind: str, namespace: str, name: str
) -> str:
    return key_at(context.place, group, kind, namespace, name)


def key_at(place: Place, group: str, kind: str, namespace: str, name: str) -> str:
    return f"{_key_prefix(place)}/{key(group, kind, namespace, name)}"


def address_attributes(context: StepContext[Any]) -> dict[str, Any]:
    """For `Found.attributes`: each way in which a stack may name the cluster."""
    facts = context.place.facts
    if "connection" in facts:
        return {"connection": facts["connection"]}
    return {"cluster": OneOf(facts["cluster_id"], facts["cluster_name"])}


def _key_prefix(place: Place) -> str:
    facts = place.facts
    if "connection" in facts:
        return facts.get("key_prefix") or key(ANYWHERE, "kubernetes", facts["cluster_uid"])
    return facts.get("key_prefix") or key(
        facts["cluster_region"], "kubernetes", facts["cluster_id"]
    )


def _through(cloud: "Cloud", name: str, cluster_uid: str | None = None) -> ApiServer:
    return ApiServer(cloud, cluster_uid, cloud.connection(name, KubeconfigConnection))


def _identity(api: ApiServer) -> str:
    call = api.call("GET", KUBE_SYSTEM)
    try:
        answer = api.cloud.read(call)
    except CallFailed as failure:
        if failure.answer.status != 403:
            raise
        return by_address(api.cloud.address_of(call))
    if answer.status == 404 and api.connection:
        raise InvalidInput(
            f"Connection {api.connection.name} does not lead to a Kubernetes API server: {answer}. "
            "Check the `server` in its kubeconfig."
        )
    return identity_in(answer)

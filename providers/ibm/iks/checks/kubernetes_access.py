"""Whether the key is an Administrator's, and whether a cluster's Kubernetes API can be called."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from .....sdk.checks import CannotTell, Check, Concern, refuse, warn
from .....transport.calls import CallFailed
from ....kubernetes.api.server import ApiServer
from ...api.roles import GIVE_ADMINISTRATOR
from ...api.services import IKS
from ..reads.calls import get
from ..reads.clusters import Cluster

if TYPE_CHECKING:
    from .....transport.session import Cloud

_DRAIN = "A drain"
_WITHOUT_DRAINING = "`--no-drain`, or `drain: false` in a stack, moves workers without it."


def failure_to_call(cloud: "Cloud", cluster: Cluster) -> CallFailed | None:
    """A read of `/version` fetches the kubeconfig anew, so it meets the key's present role."""
    try:
        api = ApiServer(cloud, cluster.id)
        api.cloud.read(api.call("GET", "/version"))
    except CallFailed as failure:
        return failure
    return None


def is_forbidden_kubeconfig(failure: CallFailed | None) -> bool:
    """A 401 counts too: the same token has just read the cluster."""
    return bool(failure and failure.answer.call.api is IKS and failure.answer.status in (401, 403))


def cure_for(failure: CallFailed) -> str:
    if failure.answer.call.api is IKS or failure.answer.status:
        return failure.advice
    return (
        "Give the worker a route to it, or choose another of its endpoints with "
        "MOORAGE_KUBERNETES_ENDPOINT."
    )


def api_server(cloud: "Cloud", cluster: Cluster) -> ApiServer:
    """For a check that needs the Kubernetes API. One failure then serves for all of them."""
    if failure := failure_to_call(cloud, cluster):
        if is_forbidden_kubeconfig(failure):
            raise CannotTell("the admin kubeconfig needs the Administrator role")
        raise CannotTell(f"the Kubernetes API could not be called ({failure.answer.brief})")
    return ApiServer(cloud, cluster.id)


@dataclass(frozen=True)
class KubernetesAccess(Check):
    name = "kubernetes-access"
    cluster: Cluster
    work: str = _DRAIN  # that needs it, as the start of a sentence
    certain: bool = True  # that the plan must fail without the kubeconfig

    def question(self) -> str:
        return f"whether the Kubernetes API of {self.cluster.name} can be called"

    def concerns(self, cloud: "Cloud", together: Sequence[Self]) -> Iterator[Concern]:
        if (failure := failure_to_call(cloud, self.cluster)) is None:
            return
        name, instead = self.cluster.name, f" {_WITHOUT_DRAINING}" if self.work == _DRAIN else ""
        if is_forbidden_kubeconfig(failure):
            yield (refuse if self.certain else warn)(
                f"{self.work} needs the admin kubeconfig of cluster {name}, which only an "
                f"Administrator may fetch: {failure.answer}.",
                GIVE_ADMINISTRATOR + instead,
            )
            return
        if failure.answer.call.api is IKS and not failure.permanent:
            raise failure
        yield warn(
            f"The Kubernetes API of cluster {name} could not be called, and the run will stop "
            f"where it needs that: {failure.answer}.",
            cure_for(failure) + instead,
        )


@dataclass(frozen=True)
class Administrator(Check):
    """Only a warning: IBM documents that the read which is tried needs the same permission."""

    name = "role"
    cluster: Cluster
    work: str = field(compare=False)  # such as "changing add-ons"

    def question(self) -> str:
        return f"whether the key is an Administrator's in cluster {self.cluster.name}"

    def concerns(self, cloud: "Cloud", together: Sequence[Self]) -> Iterator[Concern]:
        try:
            call = get("/ingress/v2/secret/getSecrets", cluster=self.cluster.id)
            answer = cloud.read(call)
        except CallFailed as failure:
            if failure.answer.status != 403:
                raise
            works = " and ".join(sorted({each.work for each in together}))
            yield warn(
                f"The key lacks the Administrator role in cluster {self.cluster.name}, which "
                f"IBM asks for {works}.",
                GIVE_ADMINISTRATOR,
            )
        else:
            if answer.status == 404:
                raise CannotTell(str(answer))

"""The ALBs that the service makes for a cluster, and waiting until they exist."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from .....sdk.bodies import dig
from .....sdk.steps import Ready, Waiting
from .....transport.calls import CallFailed, path
from .calls import doubt, get, text
from .clusters import Cluster

if TYPE_CHECKING:
    from .....transport.session import Cloud

ALB_SECONDS = 600
_CLUSTER_NOT_FOUND = ("G0004", "A0006")


def list_albs(cloud: "Cloud", cluster: Cluster) -> list[dict[str, Any]]:
    """In Terraform's shape: private ones first, each type in the order of its making."""
    if cluster.openshift:
        return []
    if cluster.vpc:
        call = get("/v2/alb/getClusterAlbs", cluster=cluster.id)
    else:
        call = get(path("/v1/alb/clusters/{}", cluster.id))
    try:
        body = cloud.get(call)
    except CallFailed as failure:
        if failure.answer.status == 400:  # a cluster that has none may refuse to list them
            return []
        raise
    if body is None and cloud.read(call).code in _CLUSTER_NOT_FOUND:
        raise doubt(cloud, call, f"the ALBs of cluster {cluster.name} could not be read")
    entries = body if isinstance(body, list) else dig(body, "alb") or ()
    albs = [_alb(entry, cluster.vpc) for entry in entries]
    return sorted(albs, key=lambda alb: (alb["alb_type"], len(alb["id"]), alb["id"]))


def albs_exist(
    albs: list[dict[str, Any]], zones: Collection[str], types: Collection[str]
) -> Ready | Waiting:
    for zone in sorted(zones):
        present = {alb["alb_type"] for alb in albs if alb["zone"] in (zone, "")}
        if missing := sorted(set(types) - present):
            return Waiting(f"no {' or '.join(missing)} ALB in {zone} yet")
    return Ready()


def _alb(body: Any, vpc: bool) -> dict[str, Any]:
    alb = {
        "id": text(body, "albID"),
        "name": text(body, "name"),
        "alb_type": text(body, "albType").lower(),
        "zone": text(body, "zone"),
        "enable": bool(dig(body, "enable")),
        "state": text(body, "state"),
        "resize": bool(dig(body, "resize")),
        "disable_deployment": bool(dig(body, "disableDeployment")),
    }
    if vpc:
        return alb | {"load_balancer_hostname": text(body, "loadBalancerHostname")}
    return alb | {"alb_ip": text(body, "albip"), "num_of_instances": text(body, "numOfInstances")}

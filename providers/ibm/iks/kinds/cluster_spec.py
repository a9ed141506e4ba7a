"""The attributes and outputs that classic and VPC clusters share."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator

from .....sdk.attributes import Change, Spec, attribute
from .....sdk.bodies import dig
from ...tags import Tags, tags_attribute
from ..reads.calls import text
from ..reads.master import LiveCluster
from .values import ClusterName, Kms, Name, Version

Stage = Literal["MasterNodeReady", "OneWorkerNodeReady", "IngressReady", "Normal"]


def _stage(value: Any) -> Any:
    """Terraform takes these in any letter case."""
    return {stage.lower(): stage for stage in get_args(Stage)}.get(str(value).lower(), value)


class ClusterSpec(Spec):
    name: ClusterName = attribute("Unique in the account and region.", Change.RECREATE)
    kube_version: Version | None = attribute(
        "Such as `1.36` or `4.21_openshift`. Only the minor version counts. A later one upgrades.",
        Change.UPDATE,
        None,
    )
    update_all_workers: bool = attribute(
        "Update the workers too when `kube_version` changes.", Change.LOCAL, False
    )
    patch_version: str = attribute(
        "Such as `5_1540`. Any new value rolls the outdated workers to the newest patch.",
        Change.UPDATE,
        "",
    )
    wait_for_worker_update: bool = attribute(
        "Has no effect: Moorage always waits for the workers that it updates.", Change.LOCAL, True
    )
    pod_subnet: Name | None = attribute("The CIDR for pods.", Change.RECREATE, None)
    service_subnet: Name | None = attribute("The CIDR for services.", Change.RECREATE, None)
    resource_group_id: Name | None = attribute(
        "Default: the stack's, or else the account's default group.", Change.RECREATE, None
    )
    kms_config: Kms = attribute(
        "The key that encrypts Kubernetes secrets. It cannot be turned off.", Change.UPDATE, None
    )
    image_security_enforcement: bool = attribute("Admit only signed images.", Change.UPDATE, False)
    tags: Tags = tags_attribute()
    force_delete_storage: bool = attribute(
        "Delete the cluster's persistent storage with it.", Change.LOCAL, False
    )
    wait_till: Annotated[Stage, BeforeValidator(_stage)] = attribute(
        "When a new cluster is done. `IngressReady`: every worker of the default pool is healthy, "
        "and the ALBs and hostname that it can have exist. `Normal`: those workers are healthy "
        "and the state is `normal`. The other two end sooner, as their names say.",
        Change.LOCAL,
        "IngressReady",
    )


OUTPUTS = {
    "id": "The cluster's id.",
    "crn": "The cluster's CRN.",
    "state": "The cluster's state when it was last read.",
    "master_status": "The master's status when it was last read.",
    "master_version": "The master's full version.",
    "master_url": "The address of the Kubernetes API.",
    "server_url": "The same as `master_url`.",
    "public_service_endpoint_url": "The public address of the Kubernetes API, if any.",
    "private_service_endpoint_url": "The private address of the Kubernetes API, if any.",
    "ingress_hostname": "The Ingress subdomain. Empty on a private-only cluster.",
    "ingress_secret": "The name of the Secret that holds the subdomain's certificate.",
    "resource_group_name": "The name of the cluster's resource group.",
    "albs": "The ALBs, private ones first, each with `id`, `alb_type`, `zone` and `enable`.",
}


def cluster_outputs(live: LiveCluster, albs: list[dict[str, Any]]) -> dict[str, Any]:
    url = text(live.body, "masterURL", "serverURL")
    return {
        "id": live.cluster.id,
        "crn": live.crn,
        "state": live.state,
        "master_status": live.master_status,
        "master_version": live.master_version,
        "master_url": url,
        "server_url": url,
        "public_service_endpoint_url": live.endpoint("publicServiceEndpointURL") or "",
        "private_service_endpoint_url": live.endpoint("privateServiceEndpointURL") or "",
        "ingress_hostname": live.ingress_hostname,
        "ingress_secret": text(live.body, "ingress.secretName", "ingressSecretName"),
        "resource_group_name": text(live.body, "resourceGroupName"),
        "albs": albs,
    }


def cluster_attributes(live: LiveCluster) -> dict[str, Any]:
    """With None for what the cloud did not say."""
    return {
        "name": live.cluster.name,
        "kube_version": live.minor or None,
        "pod_subnet": dig(live.body, "podSubnet"),
        "service_subnet": dig(live.body, "serviceSubnet"),
        "resource_group_id": dig(live.body, "resourceGroup"),
        "image_security_enforcement": bool(dig(live.body, "imageSecurityEnabled")),
    }

"""`ibm_container_vpc_cluster`."""

from collections.abc import Iterator, Mapping
from typing import Any

from .....sdk.attributes import Change, attribute
from .....sdk.bodies import dig
from .....sdk.kind import StepContext
from .....sdk.steps import Step
from .....transport.calls import Call
from ..reads.calls import given, text, write
from ..reads.master import LiveCluster
from ..reads.pools import DEFAULT_POOL, Pool
from ..steps.cluster_steps import set_outbound_protection
from ..steps.pool_steps import vpc_pool_body
from .base import InVpc
from .cluster_kind import ClusterKind, ExpectedIngress
from .cluster_spec import ClusterSpec
from .managed_pool import PoolAttributes
from .values import Labels, Name, VpcWorkerSpec


class VpcClusterSpec(VpcWorkerSpec, ClusterSpec):
    worker_count: int = attribute(
        "Workers in each zone of the default pool. Not compared while it is autoscaled.",
        Change.UPDATE,
        1,
        ge=0,
    )
    worker_labels: Labels = attribute("Kubernetes labels for the workers.", Change.UPDATE, {})
    cos_instance_crn: Name | None = attribute(
        "The Object Storage instance for the registry. OpenShift needs it.", Change.RECREATE, None
    )
    network_plugin: Name | None = attribute(
        "`Calico` or `OVNKubernetes`, for OpenShift.", Change.RECREATE, None
    )
    disable_public_service_endpoint: bool = attribute(
        "Serve the Kubernetes API on the private network only.", Change.RECREATE, False
    )
    disable_outbound_traffic_protection: bool = attribute(
        "Let workers reach the internet.",
        Change.UPDATE,
        False,
    )


class VpcCluster(InVpc, ClusterKind[VpcClusterSpec]):
    """A Kubernetes or OpenShift cluster in a VPC.

    The attributes that describe workers act on the pool named `default`. Once a pool resource
    adopts that pool, they only describe how the cluster began. Deleting the cluster deletes all
    its pools.
    """

    name = "ibm_container_vpc_cluster"
    spec = VpcClusterSpec
    vpc = True
    pool = PoolAttributes(flavor="flavor", size="worker_count", labels="worker_labels")

    def first_zone(self, known: Mapping[str, Any]) -> str:
        zones = known.get("zones")
        return text(zones[0] if zones and isinstance(zones, list) else zones, "name")

    def create_call(self, spec: VpcClusterSpec) -> Call:
        pool = vpc_pool_body(DEFAULT_POOL, self.pool.wanted(spec, DEFAULT_POOL))
        body = given(
            name=spec.name,
            provider="vpc-gen2",
            kubeVersion=spec.kube_version,
            disablePublicServiceEndpoint=spec.disable_public_service_endpoint,
            workerPool=pool | given(hostPoolID=spec.host_pool_id),
            podSubnet=spec.pod_subnet,
            serviceSubnet=spec.service_subnet,
            cosInstanceCRN=spec.cos_instance_crn,
            defaultWorkerPoolEntitlement=spec.entitlement,
            securityGroupIDs=spec.security_groups,
            disableOutboundTrafficProtection=spec.disable_outbound_traffic_protection or None,
            networkPlugin=spec.network_plugin,
        )
        return write("POST", "/v2/vpc/createCluster", body)

    def own_attributes(self, live: LiveCluster, pool: Pool | None) -> dict[str, Any]:
        public = live.endpoint("publicServiceEndpointEnabled")
        protected = live.outbound_protection
        return {
            "disable_outbound_traffic_protection": None if protected is None else not protected,
            "vpc_id": next(iter(dig(live.body, "vpcs") or ()), None),
            "network_plugin": dig(live.body, "networkPlugin"),
            "disable_public_service_endpoint": None if public is None else not public,
        }

    def ingress(self, context: StepContext[VpcClusterSpec], live: LiveCluster) -> ExpectedIngress:
        private_only = live.endpoint("publicServiceEndpointEnabled") is False
        zones = [zone.name for zone in context.spec.zones]
        return ExpectedIngress(zones, ("private",) if private_only else ("private", "public"))

    def apply(self, context: StepContext[VpcClusterSpec]) -> Iterator[Step]:
        yield from super().apply(context)
        disable = context.spec.disable_outbound_traffic_protection
        changed = (
            context.previous and context.previous.disable_outbound_traffic_protection != disable
        )
        inline = context.action == "create" and not changed  # the create call has set it
        if "disable_outbound_traffic_protection" in context.changes and not inline:
            yield set_outbound_protection(context.cloud, self.cluster(context), not disable)

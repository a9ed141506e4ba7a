"""`ibm_container_cluster`."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, Self

from pydantic import model_validator

from .....sdk.attributes import Change, attribute
from .....sdk.bodies import dig
from .....sdk.kind import Found, StepContext
from .....transport.calls import Call
from ..reads.calls import given, text, write
from ..reads.master import LiveCluster
from ..reads.pools import DEFAULT_POOL, ISOLATION, Pool
from .cluster_kind import ClusterKind, ExpectedIngress
from .cluster_spec import ClusterSpec
from .managed_pool import PoolAttributes
from .values import ClassicWorkerSpec, Name, check_vlans


class ClassicClusterSpec(ClassicWorkerSpec, ClusterSpec):
    datacenter: Name = attribute(
        "The first zone, such as `dal10`. It decides the region.", Change.RECREATE
    )
    default_pool_size: int = attribute(
        "Workers in each zone of the default pool. Not compared while it is autoscaled.",
        Change.UPDATE,
        1,
        ge=0,
    )
    private_vlan_id: Name | None = attribute("The private VLAN.", Change.RECREATE, None)
    public_vlan_id: str | None = attribute(
        "The public VLAN. With only a private one, the cluster is private only.",
        Change.RECREATE,
        None,
    )
    no_subnet: bool = attribute(
        "Order no portable subnet. The cluster then gets no ALBs.", Change.RECREATE, False
    )
    public_service_endpoint: bool | None = attribute(
        "Serve the Kubernetes API publicly. Without that, it is served privately.",
        Change.RECREATE,
        None,
    )
    private_service_endpoint: bool | None = attribute(
        "Serve the Kubernetes API on the private network.", Change.RECREATE, None
    )

    @model_validator(mode="after")
    def _public_needs_private(self) -> Self:
        check_vlans(self.private_vlan_id, self.public_vlan_id)
        return self


class ClassicCluster(ClusterKind[ClassicClusterSpec]):
    """A Kubernetes or OpenShift cluster on classic infrastructure.

    The attributes that describe workers act on the pool named `default`. Once a pool resource
    adopts that pool, they only describe how the cluster began. So do the VLANs, once a zone
    attachment adopts the first zone. Deleting the cluster deletes all its pools.
    """

    name = "ibm_container_cluster"
    spec = ClassicClusterSpec
    vpc = False
    pool = PoolAttributes(flavor="machine_type", size="default_pool_size")

    def first_zone(self, known: Mapping[str, Any]) -> str:
        return str(known.get("datacenter", ""))

    def overlaps(
        self, context: StepContext[ClassicClusterSpec], found: Found
    ) -> Mapping[str, Collection[str]]:
        zone = replace(self.cluster(context), id=found.id).zone_key(
            DEFAULT_POOL, context.spec.datacenter
        )
        return {
            **super().overlaps(context, found),
            "private_vlan_id": [zone],
            "public_vlan_id": [zone],
        }

    def create_call(self, spec: ClassicClusterSpec) -> Call:
        private = spec.private_service_endpoint
        if private is None and spec.public_service_endpoint is False:
            private = True  # asked for neither endpoint, the service gives the public one
        body = given(
            name=spec.name,
            dataCenter=spec.datacenter,
            machineType=spec.machine_type,
            workerNum=spec.default_pool_size,
            isolation=ISOLATION[spec.hardware],
            noSubnet=spec.no_subnet,
            diskEncryption=spec.disk_encryption,
            masterVersion=spec.kube_version,
            publicServiceEndpoint=spec.public_service_endpoint,
            privateSeviceEndpoint=private,  # the API's own spelling
            podSubnet=spec.pod_subnet,
            serviceSubnet=spec.service_subnet,
            operatingSystem=spec.operating_system,
            defaultWorkerPoolEntitlement=spec.entitlement,
        )
        vlans = {"privateVlan": spec.private_vlan_id or "", "publicVlan": spec.public_vlan_id or ""}
        return write("POST", "/v1/clusters", body | vlans)

    def own_attributes(self, live: LiveCluster, pool: Pool | None) -> dict[str, Any]:
        values = {
            "datacenter": dig(live.body, "dataCenter"),
            "public_service_endpoint": live.endpoint("publicServiceEndpointEnabled"),
            "private_service_endpoint": live.endpoint("privateServiceEndpointEnabled"),
        }
        zone = pool.zone(text(live.body, "dataCenter")) if pool else None
        if zone and zone.private_vlan_id:
            values |= zone.model_dump(include={"private_vlan_id", "public_vlan_id"})
        return values

    def ingress(
        self, context: StepContext[ClassicClusterSpec], live: LiveCluster
    ) -> ExpectedIngress:
        spec = context.spec
        if spec.no_subnet:
            return ExpectedIngress([], ())
        private, public = spec.private_vlan_id, spec.public_vlan_id
        if not private:  # the cloud chose the VLANs, or an adopted cluster has them already
            pool = self.default_pool(context).find()
            if zone := pool.zone(spec.datacenter) if pool else None:
                private, public = zone.private_vlan_id, zone.public_vlan_id
        types = ("private",) if private and not public else ("private", "public")
        return ExpectedIngress([spec.datacenter], types)

"""What Moorage relies on in the Kubernetes Service's answers.

The service is written in Go, which encodes an empty list or map as `null`. So a list that can be
empty may be null here, and `providers/ibm/iks/reads/listings.py` looks for a second witness.
"""

import re
from typing import Any, Self

from pydantic import AliasChoices, ConfigDict, Field, model_validator

from ....transport.calls import Call
from ....transport.shapes import USUAL, Shape, Word


class Iks(Shape):
    """The case of keys on the wire is not known, so they are compared in lower case."""

    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", ""))

    @model_validator(mode="before")
    @classmethod
    def _in_lower_case(cls, body: Any) -> Any:
        return {key.lower(): v for key, v in body.items()} if isinstance(body, dict) else body


def _either(*keys: str, **options: Any) -> Any:
    return Field(validation_alias=AliasChoices(*keys), **options)


class Identified(Iks):
    id: Word


class ListedCluster(Identified):
    name: Word
    state: Word
    region: Word


class Rotation(Iks):
    status: str | None = None


class Cluster(ListedCluster):
    ca_cert_rotation_status: Rotation | None = None
    type: str = USUAL
    master_kube_version: str = USUAL
    worker_count: int = USUAL
    resource_group: str = USUAL
    crn: str = USUAL
    pod_subnet: str | None = None
    service_subnet: str | None = None
    image_security_enabled: bool = USUAL


class Master(Iks):
    master_state: str = USUAL
    master_status: str | None = None


class Endpoints(Iks):
    public_service_endpoint_enabled: bool = USUAL
    private_service_endpoint_enabled: bool = USUAL
    public_service_endpoint_url: str | None = None
    private_service_endpoint_url: str | None = None


class Features(Iks):
    key_protect_enabled: bool = USUAL


class ClusterV1(Cluster, Master, Endpoints, Features):
    data_center: str = USUAL
    ingress_hostname: str | None = None


class Ingress(Iks):
    hostname: str | None = None


class ClusterV2(Cluster):
    provider: str = USUAL
    lifecycle: Master = USUAL
    service_endpoints: Endpoints = USUAL
    features: Features = USUAL
    ingress: Ingress | None = None
    vpcs: list[Word] | None = None
    network_plugin: str | None = None
    outbound_traffic_protection: str | None = None
    secure_by_default: str | None = None

    @model_validator(mode="after")
    def _says_its_flavour(self) -> Self:
        if self.vpcs and not self.provider:  # it would be remembered as classic
            raise ValueError("has a VPC but no provider")
        return self


class Lifecycle(Iks):
    desired_state: str = USUAL
    actual_state: str = USUAL


class Subnet(Identified):
    primary: bool = False


class ClassicZone(Identified):
    private_vlan: str = USUAL
    public_vlan: str = USUAL


class VpcZone(Identified):
    subnets: list[Subnet] | None = USUAL
    autobalance_enabled: bool = True


class PoolTaints(Identified):
    taints: dict[str, str | None] | None = None
    openshift_license: str | None = None


class Pool(PoolTaints):
    name: Word = _either("poolname", "name")
    flavor: Word = _either("flavor", "machinetype")
    size: int = _either("sizeperzone", "workercount")
    labels: dict[str, str | None] | None = USUAL
    autoscale_enabled: bool = USUAL
    is_balanced: bool = True
    isolation: str = USUAL
    operating_system: str = USUAL


class ClassicPool(Pool):
    state: str = USUAL
    zones: list[ClassicZone] | None = USUAL


class VpcPool(Pool):
    lifecycle: Lifecycle = USUAL
    zones: list[VpcZone] | None = USUAL
    vpc_id: str = USUAL
    worker_volume_encryption: dict[str, Any] | None = None


class Worker(Identified):
    location: str
    pool_id: str = USUAL
    pool_name: str = USUAL

    @model_validator(mode="after")
    def _is_in_a_pool(self) -> Self:
        if not {"pool_id", "pool_name"} & self.model_fields_set:
            raise ValueError("names no pool")
        return self


class ClassicWorker(Worker):
    state: Word
    status: str = USUAL
    kube_version: str = USUAL
    target_version: str = USUAL
    private_ip: str = USUAL
    pending_operation: str | None = None

    @model_validator(mode="after")
    def _has_a_version_once_up(self) -> Self:
        if self.state == "normal" and not self.kube_version:  # a roll would pass it over
            raise ValueError("is normal but has no version")
        return self


class Health(Iks):
    state: str = USUAL
    message: str | None = None


class KubeVersion(Iks):
    actual: str = USUAL
    target: str = USUAL
    desired: str = ""


class WorkerLifecycle(Lifecycle):
    actual_operating_system: str = USUAL
    pending_operation: str | None = None


class Interface(Iks):
    ip_address: str = USUAL


class VpcWorker(Worker):
    lifecycle: WorkerLifecycle
    health: Health = USUAL
    kube_version: KubeVersion = USUAL
    network_interfaces: list[Interface] | None = USUAL

    @model_validator(mode="after")
    def _has_a_version_once_up(self) -> Self:
        version = self.kube_version and (self.kube_version.actual or self.kube_version.desired)
        if self.health and self.health.state == "normal" and not version:
            raise ValueError("is normal but has no version")
        return self


class Alb(Iks):
    alb_id: Word
    alb_type: Word
    enable: bool
    zone: str = USUAL
    state: str = USUAL
    status: str = USUAL
    cluster: str = _either("clusterid", "cluster", default=USUAL)


class Albs(Iks):
    id: str = ""
    alb: list[Alb] | None = USUAL

    @model_validator(mode="after")
    def _is_about_albs(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("names neither a cluster nor its ALBs")
        return self


class Secret(Iks):
    name: Word
    namespace: Word
    status: str = USUAL
    crn: str = USUAL
    persistence: bool = False
    last_updated_timestamp: str | None = None


class Template(Iks):
    content: str | None = None


class Addon(Iks):
    name: Word
    version: str = USUAL
    health_state: str | None = None
    upgrades: list[str] | None = _either("allowed_upgrade_versions", default=None)
    install_options_template: Template | None = None


class Version(Iks):
    major: int
    minor: int


class Versions(Iks):
    kubernetes: list[Version]
    openshift: list[Version] | None = USUAL


class KubeconfigEntry(Iks):
    cluster: dict[str, Any] | None = None
    user: dict[str, Any] | None = None


class KubeconfigBody(Iks):
    """What it must hold to be usable is judged, and explained, in `kubeconfigs.py`."""

    clusters: list[KubeconfigEntry] | None = None
    users: list[KubeconfigEntry] | None = USUAL


class Authority(Iks):
    ca_cert: str = USUAL


class Flavor(Iks):
    name: Word


class RegionalQuota(Identified):
    quota: int


class Quota(Iks):
    type: str
    infrastructure: str
    regions: list[RegionalQuota] | None = None


class SubnetRoom(Identified):
    available_ipv4_address_count: int = USUAL


class SystemInUse(Iks):
    actual_operating_system: str = USUAL


class ClassicWorkerV2(Identified):
    lifecycle: SystemInUse = USUAL


_ROUTES: dict[str, Any] = {
    "/v1/clusters": list[ListedCluster] | None,
    "/v2/classic/getClusters": list[ListedCluster] | None,
    "/v2/vpc/getClusters": list[ListedCluster] | None,
    "/v1/clusters/{}": ClusterV1,
    "/v2/getCluster": ClusterV2,
    "/v2/vpc/getCluster": ClusterV2,
    "/v1/clusters/{}/workerpools": list[ClassicPool] | None,
    "/v1/clusters/{}/workerpools/{}": ClassicPool,
    "/v2/vpc/getWorkerPools": list[VpcPool] | None,
    "/v2/vpc/getWorkerPool": VpcPool,
    "/v2/getWorkerPools": list[PoolTaints] | None,
    "/v2/getWorkerPool": PoolTaints,
    "/v1/clusters/{}/workers": list[ClassicWorker] | None,
    "/v2/vpc/getWorkers": list[VpcWorker] | None,
    # IBM's two SDKs disagree on whether the list has a wrapper.
    "/v1/alb/clusters/{}": Albs | list[Alb] | None,
    "/v2/alb/getClusterAlbs": Albs | list[Alb] | None,
    "/v1/alb/albs/{}": Alb,
    "/v2/alb/getAlb": Alb,
    "/ingress/v2/secret/getSecrets": list[Secret] | None,
    "/ingress/v2/secret/getSecret": Secret,
    "/v1/clusters/{}/addons": list[Addon] | None,
    "/v1/addons": list[Addon],
    "/v1/versions": Versions,
    "/v2/getKubeconfig": KubeconfigBody,
    "/v2/applyRBACAndGetKubeconfig": KubeconfigBody,
    "/v2/getCACert": Authority,
    "/v2/getFlavors": list[Flavor] | None,
    "/v1/datacenters/{}/machine-types": list[Flavor] | None,
    "/v2/getQuota": list[Quota] | None,
    "/v2/vpc/getSubnets": list[SubnetRoom] | None,
    "/v2/classic/getWorkers": list[ClassicWorkerV2] | None,
}
_ID = re.compile(r"/(clusters|workerpools|albs|datacenters)/[^/]+")


def shape_of(call: Call) -> Any | None:
    return _ROUTES.get(_ID.sub(r"/\1/{}", call.path))

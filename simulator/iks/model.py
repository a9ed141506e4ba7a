"""The objects of IKS. They hold state only; `fleet` and `lifecycle` move it along."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..http.routing import Call
from ..observation import Thing
from ..world import World
from .versions import Version

CLASSIC = "classic"
VPC = "vpc-gen2"
TIME_LAYOUT = "%Y-%m-%dT%H:%M:%S+0000"

# The VPC service adds its check here: given (world, VPC id, subnet id, zone), do they match?
SUBNET_CHECKS: list[Callable[[World, str, str, str], bool]] = []
# Given a call, a VPC's id and a zone: how many addresses each of its subnets has for workers.
SUBNET_SIZES: list[Callable[[Call, str, str], dict[str, int]]] = []
# Called with the create of a cluster, and the id of its VPC.
CLUSTER_ARRIVALS: list[Callable[[Call, str], None]] = []


@dataclass(eq=False, kw_only=True)
class Changing(Thing):
    """Something whose change takes time, and can be overtaken by a later change."""

    generation: int = 0

    def then(self, world: World, duration: str, step: Callable[[], object]) -> None:
        """Schedule the next step, in place of any that is still waiting."""
        self.generation = generation = self.generation + 1

        def unless_overtaken() -> None:
            if self.generation == generation and world.exists(self):
                step()

        world.after(duration, unless_overtaken)


@dataclass(eq=False, kw_only=True)
class Worker(Changing):
    type: str = "worker"
    pool: Pool = field(repr=False)
    zone: str
    ip: str
    network: dict[str, str]
    version: str
    operating_system: str
    pending_version: str = ""
    state: str = "provision_pending"
    health: str = ""
    fails: bool = False
    joined: bool = False
    boots: int = 0

    @property
    def leaving(self) -> bool:
        return self.state in ("deleting", "deleted")

    @property
    def is_node(self) -> bool:
        return self.joined and self.state != "deleted"


@dataclass(eq=False, kw_only=True)
class Zone(Thing):
    type: str = "zone"
    network: dict[str, str]  # privateVLAN and publicVLAN, or subnetID
    workers: dict[str, Worker] = field(default_factory=dict, repr=False)  # those not leaving
    ready: int = 0
    leaving: bool = False
    autobalance: bool = True  # off after a worker is removed, until a rebalance or a resize


@dataclass(eq=False, kw_only=True)
class Pool(Changing):
    type: str = "pool"
    cluster: Cluster = field(repr=False)
    flavor: str
    size: int
    isolation: str = "public"
    encrypted: bool = True
    operating_system: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    taints: dict[str, str] = field(default_factory=dict)
    autoscale: bool = False
    entitlement: str = ""
    options: dict[str, Any] = field(default_factory=dict)  # read back as they are
    zones: dict[str, Zone] = field(default_factory=dict)
    workers: dict[str, Worker] = field(default_factory=dict, repr=False)
    deleting: bool = False
    gone: bool = False
    wanted: int = 0
    missing: int = 0


@dataclass(eq=False, kw_only=True)
class Alb(Changing):
    type: str = "alb"
    cluster: Cluster = field(repr=False)
    alb_type: str
    zone: str
    vlan: str
    ip: str = ""
    wanted: bool
    state: str


@dataclass(eq=False, kw_only=True)
class Secret(Changing):
    type: str = "secret"
    namespace: str
    crn: str
    secret_type: str
    persistence: bool
    status: str = "creating"
    updated: str = ""
    expires: str = ""


@dataclass(eq=False, kw_only=True)
class Addon(Changing):
    type: str = "addon"
    version: str
    options: str
    health: str = ""
    leaving: bool = False


@dataclass(slots=True)
class Capacity:
    """A worker is unavailable when its pool should have it ready and does not."""

    ready: int = 0
    unavailable: int = 0
    lowest_ready: int = 0
    highest_unavailable: int = 0


@dataclass(eq=False, kw_only=True)
class Cluster(Changing):
    type: str = "cluster"
    provider: str
    region: str
    location: str
    resource_group: str
    version: Version
    created: str
    token: str
    vpc: str = ""
    pod_subnet: str = ""
    service_subnet: str = ""
    network_plugin: str = "Calico"
    public_endpoint: bool = True
    private_endpoint: bool = False
    portable_subnet: bool = True
    master_state: str = "deploying"
    master_ready: bool = False
    master_health: str = ""
    pending_version: Version | None = None
    odd_state: str = ""
    had_worker: bool = False
    deleting: bool = False
    ingress_hostname: str = ""
    kms: tuple[str, str] | None = None
    kms_enabled: bool = False
    image_security: bool = False
    outbound_protection: bool = True
    ca_rotation: str = ""  # the status of a rotation of its certificate authority
    operators_lag: bool = False  # OpenShift's operators have yet to follow the master's update
    cancelled_update: str = ""  # why the service cancelled the master's last update
    kubeconfig: dict[str, Any] | None = None
    kubeconfig_from: float | None = None
    pools: dict[str, Pool] = field(default_factory=dict, repr=False)  # by name
    pools_by_id: dict[str, Pool] = field(default_factory=dict, repr=False)
    workers: dict[str, Worker] = field(default_factory=dict, repr=False)
    deleted_workers: dict[str, Worker] = field(default_factory=dict, repr=False)
    albs: dict[str, Alb] = field(default_factory=dict, repr=False)
    ingress_zones: set[str] = field(default_factory=set)
    secrets: dict[tuple[str, str], Secret] = field(default_factory=dict, repr=False)
    addons: dict[str, Addon] = field(default_factory=dict, repr=False)
    kube_objects: dict[str, Thing] = field(default_factory=dict, repr=False)
    zone_use: Counter[str] = field(default_factory=Counter)
    capacity: Capacity = field(default_factory=Capacity)
    wanted: int = 0
    workers_made: int = 0

    @property
    def crn(self) -> str:
        return (
            f"crn:v1:bluemix:public:containers-kubernetes:{self.region}:"
            f"a/{self.account}:{self.id}::"
        )


class Clusters:
    def __init__(self, _: World) -> None:
        self.by_id: dict[str, Cluster] = {}
        self.by_name: dict[str, list[Cluster]] = {}
        self.per_region: Counter[tuple[str, str, str]] = Counter()
        self.flavors: dict[str, Sequence[str]] = {}  # by zone, or "" for the other zones

    def flavors_in(self, zone: str) -> Sequence[str]:
        """Empty if any is accepted."""
        return self.flavors.get(zone, self.flavors.get("", ()))

    def add(self, cluster: Cluster) -> None:
        self.by_id[cluster.id] = cluster
        self.by_name.setdefault(cluster.name, []).append(cluster)
        self.per_region[cluster.account, cluster.region, cluster.provider] += 1

    def remove(self, cluster: Cluster) -> None:
        del self.by_id[cluster.id]
        self.by_name[cluster.name].remove(cluster)
        self.per_region[cluster.account, cluster.region, cluster.provider] -= 1

    def named(self, reference: str) -> list[Cluster]:
        cluster = self.by_id.get(reference)
        return [cluster] if cluster else self.by_name.get(reference, [])

    def workers_in(self, subnet_id: str) -> int:
        workers = (w for cluster in self.by_id.values() for w in cluster.workers.values())
        return sum(worker.network.get("subnetID") == subnet_id for worker in workers)

    def using(self, subnet_id: str) -> list[Cluster]:
        """The clusters that still have a worker in a subnet."""
        return [
            cluster
            for cluster in self.by_id.values()
            if any(w.network.get("subnetID") == subnet_id for w in cluster.workers.values())
        ]

"""Worker pools of either flavour, read from the one list that a whole cluster shares."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, Field

from .....sdk.bodies import dig
from .....sdk.kind import ParentMissing
from .....sdk.steps import Broken
from .....transport.calls import CallFailed
from .calls import doubt, get, listing, text
from .clusters import Cluster
from .listings import confirm_no_pool, pool_bodies

if TYPE_CHECKING:
    from .....transport.session import Cloud

DEFAULT_POOL = "default"
COREOS = "RHCOS"
ISOLATION = {"shared": "public", "dedicated": "private"}
_SERVICE_PREFIXES = ("ibm-cloud.kubernetes.io/", "kubernetes.io/", "k8s.io/")


def is_service_label(name: str) -> bool:
    """The service sets these itself. Node-local DNS is the one that users switch on."""
    return name.startswith(_SERVICE_PREFIXES) and "node-local-dns-enabled" not in name


def needs_new_pool(system: str, wanted: str | None) -> bool:
    """A pool can change its operating system within a family, but not to or from CoreOS."""
    return bool(system and wanted) and (system == COREOS) != (wanted == COREOS)


class Zone(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    name: str
    subnet_id: str = ""
    private_vlan_id: str = ""
    public_vlan_id: str = ""
    # Off after a worker was removed: a replaced one then gets no successor. Only VPC zones say.
    autobalance: bool = Field(default=True, exclude=True)


class Pool(BaseModel):
    """A live pool, or one to create. An empty text means that the cloud did not say, or chooses.

    `model_dump(mode="json")` fits in a memo.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    id: str = ""
    name: str
    flavor: str
    size: int  # per zone
    zones: tuple[Zone, ...] = ()
    labels: dict[str, str] = {}  # without the service's own
    # `value:Effect` by key. None in a classic cluster's list: see `PoolRef.taints`.
    taints: dict[str, str] | None = None
    hardware: str = ""
    disk_encryption: bool = True
    operating_system: str = ""
    vpc_id: str = ""
    secondary_storage: str = ""
    host_pool_id: str = ""
    kms_instance_id: str = ""
    crk: str = ""
    kms_account_id: str = ""
    # These two cannot be read back.
    entitlement: str = ""
    security_groups: tuple[str, ...] = ()
    autoscaled: bool = False
    state: str = ""
    balanced: bool = Field(default=True, exclude=True)  # whether each zone has the pool's size

    @property
    def deleting(self) -> bool:
        return self.state == "deleting"

    @property
    def unbalanced(self) -> bool:
        """The autoscaler sizes each zone by itself, so its pools are uneven by design."""
        uneven = not (self.balanced or self.autoscaled)
        return uneven or not all(zone.autobalance for zone in self.zones)

    def zone(self, name: str) -> Zone | None:
        return next((zone for zone in self.zones if zone.name == name), None)


def list_pools(cloud: "Cloud", cluster: Cluster) -> list[Pool]:
    pools = (_pool(body, cluster.vpc) for body in pool_bodies(cloud, cluster))
    return [pool for pool in pools if pool.state != "deleted"]


def find_pool(cloud: "Cloud", cluster: Cluster, name_or_id: str) -> Pool | None:
    """Also takes Terraform's `cluster/pool`. Of two with one name, one being deleted loses."""
    wanted = name_or_id.removeprefix(f"{cluster.id}/").removeprefix(f"{cluster.name}/")
    matches = [pool for pool in list_pools(cloud, cluster) if wanted in (pool.id, pool.name)]
    if not matches:
        confirm_no_pool(cloud, cluster, wanted)
    return min(matches, key=lambda pool: pool.deleting, default=None)


@dataclass(frozen=True)
class PoolRef:
    """Which pool a step works on: the one with `id`, or without one whatever holds the name."""

    cloud: "Cloud"
    cluster: Cluster
    name: str
    id: str | None = None

    def find(self) -> Pool | None:
        return find_pool(self.cloud, self.cluster, self.id or self.name)

    def find_or_namesake(self) -> Pool | None:
        return self.find() or find_pool(self.cloud, self.cluster, self.name)

    def live(self) -> Pool | Broken:
        """The pool, for a step that needs it to exist."""
        if (pool := self.find()) is None:
            # Not `Broken`: a list that lags can drop a new pool again for a while.
            raise ParentMissing(
                f"pool {self.name} of cluster {self.cluster.name} is no longer listed. "
                "If someone deleted it, cancel this run and plan again"
            )
        if not pool.deleting:
            return pool
        return Broken(
            f"pool {self.name} of cluster {self.cluster.name} is being deleted. "
            "Cancel this run and plan again"
        )

    def taints(self, pool: Pool) -> dict[str, str]:
        """On a classic cluster this costs a read of its own."""
        if pool.taints is not None:
            return pool.taints
        call = get("/v2/getWorkerPool", cluster=self.cluster.id, workerpool=pool.id)
        if (body := self.cloud.get(call)) is None:
            raise doubt(self.cloud, call, f"pool {pool.name} is listed but could not be read")
        return _text_map(dig(body, "taints"))

    def taints_from_list(self, pool: Pool) -> dict[str, str]:
        """As `taints`, but all of a classic cluster's pools share one read where that works.

        Only the read of one pool is known to show a classic pool's taints, so a list that fails
        or shows none proves nothing.
        """
        if pool.taints is None:
            with suppress(CallFailed):
                call = get("/v2/getWorkerPools", cluster=self.cluster.id)
                for body in listing(self.cloud, call) or ():
                    if text(body, "id") == pool.id and (taints := _text_map(dig(body, "taints"))):
                        return taints
        return self.taints(pool)


def _pool(body: Any, vpc: bool) -> Pool:
    flavor = text(body, "flavor", "machineType")
    hardware = {isolation: name for name, isolation in ISOLATION.items()}
    labels = _text_map(dig(body, "labels"))
    return Pool(
        id=text(body, "id"),
        name=text(body, "poolName", "name"),
        flavor=flavor.removesuffix(".encrypted"),
        size=int(dig(body, "sizePerZone", "workerCount") or 0),
        zones=tuple(sorted(map(_zone, dig(body, "zones") or ()), key=lambda zone: zone.name)),
        labels={name: value for name, value in labels.items() if not is_service_label(name)},
        taints=_text_map(dig(body, "taints")) if vpc else None,
        hardware=hardware.get(text(body, "isolation").lower(), ""),
        disk_encryption=vpc or flavor.endswith(".encrypted"),
        operating_system=text(body, "operatingSystem"),
        vpc_id=text(body, "vpcID"),
        secondary_storage=text(body, "secondaryStorageOption.name", "secondaryStorageOption"),
        host_pool_id=text(body, "dedicatedHostPoolId"),
        kms_instance_id=text(body, "workerVolumeEncryption.kmsInstanceID"),
        crk=text(body, "workerVolumeEncryption.workerVolumeCRKID"),
        kms_account_id=text(body, "workerVolumeEncryption.kmsAccountID"),
        autoscaled=bool(dig(body, "autoscaleEnabled")),
        state=_state(body),
        balanced=dig(body, "isBalanced") is not False,
    )


def _state(body: Any) -> str:
    actual = text(body, "lifecycle.actualState", "state").lower()
    desired = text(body, "lifecycle.desiredState").lower()
    if actual != "deleted" and desired in ("deleting", "deleted"):
        return "deleting"
    return actual or desired


def _zone(body: Any) -> Zone:
    subnets = sorted(dig(body, "subnets") or (), key=lambda subnet: not dig(subnet, "primary"))
    return Zone(
        name=text(body, "id"),
        subnet_id=text(subnets[0], "id") if subnets else text(body, "subnetID"),
        private_vlan_id=text(body, "privateVLAN"),
        public_vlan_id=text(body, "publicVLAN"),
        autobalance=dig(body, "autobalanceEnabled") is not False,
    )


def _text_map(value: Any) -> dict[str, str]:
    items = value.items() if isinstance(value, Mapping) else ()
    return {name: "" if item is None else str(item) for name, item in items}

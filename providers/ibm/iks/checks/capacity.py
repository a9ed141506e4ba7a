"""Whether there is room for new workers: their flavour, quotas, addresses and CoreOS zones."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from .....sdk.bodies import dig
from .....sdk.checks import CannotTell, Check, Concern, refuse, warn
from .....suggestions import suggestion
from .....transport.calls import Call, path
from ...vpc import api as vpc_api
from ..reads.calls import get, listing, text
from ..reads.clusters import Cluster, listed_clusters
from ..reads.pools import COREOS, Pool, list_pools

if TYPE_CHECKING:
    from .....transport.session import Cloud

COREOS_ZONES = 12
# Past this many pairs of VPC and zone, one list of the region's subnets is fewer reads.
_MOST_SUBNET_LISTS = 9


@dataclass(frozen=True)
class Growth:
    """What a plan adds to one pool."""

    region: str
    vpc: bool
    openshift: bool
    cluster: Cluster | str  # one that is yet to be made goes by its resource's address
    wanted: Pool  # where a text is empty, it is not known yet
    present: Pool | None = None

    @classmethod
    def of(cls, cluster: Cluster, wanted: Pool, present: Pool | None = None) -> Self:
        return cls(cluster.region, cluster.vpc, cluster.openshift, cluster, wanted, present)

    def checks(self) -> Iterator[Check]:
        wanted, present, workers = self.wanted, self.present, 0
        for zone in wanted.zones:
            is_new = not (present and present.zone(zone.name))
            added = max(0, wanted.size - (present.size if present and not is_new else 0))
            workers += added
            if is_new and zone.name and wanted.flavor and not wanted.host_pool_id:
                yield Offered(self.region, self.vpc, self.openshift, zone.name, wanted.flavor)
            if is_new and self.vpc and self.openshift and wanted.operating_system in ("", COREOS):
                yield CoreOsZones(self.cluster)
            if added and zone.subnet_id:
                yield Addresses(self.region, wanted.vpc_id, zone.name, zone.subnet_id, added)
        if workers:
            yield Quota(self.region, self.vpc, "worker", workers)


def before_growing(cluster: Cluster, pool: Pool, size: int) -> list[Check]:
    return list(Growth.of(cluster, pool.model_copy(update={"size": size}), pool).checks())


def before_adding(cluster: Cluster, pool: Pool, by_zone: Mapping[str, int]) -> Iterator[Check]:
    for zone in pool.zones:
        part = pool.model_copy(update={"zones": (zone,), "size": 0})
        yield from before_growing(cluster, part, by_zone.get(zone.name, 0))


def _entries(cloud: "Cloud", call: Call) -> list[Any]:
    if not (entries := listing(cloud, call)):
        raise CannotTell(f"{call} answered 404" if entries is None else "the cloud lists none")
    return entries


def _clusters_in(cloud: "Cloud", vpc: bool, region: str) -> list[Any]:
    return [each for each in listed_clusters(cloud, vpc) if text(each, "region") == region]


@dataclass(frozen=True)
class Offered(Check):
    name = "flavor"
    region: str
    vpc: bool
    openshift: bool
    zone: str
    flavor: str

    def question(self) -> str:
        return "whether the machine type is on offer"

    def concerns(self, cloud: "Cloud", together: Sequence[Self]) -> Iterator[Concern]:
        zone, flavor = self.zone, self.flavor
        call = get(path("/v1/datacenters/{}/machine-types", zone))
        if self.vpc:
            call = get("/v2/getFlavors", zone=zone, provider="vpc-gen2")
        offered = {
            text(entry, "name").removesuffix(".encrypted"): entry for entry in _entries(cloud, call)
        }
        provider = "vpc-gen2" if self.vpc else "classic"
        cure = f"`ibmcloud ks flavors --zone {zone} --provider {provider}` lists the choices."
        if flavor not in offered:
            near = suggestion(flavor, sorted(offered))
            near = f"{near} " if near.startswith("Did you mean") else ""
            yield refuse(f"Zone {zone} does not offer the machine type {flavor}.", near + cure)
        elif self.openshift and dig(offered[flavor], "ocp_unsupported"):
            yield warn(f"IBM does not support OpenShift on the machine type {flavor}.", cure)
        elif dig(offered[flavor], "deprecated"):
            yield warn(f"The machine type {flavor} is deprecated in {zone}.", cure)


@dataclass(frozen=True)
class Quota(Check):
    """Only a warning: the plan may also free some, and IBM reports limits but not their use."""

    name = "quota"
    region: str
    vpc: bool
    sort: str  # cluster or worker
    added: int = field(compare=False)

    def question(self) -> str:
        return f"the quota of {self.sort}s in {self.region}"

    def concerns(self, cloud: "Cloud", together: Sequence[Self]) -> Iterator[Concern]:
        infrastructure = "VPC" if self.vpc else "classic"
        limits = [
            dig(region, "quota") or 0
            for entry in _entries(cloud, get("/v2/getQuota"))
            if self.sort in text(entry, "type").lower()
            and text(entry, "infrastructure").lower().startswith(infrastructure.lower())
            for region in dig(entry, "regions") or ()
            if text(region, "id") == self.region
        ]
        if not limits:
            raise CannotTell("the cloud names none")
        clusters = _clusters_in(cloud, self.vpc, self.region)
        counts = (dig(each, "workerCount") or 0 for each in clusters)
        used = sum(counts) if self.sort == "worker" else len(clusters)
        added, limit = sum(each.added for each in together), max(limits)
        if used + added > limit:
            yield warn(
                f"The quota of {limit} {infrastructure} {self.sort}s in {self.region} leaves room "
                f"for {max(0, limit - used)}, and the plan adds {added}.",
                "Remove some first, or ask IBM Cloud support for more.",
            )


@dataclass(frozen=True)
class Addresses(Check):
    """Only a warning, as the plan may also free some. Each worker takes one."""

    name = "subnet-addresses"
    region: str
    vpc_id: str = field(compare=False)
    zone: str = field(compare=False)
    subnet_id: str = field(compare=False)
    added: int = field(compare=False)

    def question(self) -> str:
        return "whether the subnets have enough free addresses"

    def concerns(self, cloud: "Cloud", together: Sequence[Self]) -> Iterator[Concern]:
        free, needed = self._free(cloud.in_region(self.region), together), Counter[str]()
        for each in together:
            needed[each.subnet_id] += each.added
        for subnet_id, added in needed.items():
            if (left := free.get(subnet_id)) is not None and added > left:
                yield warn(
                    f"Subnet {subnet_id} has {left} free addresses, and the plan adds {added} "
                    "workers to it.",
                    "Use a larger subnet, or free some addresses first.",
                ).only_for(each for each in together if each.subnet_id == subnet_id)
        if unknown := [each for each in together if free.get(each.subnet_id) is None]:
            raise CannotTell(f"the cloud does not list subnet {unknown[0].subnet_id}", unknown)

    def _free(self, cloud: "Cloud", together: Sequence[Self]) -> dict[str, int | None]:
        places = sorted({(each.vpc_id, each.zone) for each in together})
        if len(places) > _MOST_SUBNET_LISTS or not all(vpc and zone for vpc, zone in places):
            subnets = vpc_api.listing(cloud, "/subnets", {"limit": "100"})
            return {each["id"]: each.get("available_ipv4_address_count") for each in subnets}
        calls = (get("/v2/vpc/getSubnets", provider="vpc-gen2", zone=z, vpc=v) for v, z in places)
        return {
            text(subnet, "id"): dig(subnet, "availableIPv4AddressCount")
            for call in calls
            for subnet in listing(cloud, call) or ()
        }


@dataclass(frozen=True)
class CoreOsZones(Check):
    """One for each zone of each new CoreOS pool. Only a warning, as IBM can raise the limit."""

    name = "coreos-limit"
    cluster: Cluster | str

    def question(self) -> str:
        return "whether the cluster has room for more CoreOS pools"

    def concerns(self, cloud: "Cloud", together: Sequence[Self]) -> Iterator[Concern]:
        cluster, total = self.cluster, len(together)
        if isinstance(cluster, Cluster):
            pools = list_pools(cloud, cluster)
            total += sum(len(pool.zones) for pool in pools if pool.operating_system == COREOS)
        if total > COREOS_ZONES:
            yield warn(
                f"The cluster's CoreOS ({COREOS}) pools would have {total} zones between them, "
                f"and IBM's limit is {COREOS_ZONES}.",
                "Remove a pool or a zone first, or ask IBM Cloud support for more instance groups.",
            )


@dataclass(frozen=True)
class ClassicAllowed(Check):
    """Only a warning: the key may not see every cluster, and IBM makes exceptions."""

    name = "classic-restriction"
    region: str

    def question(self) -> str:
        return f"whether a classic cluster may be created in {self.region}"

    def concerns(self, cloud: "Cloud", together: Sequence[Self]) -> Iterator[Concern]:
        if not _clusters_in(cloud, False, self.region):
            yield warn(
                f"The account has no classic cluster in {self.region}, and IBM refuses to create "
                "a region's first one (E501e).",
                "Declare an ibm_container_vpc_cluster, or ask IBM Cloud support for an exception.",
            )

"""The types of attributes that several cluster and pool kinds share, each in one normal form."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from .....sdk.attributes import Change, Spec, attribute
from ....kubernetes.drain import NeedsDrain
from ..reads.pools import is_service_label

Name = Annotated[str, StringConstraints(min_length=1)]
Hardware = Literal["shared", "dedicated"]
Flavor = Annotated[
    Name,
    StringConstraints(max_length=100),
    AfterValidator(lambda flavor: flavor.removesuffix(".encrypted")),
]
SortedNames = Annotated[list[Name], AfterValidator(lambda names: sorted(set(names)))]


def minor_version(version: str) -> str:
    """`1.36` or `4.21_openshift`, from any spelling; during an update, the version being left."""
    match = re.match(r"\s*v?(\d+\.\d+)", version)
    if not match:
        return ""
    return match[1] + ("_openshift" if "openshift" in version.lower() else "")


def _version(version: str) -> str:
    if minor := minor_version(version):
        return minor
    raise ValueError(f"{version!r} is not a version: write it like 1.36 or 4.21_openshift")


def _cluster_name(name: str) -> str:
    if re.fullmatch(r"[A-Za-z][A-Za-z0-9.-]{0,34}", name):
        return name
    raise ValueError(
        f"{name!r} cannot name a cluster: start with a letter, and use at most 35 letters, "
        "digits, dots and hyphens"
    )


def _own_labels(labels: dict[str, str]) -> dict[str, str]:
    if reserved := [name for name in labels if is_service_label(name)]:
        raise ValueError(f"the label {reserved[0]!r} belongs to the service: remove it")
    return labels


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, Mapping) else value


def _as_block(value: Any) -> Any:
    """Terraform writes a single block as a list of one."""
    return next(iter(value), None) if isinstance(value, list) and len(value) < 2 else value


def _refuse_repeats(what: str, names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"the {what} {repeated[0]!r} is given twice: keep one")


class Taint(Spec):
    key: Name = Field(description="The taint's key.")
    value: str = Field("", description="The taint's value.")
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] = Field(
        description="What happens to pods that do not tolerate it."
    )


class VpcZone(Spec):
    name: Name = Field(description="The zone, such as `us-south-1`.")
    subnet_id: Name = Field(description="The subnet for the workers in that zone.")


class KmsConfig(Spec):
    instance_id: Name = Field(description="The key management instance.")
    crk_id: Name = Field(description="The root key.")
    private_endpoint: bool = Field(False, description="Reach the instance privately.")
    account_id: str | None = Field(None, description="The instance's account, if another.")
    wait_for_apply: bool = Field(False, description="Has no effect: Moorage always waits.")


def _sorted_taints(taints: list[Taint]) -> list[Taint]:
    _refuse_repeats("taint key", (taint.key for taint in taints))
    return sorted(taints, key=lambda taint: taint.key)


def _sorted_zones(zones: list[VpcZone]) -> list[VpcZone]:
    if not zones:
        raise ValueError("give at least one zone, as {name: us-south-1, subnet_id: ...}")
    _refuse_repeats("zone", (zone.name for zone in zones))
    return sorted(zones, key=lambda zone: zone.name)


Version = Annotated[str, AfterValidator(_version)]
ClusterName = Annotated[str, AfterValidator(_cluster_name)]
Labels = Annotated[dict[str, str], AfterValidator(_own_labels)]
Taints = Annotated[list[Taint], BeforeValidator(_as_list), AfterValidator(_sorted_taints)]
VpcZones = Annotated[list[VpcZone], BeforeValidator(_as_list), AfterValidator(_sorted_zones)]
Kms = Annotated[KmsConfig | None, BeforeValidator(_as_block)]


def taint_map(taints: list[Taint]) -> dict[str, str]:
    return {taint.key: f"{taint.value}:{taint.effect}" for taint in taints}


def taint_blocks(taints: Mapping[str, str]) -> list[dict[str, str]]:
    parts = ((key, *taint.rpartition(":")) for key, taint in sorted(taints.items()))
    return [{"key": key, "value": value, "effect": effect} for key, value, _, effect in parts]


def check_vlans(private: str | None, public: str | None) -> None:
    if public and not private:
        raise ValueError("a public VLAN needs a private one: add private_vlan_id")


class WorkerSpec(Spec):
    """What a pool and a cluster's default pool both have."""

    taints: Taints = attribute("Kubernetes taints for the workers.", Change.UPDATE, [])
    operating_system: Name | None = attribute(
        "Such as `UBUNTU_24_64`. A change reaches a worker when it is next updated or replaced. "
        "One to or from `RHCOS` moves to a new pool, as a new machine type does.",
        Change.UPDATE,
        None,
    )
    entitlement: str | None = attribute(
        "An OpenShift licence that you hold, such as `cloud_pak`.", Change.RECREATE, None
    )
    drain: bool = attribute(
        "Drain workers before replacing them. When false, the Kubernetes API is never called.",
        Change.LOCAL,
        True,
    )
    refuse_pod_loss: NeedsDrain = attribute(
        "Refuse to drain a pod that has no controller, or has emptyDir data.", Change.LOCAL, False
    )
    ignore_storage: bool = attribute(
        "Replace workers although they hold the data of ODF or Portworx.", Change.LOCAL, False
    )


class VpcWorkerSpec(WorkerSpec):
    vpc_id: Name = attribute("The VPC.", Change.RECREATE)
    flavor: Flavor = attribute("The workers' machine type, such as `bx2.4x16`.", Change.ROLL)
    zones: VpcZones = attribute(
        "Zones and their subnets. New ones are ready before any is removed.", Change.UPDATE
    )
    secondary_storage: Name | None = attribute(
        "The workers' second disk, such as `900gb.5iops-tier`.", Change.RECREATE, None
    )
    host_pool_id: Name | None = attribute("A dedicated host pool.", Change.RECREATE, None)
    security_groups: SortedNames | None = attribute(
        "Ids of security groups for the workers.", Change.RECREATE, None
    )
    kms_instance_id: Name | None = attribute(
        "The key management instance that holds `crk`.", Change.RECREATE, None
    )
    crk: Name | None = attribute("The root key for the boot volumes.", Change.RECREATE, None)
    kms_account_id: Name | None = attribute(
        "The account of `kms_instance_id`, if another.", Change.RECREATE, None
    )


class ClassicWorkerSpec(WorkerSpec):
    machine_type: Flavor = attribute("The workers' machine type, such as `b3c.4x16`.", Change.ROLL)
    hardware: Hardware = attribute("Whether hosts are shared.", Change.RECREATE, "shared")
    disk_encryption: bool = attribute("Encrypt the workers' local disk.", Change.RECREATE, True)
    labels: Labels = attribute("Kubernetes labels for the workers.", Change.UPDATE, {})

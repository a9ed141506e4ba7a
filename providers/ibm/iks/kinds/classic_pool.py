"""`ibm_container_worker_pool`."""

from collections.abc import Mapping
from typing import Any, ClassVar

from .....errors import InvalidInput
from .....sdk.attributes import Change, attribute
from .....sdk.declaring import HasShorthands
from .managed_pool import PoolAttributes
from .pool_kind import PoolKind, PoolSpec
from .values import ClassicWorkerSpec
from .zone_attachment import ZoneAttachment

_ZONE_EXAMPLE = '{zone: dal10, private_vlan_id: "1001"}'


class ClassicPoolSpec(ClassicWorkerSpec, PoolSpec):
    size_per_zone: int = attribute(
        "Workers in each zone. Not compared while the pool is autoscaled.", Change.UPDATE, ge=0
    )


class ClassicPool(PoolKind[ClassicPoolSpec], HasShorthands):
    """A worker pool of a classic cluster. It has no workers until a zone is attached.

    `zones` is short for one `ibm_container_worker_pool_zone_attachment` each: a list of `zone`,
    `private_vlan_id`, `public_vlan_id` and `wait_till_albs`.
    """

    name = "ibm_container_worker_pool"
    spec = ClassicPoolSpec
    vpc = False
    pool = PoolAttributes(flavor="machine_type", size="size_per_zone")
    shorthands: ClassVar = {"zones": "Short for one zone attachment each."}

    def split(self, attributes: dict[str, Any]) -> Mapping[str, tuple[str, dict[str, Any]]]:
        zones = attributes.pop("zones", None) or []
        parts: dict[str, tuple[str, dict[str, Any]]] = {}
        for entry in zones if isinstance(zones, list) else [zones]:
            zone = entry.get("zone") if isinstance(entry, Mapping) else None
            if not isinstance(zone, str) or not zone or "${" in zone:
                raise InvalidInput(
                    f"zones: each entry needs a zone that is known before the run, such as "
                    f"{_ZONE_EXAMPLE}"
                )
            if (suffix := f"zones[{zone}]") in parts:
                raise InvalidInput(f"zones: the zone {zone!r} is given twice: keep one")
            if taken := sorted({"cluster", "worker_pool"} & set(entry)):
                raise InvalidInput(f"zones: {taken[0]} comes from the pool: remove it")
            parent = {"cluster": "${self.cluster}", "worker_pool": "${self.worker_pool_name}"}
            parts[suffix] = (ZoneAttachment.name, {**entry, **parent})
        return parts

"""The writes that add a zone to a pool, move it to other VLANs and remove it."""

from collections.abc import Collection
from dataclasses import replace

from .....sdk.steps import Broken, Effect, Look, Seen, Send, Sent, Step
from .....transport.calls import Call
from ..reads.calls import write
from ..reads.pools import Pool, PoolRef, Zone
from ..reads.refusals import advise
from .pool_losses import zone_removal
from .pool_steps import change_pool, differences, pool_path, removal


def attachment_id(ref: PoolRef, zone: str) -> str:
    """Made of the pool's name, so that it outlives the pool's replacement."""
    return f"{ref.cluster.id}/{ref.name}/{zone}"


def attach_zone(ref: PoolRef, zone: Zone) -> Step:
    """Add a zone as a change to its pool. Follow it with `wait_for_nodes`."""
    return change_pool(
        ref,
        f"add zone {zone.name} to pool {ref.name}",
        lambda pool: None if pool.zone(zone.name) else _attach_call(ref, pool, zone),
    )


def create_attachment(ref: PoolRef, zone: Zone, owned: bool) -> Step:
    """Add a zone as an object of its own, which someone else may have made."""

    def look(_: Sent | None) -> Look:
        if isinstance(pool := ref.live(), Broken):
            return pool
        if (live := pool.zone(zone.name)) is None:
            return Send(_attach_call(ref, pool, zone))
        vlans = {
            "private VLAN": (live.private_vlan_id, zone.private_vlan_id),
            "public VLAN": (live.public_vlan_id, zone.public_vlan_id),
        }
        comparable = not owned and live.private_vlan_id and zone.private_vlan_id
        return Seen(attachment_id(ref, zone.name), differences(vlans) if comparable else "")

    return Step(
        name=f"add zone {zone.name} to pool {ref.name}",
        look=look,
        key=ref.cluster.zone_key(ref.name, zone.name),
        effect=Effect.CREATE,
        within=ref.cluster.within,
        advise=advise,
        typical_seconds=60,
    )


def set_vlans(ref: PoolRef, zone: Zone, fields: Collection[str], new: bool) -> Step:
    """Change these fields to `zone`'s. The call needs both VLANs, so the other is kept.

    `new` says that the zone was just added with them.
    """

    def reported(pool: Pool) -> Zone | None:
        return live if (live := pool.zone(zone.name)) and live.private_vlan_id else None

    def call_for(pool: Pool) -> Call | None:
        live = reported(pool)
        wanted = (live or zone).model_copy(update={name: getattr(zone, name) for name in fields})
        if wanted == live or (new and not live):
            return None
        return write("PATCH", pool_path(ref, pool, zone.name), _vlan_body(wanted))

    def unreported(pool: Pool) -> bool:
        return bool(pool.zone(zone.name)) and not reported(pool)

    name = f"set the VLANs of pool {ref.name} in {zone.name}"
    return change_pool(ref, name, call_for, unreported)


def detach_zone(ref: PoolRef, zone: str) -> Step:
    """Remove a zone as a change to its pool. Done when its nodes are gone."""
    name = f"remove zone {zone} from pool {ref.name}"
    return removal(ref, name, lambda pool: zone_removal(ref.cluster, pool, zone), zone)


def delete_attachment(ref: PoolRef, zone: str) -> Step:
    key = ref.cluster.zone_key(ref.name, zone)
    return replace(detach_zone(ref, zone), key=key, effect=Effect.DELETE)


def _attach_call(ref: PoolRef, pool: Pool, zone: Zone) -> Call:
    if not ref.cluster.vpc:
        return write("POST", f"{pool_path(ref, pool)}/zones", {"id": zone.name} | _vlan_body(zone))
    body = {
        "cluster": ref.cluster.id,
        "workerPoolID": pool.name,  # despite the key, the form that IBM's provider sends
        "id": zone.name,
        "subnetID": zone.subnet_id,
    }
    return write("POST", "/v2/vpc/createWorkerPoolZone", body)


def _vlan_body(zone: Zone) -> dict[str, str]:
    return {"privateVlan": zone.private_vlan_id, "publicVlan": zone.public_vlan_id}

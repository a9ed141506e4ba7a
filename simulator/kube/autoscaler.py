"""The cluster autoscaler's ConfigMap, whose entries decide which pools are autoscaled."""

import json

from . import catalog, fields
from .protocol import Object
from .store import Store, Stored

KEY = ("kube-system", "iks-ca-configmap")
POOLS = "workerPoolsConfig.json"


def mirror(store: Store) -> None:
    """Show the add-on once it is installed, and pools that were switched behind the API's back."""
    cluster = store.cluster
    switched = [p for p in cluster.pools.values() if p.autoscale != (p.id in store.autoscaled)]
    config = store.get("configmaps", *KEY)
    if not switched and (config or "cluster-autoscaler" not in cluster.addons):
        return
    if config is None:
        config = store.seed(catalog.CONFIG_MAP, *KEY, {})
        store.world.set_usable(config, True)
        switched = list(cluster.pools.values())
    entries = {entry["name"]: entry for entry in _entries(config) or ()}
    for pool in switched:
        usual = {"name": pool.name, "minSize": 1, "maxSize": max(2, 2 * pool.size)}
        called = pool.id if pool.id in entries else pool.name
        entries[called] = entries.get(called, usual) | {"enabled": pool.autoscale}
    before = config.document
    store.amend(config, data={POOLS: json.dumps(list(entries.values()))})
    config.owners = fields.owners_after_update(
        before, config.document, config.owners, "kubectl-edit"
    )
    _note(store, config, list(entries.values()))


def react(store: Store, stored: Stored) -> None:
    def take_effect() -> None:
        mirror(store)
        if store.has(stored) and (entries := _entries(stored)) is not None:
            enabled = {entry["name"] for entry in entries if entry.get("enabled") is True}
            for pool in store.cluster.pools.values():
                pool.autoscale = bool({pool.name, pool.id} & enabled) and not pool.deleting
            _note(store, stored, entries)

    if stored.kind is catalog.CONFIG_MAP and stored.key == KEY:
        store.world.after("kube.autoscaler_sync", take_effect)


def _note(store: Store, config: Stored, entries: list[Object]) -> None:
    pools = store.cluster.pools
    store.autoscaled = {pool.id for pool in pools.values() if pool.autoscale}
    known = {*pools, *(pool.id for pool in pools.values())}
    results = {
        f"{entry.get('minSize')}:{entry.get('maxSize')}:{entry['name']}": (
            "SUCCESS" if entry["name"] in known else "FAILED: no such worker pool"
        )
        for entry in entries
        if entry.get("enabled")
    }
    store.amend(config, metadata={"annotations": {"workerPoolsConfigStatus": json.dumps(results)}})


def _entries(config: Stored) -> list[Object] | None:
    """None if they cannot be read, in which case the autoscaler carries on as it was."""
    try:
        entries = json.loads(config.document["data"][POOLS])
        return entries if all(isinstance(entry["name"], str) for entry in entries) else None
    except (KeyError, TypeError, ValueError):
        return None

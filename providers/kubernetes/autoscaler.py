"""Steps that move a pool's entry in the cluster autoscaler's ConfigMap to another pool.

An entry names its pool by name or by id. The service refuses to resize or delete a pool while its
entry is enabled.
"""

import json
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypedDict

from pydantic_core import from_json

from ...sdk.bodies import at
from ...sdk.steps import Broken, Look, Readiness, Ready, Seen, Send, Sent, Step, Waiting
from ..ibm.iks.reads.clusters import require_cluster
from ..ibm.iks.reads.pools import find_pool
from .api.server import ApiServer, look_again_if_stale

if TYPE_CHECKING:
    from ...transport.session import Cloud

Entries = list[dict[str, Any]]

_PATH = "/api/v1/namespaces/kube-system/configmaps/iks-ca-configmap"
CONFIG_MAP = "kube-system/iks-ca-configmap"
_FIELD = "workerPoolsConfig.json"


class AutoscalerMemo(TypedDict, total=False):
    autoscaler: dict[str, dict[str, Any]]  # by pool: its entry, as it was before we disabled it


def enabled_entry(api: ApiServer, pool: str, pool_id: str) -> dict[str, Any] | None:
    entries = _entries(api.find(_PATH)) or ()
    return next((e for e in entries if e.get("name") in (pool, pool_id) and e.get("enabled")), None)


def release_steps(
    cloud: "Cloud", memo: AutoscalerMemo, cluster_id: str, pool: str
) -> Iterator[Step]:
    """Remember the entry of the pool with this name, and disable it."""

    def edit(entries: Entries) -> Entries:
        names = _names_of(cloud, cluster_id, pool)
        for entry in entries:
            if entry.get("name") in names and entry.get("enabled"):
                memo.setdefault("autoscaler", {})[pool] = entry
        return [e | {"enabled": False} if e.get("name") in names else e for e in entries]

    name = f"stop autoscaling pool {pool}"
    yield _step(ApiServer(cloud, cluster_id), name, edit, pool, enabled=False)


def hand_over_steps(
    cloud: "Cloud", memo: AutoscalerMemo, cluster_id: str, source: str, target: str
) -> Iterator[Step]:
    """Give `target` the entry that `release_steps` took from `source`, if it took one.

    With the same name twice, this undoes the release.
    """
    if (remembered := memo.get("autoscaler", {}).get(source)) is None:
        return
    moved = remembered if source == target else remembered | {"name": target}

    def edit(entries: Entries) -> Entries:
        names = (source, remembered.get("name"), *_names_of(cloud, cluster_id, target))
        return [*(entry for entry in entries if entry.get("name") not in names), moved]

    name = f"autoscale pool {target} as {source} was"
    yield _step(ApiServer(cloud, cluster_id), name, edit, target, enabled=True)


def enable_steps(cloud: "Cloud", cluster_id: str, pool: str, pool_id: str) -> Iterator[Step]:
    """Enable a pool's entry again, with whatever sizes it has by now."""

    def edit(entries: Entries) -> Entries:
        return [e | {"enabled": True} if e.get("name") in (pool, pool_id) else e for e in entries]

    api = ApiServer(cloud, cluster_id)

    def unless_removed(readiness: Readiness) -> Readiness:
        entries = _entries(api.find(_PATH)) if isinstance(readiness, Waiting) else None
        if entries is not None and all(e.get("name") not in (pool, pool_id) for e in entries):
            return Ready(f"pool {pool} is not autoscaled: its entry has been removed")
        return readiness

    step = _step(api, f"autoscale pool {pool} again", edit, pool, enabled=True)
    yield step.after_progress(unless_removed)


def _names_of(cloud: "Cloud", cluster_id: str, pool: str) -> tuple[str, ...]:
    live = find_pool(cloud, require_cluster(cloud, cluster_id), pool)
    return (pool, live.id) if live else (pool,)


def _step(
    api: ApiServer, name: str, edit: Callable[[Entries], Entries], pool: str, enabled: bool
) -> Step:
    def look(sent: Sent | None) -> Look:
        config = api.find(_PATH)
        if (entries := _entries(config)) is None:
            return Broken(
                f"ConfigMap kube-system/iks-ca-configmap is missing, or its {_FIELD} is not a "
                "JSON list of pools. Repair it, or enable the cluster-autoscaler add-on again"
            )
        edited = edit(entries)
        if len(edited) == len(entries) and all(entry in entries for entry in edited):
            return Seen()
        # The list is one string: without the version, someone else's edit would be overwritten.
        version = {"resourceVersion": at(config, "metadata", "resourceVersion")}
        return Send(api.merge(_PATH, {"metadata": version, "data": {_FIELD: json.dumps(edited)}}))

    def progress() -> Readiness:
        assert api.cluster_id
        live = find_pool(api.cloud, require_cluster(api.cloud, api.cluster_id), pool)
        if live and live.autoscaled == enabled:
            return Ready()
        return Waiting(f"the autoscaler to {'take up' if enabled else 'let go of'} pool {pool}")

    return Step(
        name=name,
        look=look,
        progress=progress,
        idempotent=True,
        disrupts=not enabled,
        classify=look_again_if_stale,
        typical_seconds=60,
        timeout_seconds=20 * 60,
    )


def _entries(config: Any) -> Entries | None:
    try:
        entries = from_json(at(config, "data", _FIELD))  # unlike `json`, it limits nesting
    except (TypeError, ValueError):
        return None
    well_formed = isinstance(entries, list) and all(isinstance(e, dict) for e in entries)
    return entries if well_formed else None

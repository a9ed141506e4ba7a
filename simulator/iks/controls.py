"""What a test can do to clusters behind the API's back. None of it counts as a call or effect."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any, Literal

from pydantic import NonNegativeInt

from ...errors import Conflict, InvalidInput, NotFound
from ..iam import ACCOUNT
from ..resource_groups import default_group
from ..tagging import Tags
from ..world import World
from . import fleet, lifecycle, versions
from .model import VPC, Capacity, Cluster, Clusters, Pool, Worker


class IksControls(ABC):
    @abstractmethod
    def world(self) -> AbstractContextManager[World]: ...

    def seed_cluster(
        self,
        name: str,
        provider: Literal["classic", "vpc-gen2"] = "classic",
        *,
        zones: Sequence[str] = (),
        size: NonNegativeInt = 2,
        flavor: str = "",
        version: str = "",
        private_only: bool = False,
        account: str = ACCOUNT,
        resource_group: str = "",
        tags: Sequence[str] = (),
    ) -> str:
        """Someone else's cluster, ready now, with a pool named `default`. Returns its id.

        Its first zone decides its region. Another region may have a cluster of the same name.
        """
        zones = zones or ["us-south-1" if provider == VPC else "dal10"]
        if (parsed := versions.parse(version)) is None:
            raise InvalidInput(f"Version {version!r} is not on offer. See GET /global/v1/versions.")
        with self._at_once() as world:
            region, clusters = lifecycle.region_of(provider, zones[0]), world.service(Clusters)
            if any((c.account, c.region) == (account, region) for c in clusters.named(name)):
                raise Conflict(
                    f"The simulator already has a cluster {name!r} in {region}. Use another name."
                )
            networks = _networks(provider, zones, private_only)
            cluster = lifecycle.create_cluster(
                world,
                name=name,
                account=account,
                provider=provider,
                location=zones[0],
                version=parsed,
                resource_group=resource_group or default_group(account),
                vpc="r006-seeded" if provider == VPC else "",
                private_endpoint=private_only or provider == VPC,
                public_endpoint=not private_only,
                kubeconfig_from=float("-inf"),
            )
            if tags:
                attached = world.service(Tags).attached
                attached[account, "user", cluster.crn] = {tag.lower() for tag in tags}
            flavor = flavor or ("bx2.4x16" if provider == VPC else "b3c.4x16")
            lifecycle.create_pool(
                world, cluster, networks, name="default", flavor=flavor, size=size
            )
        self.mark(cluster.id)
        return cluster.id

    def seed_pool(
        self,
        cluster: str,
        name: str,
        *,
        zones: Sequence[str] | None = None,
        size: NonNegativeInt = 1,
        flavor: str = "",
        labels: dict[str, str] | None = None,
        taints: dict[str, str] | None = None,
        autoscale: bool = False,
    ) -> str:
        """Someone else's pool, ready now. Zones and flavor default to the oldest pool's."""
        with self._at_once() as world:
            parent = named_cluster(world, cluster)
            if name in parent.pools:
                raise Conflict(
                    f"Cluster {cluster!r} already has a pool {name!r}. Use another name."
                )
            oldest = next(iter(parent.pools.values()))
            known = {zone.name: zone.network for zone in oldest.zones.values()}
            made_up = _networks(parent.provider, list(known) if zones is None else zones, False)
            pool = lifecycle.create_pool(
                world,
                parent,
                {zone: known.get(zone, network) for zone, network in made_up.items()},
                name=name,
                flavor=flavor or oldest.flavor,
                size=size,
                labels=dict(labels or {}),
                taints=dict(taints or {}),
                autoscale=autoscale,
            )
        self.mark(parent.id)
        return pool.id

    def autoscale(
        self, cluster: str, pool: str, enabled: bool = True, size: NonNegativeInt | None = None
    ) -> None:
        """Play the cluster autoscaler: claim or release a pool, and bring it to `size` at once."""
        with self._at_once() as world:
            found = _pool(named_cluster(world, cluster), pool)
            found.autoscale = enabled
            if size is not None:
                found.size = size
                fleet.reconcile(world, found)

    def break_worker(self, worker: str, health: str = "critical") -> None:
        with self.world() as world:
            found = world.things.get(worker)
            if not (isinstance(found, Worker) and found.usable):
                raise NotFound(f"There is no ready worker {worker!r}. The inventory lists them.")
            fleet.set_state(world, found, "deployed", health)

    def repair_workers(self) -> int:
        """Deploy every failed or broken worker again. Returns how many there were."""
        with self.world() as world:
            clusters = world.service(Clusters).by_id.values()
            workers = [worker for cluster in clusters for worker in cluster.workers.values()]
            broken = [
                w for w in workers if w.state.endswith("_failed") or w.health not in ("", "normal")
            ]
            for worker in workers:
                worker.fails = False
            for worker in broken:
                fleet.deploy(world, worker)
            return len(broken)

    def set_flavors(self, flavors: Sequence[str], zone: str = "") -> None:
        """Offer only these machine types. At first it accepts any, and lists none."""
        with self.world() as world:
            world.service(Clusters).flavors[zone] = flavors

    def rotate_ca(self, cluster: str) -> None:
        """Start a rotation of its certificate authority, during which the master is not updated."""
        with self.world() as world:
            found = named_cluster(world, cluster)
            found.ca_rotation = "CA certificate rotation in progress."
            done = "CA certificate rotation complete."
            world.after("iks.master_refresh", lambda: setattr(found, "ca_rotation", done))

    def set_kubeconfig(self, cluster: str, kubeconfig: dict[str, Any]) -> None:
        """Hand out this kubeconfig instead, such as that of a real API server."""
        with self.world() as world:
            named_cluster(world, cluster).kubeconfig = kubeconfig

    def mark(self, cluster: str) -> None:
        """Reset the lowest and highest counts that `capacity` reports."""
        with self.world() as world:
            capacity = named_cluster(world, cluster).capacity
            capacity.lowest_ready = capacity.ready
            capacity.highest_unavailable = capacity.unavailable

    def capacity(self, cluster: str) -> Capacity:
        with self.world() as world:
            return replace(named_cluster(world, cluster).capacity)

    def disruptions(self) -> Counter[str]:
        """How often each worker was replaced, updated, reloaded or rebooted, by id."""
        with self.world() as world:
            effects = world.observed.effects
            return Counter(e.id for e in effects if e.type == "worker" and e.verb != "delete")

    @contextmanager
    def _at_once(self) -> Iterator[World]:
        """Inside this block, changes go through their usual states in no time, with no faults."""
        with self.world() as world:
            usual = world.time_scale, world.faults.rules
            world.time_scale, world.faults.rules = 0.0, []
            try:
                yield world
                world.advance(world.now)
            finally:
                world.time_scale, world.faults.rules = usual


def named_cluster(world: World, reference: str) -> Cluster:
    if found := world.service(Clusters).named(reference):
        return found[0]
    raise NotFound(f"The simulator has no cluster {reference!r}. The inventory lists them.")


def _pool(cluster: Cluster, reference: str) -> Pool:
    if pool := cluster.pools.get(reference) or cluster.pools_by_id.get(reference):
        return pool
    raise NotFound(f"Cluster {cluster.name!r} has no pool {reference!r}. The inventory lists them.")


def _networks(provider: str, zones: Sequence[str], private_only: bool) -> lifecycle.Networks:
    for zone in zones:
        if not lifecycle.region_of(provider, zone):
            example = "us-south-1" if provider == VPC else "dal10"
            raise InvalidInput(f"{zone!r} is no {provider} zone. Use one such as {example}.")
    if provider == VPC:
        return {zone: {"subnetID": f"0717-seeded-{zone}"} for zone in zones}
    return {
        zone: {"privateVLAN": str(1001 + n), "publicVLAN": "" if private_only else str(2001 + n)}
        for n, zone in enumerate(zones)
    }

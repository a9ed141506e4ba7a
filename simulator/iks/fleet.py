"""How workers come and go, and the running count of those that are ready."""

import re
from ipaddress import IPv4Address

from ..world import World
from . import ingress
from .model import Pool, Worker, Zone

FIRST_ADDRESS = IPv4Address("10.0.0.4")


def reconcile(world: World, pool: Pool) -> None:
    """Bring every zone to the pool's size; the newest workers leave first."""
    for zone in pool.zones.values():
        zone.autobalance = True
        for _ in range(pool.size - len(zone.workers)):
            add_worker(world, pool, zone, "iks.worker_listed")
        for worker in list(zone.workers.values())[pool.size :]:
            retire(world, worker)
    recount(world, pool)


def is_balanced(pool: Pool) -> bool:
    return all(z.autobalance and len(z.workers) == pool.size for z in pool.zones.values())


def recount(world: World, pool: Pool) -> None:
    """Update the cluster's counts. It runs on every change, so no lowest count is missed."""
    cluster = pool.cluster
    zones = [zone for zone in pool.zones.values() if not zone.leaving]
    size = 0 if pool.deleting else pool.size
    wanted = size * len(zones)
    missing = sum(max(0, size - zone.ready) for zone in zones)
    capacity = cluster.capacity
    cluster.wanted += wanted - pool.wanted
    capacity.unavailable += missing - pool.missing
    pool.wanted, pool.missing = wanted, missing
    capacity.lowest_ready = min(capacity.lowest_ready, capacity.ready)
    capacity.highest_unavailable = max(capacity.highest_unavailable, capacity.unavailable)
    for zone in zones:
        world.set_usable(zone, not pool.deleting and zone.ready >= size)
    world.set_usable(pool, not pool.deleting and not missing)
    ingress.update_usable(world, cluster)


def add_worker(world: World, pool: Pool, zone: Zone, listed_after: str) -> Worker:
    cluster = pool.cluster
    cluster.workers_made += 1
    name = f"kube-{cluster.id}-{_short(cluster.name)}-{_short(pool.name)}-"
    name += f"{cluster.workers_made + 0x100:08x}"
    worker = Worker(
        id=name,
        name=name,
        parent=pool.id,
        account=pool.account,
        pool=pool,
        zone=zone.name,
        ip=str(FIRST_ADDRESS + cluster.workers_made),
        network=zone.network,
        version=cluster.version.worker,
        operating_system=pool.operating_system,
    )
    worker.fails = bool(world.faults.take("worker_fails", _subject(worker)))
    world.add(worker)
    worker.hidden_until = max(worker.hidden_until, world.now + world.scaled(listed_after))
    cluster.workers[name] = pool.workers[name] = zone.workers[name] = worker
    if cluster.master_ready:
        worker.then(world, listed_after, lambda: provision(world, worker))
    return worker


def provision(world: World, worker: Worker) -> None:
    def provisioned() -> None:
        if worker.fails:
            set_state(world, worker, "provision_failed")
        else:
            deploy(world, worker)

    set_state(world, worker, "provisioning")
    worker.then(world, "iks.worker_provision", provisioned)


def deploy(world: World, worker: Worker) -> None:
    odd = world.faults.take("odd_worker_state", _subject(worker))
    set_state(world, worker, (odd.state or "acclimatising") if odd else "deploying")
    worker.then(world, "iks.worker_deploy", lambda: _become_ready(world, worker))


def reload(world: World, worker: Worker, *, update: bool) -> None:
    def reloading() -> None:
        set_state(world, worker, "reloading")
        worker.then(world, "iks.worker_reload", reloaded)

    def reloaded() -> None:
        if worker.fails:
            set_state(world, worker, "reload_failed")
        else:
            _become_ready(world, worker)

    if update:
        worker.pending_version = worker.pool.cluster.version.worker
    worker.fails = bool(world.faults.take("worker_fails", _subject(worker)))
    set_state(world, worker, "reload_pending")
    worker.then(world, "iks.worker_listed", reloading)


def reboot(world: World, worker: Worker) -> None:
    """Only its health shows it, and not at once."""

    def down() -> None:
        set_state(world, worker, "deployed", "critical")
        worker.then(world, "iks.worker_reboot", lambda: _become_ready(world, worker))

    worker.then(world, "iks.worker_reboot_shows", down)


def retire(world: World, worker: Worker) -> None:
    def gone() -> None:
        cluster = worker.pool.cluster
        worker.state = "deleted"
        world.remove(worker)
        del cluster.workers[worker.id], worker.pool.workers[worker.id]
        cluster.deleted_workers[worker.id] = worker

    if not worker.leaving:
        set_state(world, worker, "deleting")
        del worker.pool.zones[worker.zone].workers[worker.id]
        worker.then(world, "iks.worker_delete", gone)


def set_state(world: World, worker: Worker, state: str, health: str = "") -> None:
    worker.state, worker.health = state, health
    ready = (state, health) == ("deployed", "normal")
    if change := ready - worker.usable:
        world.set_usable(worker, ready)
        worker.pool.zones[worker.zone].ready += change
        worker.pool.cluster.capacity.ready += change
        recount(world, worker.pool)


def _become_ready(world: World, worker: Worker) -> None:
    cluster = worker.pool.cluster
    if worker.pending_version:
        worker.version, worker.pending_version = worker.pending_version, ""
        worker.operating_system = worker.pool.operating_system
    worker.boots += 1
    worker.joined = cluster.had_worker = True
    set_state(world, worker, "deployed", "normal")
    ingress.reach_zone(world, cluster, worker.zone, worker.network)


def _subject(worker: Worker) -> str:
    return f"{worker.pool.cluster.name}/{worker.pool.name}/{worker.zone}"


def _short(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())[:11]

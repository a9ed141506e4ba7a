"""A seeded fleet in two accounts, and what a test of rollouts asks about it."""

from collections import Counter
from datetime import UTC, datetime

import yaml

from moorage.simulator.apps import FLEET_ACCOUNTS
from moorage.stacks.files import load_object
from support.running_clusters import INSTANT
from support.two_accounts import ACCOUNTS, start_worker
from support.world import BASE_URL

HOUR = 3600
SHOP = {"shop": {"url": f"{BASE_URL}/apps"}}
HEALTHY = [{"connection": "shop", "get": "/health/${cluster.name}"}]
CANARY = {"name": "canary", "account": "dev", "clusters": ["dev-01"]}
DEV = {"name": "dev", "account": "dev"}
PROD = {"name": "prod", "account": "prod", "at_once": 2}
NIGHTLY = {"cron": "0 22 * * *", "lasts": "1h"}
KEYS = {f"{name.upper()}_KEY": key for name, (_, key) in FLEET_ACCOUNTS.items()}


def seed_fleet(world, folder, monkeypatch, clusters=5, size=1, quick=True, **sections):
    """By default dev-01, dev-02 and prod-01 to prod-03, and a worker with both keys."""
    with world.sim.world() as state:
        state.durations = state.durations | INSTANT if quick else state.durations
    for name, key in world.sim.seed_fleet(clusters, size).items():
        monkeypatch.setenv(name, key)
    return configure(world, folder, **sections)


def configure(world, folder, **sections):
    path = folder / "moorage.yaml"
    path.write_text(yaml.safe_dump({"accounts": ACCOUNTS} | sections))
    world.restart(MOORAGE_CONFIG=str(path), IBMCLOUD_API_KEY="")
    start_worker(world)
    return world


def written(*stages, **fields):
    upgrade = {"rollout": "spring", "action": "upgrade-cluster", "params": {"version": "1.35"}}
    gated = {"connections": SHOP} if "healthy" in fields else {}
    return upgrade | {"stages": list(stages or (CANARY, DEV, PROD))} | gated | fields


def start(world, *stages, how=None, **fields):
    return world.moorage.apply(load_object(written(*stages, **fields)), **(how or {}))


def roll_out(world, *stages, **fields):
    return world.finish(start(world, *stages, **fields))


def approve(world, run, name="bob"):
    return world.finish(world.moorage.acting_as(name, "python").approve(run.id))


def states(run):
    return {each.label: each.state for stage in run.stages for each in stage.clusters}


def changes(sim):
    """How often each cluster's master was updated, and each of its workers replaced."""
    names = {each.id: each.name for each in sim.inventory("cluster")}
    masters = Counter(names[e.id] for e in sim.effects(type="cluster") if "update" in e.verb)
    return masters, sim.disruptions()


def upgraded(sim):
    return sorted(changes(sim)[0].elements())


def disruptive_writes(sim):
    """All that reached the cloud, but for sign-ins and kubeconfigs, which change nothing."""
    writes = (each for each in sim.calls(write=True) if each.route.startswith(("iks.", "kube.")))
    return [each for each in writes if "kubeconfig" not in each.route]


def hour_of(moment):
    return datetime.fromtimestamp(moment, UTC).hour

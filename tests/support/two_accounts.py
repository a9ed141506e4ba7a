"""Two accounts that each have a cluster named `shop`, and a worker with the keys of both."""

from dataclasses import replace
from functools import partial

from moorage.sdk.registry import APIS
from moorage.tasks.engines import Engines
from moorage.tasks.identity import WorkerIdentity, worker_keys
from moorage.transport.session import Client

DEV, PROD = "0a1b2c", "3d4e5f"
ACCOUNTS = {"dev": {"id": DEV, "key_env": "DEV_KEY"}, "prod": {"id": PROD, "key_env": "PROD_KEY"}}
KEYS = {"DEV_KEY": "the-key-of-dev", "PROD_KEY": "the-key-of-prod"}
GROW = {"cluster": "shop", "pool": "default", "size": 2}


def seed(sim):
    for account in ACCOUNTS.values():
        sim.add_key(KEYS[account["key_env"]], account["id"])
        sim.seed_cluster("shop", size=1, account=account["id"])


def workers_in(sim):
    """How many workers dev and prod have."""
    return tuple(sum(w.account == each for w in sim.inventory("worker")) for each in (DEV, PROD))


def start_worker(world, **options):
    """Makes the world's links go the way that a real worker's do. Gives its identity."""
    configuration = world.service.configuration
    connect = partial(
        Client,
        apis=APIS,
        transport=world.transport,
        clock=world.clock,
        sleep=world.clock.sleep,
        **options,
    )
    keys = worker_keys(world.settings, configuration, connect)
    identity = WorkerIdentity("worker", world.settings, configuration, keys, world.store)
    for key in keys:
        identity.sign_in(key)
    leases, targeting = world.engine.leases, world.service.for_others(configuration).targeting
    world.engine = Engines(
        identity,
        targeting,
        world.store,
        world.new_engine,
        connect(replace(world.settings, credentials=None)),
    )
    world.engine.leases = leases
    leases.heartbeat(*identity.infos())
    return identity
